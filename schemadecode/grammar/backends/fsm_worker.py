"""Builds outlines-core indexes in a process of its own, since a build can be neither bounded nor stopped.

Run as a script. A pickled request comes on standard input. For each rule that can be reached, its number and
then its tables go to standard output, pickled, so the last number there names the rule that failed.
"""

import contextlib
import pickle
import re
import sys
from array import array

from outlines_core import Index, Vocabulary

# An index is over bytes. Over a model's tokens, each state in a string would take 50,000 entries.
_BYTES = {bytes([byte]): [byte] for byte in range(3, 256)}
_END, _UNUSED, _FIRST_CALL = 256, 257, 258


def tables(expression: str) -> tuple[bytes, dict[int, dict[int, int]], set[int]]:
    """int32 [states, 256], the rules that each state calls with where they lead, and the final states.

    State 0 is dead, and state 1 is the start.
    """
    called = set(map(int, re.findall(r"\\x01(\d+)\\x02", expression)))
    tokens = _BYTES | {b"\1%d\2" % rule: [_FIRST_CALL + rule] for rule in called}
    # An index stops at the first alternative that matches, so after 0 it would never reach 0.5.
    # A last byte that JSON never holds keeps every alternative open.
    # As a first byte, it spares the build a search from every offset, which for [1-9][0-9]{0,23} never ends.
    index = Index(rf"\x00(?:{expression})\x00", Vocabulary(_UNUSED, tokens | {b"\0": [_END]}))
    transitions = index.get_transitions()
    start = transitions.pop(index.get_initial_state())[_END]
    states = dict.fromkeys([start, *transitions])
    numbers = {state: number for number, state in enumerate(states, 1)}
    steps = array("i", [0]) * (256 * (len(numbers) + 1))
    calls: dict[int, dict[int, int]] = {}
    finals = set()
    for state, row in transitions.items():
        number = numbers[state]
        for symbol, target in row.items():
            if symbol < _END:
                steps[256 * number + symbol] = numbers[target]
            elif symbol == _END:
                finals.add(number)
            elif symbol >= _FIRST_CALL:
                calls.setdefault(number, {})[symbol - _FIRST_CALL] = numbers[target]
    return steps.tobytes(), calls, finals


def main() -> None:
    rules, megabytes, seconds = pickle.load(sys.stdin.buffer)
    # Windows has no such limit, and macOS may refuse it. The limit on time still holds there.
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds + 1, seconds + 1))  # in case the parent ends first
    waiting, reached = [0], {0}
    for rule in waiting:
        pickle.dump(rule, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        steps, calls, finals = tables(rules[rule])
        pickle.dump((steps, calls, finals), sys.stdout.buffer)
        new = {callee for row in calls.values() for callee in row} - reached
        waiting.extend(new)
        reached |= new


if __name__ == "__main__":
    main()
