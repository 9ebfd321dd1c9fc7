"""The weighing that is on by default. It concerns only which keys an object gets.

A key that the model passes over gets its turn, and is kept only if its value stands in the source.
A key that the schema neither declares nor asks for must be likelier, as a whole, than closing the object.
"""

from __future__ import annotations

import re

from ...grammar.matcher.position import Phase, Position, Thread
from ...sampling.row import Pick
from ...schema.graph.containers import Member, Node, ObjectMachine
from ...text.spelling import spell
from ..decoders.json_decoder import JsonDecoder
from .forks import Fork
from .trials import EVIDENCE, Way
from .weighing import WeighingDecoder

# After a key: a string as far as it goes and its closing mark, or a number and what follows it.
_VALUE = re.compile(rb'": (?:"((?:[^"\\]|\\.)*)\\?("?)|([-0-9][-+.0-9eE]*)?(.?))', re.DOTALL)


def has_choice_of_keys(nodes: list[Node]) -> bool:
    machines = (machine for node in nodes for machine in node.objects)
    return any(map(_has_choice, machines))


class KeyWeighingDecoder(WeighingDecoder):
    def __init__(self, decoder: JsonDecoder, allowance: float, source: str) -> None:
        super().__init__(decoder, allowance)
        self._source = spell(source)

    def _is_weighed(self, fork: Fork) -> bool:
        frame = fork.position.frame
        is_about_keys = frame.is_object and fork.position.phase is not Phase.VALUE
        return is_about_keys and any(_has_choice(thread.machine) for thread in frame.threads)

    def _has_slack(self, fork: Fork) -> bool:
        return bool(self._source)

    def _keep_other_values(self, pick: Pick, fork: Fork | None) -> None:
        """Listed values go by their first tokens."""

    def _next(self, way: Way) -> Way | None:
        passes = self._passes(way) if way.trials else True
        if passes is False:
            return way.fallen_back()
        if way.then:
            return way.then
        return Way(way.decoder, way.score) if passes and way.trials else None

    def _passes(self, way: Way) -> bool | None:
        """None while it is too early to say."""
        position = way.decoder.position
        is_unasked = position.frame.level == way.trials[-1].level and _is_unasked(position)
        value = _VALUE.search(way.decoder.text, way.trials[-1].offset)
        if all(trial.is_own for trial in way.trials):
            if is_unasked and way.score - self._allowance < max(trial.floor for trial in way.trials):
                return False
            return True if value or position.phase is Phase.VALUE else None
        floor = max(trial.floor - trial.slack for trial in way.trials)
        if is_unasked or not self._source or (way.scored <= EVIDENCE and way.score < floor):
            return False
        return value and self._is_new_in_source(value)

    def _is_new_in_source(self, value: re.Match[bytes]) -> bool | None:
        text, is_whole = bytes(value[1] or value[3] or b""), bool(value[2] or value[4])
        if not is_whole:
            return None if text in self._source else False
        pattern = rb"(?:(?<=\\[nt])|(?<!\w))%s(?!\w)" % re.escape(text)
        written = len(re.findall(pattern, value.string[: value.start()]))
        return bool(text) and len(re.findall(pattern, self._source)) > written


def _has_choice(machine: ObjectMachine) -> bool:
    has_optional = machine.required.bit_count() < len(machine.named)
    return has_optional or any(_is_uninvited(machine, member) for member in machine.free)


def _is_uninvited(machine: ObjectMachine, member: Member) -> bool:
    """An undeclared key beside declared ones, which may hold anything."""
    value = member.value
    takes_anything = all((value.texts, value.bares, value.objects, value.arrays))
    return bool(machine.named) and takes_anything and member in machine.free


def _is_unasked(position: Position) -> bool:
    """Whether the member that is being written can only be an uninvited one."""
    threads: list[Thread] = position.frame.threads
    if position.phase is Phase.KEY:
        live = {leaf for leaf, _ in position.live}
        threads = [thread for thread in threads if thread.member.key in live]
    elif position.frame.key is None:
        return False
    return all(_is_uninvited(thread.machine, thread.member) for thread in threads)
