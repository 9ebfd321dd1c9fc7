"""Tries a grammar in a process of its own, since some overflow llguidance's stack, or take it hours.

Run as a script, with the folder that holds llguidance, and the grammar on standard input. It prints a fault.
"""

import json
import sys
import threading

_STACK = 2**21  # less than any thread that will use the grammar has
_STEPS, _LONGEST_START = 16, 20_000


def fault(grammar: str, limits: dict[str, int]) -> str:
    from llguidance import LLMatcher, LLParserLimits, LLTokenizer

    bounds = LLParserLimits(**limits, verbose_errors=False)  # type: ignore[arg-type]
    matcher = LLMatcher(LLTokenizer("byte"), grammar, log_level=0, limits=bounds)
    if len(matcher.compute_ff_bytes()) > _LONGEST_START:
        return f"it never ends, or leaves no choice in its first {_LONGEST_START:,} characters"
    for step in range(_STEPS):
        allowed = matcher.compute_logit_bias()[:256].rstrip(b"\0")
        if matcher.is_error():
            return "" if step else matcher.get_error()  # a later fault may lie on this path alone
        if not allowed:
            return "" if step else "it accepts only an empty text"
        matcher.consume_token(len(allowed) - 1)
    return ""


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    threading.stack_size(_STACK)
    threading.Thread(target=lambda: print(json.dumps(fault(*json.load(sys.stdin))))).start()
