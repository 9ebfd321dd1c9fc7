"""One JSON document's state. Our own loop and every plug-in drive the same object."""

from __future__ import annotations

import copy
import json
import math
from typing import Any, NamedTuple

import numpy as np

from ...errors import BudgetError, GenerationError
from ...grammar.compiled import Compiled
from ...grammar.matcher.position import Phase, Position
from ...sampling.penalty import History
from ...sampling.row import Pick, Row
from ...schema.pointers import child_pointer
from ...schema.validate.values import checked_value
from ...settings import Generation
from ...text.regex import EMPTY
from ...text.vocabulary import holds
from ..grounding.source_copy import SourceCopy, SpelledSource
from ..grounding.spans import place, quoted_values
from ..guards.budget import NO_LIMIT, Budget, TokenLimit
from ..guards.loop_guard import LoopGuard, is_demanded
from ..guards.overruling import Overruling, is_worth_checking, overruled_pointers
from ..guards.steering import ForcedText, Moment, forced_text_for_allowed, hear, hear_forced
from ..result import Result
from ..roles import is_text, plain_tokens_are_alike, text_among
from ..snapshot import Snapshot

# After this many refusals in one step, only the known ending is left, unless few tokens remain to be tried.
_MOST_REFUSALS, _FEW = 12, 32


class Verdict(NamedTuple):
    position: Position | None  # where the token leads; None if it is refused
    ending: bytes | None = None  # that can follow it
    over_budget: bool = False
    loop: str | None = None  # the pointer of the value in which it would keep a loop going
    loop_guard: LoopGuard | None = None  # with the token's comma counted

    @property
    def is_good(self) -> bool:
        return self.position is not None and self.loop is None


