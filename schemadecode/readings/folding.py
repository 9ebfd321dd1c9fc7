"""A text in the plain characters that the patterns look for. Every offset stays as it is."""

from __future__ import annotations

import unicodedata

_ALIKE = {"\u2019": "'", "\u02bc": "'", "\u2212": "-", "\u066a": "%", "\u301c": "~"}
_LOWER = str.maketrans("\u0130\u0131\u03c2", "ii\u03c3")  # Turkish and Greek letters that `lower` tells apart
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
LETTER = rf"(?:(?![{_UNSPACED}])[\p{{L}}\p{{M}}])"  # one that a word cannot begin or end beside


class _Plain(dict[int, str]):
    def __missing__(self, point: int) -> str:
        character = unicodedata.normalize("NFKC", chr(point)) if 0xFF01 <= point <= 0xFF5E else chr(point)
        # Marks of direction stand between a sign and its digits.
        by_kind = {"Nd": str(unicodedata.digit(character, 0)), "Pd": "-", "Zs": " ", "Cf": " "}
        self[point] = _ALIKE.get(character) or by_kind.get(unicodedata.category(character), character)
        return self[point]


_PLAIN = _Plain()


def plain(text: str) -> str:
    """With ASCII digits, dashes and spaces."""
    return text.translate(_PLAIN)


def folded(text: str) -> str:
    """And in lower case."""
    return plain(text).translate(_LOWER).lower().translate(_LOWER)


def forms_of(*passages: str) -> tuple[str, ...]:
    """Each as it stands, and with single spaces."""
    return tuple(dict.fromkeys(form for each in passages if each for form in (each, " ".join(each.split()))))
