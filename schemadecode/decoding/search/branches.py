"""Chooses among whole values, where a mask alone would only compare first tokens.

At a fork, something is written before nothing gets its turn. For each value, `_propose` writes the model's
own and its close runners-up, and `choose` picks one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...errors import BudgetError
from ...grammar.matcher.events import Mark, events
from ...grammar.matcher.position import Phase
from ...sampling.row import Rival
from ...text.spelling import spell
from ...text.witnesses import shortest
from ..evidence.forks import Fork, mass, together
from ..evidence.policy import Policy
from ..evidence.values import Value
from ..tuning import CLEAR, FAR, FEW_TRIES, HEAD, MOST_STEPS, MOST_TRIES
from .composing import composed, wants_to_compose
from .readings import readings_for
from .turns import NO_PICK, Asking, Branch, Turn, stepped


class Branching(NamedTuple):
    policy: Policy
    may_go_back: Callable[[], bool]

    def next_value(self, turn: Turn) -> Asking[Turn]:
        """The turn after the next value, or inside it if it is past weighing."""
        branch = yield from self._best(turn, may_lose=False)
        value, ledger = branch.value, branch.turn.ledger
        if not (value and branch.rivals):
            return branch.turn
        values = list(ledger.values)
        rivals = tuple(each for each in branch.rivals if each.pointer == value.pointer)
        values[branch.before] = value._replace(rivals=rivals)
        return branch.turn.with_ledger(ledger._replace(values=tuple(values)))

    def _best(self, turn: Turn, may_lose: bool) -> Asking[Branch]:
        own = yield from self._write(Branch(turn, len(turn.ledger.values)), may_lose)
        if own.is_kept or not (own.value or own.is_lost):
            found = None if own.is_kept else own.turn.fork()
            return (yield from self._weigh(own.turn, *found, may_lose)) if found else own
        return choose((yield from self._propose(own, may_lose)), self.policy)

    def _write(self, branch: Branch, may_lose: bool, floor: float = -math.inf) -> Asking[Branch]:
        """Up to the value's end, or a fork that is to be weighed. A runner-up is given up below `floor`."""
        turn, trail, policy, is_runner_up = branch.turn, branch.trail, self.policy, floor > -math.inf
        while True:
            cursor, evidence = turn.cursor, turn.evidence
            branch = branch._replace(turn=turn, trail=trail)
            if cursor.repetition and cursor.repetition.repeat:
                return branch._replace(is_kept=True)
            if branch.value or turn.is_over:
                return branch
            is_copy = bool(cursor.copy and cursor.copy.is_whole)
            if evidence.head < floor or (may_lose and policy.gives_up(evidence, cursor.position, is_copy)):
                return branch._replace(is_lost=True)
            is_at_value = cursor.position.phase is Phase.VALUE and not cursor.position.owed
            is_between = not (may_lose or evidence.position or is_at_value)
            if len(trail) > MOST_STEPS or (trail and (is_between or policy.keeps(evidence))):
                return branch._replace(is_kept=True)
            may_compose = not is_runner_up and wants_to_compose(turn) and self.may_go_back()
            if may_compose and (own := (yield from composed(branch))):
                return own
            if turn.pick is not NO_PICK and not evidence.position and (found := turn.fork()):
                if policy.weighs(found[0]) and not turn.has_passed(found[0]) and self.may_go_back():
                    return branch
                turn = turn.on(*found, found[0].side_of(turn.piece) or 0) or turn
            trail += (turn,) * (turn.pick is not NO_PICK)
            turn = turn.closed() or (yield from stepped(turn, is_runner_up))

    def _weigh(self, turn: Turn, fork: Fork, sides: dict[int, list[Rival]], may_lose: bool) -> Asking[Branch]:
        """Each side in turn, until one brings a value that stays. The last one is nothing."""
        own, masses = fork.side_of(turn.piece) or 0, {side: mass(each) for side, each in sides.items()}
        lost: tuple[Value, ...] = ()
        for side in sides:
            later = together(masses[each] for each in sides if each > side)
            has_use = self.policy.weighs_values or bool(turn.cursor.copy)
            has_hope = has_use and self.policy.has_hope(masses[side] - later) and self.may_go_back()
            start = turn.on(fork, sides, side) if side in (own, max(sides)) or has_hope else None
            try:
                branch = start and (yield from self._best(start, may_lose or later > -math.inf))
            except BudgetError:
                if side == own:
                    raise
                continue  # it was not the model that ran out of tokens
            if branch and (later == -math.inf or self._stays(branch)):
                return branch._replace(rivals=branch.rivals + lost)
            lost += (branch.value, *branch.rivals) if branch and branch.value else ()
        # A rule has refused nothing.
        return (yield from self._best(turn.on(fork, sides, own) or turn, may_lose))

    def _stays(self, branch: Branch) -> bool:
        cursor = branch.turn.cursor
        if branch.is_kept or not branch.value:
            return not branch.is_lost
        has_room = branch.evidence.is_own or cursor.budget.has_room(cursor.position)
        return has_room and self.policy.allows(branch.value)

    def _propose(self, own: Branch, may_lose: bool) -> Asking[list[Branch]]:
        """The model's own value comes first."""
        policy, kind = self.policy, own.evidence.kind
        branches = (yield from readings_for(own)) if policy.weighs_values and self.may_go_back() else [own]
        if kind not in ("listed", "quote", "number") or not (policy.switches or policy.explores):
            return branches
        most, reach = (MOST_TRIES, FAR) if kind == "listed" else (FEW_TRIES, CLEAR)
        reach = reach if policy.explores or kind != "listed" else 0.0  # among those, only the likeliest wins
        least = own.evidence.head - reach if own.value else -math.inf
        waiting = list(_runners_up(own.trail, least))
        while waiting and most and self.may_go_back():
            head, turn, rival = waiting.pop(max(range(len(waiting)), key=lambda at: waiting[at][0]))
            floor = max((each.evidence.head for each in branches if each.value), default=head) - reach
            if head <= floor or (may_lose and not policy.has_hope(own.evidence.gap, head)):
                break
            if start := turn.taking(rival):
                try:
                    branch = yield from self._write(Branch(start, own.before), may_lose, floor)
                except BudgetError:
                    continue
                waiting += _runners_up(branch.trail[1:], least)
                branches, most = [*branches, branch], most - 1
        return branches


