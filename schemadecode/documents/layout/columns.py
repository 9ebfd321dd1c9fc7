"""Columns of text, which are read one after the other. A table's are read across."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from .marks import Line, Phrase, Rect, lines_of, overlap

_LEAST_LINES, _LEAST_UNEVEN_LINES = 3, 5
_LEAST_CHARACTERS = 18  # of a line of prose
_NARROWEST = 0.7  # gutter, in heights of a line


def regions(phrases: list[Phrase], levels: list[Rect]) -> Iterator[list[Line]]:
    """The page's parts, in the order of reading."""
    lines = lines_of(phrases)
    for run, x in sorted(_gutters(lines), key=lambda each: (-len(each[0]), each[1])):
        inside = [phrase for at in run for phrase in lines[at].phrases]
        left, right = (
            [each for each in inside if each.right <= x],
            [each for each in inside if each.right > x],
        )
        top, bottom = lines[run[0]].bottom, lines[run[-1]].top
        crossing = sum(top < rule.top < bottom and rule.left < x < rule.right for rule in levels)
        if crossing < 2 and _are_columns(lines_of(left), lines_of(right)):
            above, below = (
                [phrase for line in part for phrase in line.phrases]
                for part in (lines[: run.start], lines[run.stop :])
            )
            for part in filter(None, (above, left, right, below)):
                yield from regions(part, levels)
            return
    yield lines


def _gutters(lines: list[Line]) -> Iterator[tuple[range, float]]:
    """Each upright stretch of white, at the left edge of some phrases, with the lines that it runs past."""
    edges: dict[int, list[tuple[int, Phrase]]] = {}
    margin = min(line.phrases[0].left for line in lines)
    for at, line in enumerate(lines):
        for phrase in line.phrases:
            if phrase.left > margin + 3 * phrase.height:
                edges.setdefault(round(phrase.left / 4), []).append((at, phrase))
    for found in edges.values():
        width = _NARROWEST * median(phrase.height for _, phrase in found)
        x = min(phrase.left for _, phrase in found) - 0.2 * width
        run = range(0)
        for at, _ in found if len(found) > 1 else ():
            if at not in run and _is_clear(lines[at], x - width, x):
                run = range(
                    _last_clear(lines, at, -1, x - width, x), _last_clear(lines, at, 1, x - width, x) + 1
                )
                yield run, x


def _is_clear(line: Line, left: float, right: float) -> bool:
    return not any(each.left < right and left < each.right for each in line.phrases)


def _last_clear(lines: list[Line], at: int, step: int, left: float, right: float) -> int:
    """A page's header and footer stand well apart from its columns."""
    while 0 <= at + step < len(lines) and _is_clear(lines[at + step], left, right):
        line, following = lines[at], lines[at + step]
        if max(following.top - line.bottom, line.top - following.bottom) > 2 * min(
            line.height, following.height
        ):
            break
        at += step
    return at


def _are_columns(left: list[Line], right: list[Line]) -> bool:
    fewest = min(len(left), len(right))
    if fewest < 2 or _has_figures(left) or _has_figures(right):
        return False
    if fewest >= _LEAST_LINES and all(_is_headed(each) for each in (left, right)):
        return True
    if fewest >= _LEAST_UNEVEN_LINES and max(map(_width, (left, right))) == 1:
        level = sum(any(_are_level(line, other) for other in right) for line in left)
        if 2 * level < fewest:
            return True
    return _is_prose(left) and _is_prose(right) and _width(left) == 1


def _are_level(first: Line, second: Line) -> bool:
    return overlap(first, second) > 0.85


def _width(lines: list[Line]) -> float:
    return median(len(line.phrases) for line in lines)


def _has_figures(lines: list[Line]) -> bool:
    return 2 * sum(any(each.is_figure for each in line.phrases) for line in lines) >= len(lines)


def _is_headed(lines: list[Line]) -> bool:
    """As an address is under `Ship to:`."""
    labels = [line.phrases[-1].text.endswith(":") for line in lines]
    return labels[0] and not any(labels[1:]) and all(len(line.phrases) == 1 for line in lines)


def _is_prose(lines: list[Line]) -> bool:
    """Its lines are long, and some begin in the middle of a sentence."""
    texts = [phrase.text for line in lines for phrase in line.phrases]
    running = sum(text[:1].isalpha() and not text[0].isupper() for text in texts)
    return median(map(len, texts)) >= _LEAST_CHARACTERS and 3 * running >= len(texts)
