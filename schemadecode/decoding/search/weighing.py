"""Weighs whole values against nothing, where a mask would only compare first tokens.

A mask sets `null` against an opening quotation mark, which stands for every string, invented ones included.
So at such a fork the value is put on trial: it is written while the sum of the model's own log-probabilities
stays within `allowance` of nothing's. If it falls further, the decoder goes back and writes nothing.
"""

from __future__ import annotations

import copy
import math
from contextlib import nullcontext, suppress

import numpy as np

from ...errors import BudgetError
from ...grammar.matcher.position import Phase
from ...sampling.row import Pick, Row
from ..decoders.json_decoder import JsonDecoder, Verdict
from ..result import Result
from ..snapshot import Snapshot
from .claims import GAP_WEIGHT, Claims
from .forks import Fork, first_fork
from .rivals import Rivals, left_over
from .trials import EVIDENCE, Trial, Way

_MOST_STEPS = 64  # with nothing settled, after which the way that is being written is kept
_MOST_SWITCHES = 4  # between the listed values of one field
_REACH = 5.0  # nats behind a token of a listed value, past which the others are not kept


class WeighingDecoder:
    """Its stream is that of the way that is being written, so it is taken back when that one loses."""

    def __init__(self, decoder: JsonDecoder, allowance: float) -> None:
        self.text = bytes(decoder.text)
        self._allowance = allowance
        self._way = Way(decoder)
        self._others: tuple[Way, ...] = ()  # towards other listed values than the open one
        self._rivals: Rivals | None = None
        self._claims = Claims()
        self._steps = self._switches = 0

    @property
    def leader(self) -> JsonDecoder:
        return self._way.decoder

    @property
    def stream(self) -> list[int]:
        return self.leader.stream

    @property
    def is_done(self) -> bool:
        return self.leader.is_done

    @property
    def unchecked(self) -> list[int]:
        return self.leader.unchecked

    def check(self, index: int, pick: Pick) -> None:
        way = self._way
        if way.decoder.pending[index].position.phase is Phase.STRING and way.scored:
            self._way = way._replace(score=way.score + pick.raw)
        way.decoder.check(index, pick)
        if not way.decoder.pending:
            self._choose()

    def mask(self) -> np.ndarray:
        asked = self._rivals.mask if self._rivals else None
        return self.leader.mask() if asked is None else asked

    def row(self) -> Row:
        return self.leader.row()

    def offer(self, pick: Pick) -> bool:
        decoder = self.leader
        if self._rivals:
            self._rivals = self._rivals.plus(pick, decoder.judge(pick.token), decoder)
        elif not (verdict := decoder.screen(pick)):
            return False
        elif (fork := self._fork_of(pick)) and self._is_weighed(fork):
            reach = self._allowance / GAP_WEIGHT if self._has_slack(fork) else self._allowance
            self._rivals = Rivals.of(fork, pick, verdict, decoder, reach)
        else:
            self._keep_other_values(pick, None)
            self._way = self._taking(pick, verdict)
        if self._rivals:
            if self._rivals.mask is not None:
                return False
            self._way, self._rivals = self._past_fork(self._rivals), None
        self._steps += 1
        self._choose()
        return True

    def copy(self) -> WeighingDecoder:
        twin = copy.copy(self)
        twin._way = self._way._replace(decoder=self.leader.copy())
        return twin

    def snapshot(self) -> Snapshot:
        return Snapshot(self.text, is_document=True)

    def result(self) -> Result:
        decoder = self.leader
        edited, removed = self._claims.edited(decoder.compiled.start(), bytes(decoder.text), self.text)
        return decoder.edited_result(edited, removed)

    def _taking(self, pick: Pick, verdict: Verdict) -> Way:
        way = self._way
        try:
            return way.taking(way.decoder, pick, verdict, way.decoder.position, 0)
        except BudgetError:
            if all(trial.is_own for trial in way.trials):
                raise
            return way._replace(score=-math.inf)  # it was not the model that ran out of tokens

    def _fork_of(self, pick: Pick) -> Fork | None:
        vocabulary = self.leader.vocabulary
        return first_fork(self.leader.position, vocabulary.pieces[pick.token], vocabulary)

    def _is_weighed(self, fork: Fork) -> bool:
        return True

    def _has_slack(self, fork: Fork) -> bool:
        return fork.offers_quote

    def _keep_other_values(self, pick: Pick, fork: Fork | None) -> None:
        """Among listed values, the same step without this token. It goes on only if the token does badly."""
        way, decoder, hope = self._way, self.leader, left_over(pick)
        position, vocabulary = decoder.position, decoder.vocabulary
        is_listed = position.phase is Phase.STRING and all(leaf.role == "listed" for leaf, _ in position.live)
        if not is_listed or decoder.settings.sampling.temperature or way.scored >= EVIDENCE:
            return
        if hope >= pick.raw - _REACH and self._switches < _MOST_SWITCHES:
            other = decoder.copy()
            if other.strike(vocabulary.beginning(fork.prefix) if fork else vocabulary.packed([pick.token])):
                self._others += (way._replace(decoder=other, hope=hope),)

    def _past_fork(self, rivals: Rivals) -> Way:
        way, decoder, fork = self._way, self.leader, rivals.fork
        if rivals.is_held_back:
            decoder.closed[fork.position.pointer()] = None
        before = fork.prefix + b"," * (fork.position.phase is Phase.GAP)  # a comma would end a number
        kept = way.outlasting(decoder.position, before, len(before))
        if kept is None:
            return self._chained(way, rivals)
        self._keep_other_values(rivals.found[0].pick, fork)
        then = self._chained(Way(decoder, way.score, way.trials[:kept]), rivals)
        # Every side ends the value alike, so together they are its last token.
        score = way.score + float(np.logaddexp.reduce([each.pick.raw for each in rivals.found]))
        return way._replace(decoder=then.decoder, score=score, hope=0.0, kept=kept, then=then)

    def _chained(self, base: Way, rivals: Rivals) -> Way:
        """The way of the first side, on trial against the next, and so on."""
        fork, decoder = rivals.fork, self.leader
        level, offset = fork.position.frame.level, len(decoder.text) + len(fork.prefix)
        first, rest = None, -math.inf
        for candidate in sorted(rivals.found, key=lambda each: -each.side):
            (_, pick, verdict), is_own, way = candidate, candidate is rivals.found[0], base
            gap = pick.raw - rest
            slack = (1 - GAP_WEIGHT) * max(-gap, 0) * self._has_slack(fork)
            if first:
                trial = Trial(base.score + rest - self._allowance, slack, gap, is_own, first, level, offset)
                way = base._replace(trials=(*base.trials, trial))
            if is_own or gap + slack >= -self._allowance:
                is_firm = is_own and all(trial.is_own for trial in base.trials)
                with nullcontext() if is_firm else suppress(BudgetError):
                    first = way.taking(decoder.copy(), pick, verdict, fork.position, len(fork.prefix))
            rest = float(np.logaddexp(rest, pick.raw))
        return first or base._replace(score=-math.inf)

    def _choose(self) -> None:
        """Settles on the way to go on with. One that it changes to may be shared with a copy of this."""
        before = self.leader
        while (following := self._next(self._way)) is not None:
            self._way = following
        if self.leader is not before:
            self._way = self._way._replace(decoder=self.leader.copy())
        if not self._way.trials and not self._others:
            text = self.leader.text
            settled = max(self._claims.settled(self.leader.position, text), len(self.text))
            self.text, self._steps = bytes(text[:settled]), 0

    def _next(self, way: Way) -> Way | None:
        if self._steps > _MOST_STEPS and (way.trials or self._others):
            self._others = ()
            return way._replace(trials=(), kept=way.kept and 0)
        best = max(self._others, key=lambda each: each.promise, default=way)
        if max(way.promise, best.promise) < way.floor:
            return self._settled(way.fallen_back())
        if best.promise > way.promise:
            self._others = (*(each for each in self._others if each is not best), way)
            self._switches += 1
            return best
        is_waiting = way.then is None and way.decoder.pending and (way.trials or self._others)
        if way.kept is None or is_waiting:
            return None
        if way.opening:
            claims, is_taken = self._claims.plus(way)
            # Words that another value holds get no allowance.
            if is_taken and way.score - self._allowance < way.floor:
                return self._settled(way.fallen_back())
            self._claims = claims
        return self._settled(way.then or Way(way.decoder, way.score, way.trials[: way.kept]))

    def _settled(self, way: Way) -> Way:
        self._others, self._switches = (), 0
        return way
