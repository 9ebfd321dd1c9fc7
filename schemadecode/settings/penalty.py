"""`Penalty`, and the other forms in which one may be given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from ..errors import SettingsError
from . import dialects
from .checks import LARGEST, Count, Natural, Number, check_fields, check_names

_Term = Annotated[Number, Field(ge=-LARGEST, le=LARGEST)]
_Breaker = Annotated[str, Field(min_length=1, max_length=1)] | Natural


@dataclass(frozen=True)
class Penalty:
    """How repeated tokens are discouraged.

    A token seen `c` times scores `repetition * l - presence - frequency * c`, where `l` is its
    log-probability among the allowed tokens, after `logit_bias`. DRY subtracts
    `dry_multiplier * dry_base ** (n - dry_allowed_length)` from a token that would extend a repeat of `n`
    tokens. Only free text is counted and penalised.

        Penalty(repetition=1.3, frequency=0.2, window=64)
    """

    repetition: Annotated[Number, Field(ge=1 / LARGEST, le=LARGEST)] = 1.0
    presence: _Term = 0.0
    frequency: _Term = 0.0
    window: Count | None = None
    logit_bias: Mapping[Natural, _Term] | None = field(default=None, hash=False)
    count_prompt: bool | Literal["repetition"] = False
    exempt: Literal["structure", "none"] = "structure"
    form: Literal["normalized", "ctrl"] = "normalized"
    dry_multiplier: Annotated[Number, Field(ge=0, le=LARGEST)] = 0.0
    dry_base: Annotated[Number, Field(ge=1, le=LARGEST)] = 1.75
    dry_allowed_length: Count = 2
    dry_penalty_last_n: Count | None = 64
    dry_sequence_breakers: Annotated[Sequence[_Breaker], AfterValidator(tuple)] | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        if self.count_prompt == "repetition" and self.window is not None:
            raise SettingsError("count_prompt='repetition' cannot go with a window")

    @classmethod
    def from_params(cls, dialect: str, params: Mapping[str, Any], *, drop: bool = False) -> Penalty:
        """The penalty that another system's parameters describe.

        What has no equal raises, or with `drop` is left out and named in a `PenaltyWarning`.

            Penalty.from_params("openai", {"frequency_penalty": 0.5})
        """
        return cls(**dialects.read(dialect, params, drop))

    def to_params(self, dialect: str, *, drop: bool = False) -> dict[str, Any]:
        """The reverse of `from_params`. No other system has `exempt`, so that is never carried."""
        return dialects.write(dialect, asdict(self), drop)


def discourages_repeats(penalty: Penalty) -> bool:
    return (penalty.repetition, penalty.presence, penalty.frequency, penalty.dry_multiplier) != (1, 0, 0, 0)


def as_penalty(penalty: Any) -> Penalty:
    if isinstance(penalty, Mapping):  # as files hold it, with token ids as text
        check_names("penalty setting", penalty, [each.name for each in fields(Penalty)])
        penalty = Penalty(**{**penalty, "logit_bias": dialects.with_token_ids(penalty.get("logit_bias"))})
    if not isinstance(penalty, Penalty):
        return Penalty() if penalty is None else Penalty(repetition=penalty)
    return penalty


def check_token_ids(penalty: Penalty, vocabulary_size: int) -> None:
    if penalty.logit_bias and max(penalty.logit_bias) >= vocabulary_size:
        raise SettingsError(
            f"logit_bias names token {max(penalty.logit_bias)}, but the ids end at {vocabulary_size - 1}"
        )
