"""Runs the front end: a schema in, and its graph, validator and warnings out."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from contextlib import suppress
from contextvars import copy_context
from functools import cached_property, lru_cache
from typing import Any

from ..errors import SchemaError, SchemaWarning
from ..settings.parts import GrammarOptions
from ..text.witnesses import meter
from .graph.build import GraphBuilder
from .graph.containers import Node
from .graph.partial import relaxed
from .load.files import LimitError
from .load.places import Documents, Place
from .load.schema_text import SchemaText
from .load.versions import CAVEAT, CONSTRAINTS
from .loading import load_refs
from .normalise.algebra import UnfinishedError
from .normalise.expand import Normaliser
from .validate.lint import idle_keywords
from .validate.validator import Validator


class CompiledSchema:
    def __init__(self, schema: SchemaText, refs: Mapping[str, SchemaText], options: GrammarOptions) -> None:
        try:
            self.documents = Documents(schema, refs, options.limits)
            normaliser, self.nodes = _graph(self.documents, options)
        except (RecursionError, UnfinishedError):
            message = "the schema's references and combinators nest too deeply to follow: flatten them"
            raise SchemaError(message) from None
        if options.partial:
            self.nodes = relaxed(self.nodes)
        self.root = self.nodes[0]
        self.places = list(normaliser.visited.values())
        self.warnings = [warning for place in self.places for warning in idle_keywords(place)]
        if not options.may_be_idle:
            _refuse_idle(self.documents.root)

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.documents, self.places)

    def warn(self, stacklevel: int) -> None:
        if self.warnings:
            others = len(self.warnings) - 1
            more = f" (and {others} more: see `schemadecode check`)" if others else ""
            warnings.warn(f"{self.warnings[0]}{more}", SchemaWarning, stacklevel=stacklevel + 1)


def _refuse_idle(root: Place) -> None:
    """Any JSON fits a schema whose keys are all unknown, but nobody writes one to say that."""
    if isinstance(root.schema, dict) and CONSTRAINTS.isdisjoint(root.schema):
        for finding in idle_keywords(root):
            if finding.keyword != CAVEAT:
                raise SchemaError(f"the schema constrains nothing, since {finding}")


def _graph(documents: Documents, options: GrammarOptions) -> tuple[Normaliser, list[Node]]:
    """Multiplied out, an object's rules are all in the mask. Only past a limit are they left to a guard."""
    try:
        return _built(documents, options, folds=False)
    except LimitError as error:
        if error.limit not in ("branches", "work"):
            raise
        with suppress(LimitError):
            return _built(documents, options, folds=True)
        raise


def _built(documents: Documents, options: GrammarOptions, folds: bool) -> tuple[Normaliser, list[Node]]:
    normaliser = Normaliser(documents, options.limits, options.portable, folds)
    context = copy_context()
    context.run(meter.set, normaliser.algebra.spend)
    root = normaliser.formula(documents.root)
    return normaliser, context.run(GraphBuilder(normaliser, options).build, root)


def compile_cached(schema: SchemaText, options: GrammarOptions) -> CompiledSchema:
    refs = load_refs(options)
    slot = _slot(schema, tuple(refs.items()), options)
    if not slot or slot[0].documents.files_have_changed():
        slot[:] = [CompiledSchema(schema, refs, options)]
    return slot[0]


@lru_cache(8)
def _slot(*key: Any) -> list[CompiledSchema]:
    """Holds one result, which gives way to a new one when a file that the schema refers to changes."""
    return []
