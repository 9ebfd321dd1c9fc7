"""The search over values, where a mask alone would only compare first tokens.

At a fork it keeps a checkpoint for nothing, and writes something. While it writes a value, it keeps one for
each close runner-up. Then the scorer chooses among the finished values, or goes back to nothing.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import regex

from ...errors import BudgetError
from ...sampling.row import Pick, Rival, Row
from ...settings.parts import Sampling
from ..decoders.json_decoder import JsonDecoder, Verdict
from ..evidence.amounts import may_be_amount
from ..evidence.records import evidence_of, gathered
from ..evidence.scorer import hope
from ..evidence.sides import Fork, first_fork, mass, together
from ..evidence.values import Value
from ..grounding.respelling import is_respelling
from ..result import Result
from ..snapshot import Snapshot
from .holdings import Holdings
from .hypotheses import EFFORTS, Checkpoint, Effort, Hypothesis
from .policy import Policy
from .probe import Probe, Slot

_MOST_STEPS = 64  # for one hypothesis, after which it is kept as it stands
_SENTENCE_WORDS, _LONGEST_PHRASE = 5, 24  # the second in tokens
_FOR_THE_SOURCE = 4.0  # nats
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\S*\p{L}\S*")


class _Detour(NamedTuple):
    before: ValueSearch  # as it stood when the model left the source
    pick: Pick  # among the quotes
    values: int  # that were settled by then
    lead: float  # of the composed text, over the quotes and nothing


class ValueSearch:
    """Its stream is that of the hypothesis that is being written, so it is taken back when that one loses."""

    def __init__(self, decoder: JsonDecoder, policy: Policy) -> None:
        self._policy, self._pieces = policy, decoder.vocabulary.pieces
        self._current = Hypothesis(decoder)
        self._holdings = Holdings(decoder.assessor)
        self._runners_up: tuple[Checkpoint, ...] = ()
        self._finished: tuple[tuple[Value, Hypothesis], ...] = ()  # for the open place; the model's own first
        self._refused: tuple[Value, ...] = ()  # since the last value that was kept
        self._slot: Slot | None = None  # of the open value, until its readings have been probed
        self._probe: Probe | None = None
        self._written = 0  # runners-up for the open place
        self._steps = 0  # of the current hypothesis
        self._is_kept = False  # whether the open value is past weighing
        self._settled = 0  # bytes of the text
        self._detour: _Detour | None = None
        self._may_compose = True  # the open value
        self._run()

    @property
    def leader(self) -> JsonDecoder:
        return self._current.decoder

    @property
    def stream(self) -> list[int]:
        return self._probe.stream if self._probe else self.leader.stream

    @property
    def text(self) -> bytes | bytearray:
        return self.leader.text[: self._settled]

    @property
    def is_done(self) -> bool:
        return self.leader.is_done and not self._probe

    @property
    def unchecked(self) -> list[int]:
        return [] if self._probe else self.leader.unchecked

    def check(self, index: int, pick: Pick) -> None:
        self.leader.check(index, pick)
        if not self.leader.pending:
            self._run()

    def mask(self) -> np.ndarray:
        return (self._probe or self.leader).mask()

    def row(self) -> Row:
        row = (self._probe or self.leader).row()
        return row._replace(sampling=Sampling()) if self._written else row  # a runner-up uses up no draw

    def offer(self, pick: Pick) -> bool:
        if self._probe:
            self._probe = self._probe.offered(pick)
            if self._probe.is_over:
                self._read_as(self._probe)
                self._run()
            return True
        if self._begins_detour(pick):
            return True
        verdict = self.leader.screen(pick)
        if verdict:
            self._steps += 1
            following = self._take(Checkpoint(self._current, pick, pick.token), verdict)
            if following is None:  # a guard has refused the side that we preferred
                following = self._current.own()
                following.decoder.take(pick, verdict)
            self._current = following
            self._run()
            self._review_detour(pick.raw)
        return verdict is not None

    def copy(self) -> ValueSearch:
        twin = copy.copy(self)
        twin._current, twin._holdings = self._current.own(), self._holdings.copy()
        return twin

    def snapshot(self) -> Snapshot:
        return Snapshot(bytes(self.text), is_document=True)

    def result(self) -> Result:
        return self.leader.result_of(*self.values())

    def values(self) -> tuple[bytes, list[Value]]:
        """The finished document, and its values."""
        decoder, holdings = self.leader, self._holdings.copy()
        for evidence in evidence_of(decoder.last_step(), decoder.vocabulary, self._current.evidence):
            if not holdings.has(evidence):
                holdings.add(
                    holdings.assess(evidence, bytes(decoder.text[evidence.start :])), may_yield=False
                )
        return holdings.edited(decoder.compiled.start(), bytes(decoder.text))

    def _begins_detour(self, pick: Pick) -> bool:
        """Where the model wants to leave the source, in a string that only prefers it, it first may."""
        current, top = self._current, pick.unmasked_top
        is_free = self._may_compose and not self._written and current.evidence.is_own
        if top is None or not is_free or not current.decoder.would_compose(top):
            return False
        self._may_compose = False
        if not (verdict := current.decoder.judge(top)).is_good:
            return False
        lead = min(current.evidence.gap + current.evidence.head, -pick.allowed)
        self._detour = _Detour(self.copy(), pick, len(self._holdings.values), lead)
        self._current, self._runners_up, self._slot = current.own()._replace(fallbacks=()), (), None
        self._is_kept = True
        self.leader.take(Pick(top, raw=pick.wanted, allowed=pick.wanted, wanted=pick.wanted), verdict)
        self._run()
        self._review_detour(pick.wanted)
        return True

    def _review_detour(self, logprob: float) -> None:
        """A sentence stays, and so does a phrase that is far likelier than any quote and than nothing."""
        if not self._detour:
            return
        before, pick, count, lead = detour = self._detour._replace(lead=self._detour.lead + logprob)
        is_over = len(self._holdings.values) > count
        evidence = self._holdings.values[count].evidence if is_over else self._current.evidence
        text = self.leader.text[evidence.start : evidence.end].decode(errors="ignore").strip('"')
        is_sure, self._detour = lead > _FOR_THE_SOURCE, detour
        is_long = len(_WORD.findall(text)) >= _SENTENCE_WORDS
        wins = is_long or (is_sure and (is_over or evidence.tokens > _MOST_STEPS))
        if wins and not is_respelling(text, self.leader.assessor.source):
            self._detour = None
        elif is_over or evidence.tokens > (_MOST_STEPS if is_sure or is_long else _LONGEST_PHRASE):
            vars(self).update(vars(before.copy()))
            self.offer(pick)

    def _take(self, step: Checkpoint, live: Verdict | None = None) -> Hypothesis | None:
        """Takes the token, or at its fork the best one of the first side that has a chance.

        `live` is the verdict on a step that has just been offered.
        """
        hypothesis, decoder, pieces = step.hypothesis, step.hypothesis.decoder, self._pieces
        token, fallbacks, is_own = step.token, hypothesis.fallbacks, True
        rivals = decoder.still_allowed(step.pick.rivals)
        fork = first_fork(decoder.position, pieces[token], decoder.vocabulary) if len(rivals) > 1 else None
        sides = fork.sides(rivals, decoder.vocabulary) if fork else {}
        if fork and (taken := hypothesis.evidence.side_taken(fork, len(decoder.text))) is not None:
            if self._policy.weighs(fork) and taken in sides:
                rivals = sides[taken]
                token = token if fork.side_of(pieces[token]) == taken else rivals[0].token
            fork = None
        if fork and len(sides) > 1 and (side := fork.side_of(pieces[token])) in sides:
            if self._policy.weighs(fork):
                if not (first := self._first_side(step, fork, sides)):
                    return None
                side, token = first
                is_own = fork.side_of(pieces[step.pick.token]) in (None, side)
                if side < max(sides):
                    offset, level = len(decoder.text) + len(fork.prefix), fork.position.frame.level
                    fallbacks += (step._replace(side=side + 1, offset=offset, level=level),)
            rivals = [each for each in rivals if fork.side_of(pieces[each.token]) in (None, side)]
        verdict = live if live and token == step.token else decoder.judge(token)
        if verdict.position is None or not verdict.is_good:
            return None
        is_kept = self._is_kept or (hypothesis.evidence.position and self._holdings.has(hypothesis.evidence))
        explores = (
            self._policy.explores
            and not is_kept
            and (live or (not hypothesis.evidence.position and step.side))
        )
        found = step.runners_up(token, verdict.position, rivals) if explores else []
        self._runners_up += tuple(found)
        is_first = (
            self._policy.weighs_values
            and not self._slot
            and not self._finished
            and not self._written
            and not is_kept
        )
        is_nothing = (
            fork is not None and fork.side_of(pieces[token]) == fork.last and not hypothesis.evidence.position
        )
        slot = Slot.at(hypothesis) if is_first and not is_nothing else None
        self._slot = slot or self._slot
        if not live or found or slot or fallbacks is not hypothesis.fallbacks:
            decoder = decoder.copy()
        decoder.take(step.as_if(token), verdict, is_own)
        return hypothesis._replace(decoder=decoder, fallbacks=fallbacks)

    def _first_side(
        self, step: Checkpoint, fork: Fork, sides: dict[int, list[Rival]]
    ) -> tuple[int, int] | None:
        """With its token."""
        decoder, own = step.hypothesis.decoder, fork.side_of(self._pieces[step.token])
        masses = {side: mass(rivals) for side, rivals in sides.items() if side >= step.side}
        later = [*accumulate(reversed(masses.values()), lambda *pair: together(pair), initial=-math.inf)][
            -2::-1
        ]
        for (side, score), rest in zip(masses.items(), later, strict=True):
            if side == own:
                return side, step.token
            if rest == -math.inf or self._policy.tries(hope(score - rest, 0.0), decoder):
                verdict = decoder.judge(token := sides[side][0].token)
                if verdict.is_good:
                    return side, token
                if verdict.over_budget and score - rest + self._policy.allowance >= 0:
                    decoder.closed[fork.position.pointer()] = None
        return None

    def _run(self) -> None:
        """Goes on until the model is needed."""
        while not self._probe:
            current, decoder = self._current, self.leader
            if current.read < len(decoder.steps) and current.read not in decoder.pending:
                self._read(current)
            elif self._has_lost(current):
                self._go_on()
            elif not decoder.has_run_ahead:
                self._run_ahead(current)
            else:
                break
        if self._probe or self._detour:
            return
        if self._is_past_weighing(current):
            self._slot = None
            self._current, self._runners_up, self._is_kept = current._replace(fallbacks=()), (), True
        waiting = [
            len(each.hypothesis.decoder.text) for each in (*self._current.fallbacks, *self._runners_up)
        ]
        waiting += [len(self._slot.hypothesis.decoder.text)] if self._slot else []
        waiting += [current.evidence.start] * may_be_amount(current.evidence)
        length = min([len(decoder.text), *waiting, *(value.evidence.start for value, _ in self._finished)])
        self._settled = max(self._settled, self._holdings.settled(decoder.position, length))

    def _read(self, current: Hypothesis) -> None:
        decoder = current.decoder
        finished, evidence = gathered(current.evidence, decoder.steps[current.read], decoder.vocabulary)
        self._current = current._replace(evidence=evidence, read=current.read + 1)
        for each in finished:
            if self.leader is decoder and not self._probe and not self._holdings.has(each):
                value = self._holdings.assess(each, bytes(decoder.text[each.start : each.end]))
                self._finished += ((value, self._current),)
                self._go_on()

    def _run_ahead(self, current: Hypothesis) -> None:
        try:
            current.decoder.run_ahead()
        except BudgetError:
            if not self._finished and (current.evidence.is_own or not current.fallbacks):
                raise
            self._go_on()  # it was not the model that ran out of tokens

    def _has_lost(self, current: Hypothesis) -> bool:
        evidence, decoder = current.evidence, current.decoder
        is_behind = evidence.head + EFFORTS.get(evidence.kind, Effort()).reach < self._best_head
        if self._finished and (is_behind or self._steps > _MOST_STEPS):
            return True
        if not current.fallbacks or current.read < len(decoder.steps):
            return False
        most = hope(evidence.gap, 0.0 if evidence.kind == "text" else evidence.head)
        return self._policy.gives_up(evidence, decoder, most)

    def _is_past_weighing(self, current: Hypothesis) -> bool:
        """No value can hold the stream back for long."""
        is_open = (current.fallbacks or self._runners_up or self._slot) and not self._finished
        return bool(is_open) and (self._steps > _MOST_STEPS or self._policy.keeps(current.evidence))

    @property
    def _best_head(self) -> float:
        return max((value.evidence.head for value, _ in self._finished), default=-math.inf)

    def _go_on(self) -> None:
        """The hypothesis has finished its value, or lost. On to the next runner-up, or to the choice."""
        fallbacks, self._steps = self._current.fallbacks, 0
        if self._start_probe() or self._turn_to(iter(self._next_runner_up, None)):
            return
        finished, self._finished, self._written = self._finished, (), 0
        ranked = self._policy.ranked(finished)
        values = tuple(value for value, _ in ranked)
        for value, hypothesis in ranked[:1]:
            fallbacks = tuple(each for each in hypothesis.fallbacks if each.offset <= value.evidence.start)
            if (
                fallbacks
                and not self._stays(value, hypothesis.decoder)
                and self._turn_to(reversed(fallbacks))
            ):
                self._refused += values
            else:
                self._accept(value._replace(rivals=values[1:]), hypothesis)
        if not ranked and not self._turn_to(reversed(fallbacks)):
            self._current = self._current._replace(fallbacks=())  # the budget leaves no way to nothing

    def _start_probe(self) -> bool:
        slot, self._slot = self._slot, None
        evidence = self._finished[0][0].evidence if self._finished else self._current.evidence
        is_its_value = slot and (not evidence.position or evidence.position.frame is slot.position.frame)
        if slot and is_its_value and evidence.kind not in ("nothing", "quote"):
            probe = Probe.after(slot, self._current, evidence.head)
            self._probe = probe if probe and probe.mask().any() else None
        return self._probe is not None

    def _read_as(self, probe: Probe) -> None:
        """The readings that a probe found join the finished values, each written as its value."""
        self._probe, slot, own = None, probe.slot, probe.own
        evidence = self._finished[0][0].evidence if self._finished else own.evidence
        as_written = bytes(own.decoder.text[evidence.start : evidence.end]).removesuffix(b'"')
        for form, head, margin in probe.found:
            choice, decoder = slot.choices.by_form[form], slot.hypothesis.decoder.copy()
            start = len(decoder.text) + len(slot.lead) - len(slot.begun)
            if head < probe.floor or not choice.text.startswith(slot.begun):
                continue
            if not decoder.dictate(slot.lead + choice.text[len(slot.begun) :]):
                continue
            if form == as_written:  # the passage's meaning counts, and not the model's spelling of it
                self._finished = tuple(each for each in self._finished if each[1].decoder is not own.decoder)
            place = {
                "position": slot.position,
                "kind": "number",
                "start": start,
                "end": start + len(choice.text),
            }
            scores = {
                "head": head,
                "body": head,
                "margin": margin,
                "masked": 0.0,
                "entry": 0.0,
                "is_chosen": True,
            }
            value = self._holdings.assess(evidence._replace(**place, **scores), choice.text, choice.spans)  # type: ignore[arg-type]
            fallbacks = tuple(each for each in own.fallbacks if each.offset <= start)
            rest = slot.hypothesis.evidence._replace(nothings=())
            self._finished += ((value, Hypothesis(decoder, rest, slot.hypothesis.read, fallbacks)),)
        self._go_on()

    def _turn_to(self, checkpoints: Iterable[Checkpoint]) -> bool:
        """The first that can be taken."""
        following = next(filter(None, map(self._take, checkpoints)), None)
        self._current = following or self._current
        return following is not None

    def _next_runner_up(self) -> Checkpoint | None:
        evidence = self._finished[0][0].evidence if self._finished else self._current.evidence
        effort, best = EFFORTS.get(evidence.kind, Effort()), self._best_head
        is_optional = self._policy.weighs_values and evidence.nothings
        left = sorted(self._runners_up, key=lambda each: each.head) * (self._written < effort.runners_up)
        self._runners_up = ()
        while left and (each := left.pop()).head + effort.reach > best:
            if is_optional and not self._policy.tries(hope(evidence.gap, each.head), self.leader):
                break
            reach = each.reach()
            if each.head + reach > best and (reach or self._policy.switches):
                self._runners_up, self._written = tuple(left), self._written + 1
                return each
        return None

    def _stays(self, value: Value, decoder: JsonDecoder) -> bool:
        if not self._policy.allows(value):
            return False
        if not value.evidence.is_own and not decoder.settings.closes:
            try:
                decoder.copy().run_ahead()
            except BudgetError:
                return False
        return True

    def _accept(self, value: Value, hypothesis: Hypothesis) -> None:
        refused = tuple(each for each in self._refused if each.pointer == value.pointer)
        self._holdings.add(value._replace(rivals=value.rivals + refused), self._policy.weighs_values)
        doubted = {level for level, _ in hypothesis.evidence.nothings} if value.evidence.is_void else set()
        fallbacks = (
            each
            for each in hypothesis.fallbacks
            if each.offset > value.evidence.start or each.level in doubted
        )
        hypothesis = hypothesis if hypothesis.decoder is self.leader else hypothesis.own()
        self._current = hypothesis._replace(fallbacks=tuple(fallbacks))
        self._refused, self._is_kept, self._may_compose = (), False, True
