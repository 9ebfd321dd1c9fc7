"""Sets of characters, as sorted tuples of inclusive ranges of code points. Surrogates are never members."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache

Ranges = tuple[tuple[int, int], ...]

EVERY: Ranges = ((0, 0xD7FF), (0xE000, 0x10FFFF))
# The order in which characters are tried when text has to be made up.
_PREFERRED: Ranges
_PREFERRED = ((97, 122), (48, 57), (65, 90), (35, 47), (32, 33), (58, 64), (93, 96), (123, 126), (91, 91))
_PREFERRED += ((0xA1, 0xD7FF), (0xE000, 0x10FFFF), (92, 92), (34, 34), (0, 31), (127, 0xA0))


def merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    result: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1] + 1:
            result[-1] = result[-1][0], max(high, result[-1][1])
        else:
            result.append((low, high))
    return common(tuple(result), EVERY)


def of(characters: str) -> Ranges:
    return merged((ord(character), ord(character)) for character in characters)


@lru_cache(8192)
def common(first: Ranges, second: Ranges) -> Ranges:
    pairs = ((max(a, c), min(b, d)) for a, b in first for c, d in second)
    return tuple((low, high) for low, high in pairs if low <= high)


def others(ranges: Ranges) -> Ranges:
    edges = [-1, *(edge for pair in ranges for edge in pair), 0x110000]
    return common(
        tuple((low + 1, high - 1) for low, high in zip(edges[::2], edges[1::2], strict=True)), EVERY
    )


def holds(ranges: Ranges, code: int) -> bool:
    return any(low <= code <= high for low, high in ranges)


def by_preference(ranges: Ranges) -> Iterator[str]:
    for low, high in common(_PREFERRED, ranges):
        yield from map(chr, range(low, high + 1))


@lru_cache(1024)
def rank(character: str) -> tuple[int, str]:
    code = ord(character)
    return next(index for index, (low, high) in enumerate(_PREFERRED) if low <= code <= high), character
