"""The one repetition rule: a member repeats if it is like earlier ones, and has no fresh place in the source.

A free item or key that equals an earlier one is a `repeat`, which a search takes back. Anything else must go
round several times, and the token that would keep it going is then a `loop`.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from ...frozen import Frozen
from ...grammar.endings.search import Endings
from ...grammar.matcher.events import Mark, events
from ...grammar.matcher.position import Phase, Position
from ...grammar.matcher.seen import NOTHING_SEEN, Seen
from ...sampling.row import Pick
from ...text.repeats import COUNTED_ROUNDS, LOOK_BACK, repeating_tail, runs_on
from ...text.vocabulary import Vocabulary
from ..copies import SourceCopy, SpelledSource
from ..roles import Kind, in_free_text, kind_of
from ..tuning import FAR, MOST_STEPS, NEVER, NOTHING_NEW, ROUNDS
from .lowering import CLOSER, Paths, Stride, losses_at, with_path
from .sameness import gist, without_counter

# Encoded data repeats short units honestly, so a phrase needs a space, or words with a mark between them.
_PHRASE = re.compile(rb" |[^\W_][/&_.,;-]|[/&_.,;-][^\W_]")


class Scalar(NamedTuple):
    start: int  # in the text
    text: bytes
    kind: Kind

    @property
    def is_free(self) -> bool:
        return self.kind in ("text", "quote")


class Container(Frozen, frozen=True):
    start: int  # in the text
    pointer: str
    comma: int = -1  # before the open item or key, if there is one
    closing: bytes = b""  # what would have ended it in that comma's place
    member: int = -1  # where the latest item or key begins
    seen: Seen = NOTHING_SEEN  # what its free members say
    paths: Paths = {}  # noqa: RUF012
    counting: tuple[int, ...] = ()  # the first tokens of items that are only a name and their place: `Item 3`

    @property
    def is_at_risk(self) -> bool:
        return self.comma >= 0 and self.seen is not NOTHING_SEEN


class Repeat(NamedTuple):
    """With no `strides`, the model had nothing new to write."""

    container: Container
    strides: tuple[Stride, ...] = ()


class Repetition(Frozen, frozen=True):
    source: SpelledSource
    follows_items: bool = True  # False where the examples show that items may repeat
    goes_back: bool = False  # whether a repeat will be taken back
    containers: tuple[Container, ...] = ()
    scalars: tuple[Scalar, ...] = ()  # of the open containers
    strides: tuple[Stride, ...] = ()
    string: int = 0  # where the latest scalar begins
    strikes: int = 0  # loops that were refused in it
    tried: tuple[int, Paths] = (-1, {})  # a comma, and the repeats that were taken back there
    is_stale: bool = False  # whether the document has long said nothing new
    repeat: Repeat | None = None
    loop: str | None = None  # the pointer of the value that the latest token keeps going round

    @property
    def ends_string(self) -> bool:
        """After one loop the model may find its own way on."""
        return self.strikes > 1

    def after(
        self, text: bytes, position: Position, piece: bytes, pick: Pick | None, copy: SourceCopy | None
    ) -> Repetition:
        """`text`, `position` and `copy` are those before the token. `pick` is None for a forced one."""
        found, whole = events(position, piece), text + piece
        strides = self._striding(text, position, pick, bool(found))
        is_same = strides is self.strides and self.loop is None
        state = self if is_same else self._replace(strides=strides, loop=None)
        if position.in_string and not found:
            is_loop = (
                self.ends_string
                or self.is_stale
                or _goes_round(whole[max(self.string, len(whole) - LOOK_BACK) :])
            )
            is_loop = is_loop and not (copy and copy.is_sustained_by(piece))
            return state._replace(loop=position.pointer()) if is_loop else state
        for mark, at, inside in found:
            state = state._past(mark, len(text) + at, inside, whole)
        return state

    def hearing(
        self, text: bytes, position: Position, pick: Pick, is_refused: bool, lost: dict[int, float]
    ) -> Repetition | None:
        """With a repeat, if a pick shows one before its member has ended."""
        at_risk = [each for each in self.containers if each.is_at_risk]
        at_risk = [each for each in at_risk if each.comma == self.tried[0]] or at_risk
        if at_risk and is_refused and in_free_text(position):  # `uniqueItems` lets no repeat end
            strides = _within(at_risk[-1], self._striding(text, position, pick, True), text)
            return self._replace(repeat=Repeat(at_risk[-1], strides))
        if at_risk and lost and pick.rivals:
            raw, token = pick.rivals[0].raw, pick.rivals[0].token
            is_tried = lost.get(token, 0.0) > NEVER  # an estimate ends no list
            if is_tried or raw - pick.allowed < NOTHING_NEW:
                return self._replace(repeat=Repeat(at_risk[-1]))
        return None

    def losses(self, text: bytes, position: Position, vocabulary: Vocabulary) -> dict[int, float]:
        """By token, in nats. Only a second try may mend a member at its last token."""
        found: dict[int, float] = {}
        tried: dict[int, float] = {}
        for each in self.containers if _may_be_free(position) else ():
            if each.is_at_risk:
                most = FAR if self.goes_back else NEVER  # a path is an estimate, which a sure model may pass
                found |= losses_at(each.paths, text[each.member :], most)
                found |= dict.fromkeys(each.counting * (len(text) == each.member + 1), 2 * most)
                tried |= losses_at(self.tried[1], text[each.member :]) if each.comma == self.tried[0] else {}
        found.pop(CLOSER, None)
        closers = dict.fromkeys(vocabulary.with_quote.tolist(), tried.pop(CLOSER)) if CLOSER in tried else {}
        return closers | found | tried

    def _striding(
        self, text: bytes, position: Position, pick: Pick | None, closes: bool
    ) -> tuple[Stride, ...]:
        if pick is None or not self.containers or not _may_be_free(position):
            return self.strides
        return (*self.strides[-MOST_STEPS:], Stride.of(len(text), pick, closes, self.goes_back))

    def _past(self, mark: Mark, at: int, position: Position, text: bytes) -> Repetition:
        containers, is_container = self.containers, position.phase is Phase.GAP
        if mark is Mark.CHOICE:
            is_comma = is_container and text[at : at + 1] == b","
            may_loop = is_comma and (self.is_stale or position.frame.is_open)
            return self._at_comma(at, text, position) if may_loop else self
        # An object's members are its keys, unless it declares them all.
        holder = position.frame.outer if is_container else position.frame
        is_member = bool(holder and holder.is_open and (position.phase is Phase.KEY or not holder.is_object))
        if mark is Mark.CLOSE and position.phase is Phase.KEY and not is_member:
            return self
        if mark is Mark.OPEN:
            containers = (*containers[:-1], containers[-1]._replace(member=at)) if is_member else containers
            if not is_container:
                return self._replace(containers=containers, string=at, strikes=0)
            loop = position._replace(frame=holder).pointer() if holder and _nests(containers, text) else None
            return self._replace(
                containers=(*containers, Container(at, position.pointer())), loop=self.loop or loop
            )
        scalar = Scalar(self.string, text[self.string : at], kind_of(position, is_whole=True))
        if is_container:
            state = self._replace(containers=containers[:-1])
        else:
            state = self if position.phase is Phase.KEY else self._replace(scalars=(*self.scalars, scalar))
        if not is_member:
            return state
        last = state.containers[-1]
        if position.phase is Phase.KEY:
            return state._with_member(text[:at], [scalar], True)
        parts = state._scalars_from(last.member)
        return state._with_member(text[:at], parts, any(each.is_free for each in parts))

    def _with_member(self, text: bytes, parts: list[Scalar], is_followed: bool) -> Repetition:
        *outer, last = self.containers
        ended, repeat = last._replace(comma=-1), self.repeat
        said = gist(text[last.member :]) if is_followed and self.follows_items else ""
        if said:
            free = [each.text for each in parts if each.is_free]
            strides = _within(last, self.strides, text)
            # A copy may begin like an earlier one, and is then no repeat at all.
            if not any(map(self.source.places, free)):
                counts = re.fullmatch(rb'"\D+%d"' % len(self._scalars_from(last.start)), text[last.member :])
                counting = (*last.counting, strides[0].token) if counts and strides else last.counting
                ended = ended._replace(paths=with_path(last.paths, strides), counting=counting)
            ended = ended._replace(seen=last.seen.plus(said))
            is_again = said in last.seen or without_counter(said) in last.seen
            repeat = Repeat(last, strides) if free and is_again and not self._is_fresh(last) else repeat
        return self._replace(containers=(*outer, ended), repeat=repeat)

    def _at_comma(self, at: int, text: bytes, position: Position) -> Repetition:
        *outer, last = self.containers
        # A space stands for the opening bracket, so that the first member is like the others.
        recent = b" " + text[max(last.start + 1, at - LOOK_BACK) : at + 1]
        goes_round = position.frame.count > ROUNDS and repeating_tail(recent, ROUNDS + 1)
        is_loop = self.is_stale or (goes_round and not self._is_fresh(last))
        return self._replace(
            containers=(*outer, last._replace(comma=at, closing=position.frame.closing())),
            loop=last.pointer if is_loop else self.loop,
        )

    def _is_fresh(self, container: Container) -> bool:
        """Whether the latest member has a place of its own in the source. Its rarest value decides."""
        earlier = [each.text for each in self._scalars_from(container.start)]
        own = self._scalars_from(container.member)
        found = [(earlier.count(each.text), -len(each.text), self.source.places(each.text)) for each in own]
        uses, _, places = min((each for each in found if each[2]), default=(1, 0, 0))
        if uses <= places:
            return True
        # A label has no place, and may come as often as the source has words to label.
        is_label = len(own) == 1 and own[0].start == container.member and own[0].text.strip(b'"').isalpha()
        if not is_label or len(earlier) > self.source.words:
            return False
        if own[0].kind != "text":
            return own[0].kind == "listed"
        labels = set(earlier)
        return (len(labels) > 1 or uses <= ROUNDS) and all(map(self.source.has_word, labels))

    def _scalars_from(self, start: int) -> list[Scalar]:
        return list(self.scalars[bisect_left(self.scalars, (start,)) :])


def _within(container: Container, strides: tuple[Stride, ...], text: bytes) -> tuple[Stride, ...]:
    start = container.member
    return tuple(each._replace(before=text[start : each.offset]) for each in strides if each.offset > start)


def _may_be_free(position: Position) -> bool:
    return position.in_string and any(leaf.role == "free" for leaf, _ in position.live)


def _goes_round(text: bytes) -> bool:
    phrase = repeating_tail(text, ROUNDS)
    return runs_on(text) or bool(phrase and _PHRASE.search(phrase))


def _nests(containers: tuple[Container, ...], text: bytes) -> bool:
    """Whether the text that leads from each container to the next one inside it is the same, many times."""
    starts = [each.start for each in containers[-COUNTED_ROUNDS:]]
    return len(starts) == COUNTED_ROUNDS and len({text[start:end] for start, end in pairwise(starts)}) == 1


def is_demanded(position: Position, following: Position, endings: Endings) -> bool:
    """Whether a token brings the end nearer by more than layout, so that its repeat is the schema's own."""
    before, after = endings.ending(position), endings.ending(following)
    return before is not None and after is not None and len(after) + len(position.owed) < len(before)


def first_loop(position: Position, pieces: Iterable[bytes], endings: Endings) -> str | None:
    """The pointer at which the guard would have stepped in, had it watched this document being written."""
    state, text = Repetition(SpelledSource("")), b""
    for piece in pieces:
        following = position.feed(piece)
        if following is None:
            break
        state = state.after(text, position, piece, None, None)
        if state.repeat or (state.loop is not None and not is_demanded(position, following, endings)):
            return state.repeat.container.pointer if state.repeat else state.loop
        position, text = following, text + piece
    return None
