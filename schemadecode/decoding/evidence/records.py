"""One record of evidence for each value, gathered token by token.

All its numbers are the model's log-probabilities, after any `logit_bias`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ...grammar.matcher.position import Phase, Position
from ...grammar.quotes.masks import binding
from ...sampling.row import Pick
from ...text.passages import Passage
from ...text.vocabulary import Vocabulary
from .sides import Fork, ended_by, first_fork, mass, together

HEAD = 8  # tokens of a value that are weighed: more would count against a long one for its length

Kind = Literal["quote", "listed", "number", "patterned", "text", "nothing"]

_SCALARS = (Phase.STRING, Phase.BARE)
_NUMERIC = frozenset(b"0123456789.eE+-")


class Step(NamedTuple):
    """A token that was taken."""

    before: Position
    after: Position
    piece: bytes
    offset: int  # in the text
    pick: Pick | None = None  # for a forced token, only once it has been checked
    is_forced: bool = True
    is_own: bool = True  # False where the search took another side than the model did


class Evidence(NamedTuple):
    # The way from the value before to this one.
    path: float = 0.0  # the shares of the sides that were taken at forks
    nothings: tuple[
        tuple[int, float], ...
    ] = ()  # for each that was passed over: its container's level, its share
    is_own: bool = True  # whether the model itself took those sides
    member: int = 0  # where the text of the value before ends, or its container begins
    forked: tuple[int, int] = (-1, 0)  # the latest fork's place in the text, and the side that was taken
    # The value.
    position: Position | None = None  # just inside it, once it has begun
    kind: Kind = "text"
    start: int = 0  # in the text
    end: int | None = None
    entry: float = 0.0  # that the model would begin a value of an allowed type here
    body: float = 0.0  # of its tokens, once it has begun
    head: float = 0.0  # of the first `HEAD` of them
    masked: float = 0.0  # what the mask left at each of them
    margin: float = math.inf  # the least by which one of them led all other allowed tokens
    steps: tuple[Step, ...] = ()  # the first `HEAD` that were not forced
    tokens: int = 0
    is_chosen: bool = False  # False while all of it is forced

    @property
    def logprob(self) -> float:
        """Of this value, after the one before."""
        return self.path + self.entry + self.body

    @property
    def gap(self) -> float:
        """By which the way here led all ways to nothing. Infinite if there was none."""
        return self.path - together(share for _, share in self.nothings)

    @property
    def is_void(self) -> bool:
        """Whether it is nothing, or was forced, so that it does not speak for the member that holds it."""
        return self.kind == "nothing" or not self.is_chosen

    def side_taken(self, fork: Fork, offset: int) -> int | None:
        """At the fork of a token at an offset, by the token before it, which stopped just short of there."""
        place, side = self.forked
        return side if not fork.keys and offset + len(fork.prefix) == place else None

    def past_fork(self, fork: Fork, masses: dict[int, float], side: int, is_own: bool) -> Evidence:
        total = together(masses.values())
        later = together(each for other, each in masses.items() if other > side) - total
        nothing = ((fork.position.frame.level, self.path + later),) * (later > -math.inf)
        path = self.path + masses[side] - total
        return self._replace(path=path, nothings=self.nothings + nothing, is_own=self.is_own and is_own)

    def following(self, level: int) -> Evidence:
        """For the next value. A member stays in doubt for as long as its values are void."""
        assert self.end is not None
        nothings = tuple(each for each in self.nothings if each[0] < level) if self.is_void else ()
        return Evidence(self.path, nothings, self.is_own, self.end) if nothings else Evidence(member=self.end)

    def _scored(self, logprob: float, step: Step) -> Evidence:
        pick, logprob = step.pick, min(logprob, 0.0)
        if pick is None:
            return self
        is_head = self.tokens < HEAD
        allowed = logprob if step.is_forced else min(pick.allowed, 0.0)
        share = logprob - allowed if self.tokens or step.before.phase in _SCALARS else logprob
        lead = share - math.log(-math.expm1(share)) if share < 0 else math.inf
        return self._replace(
            body=self.body + logprob,
            head=self.head + logprob * is_head,
            masked=self.masked + allowed * (is_head and step.before.phase in _SCALARS),
            margin=min(self.margin, lead),
            steps=self.steps + (step,) * (is_head and not step.is_forced),
            tokens=self.tokens + 1,
            is_chosen=self.is_chosen or not step.is_forced,
        )


class _Edge(NamedTuple):
    at: int  # in the token
    order: int  # at one place, a value ends before a fork, and that comes before a value begins
    position: Position


_END, _FORK, _START = range(3)


def gathered(evidence: Evidence, step: Step, vocabulary: Vocabulary) -> tuple[list[Evidence], Evidence]:
    """The values that a step finishes, and the evidence for the one that is open or yet to begin."""
    pick, edges = step.pick, _edges(step)
    if pick is None and not edges:
        return [], evidence
    fork = first_fork(step.before, step.piece, vocabulary) if pick and len(pick.rivals) > 1 else None
    if fork:
        edges = sorted([*edges, _Edge(len(fork.prefix), _FORK, fork.position)], key=lambda edge: edge[:2])
    own = 0.0 if pick is None else pick.raw if step.is_forced else pick.logprob + pick.allowed
    finished, counted = [], 0.0  # how much of the token's log-probability has found its place
    for at, order, position in edges:
        if order == _END:
            ending = _ending_mass(step, at, position, own, vocabulary)
            evidence = evidence._scored(ending - counted, step)._replace(end=step.offset + at)
            finished.append(evidence._replace(kind=_kind(position, is_whole=True)))
            level = position.frame.level - (position.phase is Phase.GAP)
            evidence, counted = finished[-1].following(level), ending
        elif fork and pick and order == _FORK:
            masses = {side: mass(each) for side, each in fork.sides(pick.rivals, vocabulary).items()}
            side = fork.side_of(step.piece)
            if side in masses:
                entry = 0.0 if counted or position.phase is not Phase.VALUE else together(masses.values())
                if evidence.side_taken(fork, step.offset) is None:
                    evidence = evidence.past_fork(fork, masses, side, step.is_own)._replace(entry=0.0)
                    has_chosen = len(masses) > 1 and not fork.is_split
                    forked = (step.offset + at, side) if has_chosen else evidence.forked
                    evidence = evidence._replace(forked=forked)
                evidence = evidence._replace(entry=evidence.entry + min(entry, 0.0))
                counted = masses[side]
        else:
            start = step.offset + at - (position.phase is Phase.GAP)
            evidence = evidence._replace(position=position, kind=_kind(position), start=start)
            if step.is_forced and not finished:
                evidence, counted = evidence._replace(entry=own), own
    if evidence.position and not (step.is_forced and edges):
        return finished, evidence._scored(own - counted, step)
    if step.after.phase is Phase.KEY and not step.is_forced and pick:
        is_whole_key = not fork or (fork.is_open and fork.side_of(step.piece) == fork.last)
        rest = own - (counted or pick.allowed) if is_whole_key and step.before.in_string else 0.0
        evidence = evidence._replace(path=evidence.path + min(rest, 0.0))
    if not evidence.position and step.after.frame.level != step.before.frame.level:
        nothings = tuple(each for each in evidence.nothings if each[0] <= step.after.frame.level)
        evidence = evidence._replace(
            nothings=nothings,
            path=evidence.path if nothings or step.after.frame.level > step.before.frame.level else 0.0,
        )
    return finished, evidence


def _edges(step: Step) -> Sequence[_Edge]:
    """Where values begin and end inside a token. An empty list or object is a value too."""
    position, after = step.before, step.after
    is_same_member = after.frame.outer is position.frame.outer and after.frame.count == position.frame.count
    if not step.piece:
        return [_Edge(0, _END, position)] * (position.phase is Phase.BARE)
    if (
        is_same_member
        and after.phase is not Phase.DONE
        and (after.phase in _SCALARS) == (position.phase in _SCALARS)
    ):
        return ()
    return list(_edges_within(position, step.piece))


def _edges_within(position: Position, piece: bytes) -> Iterator[_Edge]:
    for at in range(len(piece)):
        byte = piece[at : at + 1]
        here = ended_by(position, byte)
        following = here.feed(byte)
        assert following
        if here is not position:
            yield _Edge(at, _END, position)
        if here.phase is Phase.STRING and following.phase is not Phase.STRING:
            yield _Edge(at + 1, _END, here)
        elif here.phase not in _SCALARS and following.phase in _SCALARS:
            yield _Edge(at, _START, following)
        elif here.phase is Phase.GAP and not here.frame.count and following.frame.level < here.frame.level:
            yield from (_Edge(at, _START, here), _Edge(at + 1, _END, here))
        position = following


def ends_alike(piece: bytes, written: bytes, phase: Phase) -> bool:
    """Whether a token ends the open value just as one that begins with `written` does."""
    if not piece.startswith(written):
        return False
    return phase is not Phase.BARE or len(piece) == len(written) or piece[len(written)] not in _NUMERIC


def _ending_mass(step: Step, at: int, position: Position, own: float, vocabulary: Vocabulary) -> float:
    """All the tokens that would end a value here count as its last one."""
    pick, pieces, written = step.pick, vocabulary.pieces, step.piece[:at]
    if pick is None or step.is_forced:
        is_meant = (
            pick is None
            or pick.unmasked_top is None
            or ends_alike(pieces[pick.unmasked_top], written, position.phase)
        )
        return 0.0 if is_meant else own
    alike = (rival for rival in pick.rivals if ends_alike(pieces[rival.token], written, position.phase))
    return max(mass(alike), own)


def _kind(position: Position, is_whole: bool = False) -> Kind:
    if position.phase is Phase.GAP or (position.phase is Phase.BARE and position.text.startswith("n")):
        return "nothing"
    live = [(leaf, state) for leaf, state in position.live if state.nullable or not is_whole]
    if position.phase is Phase.BARE:
        is_listed = position.text[:1].isalpha() or all(
            bare.language.kind == "words" and not bare.reads for bare, _ in live
        )
        return "listed" if is_listed else "number"
    if all(isinstance(state, Passage) for _, state in binding(live)):
        return "quote"
    roles = {leaf.role for leaf, state in live if not isinstance(state, Passage)}
    return "text" if "free" in roles else "patterned" if "patterned" in roles else "listed"


def evidence_of(
    steps: list[Step], vocabulary: Vocabulary, evidence: Evidence | None = None
) -> list[Evidence]:
    """For the values of a whole document, or of its rest."""
    found, evidence = [], evidence or Evidence()
    for step in steps:
        finished, evidence = gathered(evidence, step, vocabulary)
        found += finished
    return found