def choose(branches: list[Branch], policy: Policy) -> Branch:
    """Among listed values the likeliest wins, and among others the one that leads nothing by most."""
    finished = [(each, each.value) for each in branches if each.value]
    is_listed = all(value.group == "listed" for _, value in finished)
    if policy.switches or (policy.weighs_values and any(value.is_read for _, value in finished)):
        finished.sort(key=lambda pair: -(pair[1].evidence.head if is_listed else pair[1].lead))
    if not finished:
        return branches[0]
    others = {value.text: value for _, value in reversed(finished) if value.text != finished[0][1].text}
    return finished[0][0]._replace(rivals=tuple(others.values()))


def _runners_up(trail: tuple[Turn, ...], least: float) -> Iterator[tuple[float, Turn, Rival]]:
    """The tokens that would have made another value, each with the most that this could score."""
    for turn in trail:
        evidence = turn.evidence
        is_in_value = evidence.position or turn.piece.lstrip(b" [,").startswith((b"t", b"f"))
        is_in_value = is_in_value and turn.cursor.position.phase is not Phase.KEY
        if not is_in_value or evidence.tokens >= HEAD:
            continue
        floor = max(least, evidence.head + turn.pick.raw - 2 * FAR)
        known: set[bytes] = set()
        for rival in turn.pick.rivals[:HEAD]:
            head = evidence.head + rival.raw - turn.counted
            if head > floor and rival.token != turn.pick.token:
                known = known or {_leads_to(turn, turn.pick.token)}
                if (text := _leads_to(turn, rival.token)) not in known:
                    known.add(text)
                    yield head, turn, rival


def _leads_to(turn: Turn, token: int) -> bytes:
    """The shortest rest of the value after a token, so that two splits of one text count once."""
    position, piece = turn.cursor.position, turn.cursor.vocabulary.pieces[token]
    for mark, at, _ in events(position, piece):
        if mark is Mark.CLOSE:
            return piece[:at].removesuffix(b'"')
    following = position.feed(piece)
    return piece + (spell(shortest(following.live[0][1]) or "") if following and following.live else b"")
