"""What the rest of the engine needs from a model, and from a way of running it."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ..frozen import Frozen
from ..text.vocabulary import Vocabulary
from .media import Media

if TYPE_CHECKING:
    import torch

    from ..devices.facts import Path
    from .chat import Chat


class Feed(Frozen, frozen=True):
    """One sequence's part in a forward pass: `tokens[start:stop]`. The tokens before `start` are cached."""

    sequence: int
    tokens: list[int]
    start: int
    stop: int
    blocks: list[int]  # of the cache, in order; they reach at least to `stop`
    logits: tuple[int, ...]  # the positions that it wants logits for, ascending
    borrowed: int | None = None  # a block to copy from first: its first tokens begin the block of `start`
    media: Media | None = None  # if it has that, `tokens` begin with its keys


class Traits(NamedTuple):
    """What a scheduler must respect to use a runner."""

    block_size: int = 16
    step_tokens: int = 512  # a good size for one pass
    # Whole prompts, then a token for every sequence in every pass. Nothing is shared or truncated.
    is_lockstep: bool = False
    # LongRoPE encodes every position of a longer sequence differently, so the two kinds share nothing.
    short_length: float = math.inf
    draft_tokens: int = 24  # a pass of this many takes little longer than a pass of one, so drafts fill it up
    most_rows: float = math.inf  # sequences that have been fed and not released
    is_queued: bool = False  # `forward` costs the host little, and returns before its logits are ready


class Runner(Protocol):
    """Runs what it is given, and makes no scheduling decision. After an error it is not used again."""

    @property
    def traits(self) -> Traits: ...

    def forward(self, feeds: Sequence[Feed]) -> torch.Tensor:
        """Logits [positions asked for, vocabulary]."""

    def release(self, sequence: int, keep: int = 0) -> None:
        """Forgets all but the first `keep` tokens of a sequence."""


class Sight(Protocol):
    """How a model takes images."""

    @property
    def chat(self) -> Chat: ...

    def length(self, image: Any) -> int:
        """The tokens that it takes in a prompt."""

    def media(self, text: str, images: Sequence[Any]) -> Media:
        """For what `chat` has rendered."""

    def look(self, media: Media) -> None:
        """The slow part, which is left until the prompt is known to fit."""


class Model(Protocol):
    """Any thread may use it."""

    @property
    def name(self) -> str: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def context(self) -> float:
        """The most tokens that it takes, prompt and output together."""

    @property
    def token_bytes(self) -> int:
        """About what one token takes in the cache."""

    @property
    def chat(self) -> Chat: ...

    @property
    def sight(self) -> Sight | None: ...

    @property
    def precision(self) -> str: ...

    def paths(self) -> dict[str, Path]:
        """How it runs here, by topic. Each choice has been checked against a plainer one."""

    def fingerprint(self) -> str:
        """A digest of the weights, the same in every process."""

    def version(self) -> Hashable:
        """Changes if the owner of the weights has changed them, which outdates the cache."""

    def runner(self, cache_tokens: int) -> Runner: ...
