"""Masks from llguidance. It reports faults through a flag, and then allows only EOS; here they raise."""

from __future__ import annotations

from llguidance import LLMatcher, LLParserLimits

from ...errors import GenerationError, SchemaError
from ...text.vocabulary import Vocabulary

# The defaults strike in mid-generation on schemas that compile cleanly.
_LIMITS = LLParserLimits(
    max_items_in_row=200_000,
    step_max_items=5_000_000,
    initial_lexer_fuel=10_000_000,
    step_lexer_fuel=10_000_000,
    max_lexer_states=1_000_000,
    max_grammar_size=2_000_000,
    verbose_errors=False,
)


def check_grammar(lark: str) -> None:
    is_error, messages = LLMatcher.validate_grammar_with_warnings(lark, limits=_LIMITS)
    if is_error:
        raise _refusal(messages[0])


def _refusal(message: str) -> SchemaError:
    reason = message.splitlines()[0][:300]
    return SchemaError(f"llguidance cannot compile the grammar, so simplify the schema: {reason}")


class GuidanceEngine:
    __slots__ = ("_matcher",)

    def __init__(self, matcher: LLMatcher) -> None:
        self._matcher = matcher

    @classmethod
    def compile(cls, lark: str, vocabulary: Vocabulary) -> GuidanceEngine:
        matcher = LLMatcher(vocabulary.lexer, lark, log_level=0, limits=_LIMITS)
        if matcher.is_error():
            raise _refusal(matcher.get_error())
        return cls(matcher)

    def copy(self) -> GuidanceEngine:
        return GuidanceEngine(self._matcher.deep_copy())

    def fill(self, address: int, size: int) -> None:
        self._matcher.unsafe_compute_mask_ptr(address, size)
        if self._matcher.is_error():
            raise self._fault()

    def consume(self, token: int) -> bool:
        if self._matcher.try_consume_tokens([token]):
            return True
        if self._matcher.is_error():
            raise self._fault()
        return False

    def forced(self) -> bytes:
        return self._matcher.compute_ff_bytes()  # its forced tokens are always none under no_forcing

    def is_accepting(self) -> bool:
        return self._matcher.is_accepting()

    def _fault(self) -> GenerationError:
        return GenerationError(f"the mask engine failed: {self._matcher.get_error()[:300]}")