class JsonDecoder:
    def __init__(
        self,
        compiled: Compiled,
        settings: Generation,
        counted: list[int],
        limit: TokenLimit = NO_LIMIT,
        adapter: Any = None,
        source: str | None = None,
    ) -> None:
        """`counted`: the prompt's tokens that the penalty counts. `adapter` turns the value into a type's.

        What is copied from `source` is spared by the penalty, and escaped where JSON needs it.
        """
        self.compiled, self.settings, self.vocabulary = compiled, settings, compiled.vocabulary
        self.position = compiled.start()
        self.stream: list[int] = []
        self.text = bytearray()
        self.closed: dict[str, None] = {}
        self.loops: dict[str, None] = {}
        self.overrulings: tuple[Overruling, ...] = ()
        self.pending: dict[int, Moment] = {}  # by index in the stream, the forced tokens still to be checked
        self._is_over = False
        self._copy = SourceCopy(SpelledSource(source)) if source else None
        self._forced_text: ForcedText | None = None
        self._is_heard = self._may_be_cut = False
        self._adapter = adapter
        self._logprobs: dict[str, float] = {}
        self._acceptor = compiled.acceptor(exact=True)
        self._budget = Budget(compiled, settings, limit)
        self._loop_guard = LoopGuard() if settings.guards_loops else None
        self._history = History(settings.penalty, counted, self.vocabulary.pieces)
        self._mask: np.ndarray | None = None
        self._refusals, self._struck = 0, False  # at this step
        self._run_ahead()

    @property
    def is_done(self) -> bool:
        return self._is_over and not self.pending

    @property
    def unchecked(self) -> list[int]:
        return list(self.pending)

    def check(self, index: int, pick: Pick) -> None:
        moment = self.pending.pop(index)
        if pick.unmasked_top is not None:
            forced, top = (self.vocabulary.pieces[token] for token in (pick.token, pick.unmasked_top))
            self._note(
                hear_forced(moment, forced, top, self._could_stand(moment.position, pick.unmasked_top))
            )

    def mask(self) -> np.ndarray:
        if self._mask is None:
            mask = np.empty(4 * self.vocabulary.words, np.uint8)
            try:
                self._acceptor.fill(mask, mask.ctypes.data)
            except GenerationError as error:
                raise self._failure(str(error)) from error
            self._mask = mask
            self._set_forced_text(self._forced_text)
        return self._mask

    def row(self) -> Row:
        penalty = self.settings.penalty
        if penalty.exempt == "none" or not self._history.matters:
            adjustments = self._history.adjustments()
        else:
            adjustments = self._history.adjustments(self._is_penalised)
        return Row(adjustments, self.settings.sampling, ctrl=penalty.form == "ctrl")

    def offer(self, pick: Pick) -> bool:
        """Takes the token and the forced ones after it, or else drops it from the mask."""
        verdict = self.screen(pick)
        if verdict:
            self.accept(pick, verdict)
        return verdict is not None

    def screen(self, pick: Pick) -> Verdict | None:
        """The first half of `offer`. None asks for another pick, under a narrower mask."""
        verdict = self.judge(pick.token)
        if not self._is_heard and not self._forced_text and self._hear(pick, verdict):
            return None
        if verdict.is_good:
            return verdict
        self._refuse(pick.token, verdict)
        return None

    def strike(self, tokens: np.ndarray) -> bool:
        """Takes packed tokens out of this step's mask, and says whether any are left."""
        self._mask = self.mask() & ~tokens
        return bool(self._mask.any())

    def copy(self) -> JsonDecoder:
        twin = copy.copy(self)
        twin.stream, twin.text = self.stream.copy(), self.text.copy()
        twin.closed, twin.loops = self.closed.copy(), self.loops.copy()
        twin._logprobs, twin.pending = self._logprobs.copy(), self.pending.copy()
        twin._acceptor = self._acceptor.copy()
        twin._budget = copy.copy(self._budget)
        twin._history = self._history.copy()
        twin._mask = None if self._mask is None else self._mask.copy()
        return twin

    def snapshot(self) -> Snapshot:
        return Snapshot(bytes(self.text), is_document=True)

    def result(self) -> Result:
        return self.edited_result(bytes(self.text), [])

    def edited_result(self, edited: bytes, removed: list[str]) -> Result:
        """For the text with some values taken out, at the pointers `removed`."""
        text, compiled, start = edited.decode(errors="replace"), self.compiled, self.compiled.start()
        is_piece, validator = compiled.options.partial, compiled.schema.validator
        value = json.loads(text) if is_piece else checked_value(text, validator, self._adapter)
        overruled = overruled_pointers(self.overrulings, start, bytes(self.text))
        logprobs = {pointer: each for pointer, each in self._logprobs.items() if pointer not in removed}
        return Result(
            value,
            text,
            self.vocabulary.lexer.tokenize_bytes(edited) if removed else self.stream,
            "closed" if self.closed else "complete",
            tuple(self.closed),
            tuple(self.loops),
            confidence=_confidence(json.loads(text), "", logprobs) if self.settings.confidence else None,
            spans=place(list(quoted_values(start, edited)), compiled.passages) if compiled.passages else {},
            overruled=tuple(pointer for pointer in overruled if pointer not in removed),
        )

    def judge(self, token: int) -> Verdict:
        """What taking a token of the mask would lead to. Nothing changes."""
        position, piece = self.position, self.vocabulary.pieces[token]
        if not piece:
            return Verdict(position if position.is_complete else None, b"")
        following = self._acceptor.peek(position, piece)
        if following is None:
            return Verdict(None)
        fits, ending = self._budget.ending_after(position, piece, following)
        if not fits:
            return Verdict(None, over_budget=True)
        if self._loop_guard is None:
            return Verdict(following, ending)
        guard, loop = self._loop_guard.check(self.text, position, piece, following, self._copy)
        if loop is not None:
            ending = self.compiled.endings.ending(following) if ending is None else ending
            if is_demanded(position, self._known_ending(), ending):
                loop = None
        return Verdict(following, ending, loop=loop, loop_guard=guard)

    def accept(self, pick: Pick, verdict: Verdict) -> None:
        """`verdict` has a position. It may name a loop, if another's loop has already written the token."""
        assert verdict.position is not None
        if not self.vocabulary.pieces[pick.token]:
            self._is_over = True
            return
        if self.settings.confidence:
            is_value = self.position.phase in (Phase.VALUE, Phase.STRING, Phase.BARE)
            pointer = (self.position if is_value else verdict.position).pointer()
            self._logprobs[pointer] = self._logprobs.get(pointer, 0.0) + pick.logprob
        self._take(pick.token, verdict.position, verdict)
        self._run_ahead()

    def _hear(self, pick: Pick, verdict: Verdict) -> bool:
        """Takes in what the model wants at this step. True if that forces another text."""
        self._is_heard = True
        pieces, top = self.vocabulary.pieces, pick.unmasked_top
        if top is None or self._could_stand(self.position, top):
            top = pick.token if verdict.position is None and not verdict.over_budget else None
        if top is None:
            forced = forced_text_for_allowed(self._moment(), pieces[pick.token])
        else:
            forced, overruling = hear(self._moment(), pieces[top])
            self._note(overruling)
        return self._set_forced_text(forced) and not holds(self.mask(), pick.token)

    def _could_stand(self, position: Position, token: int) -> bool:
        piece = self.vocabulary.pieces[token]
        return self._acceptor.peek(position, piece) is not None if piece else position.is_complete

    def _moment(self) -> Moment:
        is_empty = self.text.endswith(b'"') and not self.text.endswith(b'\\"')
        return Moment(self.position, len(self.text), self._copy, is_empty, self._may_be_cut)

    def _note(self, overruling: Overruling | None) -> None:
        if overruling:
            self.overrulings += (overruling,)

    def _set_forced_text(self, forced: ForcedText | None) -> bool:
        """False if the mask has no token for it."""
        mask = forced and self.mask() & forced.tokens(self.vocabulary)
        self._forced_text = forced if mask is not None and mask.any() else None
        if self._forced_text:
            self._mask = mask
        return self._forced_text is not None

    def _refuse(self, token: int, verdict: Verdict) -> None:
        mask, vocabulary = self.mask(), self.vocabulary
        if verdict.over_budget:
            self.closed[self.position.pointer()] = None
        if verdict.loop is not None:
            self.loops[verdict.loop], self._struck = None, True
        ends_string = verdict.over_budget or (self._loop_guard and self._loop_guard.strikes >= 2)
        if (
            ends_string
            and holds(vocabulary.whole_characters, token)
            and plain_tokens_are_alike(self.position)
        ):
            mask &= ~vocabulary.whole_characters
        mask[token >> 3] &= 255 ^ 1 << (token & 7)
        self._refusals += 1
        remaining = np.count_nonzero(vocabulary.unpacked(mask))
        may_give_up = self._budget.closes or verdict.loop is not None
        if not remaining or (may_give_up and self._refusals >= _MOST_REFUSALS and remaining > _FEW):
            self._mask = vocabulary.packed(self._fallback_tokens())

    def _failure(self, message: str) -> GenerationError:
        return GenerationError(message, self.text.decode(errors="replace"))

    def _is_penalised(self, tokens: np.ndarray) -> np.ndarray:
        found = text_among(self.position, tokens, self.vocabulary)
        if self._copy and found.any():
            may_begin = not self.settings.penalty.count_prompt or self.compiled.has_quotes
            found[found] = ~self._copy.continuing(self.position, tokens[found], self.vocabulary, may_begin)
        return found

    def _known_ending(self) -> bytes:
        ending = self._budget.ending(self.position)
        if ending is None:
            raise self._failure("no valid document goes on from here")
        return ending

    def _fallback_tokens(self) -> list[int]:
        """Tokens that start the known ending. With closing on, one of them is sure to be taken."""
        ending = self._known_ending()
        starts = self.vocabulary.starting(ending) if ending else self.vocabulary.eos
        tokens = [token for token in starts if self.judge(token).is_good]
        if not tokens:
            raise self._failure("no token leads on to a valid document")
        return tokens

    def _take(self, token: int, following: Position, verdict: Verdict) -> None:
        piece = self.vocabulary.pieces[token]
        if not self._acceptor.advance(token, following):
            raise self._failure(f"the mask engine refused token {token}, which its mask allowed")
        if self.settings.penalty.exempt == "none" or (
            self._history.matters and is_text(self.position, following, token, self.vocabulary)
        ):
            self._history.add(token)
        if verdict.loop_guard:
            self._loop_guard = verdict.loop_guard.after(
                self.text, self.position, piece, following, self._struck
            )
        if self._copy:
            closes = self.position.phase is Phase.STRING and not following.in_string
            self._may_be_cut = closes and self._copy.may_be_cut_by(piece)
            self._copy = self._copy.after_token(self.position, piece, following)
        self._forced_text = self._forced_text and self._forced_text.after(piece)
        self._budget.spend(verdict.ending)
        self.stream.append(token)
        self.text += piece
        self.position = following
        self._mask, self._refusals, self._struck, self._is_heard = None, 0, False, False

    def _forced_tokens(self) -> list[int]:
        """The tokenizer's own split of the text that must come next, short of tokens that could grow."""
        text, lexer = self._acceptor.forced(), self.vocabulary.lexer
        end = self.position.feed(text) if text.endswith((b"}", b"]", b'"')) else None
        if end and end.phase is Phase.DONE:
            return lexer.tokenize_bytes(text)
        return lexer.tokenize_partial(text)[0] if text else []

    def _run_ahead(self) -> None:
        """Takes the tokens that the grammar forces, then sees whether the document is over."""
        budget = self._budget
        for token in self._forced_tokens():
            verdict = self.judge(token) if budget.left and self.vocabulary.pieces[token] else Verdict(None)
            if verdict.position is None or verdict.loop is not None:
                break
            if self._may_be_cut or is_worth_checking(self.position, verdict.position, self.text):
                self.pending[len(self.stream)] = self._moment()
            self._take(token, verdict.position, verdict)
        if self.position.is_complete:
            could_go_on = any(state is not EMPTY for _, state in self.position.live)
            self._is_over = not could_go_on or (budget.closes and not budget.left)
            if self._is_over and could_go_on:
                self.closed[""] = None
        if not self._is_over and not budget.left:
            written = self.text.decode(errors="replace")
            raise BudgetError(f"{budget.limit} ran out before the document ended", written)


def _confidence(value: Any, pointer: str, logprobs: dict[str, float]) -> dict[str, float]:
    if not isinstance(value, dict | list) or not value:
        return {pointer: math.exp(logprobs.get(pointer, 0.0))}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    found: dict[str, float] = {}
    for key, item in members:
        found |= _confidence(item, child_pointer(pointer, key), logprobs)
    return found
