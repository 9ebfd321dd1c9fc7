"""A schema compiled for a vocabulary, and the cache of them."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from typing_extensions import Unpack

from ..errors import InputError
from ..readings.source import Readings
from ..schema.compiled import CompiledSchema
from ..schema.graph.build import UnsatisfiableError
from ..schema.load.schema_text import SchemaText
from ..schema.loading import load, load_refs
from ..schema.validate.quoting import has_quotes
from ..settings.keywords import GrammarKeywords
from ..settings.model import grammar_options
from ..settings.parts import GrammarOptions
from ..text.layout import Layout
from ..text.passages import Passages
from ..text.vocabulary import Vocabulary, vocabulary_of
from .acceptor import Acceptor
from .backends.choose import choose_backend
from .endings.search import Endings
from .guide import Guide, Terms
from .matcher.position import Known, Position
from .public_matcher import Matcher
from .quotes.binding import bind
from .quotes.masks import prepare

_MOST_SHARED, _MOST_OWN = 8192, 256  # facts that are kept about a graph: the schema's, and one source's


class Compiled:
    """Everything that the requests for one schema share. Nothing here changes once it is made."""

    def __init__(
        self,
        schema: SchemaText,
        refs: Mapping[str, SchemaText],
        vocabulary: Vocabulary,
        options: GrammarOptions,
    ) -> None:
        self.vocabulary, self.options = vocabulary, options
        self.schema = CompiledSchema(schema, refs, options)
        self.nodes = self.schema.nodes
        self.has_quotes = has_quotes(self.nodes)
        leaves = (leaf for node in self.nodes for each in (node.texts, node.bares) for leaf in each)
        self.reads = {leaf.reads for leaf in leaves if leaf.reads}  # the kinds of readings that it prefers
        self.passages: Passages | None = None  # of the source, once one is bound
        self._layout = Layout(options.indent)
        self._begin(_MOST_SHARED)
        self._unbound = self._start, self._known  # which a position refers to only weakly
        self.writer, self._new_engine = choose_backend(self.schema.root, self._layout, vocabulary, options)

    @cached_property
    def endings(self) -> Endings:
        return Endings(self.nodes, self._layout)

    @cached_property
    def first_ending(self) -> bytes | None:
        return self.endings.ending(self.start())

    def start(self) -> Position:
        return self._start

    def _begin(self, most_known: int) -> None:
        self._known = Known(most_known)
        self._start = Position.start(self.nodes[0], self._layout, self._known)

    def bound(self, source: str, readings: Readings | None = None, steers: bool = False) -> Compiled:
        """The same schema, with its quotes kept to a source. Raises if that leaves no document."""
        if not self.has_quotes or (self.passages and self.passages.source is source):
            return self
        twin = copy.copy(self)
        twin.passages = Passages(source)
        twin.nodes = bind(self.nodes, twin.passages, readings or Readings(source), steers)
        twin._begin(_MOST_OWN)
        twin.endings = Endings(twin.nodes, self._layout)
        twin.first_ending = twin.endings.ending(twin.start())
        if twin.first_ending is None and self.first_ending is not None:
            place = next(
                (node.pointer for node in twin.nodes if any(each.unique for each in node.arrays)), ""
            )
            raise InputError(
                f"each item must be a quote, and the source has too few different ones "
                f"(at {place or 'the root'} of the schema)"
            )
        prepare(twin.nodes, self.vocabulary)
        return twin

    def guide(self) -> Guide:
        terms = Terms(
            self.vocabulary, self.endings if self.writer.is_loose else None, self.passages is not None
        )
        return Guide(terms, self._start, self._unbound[0], self._new_engine())

    def acceptor(self) -> Acceptor:
        exact = (self._start, self.endings) if self.writer.is_loose else None
        return Acceptor(self._new_engine(), self.vocabulary, exact)


class Grammar:
    """A schema compiled for a tokenizer. It is immutable, and threads may share it."""

    __slots__ = ("_compiled",)

    def __init__(self, compiled: Compiled) -> None:
        self._compiled = compiled

    @property
    def guarded(self) -> tuple[tuple[str, str], ...]:
        """(JSON pointer, keyword) for each part of the schema that only a guard enforces."""
        return tuple(self._compiled.writer.guarded)

    def matcher(self) -> Matcher:
        acceptor = self._compiled.acceptor()
        guards_keys = self._compiled.writer.may_repeat_keys and acceptor.position is None
        return Matcher(acceptor, self._compiled.vocabulary, guards_keys)


def compile_schema(schema: Any, tokenizer: Any, **options: Unpack[GrammarKeywords]) -> Grammar:
    """Compile a schema for a tokenizer. The result is cached.

    The options are `key_order`, `backend`, `indent`, `refs` and `limits`.

        matcher = compile_schema({"type": "integer"}, tokenizer).matcher()
    """
    settings = grammar_options(options)
    return _cached(load(schema, settings.limits), vocabulary_of(tokenizer), settings)


def compile_for_writing(schema: SchemaText, vocabulary: Vocabulary, options: GrammarOptions) -> Compiled:
    """What we write will be checked by validators with Python's regexes too, so it should pass both kinds."""
    try:
        compiled = compile_text(schema, vocabulary, replace(options, portable=True))
    except UnsatisfiableError:
        if "pattern" not in schema.text:
            raise
        compiled = compile_text(schema, vocabulary, options)
    compiled.schema.validator  # noqa: B018  (a schema that it refuses should fail before the model runs)
    return compiled


def compile_text(schema: SchemaText, vocabulary: Vocabulary, options: GrammarOptions) -> Compiled:
    return _cached(schema, vocabulary, options)._compiled


def _cached(schema: SchemaText, vocabulary: Vocabulary, options: GrammarOptions) -> Grammar:
    """Nothing points back at the grammar, so its mask engine is freed as soon as the cache drops it."""
    refs = tuple(load_refs(options).items())
    slot = _slot(schema, refs, vocabulary, options)
    if not slot or slot[-1]._compiled.schema.documents.files_have_changed():
        compiled = Compiled(schema, dict(refs), vocabulary, options)
        slot[:] = [Grammar(compiled)]
        compiled.schema.warn(stacklevel=3)
    return slot[-1]


@lru_cache(64)
def _slot(*key: Any) -> list[Grammar]:
    """A place for one result, so that it can be replaced when a file that it refers to changes."""
    return []
