"""One JSON document's state. Our own loop and every plug-in drive the same object."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...copying import shallow_copy
from ...errors import BudgetError, GenerationError, concerning
from ...grammar.compiled import Compiled
from ...grammar.matcher.position import Phase, Position
from ...grammar.quotes.masks import leaves_source
from ...readings.source import Readings
from ...sampling.penalty import History
from ...sampling.row import Pick, Rival, Row
from ...schema.validate.values import checked_value
from ...settings.model import Settings
from ...text.regex import EMPTY
from ...text.vocabulary import holds
from ..evidence.context import Lessons
from ..evidence.findings import findings_of, needing_review, spans_of
from ..evidence.records import Step, evidence_of
from ..evidence.sides import watched
from ..evidence.values import Assessor, Value
from ..grounding.source_copy import SourceCopy, SpelledSource
from ..grounding.spans import Cover
from ..guards.budget import NO_LIMIT, Budget, TokenLimit
from ..guards.loop_guard import LoopGuard, is_demanded
from ..guards.novelty import Novelty, Retry, capped, with_losses
from ..guards.overruling import Overruling, is_close_call, is_worth_checking, overruled_pointers
from ..guards.runaway import EVERY, check_progress, is_open_ended
from ..guards.steering import ForcedText, Moment, forced_text_for_allowed, hear, hear_forced, joined_opening
from ..result import Result, typed
from ..roles import is_text, plain_tokens_are_alike, text_among
from ..snapshot import Snapshot

# After this many refusals in one step, only the known ending is left, unless few tokens remain to be tried.
_MOST_REFUSALS, _FEW = 12, 32
_FAR_BEHIND = -9.0  # nats: by itself, the model would never write such a token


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
        settings: Settings,
        counted: list[int],
        limit: TokenLimit = NO_LIMIT,
        adapter: Any = None,
        source: str | None = None,
        assessor: Assessor | None = None,
        is_searched: bool = False,
        novelty: Novelty | None = None,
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
        self._watches = is_searched
        self.assessor = assessor or Assessor(Readings(source or ""), Lessons(), compiled.passages)
        self.steps: list[Step] = []  # one for each token of the stream, and one for an end token
        self.has_run_ahead = False
        self._acceptor = compiled.acceptor(exact=True)
        self._budget = Budget(compiled, settings, limit)
        self._loop_guard = LoopGuard() if settings.guards_loops else None
        self.novelty = novelty
        # Where values are weighed, an empty container has to stay within reach.
        is_weighed = (
            compiled.has_quotes
            or compiled.options.grounded is not False
            or isinstance(settings.allowance, float)
        )
        self._joins_openings = not is_weighed
        self._lost: dict[int, float] = {}  # at this step, by the tokens that begin earlier items
        self._is_lowered = self._doubts_end = self._goes_on = False  # at this step
        self._history = History(settings.penalty, counted, self.vocabulary.pieces)
        self._mask: np.ndarray | None = None
        self._refusals, self._struck = 0, False  # at this step
        self.run_ahead()

    @property
    def is_done(self) -> bool:
        return self._is_over and not self.pending

    @property
    def leader(self) -> JsonDecoder:
        """As a search has one."""
        return self

    @property
    def is_copying(self) -> bool:
        """Whether all of the open string stands in the source."""
        return self._copy is not None and self._copy.is_whole

    @property
    def unchecked(self) -> list[int]:
        return list(self.pending)

    def check(self, index: int, pick: Pick) -> None:
        moment = self.pending.pop(index)
        self.steps[index] = self.steps[index]._replace(pick=pick)
        if pick.unmasked_top is not None:
            forced, top = (self.vocabulary.pieces[token] for token in (pick.token, pick.unmasked_top))
            could_stand = self._could_stand(moment.position, pick.unmasked_top)
            self._note(hear_forced(moment, forced, top, could_stand), pick, moment.position)

    def mask(self) -> np.ndarray:
        if self._mask is None:
            mask = np.empty(4 * self.vocabulary.words, np.uint8)
            try:
                self._acceptor.fill(mask, mask.ctypes.data)
            except GenerationError as error:
                raise self._failure(str(error)) from error
            self._mask = mask
            retry = self.novelty and self.novelty.retry
            is_at_comma = retry and retry.comma.offset == len(self.text)
            self._set_forced_text(ForcedText(retry.lead) if retry and is_at_comma else self._forced_text)
        return self._mask

    def row(self) -> Row:
        penalty = self.settings.penalty
        if penalty.exempt == "none" or not self._history.matters:
            adjustments = self._history.adjustments()
        else:
            adjustments = self._history.adjustments(self._is_penalised)
        tokens = watched(self.position, self.mask(), self.vocabulary) if self._watches else None
        if self.novelty and self.position.in_string:
            self._lost = self.novelty.item_losses(self.text, self.position)
            adjustments = with_losses(
                adjustments, self.novelty.phrase_losses(self._is_penalised) | self._lost
            )
            adjustments = capped(adjustments) if self._goes_on else adjustments
            self._is_lowered = bool(len(adjustments.tokens))
            if tokens is None and (self._lost or self._doubts_end):
                tokens = adjustments.tokens
        return Row(adjustments, self.settings.sampling, ctrl=penalty.form == "ctrl", watched=tokens)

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
        if self.novelty and self.novelty.goes_back:
            self._look_for_repeat(self.novelty, pick, verdict)
        if self._is_lowered and self._is_ended_by_penalty(pick, verdict):
            return None
        if self._is_lowered and self.settings.penalty.dry_multiplier and pick.logprob < _FAR_BEHIND:
            self.loops[self.position.pointer()] = None  # DRY grows until it beats any certainty
        if verdict.is_good:
            return verdict
        self._refuse(pick.token, verdict)
        return None

    def still_allowed(self, rivals: Sequence[Rival]) -> Sequence[Rival]:
        """`screen` may have narrowed the mask since the model's pick."""
        return [each for each in rivals if holds(self.mask(), each.token)] if self._forced_text else rivals

    def copy(self) -> JsonDecoder:
        twin = shallow_copy(self)
        twin.stream, twin.text = self.stream.copy(), self.text.copy()
        twin.closed, twin.loops = self.closed.copy(), self.loops.copy()
        twin.steps, twin.pending = self.steps.copy(), self.pending.copy()
        twin._acceptor = self._acceptor.copy()
        twin._budget = shallow_copy(self._budget)
        twin._history = self._history.copy()
        twin._mask = None if self._mask is None else self._mask.copy()
        return twin

    def snapshot(self) -> Snapshot:
        return Snapshot(bytes(self.text), is_document=True)

    def result(self) -> Result:
        return (
            self.result_of(*self.values())
            if self.compiled.has_quotes or self.compiled.reads
            else self.result_of(bytes(self.text), [])
        )

    def values(self) -> tuple[bytes, list[Value]]:
        """The finished document, and its values."""
        values, cover = [], Cover()
        for evidence in evidence_of(self.steps + self.last_step(), self.vocabulary):
            values.append(
                value := self.assessor.assess(
                    evidence, bytes(self.text[evidence.start : evidence.end]), cover
                )
            )
            cover = cover.plus(value.span) if value.span and value.holds_words else cover
        return bytes(self.text), values

    def last_step(self) -> list[Step]:
        """What ends a number or a literal that is the whole document, if no end token did."""
        is_ended = not self.steps or not self.steps[-1].piece
        return [] if is_ended else [Step(self.position, self.position, b"", len(self.text))]

    def result_of(self, edited: bytes, values: list[Value]) -> Result:
        """For the text, from which a search may have taken some values out."""
        text, compiled = edited.decode(errors="replace"), self.compiled
        is_piece, validator = compiled.options.partial, compiled.schema.validator
        value = json.loads(text) if is_piece else checked_value(text, validator)
        overruled = overruled_pointers(self.overrulings, compiled.start(), bytes(self.text))
        if edited != self.text:
            kept = {each.pointer for each in values if each.value is not None}
            removed = {each.pointer for each in self.values()[1] if each.value is not None} - kept
            overruled = tuple(pointer for pointer in overruled if pointer not in removed)
        confidence, alternatives, findings = None, None, {}
        if self.settings.confidence:
            findings = findings_of(values, self.assessor, self.vocabulary, self.closed)
            confidence = {at: each.chance for at, each in findings.items()}
            alternatives = {at: each.alternatives for at, each in findings.items() if each.alternatives}
        ambiguous = {each.pointer: list(map(json.loads, each.others)) for each in values if each.others}
        result = Result(
            value,
            text,
            self.stream if edited == self.text else self.vocabulary.lexer.tokenize_bytes(edited),
            "closed" if self.closed else "complete",
            tuple(self.closed),
            tuple(self.loops),
            confidence=confidence,
            spans=spans_of(values, self.assessor),
            overruled=overruled,
            ungrounded=tuple(each.pointer for each in values if each.is_ungrounded),
            alternatives=alternatives,
            needs_review=needing_review(
                findings, self.assessor.scorer.thresholds, [*self.closed, *ambiguous]
            ),
            ambiguous=ambiguous,
        )
        return result if is_piece else typed(result, validator, self._adapter)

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
        self.take(pick, verdict)
        if not self.has_run_ahead:
            self.run_ahead()

    def take(self, pick: Pick, verdict: Verdict, is_own: bool = True) -> None:
        """The first half of `accept`. The forced tokens that follow wait for `run_ahead`."""
        assert verdict.position is not None
        if self.vocabulary.pieces[pick.token]:
            meant = self._forced_text.meant if self._forced_text else None
            if meant is not None and verdict.position.phase is Phase.STRING:
                pick = pick._replace(logprob=0.0, allowed=meant, rivals=())
            self._take(pick.token, verdict.position, verdict, pick, is_own)
            self.has_run_ahead = False
        else:
            self.steps.append(Step(self.position, self.position, b"", len(self.text), pick, False))
            self._is_over = True

    def dictate(self, text: bytes) -> bool:
        """Writes the rest of a number or a string that the search has chosen. False if it cannot stand."""
        self.overrulings = tuple(each for each in self.overrulings if each.offset < len(self.text))
        for token in self.vocabulary.lexer.tokenize_bytes(text.removesuffix(b'"')):
            verdict = self.judge(token)
            if verdict.position is None or not self._budget.left:
                return False
            self._take(token, verdict.position, verdict, None)
        is_string = text.endswith(b'"')
        self._forced_text = ForcedText(b'"' * is_string, ends_number=not is_string, meant=0.0)
        self._mask, self.has_run_ahead = None, False
        return True

    def try_again(self, retry: Retry) -> None:
        """For a decoder that stands before the comma of a member which turned out to be a repeat."""
        assert self.novelty
        self.novelty, self._mask = self.novelty._replace(retry=retry), None
        self.loops[retry.comma.pointer] = None

    def would_compose(self, token: int) -> bool:
        """Whether a token leaves the source in a string that may, and not just for want of an escape."""
        piece = self.vocabulary.pieces[token]
        if self._forced_text or not leaves_source(self.position, piece):
            return False
        return not forced_text_for_allowed(self._moment(), piece)

    @property
    def tokens_left(self) -> int:
        return self._budget.left

    def _hear(self, pick: Pick, verdict: Verdict) -> bool:
        """Takes in what the model wants at this step. True if that forces another text."""
        self._is_heard = True
        pieces, top = self.vocabulary.pieces, pick.unmasked_top
        if top is None or self._could_stand(self.position, top):
            top = pick.token if verdict.position is None and not verdict.over_budget else None
        if top is None:
            forced = forced_text_for_allowed(self._moment(), pieces[pick.token])
        else:
            forced, overruling = hear(self._moment(), pieces[top], pick.wanted)
            self._note(overruling, pick if top != pick.token else None)
        if not forced and self._joins_openings and pick.logprob < 0:  # or no other token has a chance
            forced = joined_opening(self.position, pieces[pick.token], self.vocabulary)
        return self._set_forced_text(forced) and not holds(self.mask(), pick.token)

    def _look_for_repeat(self, novelty: Novelty, pick: Pick, verdict: Verdict) -> None:
        if self._lost and pick.rivals:
            self.novelty = novelty.hearing(pick, self._lost)
        if verdict.position is None and novelty.items:  # under `uniqueItems`, a repeat is never finished
            after = novelty.after(self.text, self.position, pick.token, pick, False)
            self.novelty = novelty.with_repeat(after.items and after.items.repeat)

    def _is_ended_by_penalty(self, pick: Pick, verdict: Verdict) -> bool:
        """Whether a text's end wins only because the penalty spares it. If so, the text goes on."""
        penalty, after = self.settings.penalty, verdict.position
        goes_on = not after or (after.in_string and after.frame is self.position.frame)
        ends = self.position.phase is Phase.STRING and not goes_on
        is_plain = penalty.exempt == "structure" and not (
            penalty.logit_bias or self.settings.sampling.temperature
        )
        if not ends or not is_plain or pick.raw >= pick.wanted or self._refusals or self._forced_text:
            return False
        if not pick.rivals and not self._doubts_end:
            self._doubts_end = True  # the next pick lists the lowered tokens
            return True
        wanted = max(pick.rivals, key=lambda each: each.raw, default=pick).token
        if self.vocabulary.has_quote[wanted] or wanted in self._lost or not self.judge(wanted).is_good:
            return False
        self._mask, self._goes_on = self.mask() & ~self.vocabulary.quoting, True
        return True

    def _could_stand(self, position: Position, token: int) -> bool:
        piece = self.vocabulary.pieces[token]
        if not piece:
            return position.is_complete
        return self._acceptor.peek(position, piece) is not None and not leaves_source(position, piece)

    def _moment(self) -> Moment:
        is_empty = self.text.endswith(b'"') and not self.text.endswith(b'\\"')
        return Moment(self.position, len(self.text), self._copy, is_empty, self._may_be_cut)

    def _note(
        self, overruling: Overruling | None, pick: Pick | None, position: Position | None = None
    ) -> None:
        if overruling and not (pick and is_close_call(position or self.position, pick)):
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
        if verdict.over_budget and not self._budget.closes:
            raise self._failure("the document nests too deeply: raise the limit `depth` if that is meant")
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
        may_give_up = self.settings.on_budget != "error" or verdict.loop is not None
        if not remaining or (may_give_up and self._refusals >= _MOST_REFUSALS and remaining > _FEW):
            self._mask = vocabulary.packed(self._fallback_tokens())

    def _failure(self, message: str) -> GenerationError:
        return GenerationError(message, self.text.decode(errors="replace"))

    def _is_penalised(self, tokens: np.ndarray) -> np.ndarray:
        found = text_among(self.position, tokens, self.vocabulary)
        if self._copy and np.count_nonzero(found):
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

    def _take(
        self, token: int, following: Position, verdict: Verdict, pick: Pick | None, is_own: bool = True
    ) -> None:
        piece = self.vocabulary.pieces[token]
        if not self._acceptor.advance(token, following):
            raise self._failure(f"the mask engine refused token {token}, which its mask allowed")
        is_followed = self._history.matters or self.novelty
        adds_text = bool(is_followed and is_text(self.position, following, token, self.vocabulary))
        if adds_text or self.settings.penalty.exempt == "none":
            self._history.add(token)
        if self.novelty:
            self.novelty = self.novelty.after(self.text, self.position, token, pick, adds_text)
            self._lost, self._is_lowered, self._doubts_end, self._goes_on = {}, False, False, False
        if verdict.loop_guard:
            self._loop_guard = verdict.loop_guard.after(
                self.text, self.position, piece, following, self._struck
            )
        if self._copy and (self._may_be_cut or Phase.STRING in (self.position.phase, following.phase)):
            closes = self.position.phase is Phase.STRING and not following.in_string
            self._may_be_cut = closes and self._copy.may_be_cut_by(piece)
            self._copy = self._copy.after_token(self.position, piece, following)
        self._forced_text = self._forced_text and self._forced_text.after(piece)
        self._budget.spend(verdict.ending)
        self.steps.append(Step(self.position, following, piece, len(self.text), pick, pick is None, is_own))
        self.stream.append(token)
        self.text += piece
        self.position = following
        self._mask, self._refusals, self._struck, self._is_heard = None, 0, False, False
        if not len(self.stream) % EVERY and self.settings.watches_loops:
            is_labels = not any(map(is_open_ended, self.steps[-EVERY:]))
            check_progress(self.text, self._start_of, self.assessor.readings, is_labels)

    def _start_of(self, count: int) -> int | None:
        """None while the schema itself demands those tokens, so that they bring the end nearer."""
        if count >= len(self.steps):
            return None
        first, ending = self.steps[-count], self.compiled.endings.ending
        gain = len(ending(first.before) or b"") - len(ending(self.position) or b"")
        return None if gain > count // 8 else first.offset

    def _forced_tokens(self) -> list[int]:
        """The tokenizer's own split of the text that must come next, short of tokens that could grow."""
        return self.position.remembered("forced", self._split_forced)

    def _split_forced(self, position: Position) -> list[int]:
        text, lexer = self._acceptor.forced(), self.vocabulary.lexer
        end = position.feed(text) if text.endswith((b"}", b"]", b'"')) else None
        if end and end.phase is Phase.DONE:
            return lexer.tokenize_bytes(text)
        return lexer.tokenize_partial(text)[0] if text else []

    def run_ahead(self) -> None:
        """Takes the tokens that the grammar forces, then sees whether the document is over."""
        budget, self.has_run_ahead = self._budget, True
        for token in self._forced_tokens():
            verdict = self.judge(token) if budget.left and self.vocabulary.pieces[token] else Verdict(None)
            if verdict.position is None or verdict.loop is not None:
                break
            is_meant = self._forced_text and self._forced_text.meant is not None
            if not is_meant and (
                self._may_be_cut or is_worth_checking(self.position, verdict.position, self.text)
            ):
                self.pending[len(self.stream)] = self._moment()
            self._take(token, verdict.position, verdict, None)
        if self.position.is_complete:
            could_go_on = any(state is not EMPTY for _, state in self.position.live)
            self._is_over = not could_go_on or (budget.closes and not budget.left)
            if self._is_over and could_go_on:
                self.closed[""] = None
        if not self._is_over and not budget.left:
            written = self.text.decode(errors="replace")
            with concerning("max_tokens" if self.settings.max_tokens else "context"):
                raise BudgetError(f"{budget.limit} ran out before the document ended", written)
