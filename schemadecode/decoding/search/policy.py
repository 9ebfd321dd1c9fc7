"""What a request has the search weigh, and the allowance that each kind of value gets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from ...grammar.compiled import Compiled
from ...grammar.matcher.position import Phase, Position
from ...schema.graph.containers import Member, ObjectMachine
from ...settings.model import Settings
from ..decoders.json_decoder import JsonDecoder
from ..evidence.records import Evidence
from ..evidence.scorer import USUAL_ALLOWANCE
from ..evidence.sides import Fork
from ..evidence.values import Value

Tag = TypeVar("Tag")

_FOR_A_RECORD = 0.75  # of the allowance: its first value speaks for others, which must be right too


class Policy(NamedTuple):
    """With neither kind of weighing, the search only looks at runners-up, and changes no answer."""

    allowance: float
    weighs_values: bool
    weighs_keys: bool
    explores: bool  # whether it writes runners-up
    switches: bool  # whether one of them may win

    @staticmethod
    def of(compiled: Compiled, settings: Settings) -> Policy | None:
        """None if there is nothing to search for. Sampling is weighed only on request."""
        given, is_greedy = settings.allowance, not settings.sampling.temperature
        values = given is not False and (
            given is not None or compiled.options.grounded is not False or compiled.has_quotes
        )
        machines = (machine for node in compiled.nodes for machine in node.objects)
        keys = values or (given is None and is_greedy and any(map(_has_choice, machines)))
        allowance = USUAL_ALLOWANCE if given is None else given
        policy = Policy(
            allowance, values, keys, settings.confidence or (values and is_greedy), values and is_greedy
        )
        has_amounts = any(leaf.is_amount for node in compiled.nodes for leaf in node.texts)
        return policy if keys or settings.confidence or has_amounts else None

    def weighs(self, fork: Fork) -> bool:
        frame = fork.position.frame
        is_about_keys = frame.is_object and fork.position.phase is not Phase.VALUE
        return self.weighs_values or (
            self.weighs_keys
            and is_about_keys
            and any(_has_choice(thread.machine) for thread in frame.threads)
        )

    def tries(self, hope: float, decoder: JsonDecoder) -> bool:
        """Whether what the model passed over gets its turn. `hope` is the most that it could lead by."""
        return hope + self.allowance >= 0 and (self.weighs_values or bool(decoder.assessor.source))

    def gives_up(self, evidence: Evidence, decoder: JsonDecoder, hope: float) -> bool:
        """Whether a value that is not finished has already lost to nothing."""
        if self.weighs_values:
            is_text = evidence.position is not None and evidence.kind == "text"
            return (evidence.gap if is_text else hope) + self.allowance < 0
        if _is_unasked(decoder.position):  # as a whole, such a key must be likelier than leaving it out
            return not evidence.is_own or evidence.gap < 0
        is_invented = decoder.position.phase is Phase.STRING and not decoder.is_copying
        return not evidence.is_own and (is_invented or hope + self.allowance < 0)

    def keeps(self, evidence: Evidence) -> bool:
        """Whether a value that is not finished has already won. Composed text is judged by its opening."""
        if evidence.position is None or not (self.weighs_values or evidence.is_own):
            return False
        return evidence.kind == "text" or not (self.weighs_values or self.explores)

    def ranked(self, finished: Sequence[tuple[Value, Tag]]) -> Sequence[tuple[Value, Tag]]:
        """The model's own value is given first. Among listed values, the likeliest wins."""
        if not self.switches and not (self.weighs_values and any(value.is_read for value, _ in finished)):
            return finished
        is_listed = all(value.group == "listed" for value, _ in finished)
        return sorted(finished, key=lambda each: -(each[0].evidence.head if is_listed else each[0].lead))

    def allows(self, value: Value) -> bool:
        """Whether a finished value stays, where nothing could stand instead."""
        if (
            not self.weighs_values
        ):  # a key that the model passed over must bring something new from the source
            is_new = value.span is not None and not value.features["held"]
            return value.evidence.is_own or (is_new and value.lead + self.allowance >= 0)
        evidence = value.evidence
        allowance = (
            min(self.allowance, _FOR_A_RECORD * self.allowance) if _opens_item(value) else self.allowance
        )
        is_worth_it = value.lead + allowance >= 0
        if evidence.is_void:
            return value.group != "nothing" or evidence.gap >= 0
        is_likelier = evidence.gap + evidence.head >= 0
        if value.is_ungrounded or (value.holds_words and value.features["held"]):
            is_worth_it &= is_likelier  # what the source lacks, or another value holds, gets no allowance
        # Only examples, or a lower allowance, can speak against what the model itself finds likelier.
        is_doubted = value.features.get("missing, unlike the examples" if value.is_ungrounded else "taught")
        return is_worth_it or (is_likelier and not is_doubted and self.allowance >= 0)


def steers_text(settings: Settings) -> bool:
    """Whether a string that prefers the source is led there. Otherwise it is only looked for."""
    return settings.allowance is not False and not settings.temperature


def _opens_item(value: Value) -> bool:
    """Whether the value stands for a whole record of a list."""
    assert value.evidence.position
    frame = value.evidence.position.frame
    is_item = (
        frame.is_object and frame.outer is not None and frame.outer.level > 0 and not frame.outer.is_object
    )
    return is_item and any(level < frame.level for level, _ in value.evidence.nothings)


def _is_unasked(position: Position) -> bool:
    """Whether the member that is being written can only be an undeclared one, which may hold anything."""
    threads = position.frame.threads
    if position.phase is Phase.KEY:
        live = {leaf for leaf, _ in position.live}
        threads = [thread for thread in threads if thread.member.key in live]
    elif position.frame.key is None:
        return False
    return all(_is_uninvited(thread.machine, thread.member) for thread in threads)


def _has_choice(machine: ObjectMachine) -> bool:
    has_optional = machine.required.bit_count() < len(machine.named)
    return has_optional or any(_is_uninvited(machine, member) for member in machine.free)


def _is_uninvited(machine: ObjectMachine, member: Member) -> bool:
    value = member.value
    takes_anything = all((value.texts, value.bares, value.objects, value.arrays))
    return bool(machine.named) and takes_anything and member in machine.free
