"""Free text that ends at a stop string."""

from __future__ import annotations

from collections.abc import Sequence

from ...sampling.row import Pick
from ...settings.model import Settings
from ...text.vocabulary import Vocabulary
from .text_decoder import TextDecoder


def before_stops(text: bytes | bytearray, stops: Sequence[bytes]) -> tuple[int, bool]:
    """How much of a text is sure to come before any stop string, and whether one has been written."""
    found = [at for stop in stops if (at := text.find(stop)) >= 0]
    if found:
        return min(found), True
    longest = max(map(len, stops), default=0)
    for at in range(max(0, len(text) - longest), len(text)):
        tail = bytes(text[at:])
        if any(stop.startswith(tail) for stop in stops):
            return at, False
    return len(text), False


class StoppingDecoder(TextDecoder):
    """`text` leaves out the stop string, and holds back whatever may yet turn out to begin one."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        settings: Settings,
        counted: list[int],
        budget: float,
        stops: Sequence[bytes],
    ) -> None:
        super().__init__(vocabulary, settings, counted, budget)
        self._stops, self._held = stops, b""

    def offer(self, pick: Pick) -> bool:
        settled = len(self.text)
        self.text += self._held
        super().offer(pick)
        clear, has_stopped = before_stops(self.text[settled:], self._stops)
        if has_stopped:
            self.is_done, self.is_cut = True, False
        if has_stopped or not self.is_done:
            self._held = bytes(self.text[settled + clear :])
            del self.text[settled + clear :]
        return True
