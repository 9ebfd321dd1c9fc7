"""What a request has the search weigh, and which values stay where nothing could stand instead."""

from __future__ import annotations

from ...frozen import Frozen
from ...grammar.compiled import Compiled
from ...grammar.matcher.position import Phase, Position
from ...schema.graph.containers import Member, ObjectMachine
from ...settings.model import Settings
from ..tuning import RECORD_SHARE, USUAL_ALLOWANCE
from .forks import Fork
from .records import Evidence
from .scorer import hope
from .values import Value


class Policy(Frozen, frozen=True):
    allowance: float
    weighs_values: bool
    weighs_keys: bool
    switches: bool  # whether a runner-up may win
    explores: bool  # whether runners-up are wanted even if they cannot
    keeps_values: bool  # for their spans, if for nothing else

    @staticmethod
    def of(compiled: Compiled, settings: Settings) -> Policy:
        """Sampling is weighed only on request."""
        given, is_greedy = settings.allowance, not settings.temperature
        uses_source = compiled.options.grounded is not False or compiled.has_quotes
        values = given is not False and (given is not None or uses_source)
        machines = (machine for node in compiled.nodes for machine in node.objects)
        keys = values or (given is None and is_greedy and any(map(_has_choice, machines)))
        has_amounts = any(leaf.is_amount for node in compiled.nodes for leaf in node.texts)
        keeps = keys or settings.confidence or uses_source or has_amounts or bool(compiled.reads)
        allowance = USUAL_ALLOWANCE if given is None else given
        return Policy(allowance, values, keys, values and is_greedy, settings.confidence, keeps)

    @property
    def searches(self) -> bool:
        return self.weighs_keys or self.explores

    def weighs(self, fork: Fork) -> bool:
        frame = fork.position.frame
        is_about_keys = self.weighs_keys and frame.is_object and fork.position.phase is not Phase.VALUE
        return self.weighs_values or (
            is_about_keys and any(_has_choice(each.machine) for each in frame.threads)
        )

    def has_hope(self, gap: float, head: float = 0.0) -> bool:
        return hope(gap, head) + self.allowance >= 0

    def gives_up(self, evidence: Evidence, position: Position, is_copy: bool) -> bool:
        """Whether an unfinished value has lost to nothing. Composed text is judged by its opening."""
        if self.weighs_values:
            is_text = evidence.position is not None and evidence.kind == "text"
            return (
                evidence.gap + self.allowance < 0
                if is_text
                else not self.has_hope(evidence.gap, evidence.head)
            )
        if _is_unasked(position):  # as a whole, such a key must be likelier than leaving it out
            return not evidence.is_own or evidence.gap < 0
        is_invented = position.phase is Phase.STRING and not is_copy
        return not evidence.is_own and (is_invented or not self.has_hope(evidence.gap))

    def keeps(self, evidence: Evidence) -> bool:
        """Whether a value that is not finished has already won."""
        if evidence.position is None or not (self.weighs_values or evidence.is_own):
            return False
        return evidence.kind == "text" or not (self.weighs_values or self.explores)

    def allows(self, value: Value) -> bool:
        """Whether a finished value stays."""
        evidence, allowance = value.evidence, self.allowance
        if value.frame.level > evidence.level and value.frame.is_object:  # it opens a record
            allowance = min(allowance, RECORD_SHARE * allowance)
        is_worth_it = value.lead + allowance >= 0
        is_new = value.span is not None and not value.features["held"]
        if not self.weighs_values:  # a key that the model passed over must bring something from the source
            return evidence.is_own or (is_new and is_worth_it)
        if not (value.is_present and evidence.is_chosen):  # it says nothing of its own
            return evidence.gap >= 0
        is_likelier = evidence.gap + evidence.head >= 0
        if (value.is_read or value.holds_words) and not is_new:
            is_worth_it &= is_likelier  # with an allowance, such a value would fill every empty field
        # Only examples, or a lower allowance, may drop what the model itself finds likelier than nothing.
        is_doubted = value.features.get("missing, unlike the examples" if value.is_ungrounded else "taught")
        return is_worth_it or (is_likelier and not is_doubted and allowance >= 0)


def steers_text(settings: Settings) -> bool:
    """Whether a string that prefers the source is led there. Otherwise it is only looked for."""
    return settings.allowance is not False and not settings.temperature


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
