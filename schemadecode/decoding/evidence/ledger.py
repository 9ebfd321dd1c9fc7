"""A document's values so far, each with its evidence, and the words of the source that they hold.

A model that has to answer an early field is apt to take the words that belong to a later one. So a doubtful
quote gives way, and becomes null, if a later field of its object is surer of the same words.
"""

from __future__ import annotations

from ...frozen import Frozen
from ...grammar.matcher.events import Mark, events
from ...grammar.matcher.position import Phase, Position
from ...text.spelling import spell
from ...text.vocabulary import Vocabulary
from ..roles import in_free_text, kind_of
from ..tuning import MOST_STEPS
from .forks import ends_alike
from .records import Evidence, Step
from .spans import Cover, Span, overlap
from .values import Assessor, Value, may_be_amount


class Ledger(Frozen, frozen=True):
    assessor: Assessor
    may_give_way: bool
    evidence: Evidence = Evidence()  # for the value that is open, or yet to begin
    values: tuple[Value, ...] = ()
    cover: Cover = Cover()
    doubtful: tuple[Value, ...] = ()  # of the objects that are still open
    lost: tuple[Value, ...] = ()  # that gave way
    respelled: tuple[Value, ...] = ()

    def after(self, step: Step, vocabulary: Vocabulary) -> Ledger:
        """A token counts for the first value that it is part of."""
        before, text, pick, ledger = step.before.position, step.before.text, step.pick, self
        found = [each for each in events(before, step.piece) if each.mark is not Mark.CHOICE]
        if pick is None and not found:
            return self
        logprob = None if pick is None else pick.logprob + pick.allowed - step.counted
        allowed = pick.allowed if pick and before.live and not step.counted else 0.0
        for mark, at, position in found:
            evidence = ledger.evidence
            if position.phase is Phase.GAP and mark is Mark.CLOSE:
                ledger = ledger._past_container(position, step.piece[at - 1 : at], len(text) + at)
            elif position.phase in (Phase.STRING, Phase.BARE) and mark is Mark.OPEN:
                evidence = evidence._replace(position=position, kind=kind_of(position), start=len(text) + at)
                if pick and logprob is not None and not step.counted:
                    evidence = evidence._replace(entry=evidence.entry + min(pick.allowed, 0.0))
                    logprob = None if step.is_forced else logprob - pick.allowed
                ledger = ledger._replace(evidence=evidence)
            elif mark is Mark.CLOSE and evidence.position:
                if pick and logprob is not None:
                    top = vocabulary.pieces[pick.unmasked_top or step.token]
                    is_meant = step.is_forced and ends_alike(top, step.piece[:at], position.phase)
                    evidence = evidence.scored(
                        *(0.0, 0.0) if is_meant else (logprob, allowed), not step.is_forced
                    )
                ledger, logprob = ledger.closed(evidence, position, text + step.piece[:at]), None
        evidence = ledger.evidence
        if logprob is not None and evidence.position:
            return ledger._replace(evidence=evidence.scored(logprob, allowed, not step.is_forced))
        if (
            logprob is not None and before.in_string and in_free_text(step.after)
        ):  # an undeclared key counts whole
            return ledger._replace(
                evidence=evidence._replace(path=evidence.path + min(logprob - allowed, 0.0))
            )
        return ledger

    def closed(self, evidence: Evidence, position: Position, text: bytes) -> Ledger:
        """With the value that `text` ends with. `position` is the last one inside it."""
        return self.plus(evidence._replace(kind=kind_of(position, is_whole=True)), text[evidence.start :])

    def plus(self, evidence: Evidence, text: bytes, spans: list[Span] | None = None) -> Ledger:
        value, cover = self.assessor.assess(evidence, text, self.cover, spans), self.cover
        yielding = self._yielding(value)
        value = self.assessor.scored(value, is_held=False) if yielding else value
        for each in yielding:
            cover = cover.less(each.span or (0, 0))
        is_optional = value.frame.is_object and evidence.level == value.frame.level
        is_doubtful = self.may_give_way and is_optional and value.group == "quote" and value.lead < 0
        is_doubtful &= evidence.tokens < MOST_STEPS  # a stream waits for it
        return self._replace(
            evidence=Evidence(),
            values=(*self.values, value),
            cover=cover.plus(value.span) if value.span and value.holds_words else cover,
            doubtful=(*(each for each in self.doubtful if each not in yielding), *[value] * is_doubtful),
            lost=(*self.lost, *yielding),
            respelled=self.respelled + (value,) * (value.respelled is not None),
        )

    def settled(self, length: int) -> int:
        """How much of a text of this length no later value can change."""
        starts = [_edit_start(each) for each in (*self.lost, *self.doubtful, *self.respelled)]
        return min(length, *starts, self.evidence.start if may_be_amount(self.evidence) else length)

    def edited(self, text: bytes, start: Position) -> tuple[bytes, list[Value]]:
        """The document and its values, with those that gave way as null or left out, if the schema allows."""
        edited, values = text, {value.evidence.start: value for value in self.values}
        for value in sorted((*self.lost, *self.respelled), key=lambda each: -each.evidence.start):
            at, end = value.evidence.start, value.evidence.start + len(value.text)
            if _edit_start(value) == at:
                edited = edited[:at] + (value.respelled or b"null") + edited[end:]
                values[at] = values[at] if value.respelled else self.assessor.null_for(value)
            else:  # a later member follows it, whose key takes the place of its own
                edited = edited[: _edit_start(value)] + edited[edited.index(b'"', end) :]
                del values[at]
        last = start.feed(edited) if edited != text else None
        return (edited, list(values.values())) if last and last.is_complete else (text, list(self.values))

    def _past_container(self, position: Position, bracket: bytes, end: int) -> Ledger:
        """An empty one is a value too."""
        if not position.frame.count:
            evidence = self.evidence._replace(position=position, kind="nothing", start=end - 2)
            return self.plus(evidence, b"[]" if bracket == b"]" else b"{}")
        doubtful = tuple(each for each in self.doubtful if each.frame.level < position.frame.level)
        is_ahead = 0 <= self.evidence.level < position.frame.level  # as in `},`, which chooses another item
        return self._replace(evidence=self.evidence if is_ahead else Evidence(), doubtful=doubtful)

    def _yielding(self, value: Value) -> list[Value]:
        """The holders of a value's words, if all of them would give way to it."""
        if value.span is None or value.group != "quote":
            return []
        holders = [each for each in self.doubtful if each.span and overlap(each.span, value.span)]
        cover = self.cover
        for each in holders:
            cover = cover.less(each.span or (0, 0))
        are_weaker = all(
            each.frame.outer is value.frame.outer and each.evidence.head < value.evidence.head
            for each in holders
        )
        return holders if are_weaker and not cover.holds(value.span) else []


def _edit_start(value: Value) -> int:
    """That of the value, or where it cannot be null, of its key."""
    takes_null = any(thread.member.value.takes_null for thread in value.frame.threads)
    key = b"" if takes_null or value.respelled else b'"%s": ' % spell(value.frame.key or "")
    return value.evidence.start - len(key)
