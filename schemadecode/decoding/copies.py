"""Follows a string that is being copied from the source, for the penalty, the loop guard and escaping."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import islice

import numpy as np

from ..frozen import Frozen
from ..grammar.matcher.position import Frame, Phase, Position
from ..grammar.matcher.seen import NOTHING_SEEN, Seen
from ..readings.source import Readings
from ..text.passages import flattened
from ..text.spelling import spell
from ..text.vocabulary import Vocabulary
from .tuning import LEAST_COPY, LONG, MOST_PLACES, PHRASE

_NEEDS_ESCAPE = re.compile(rb'["\\\x00-\x1f]')


def escaped(raw: bytes) -> bytes:
    return _NEEDS_ESCAPE.sub(lambda match: spell(match[0].decode()), raw)


class SpelledSource:
    """A source, spelled as inside a JSON string."""

    def __init__(self, text: str, in_json: bool = True, readings: Readings | None = None) -> None:
        self.text, self._spell = text, spell if in_json else str.encode
        self._readings = readings or Readings(text)

    @cached_property
    def words(self) -> int:
        return len(self.text.split())

    @cached_property
    def forms(self) -> list[bytes]:
        """As it stands, and if that differs, with one space for each run of white space."""
        return [self._spell(text) for text in dict.fromkeys([self.text, flattened(self.text)])]

    def ends(self, run: bytes) -> list[tuple[int, int]]:
        """For the first places at which a text stands, the form and the offset of its end."""
        found = []
        for form, text in enumerate(self.forms):
            at = text.find(run)
            for _ in range(MOST_PLACES):
                if at < 0:
                    break
                found.append((form, at + len(run)))
                at = text.find(run, at + 1)
        return found

    def places(self, scalar: bytes) -> int:
        """How often it has a JSON string, number or date."""
        inner = scalar.removeprefix(b'"').removesuffix(b'"')
        copies = max(text.count(inner) for text in self.forms) if 1 < len(inner) < len(scalar) else 0
        return copies or len(self._readings.of(inner.decode(errors="replace")))

    def has_word(self, scalar: bytes) -> bool:
        return bool(re.search(rb"\b%s\b" % re.escape(scalar.strip(b'"')), self.forms[-1]))

    def has_thousands_after(self, numeral: str) -> bool:
        return bool(re.search(rf"(?<![0-9]){re.escape(numeral)},[0-9]{{3}}(?![0-9])", self.text))


class SourceCopy(Frozen, frozen=True):
    """`run` is the end of the open string, as far back as it agrees with the source."""

    original: SpelledSource
    run: bytes = b""
    is_whole: bool = True  # whether the copy began with the string
    used: Seen = NOTHING_SEEN  # places that this string, or its list, has already copied
    owner: Frame | None = None  # what is round that list
    may_be_cut: bool = (
        False  # whether the latest token ended the string with a mark that the source has there
    )

    def after_token(self, position: Position, piece: bytes, following: Position) -> SourceCopy:
        frame = following.frame
        if following.phase is not Phase.STRING:
            closes = position.phase is Phase.STRING and not following.in_string
            may_be_cut = bool(closes and self.run and self.original.ends(self.run + escaped(piece)))
            return self if may_be_cut == self.may_be_cut else self._replace(may_be_cut=may_be_cut)
        if position.phase is Phase.STRING and frame is position.frame:
            return self.after(piece)
        return self.restarted(frame).after(piece.rpartition(b'"')[2])

    def after(self, piece: bytes) -> SourceCopy:
        if not piece:
            return self
        for run, is_whole in (((self.run + piece)[-LONG:], self.is_whole), (piece, False)):
            if ends := self.original.ends(run):
                return SourceCopy(self.original, run, is_whole, self._using(ends), self.owner)
        return SourceCopy(self.original, b"", False, self.used, self.owner)

    def restarted(self, frame: Frame) -> SourceCopy:
        """For a string that opens in a frame."""
        owner = None if frame.is_object else frame.outer
        used = self.used if owner and owner is self.owner else NOTHING_SEEN
        return SourceCopy(self.original, used=used, owner=owner)

    def continuing(
        self, position: Position, tokens: np.ndarray, vocabulary: Vocabulary, may_begin: bool
    ) -> np.ndarray:
        """Which of some tokens of free text go on with a copy, or if `may_begin`, start one.

        Whoever counts the prompt means its words to be avoided, so a copy then gets no help to begin.
        """
        if position.phase is Phase.STRING and self.run:
            return self.extending(tokens, vocabulary)
        if position.phase is Phase.KEY or not may_begin:
            return np.zeros(len(tokens), bool)
        pieces = [vocabulary.pieces[token] for token in tokens.tolist()]
        if position.phase is Phase.STRING:
            return np.array([self.is_continued_by(piece) for piece in pieces], bool)
        fresh = self.restarted(position.frame)
        return np.array([fresh.is_continued_by(piece.rpartition(b'"')[2]) for piece in pieces], bool)

    def is_continued_by(self, piece: bytes) -> bool:
        """Going round a passage again does not count, unless the source has it again."""
        if not self.run and not self.is_whole:
            return False
        return any(end not in self.used for end in self.original.ends(self.run + piece))

    def is_sustained_by(self, piece: bytes) -> bool:
        """Whether the token goes on with a copy that is too long to be chance."""
        return (self.is_whole or len(self.run) >= PHRASE) and self.is_continued_by(piece)

    def extending(self, tokens: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
        """`is_continued_by` for many tokens. With no run yet, it holds for none."""
        forms = self.original.forms
        following = {
            token
            for form, at in (self.original.ends(self.run) if self.run else ())
            for token in vocabulary.starting(forms[form], at)
            if (form, at + len(vocabulary.pieces[token])) not in self.used
        }
        return np.array([token in following for token in tokens.tolist()], bool)

    def escape_for(self, partial: bytes, piece: bytes, is_allowed: bool) -> bytes | None:
        """What to write for a token that copies the source letter for letter, but without JSON's escapes.

        `partial` is an escape that the string has opened. `is_allowed`: the token could stand as it is.
        """
        raw, run = partial + piece, self.run[: len(self.run) - len(partial)]
        if not _NEEDS_ESCAPE.search(raw) or not (self.is_whole or len(run) + len(raw) > LEAST_COPY):
            return None
        if not run and raw.startswith(b'"'):
            return None  # an empty string
        ends = self.original.ends(run + escaped(raw))
        if not ends or self.original.ends(run + raw):
            return None
        form, end = ends[0]
        text = self.original.forms[form][: end - len(escaped(raw))]
        if b'"' in raw and not _is_inner_quote(text, run, raw, is_allowed):
            return None
        return escaped(raw)[len(partial) :]

    def _using(self, ends: list[tuple[int, int]]) -> Seen:
        used = self.used
        for form in range(len(self.original.forms)):
            for end in islice((end for end in ends if end[0] == form and end not in self.used), 1):
                used = used.plus(end)
        return used


def _is_inner_quote(before: bytes, run: bytes, raw: bytes, is_allowed: bool) -> bool:
    """Whether a token's quotation mark belongs inside the value. `before` is the source's text."""
    lead, _, rest = raw.partition(b'"')
    if (run + lead).endswith((b" ", b"(")) or run.count(b'"') % 2:
        return True  # it opens a quotation, or closes one that the value opened
    is_in_quotation = before.rpartition(b"\\n")[2].count(b'"') % 2
    return not is_in_quotation and not (is_allowed and rest.startswith((b",", b"}", b"]")))
