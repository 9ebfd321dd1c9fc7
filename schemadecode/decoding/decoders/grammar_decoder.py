"""A text that fits a regular expression, a grammar or a list of choices. Nothing is taken back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from string import punctuation
from typing import NamedTuple

import numpy as np
from typing_extensions import Self

from ...errors import GenerationError, TextBudgetError, concerning
from ...grammar.text_guide import TextGuide
from ...readings.source import Readings
from ...sampling.row import Pick, Row
from ...schema.grammars.load import TextGrammar
from ...settings.model import Settings
from ...text.repeats import LOOK_BACK
from ...text.vocabulary import Vocabulary
from ..content import Content
from ..protocol import Decoder
from ..repetition.lowering import Paths, losses_at, lowered
from ..repetition.rounds import Turn, looping_round, turns_within, with_row
from ..repetition.runaway import is_stale, loop_error
from ..result import Result
from ..rules.budget import TokenLimit
from ..tuning import CLEAR, MOST_STEPS, MOST_TRIES, NEVER


class _Guard(NamedTuple):
    readings: Readings
    paths: Paths = {}  # noqa: RUF012  (that earlier lines took)
    is_stale: bool = False  # whether the text has long said nothing new
    banned: bytes = b""  # what may not come next, since it would keep a loop going
    closers: np.ndarray | None = None  # at a second loop in a line, only these may: the marks that it lacks
    strikes: int = 0
    rests_until: int = 0  # a length of the stream, up to which the grammar demands its repeats


class GrammarDecoder(Decoder):
    stream, unchecked, unseen = list[int](), list[int](), ()
    text, is_done = b"", False

    def __init__(
        self,
        grammar: TextGrammar,
        vocabulary: Vocabulary,
        settings: Settings,
        counted: list[int],
        limit: TokenLimit,
        readings: Readings,
    ) -> None:
        self._settings, self._limit, self._choices, self.stream = settings, limit, grammar.choices, []
        self._guide = TextGuide.start(grammar, vocabulary)
        self._content = Content.of(vocabulary, grammar.keywords, settings.penalty, counted, readings.source)
        self._guard, self._turns, self._is_overruled = _Guard(readings), list[Turn](), False
        with self._blamed():
            self._go_on()

    def mask(self) -> np.ndarray:
        return self._mask

    def row(self) -> Row:
        settings, content = self._settings, self._content
        lost = losses_at(self._guard.paths, self.text[self.text.rfind(b"\n") + 1 :], NEVER)
        lost = {token: loss for token, loss in lost.items() if not content.is_spelled_out(token)}
        return Row(
            lowered(content.adjustments(), lost), settings.sampling, ctrl=settings.penalty.form == "ctrl"
        )

    def offer(self, pick: Pick) -> bool:
        piece = self._content.vocabulary.pieces[pick.token]
        self._is_overruled |= pick.allowed < -CLEAR and self._overrules(pick)
        if not piece:
            self.is_done = True
            return True
        self._turns.append(Turn.of(self.text, piece, self._content.is_spelled_out(pick.token), pick))
        with self._blamed():
            self._take([pick.token])
            if self._settings.guards_loops and b"\n" in piece:
                paths = with_row(self._guard.paths, self.text, self._turns, self._guard.readings.source)
                self._guard = self._guard._replace(paths=paths)
            self._go_on()
        return True

    def copy(self) -> Self:
        twin = super().copy()
        twin._guide = self._guide.copy()
        return twin

    def result(self) -> Result:
        try:
            text = self.text.decode()
        except UnicodeDecodeError:
            message = "the grammar let through bytes that are no text: join each ~ to /(?s:.*)/ with &"
            with concerning("grammar"):
                raise GenerationError(message, self.text.decode(errors="replace")) from None
        loops, overruled = ("",) * bool(self._guard.strikes), ("",) * self._is_overruled
        return Result(text, text, self.stream, "complete", loops=loops, overruled=overruled)

    def _overrules(self, pick: Pick) -> bool:
        """Whether the grammar changes a word, demands content past the end, or lacks the model's choice."""
        content = self._content
        if pick.unmasked_top is None or pick.unmasked_top in content.vocabulary.eos:
            return pick.unmasked_top is not None and not content.is_spelled_out(pick.token)
        wanted = content.vocabulary.pieces[pick.unmasked_top]
        if self._choices and not self._turns and not self.text:
            start = wanted.decode(errors="ignore").strip().casefold()
            return start.isalnum() and not any(each.casefold().startswith(start) for each in self._choices)
        return self._is_in_word and wanted[:1].isalnum()

    @property
    def _is_in_word(self) -> bool:
        """One that the model has chosen, and may want to go on with."""
        is_own = bool(self._turns) and self._turns[-1].offset + len(self._turns[-1].piece) == len(self.text)
        is_open = self.text[-1:].isdigit() or not self._content.keywords.spell(self._content.word)
        return is_own and is_open

    def _take(self, tokens: list[int], is_forced: bool = False) -> None:
        limit, most = self._limit, self._settings.budget
        for token in tokens:
            if len(self.stream) >= min(limit.tokens, most):
                is_own = most <= limit.tokens
                with concerning("context" if limit.inside and not is_own else "max_tokens"):
                    raise TextBudgetError(
                        f"{f'max_tokens={most}' if is_own else limit} ran out before the text ended"
                    )
            if not self._guide.take(token):
                raise GenerationError(f"the grammar does not allow token {token} here")
            piece, guard = self._content.vocabulary.pieces[token], self._guard
            self.stream.append(token)
            self.text, self._content = self.text + piece, self._content.after(token, is_forced)
            if guard.banned:
                self._guard = guard._replace(
                    banned=guard.banned[len(piece) :] * guard.banned.startswith(piece)
                )

    def _go_on(self) -> None:
        """Up to the model's next choice. Within a word it is asked in any case, to see if it is overruled."""
        vocabulary, is_asked = self._content.vocabulary, self._is_in_word
        if not is_asked:
            self._take(self._guide.forced(), is_forced=True)
        if self._turns:
            self._watch()
        if self.is_done:
            return
        self._mask = mask = self._guide.mask()
        if not mask.any():
            raise GenerationError("the grammar has a dead end here: no token leads on, and it may not end")
        if self._guard.banned:
            for allowed in (~vocabulary.beginning(self._guard.banned), self._guard.closers):
                if allowed is not None and (self._mask & allowed).any():
                    self._mask = self._mask & allowed
        self.is_done = not is_asked and self._guide.may_end and not (mask & ~vocabulary.ends).any()

    def _watch(self) -> None:
        """Ends a loop after a whole round if the grammar may end there, and otherwise makes it turn off."""
        settings, guard, vocabulary = self._settings, self._guard, self._content.vocabulary
        if not (settings.guards_loops or settings.watches_loops) or len(self.stream) < guard.rests_until:
            return
        if not len(self._turns) % MOST_STEPS:
            guard = self._guard = guard._replace(is_stale=is_stale(self.stream, vocabulary, guard.readings))
        if guard.banned or not (settings.guards_loops or guard.is_stale):
            return
        latest = looping_round(self.text, guard.readings.source, guard.is_stale)
        if not latest or not (turns := turns_within(self._turns, len(self.text) - len(latest))):
            return
        coming, is_exit = turns[0], min(turns) is turns[0]
        if self._guide.reach(again := vocabulary.lexer.tokenize_bytes(latest)) < len(again):
            return  # this was the last round that the grammar allows
        for ending in coming.endings if settings.guards_loops and (is_exit or b"\n" in coming.piece) else ():
            tokens = vocabulary.lexer.tokenize_bytes(ending)
            if len(self.stream) + len(tokens) <= settings.budget and self._guide.ends_with(tokens):
                self._take(tokens, is_forced=True)
                self._guard, self.is_done = guard._replace(strikes=guard.strikes + 1), True
                return
        if not is_exit:
            return
        rounds = vocabulary.lexer.tokenize_bytes(latest * (1 + 2 * LOOK_BACK // len(latest)))
        if (reach := self._guide.reach(rounds)) < len(rounds):  # the grammar will end it
            self._guard = guard._replace(rests_until=len(self.stream) + reach)
        elif guard.strikes >= MOST_TRIES or not settings.guards_loops:
            raise loop_error(self.text, settings.guards_loops)
        else:
            marks = np.isin(
                vocabulary.first_bytes, list(set(punctuation.encode() + b"\n") - {*latest, *b"_"})
            )
            closers = vocabulary.packed(np.flatnonzero(marks)) if guard.strikes and coming.rank else None
            self._guard = guard._replace(banned=coming.piece, closers=closers, strikes=guard.strikes + 1)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            with concerning("grammar"):
                yield
        except GenerationError as error:
            error.text = self.text.decode(errors="replace")
            raise
