"""How characters are spelled inside a JSON string, and regexes over those spellings."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from itertools import groupby

from . import charsets
from .charsets import Ranges
from .regex import ANYTHING, EMPTY, Regex

SURROGATE = re.compile("[\ud800-\udfff]")  # half of a pair: Python holds it, but it is not a character
_SHORT = dict(zip('"\\/\b\f\n\r\t', '"\\/bfnrt', strict=True))
_RAW = charsets.others(charsets.merged([(0, 31), *charsets.of('"\\')]))
_ONLY_BY_NUMBER = charsets.common(((0, 31),), charsets.others(charsets.of("".join(_SHORT))))
# llguidance counts repeats in 32 bits, and no output is this long.
_UNBOUNDED = 2**30


class Escapes(Enum):
    """The characters that may be escaped otherwise than json.dumps(..., ensure_ascii=False) does."""

    NONE = ()
    USUAL = ((47, 47), (127, 0xD7FF), (0xE000, 0x10FFFF))  # what other encoders escape
    ALL = charsets.EVERY

    __hash__ = object.__hash__  # Enum's own is written in Python, and these are keys of hot caches

    def __init__(self, *ranges: tuple[int, int]) -> None:
        self.ranges = ranges  # and not `value`, which Python 3.11.2 makes a bare object when it is empty


def spell(text: str) -> bytes:
    return json.encoder.encode_basestring(text)[1:-1].encode()


_CHARACTER = re.compile(
    rb'\\["\\/bfnrt]|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}'
    rb"|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
)


def read_character(spelled: bytes) -> str | None:
    """The character that an escape or a UTF-8 sequence stands for, or None if it is not whole."""
    try:
        return json.loads(f'"{spelled.decode()}"') if _CHARACTER.fullmatch(spelled) else None
    except UnicodeDecodeError:
        return None


def characters_starting(partial: bytes, escapes: Escapes) -> Ranges:
    """The characters with a spelling that starts with these bytes."""
    if partial[:1] != b"\\":
        length = 2 + (partial[0] >= 0xE0) + (partial[0] >= 0xF0)
        if not 0xC2 <= partial[0] <= 0xF4 or len(partial) >= length or any(b >> 6 != 2 for b in partial[1:]):
            return ()
        code = partial[0] & 0x7F >> length
        for byte in partial[1:]:
            code = code << 6 | byte & 63
        missing = 6 * (length - len(partial))
        least = (0x80, 0x800, 0x10000)[length - 2]
        return charsets.common(((max(code << missing, least), ((code + 1) << missing) - 1),), charsets.EVERY)
    if partial == b"\\":
        return charsets.merged([*escapes.ranges, *charsets.others(_RAW)])
    match = re.fullmatch(rb"\\u(?:([dD][89abAB][0-9a-fA-F]{2})\\(?:u|$))?([0-9a-fA-F]{0,4})", partial)
    if not match:
        return ()
    low, high = int(match[2].ljust(4, b"0"), 16), int(match[2].ljust(4, b"f"), 16)
    if match[1]:
        base = 0x10000 + ((int(match[1], 16) - 0xD800) << 10) - 0xDC00
        ranges = [(base + max(low, 0xDC00), base + min(high, 0xDFFF))]
    else:
        paired = max(low, 0xD800) - 0xD800, min(high, 0xDBFF) - 0xD7FF
        ranges = [(low, high), (0x10000 + (paired[0] << 10), 0xFFFF + (paired[1] << 10))]
    found = charsets.common(tuple(ranges), escapes.ranges)
    # A control character's one spelling has its digits in lower case.
    own = charsets.common(tuple(ranges), _ONLY_BY_NUMBER) if partial == partial.lower() else ()
    return charsets.merged(found + own)


def finish_character(partial: bytes, character: str) -> bytes:
    """The bytes that turn `partial` into a spelling of `character`."""
    if spell(character).startswith(partial):
        return spell(character)[len(partial) :]
    units = character.encode("utf-16-be").hex()
    return "".join(f"\\u{units[at : at + 4]}" for at in range(0, len(units), 4)).encode()[len(partial) :]


def to_regex(language: Regex, escapes: Escapes) -> str:
    """A plain language, in the syntax of Rust's regex crate."""
    if escapes not in language.memo:
        language.memo[escapes] = _to_regex(language, escapes)
    return language.memo[escapes]


def to_lark(language: Regex, escapes: Escapes, name: Callable[[str], str], quote: str = "") -> str:
    """Any language, for a terminal in llguidance's Lark. `name` defines a regex once, for all its uses."""
    if language.plain:
        return (
            name(f"/{quote}{to_regex(language, escapes)}{quote}/") if quote or language is not EMPTY else '""'
        )
    if language.kind in ("both", "not"):
        # The quotes go inside: llguidance's masks are quick only when the intersection is outermost.
        parts = language.parts if language.kind == "both" else (language,)
        wanted = [part for part in parts if part.kind != "not"] or [ANYTHING]
        terms = [to_lark(part, escapes, name, quote) for part in wanted]
        terms += ["~" + to_lark(part.parts[0], escapes, name, quote) for part in parts if part.kind == "not"]
        return f"({' & '.join(terms)})"
    terms = [to_lark(part, escapes, name) for part in language.parts]
    if language.kind == "repeat":
        body = terms[0] + quantifier(*language.data)
    else:
        body = (" | " if language.kind == "either" else " ").join(terms)
    return f"(/{quote}/ ({body}) /{quote}/)" if quote else f"({body})"


def quantifier(low: int, high: float) -> str:
    high = math.inf if high >= _UNBOUNDED else high
    named = {(0, math.inf): "*", (1, math.inf): "+", (0, 1): "?", (1, 1): ""}
    return named.get((low, high), f"{{{low},{'' if high == math.inf else high}}}")


_SYNTAX = re.compile(r"[^0-9A-Za-z_\x80-\U0010ffff]|\s")


def escape(text: str) -> str:
    return _SYNTAX.sub(lambda match: f"\\x{{{ord(match[0]):x}}}", text)


def _group(choices: list[str]) -> str:
    return f"(?:{'|'.join(choices)})"


def _to_regex(language: Regex, escapes: Escapes) -> str:
    if language.kind == "chars":
        return _class(language.data, escapes)
    if language.kind == "words":
        choices = [_word(word, escapes) for word in sorted(language.data)]
        return choices[0] if len(choices) == 1 else _group(choices)
    parts = [to_regex(part, escapes) for part in language.parts]
    if language.kind == "repeat":
        is_atom = language.parts[0].kind in ("chars", "either") and parts[0].startswith(("[", "("))
        return (parts[0] if is_atom else _group(parts)) + quantifier(*language.data)
    return _group(parts) if language.kind == "either" else "".join(parts)


def _word(word: str, escapes: Escapes) -> str:
    if escapes is Escapes.NONE or (escapes is Escapes.USUAL and re.fullmatch("[ -.0-~]*", word)):
        return escape(spell(word).decode())
    return "".join(_class(charsets.of(character), escapes) for character in word)


def _class_member(code: int) -> str:
    return escape(chr(code)) if code < 127 else f"\\x{{{code:x}}}"


@lru_cache(4096)
def _class(ranges: Ranges, escapes: Escapes) -> str:
    raw = "".join("-".join(map(_class_member, sorted({*pair}))) for pair in charsets.common(ranges, _RAW))
    optional = charsets.common(ranges, escapes.ranges)
    controls = charsets.common(charsets.common(ranges, _ONLY_BY_NUMBER), charsets.others(optional))
    codes = (f"{code:04x}" for low, high in controls for code in range(low, high + 1))
    numbered = [
        f"{head}[{''.join(code[3] for code in run)}]" for head, run in groupby(codes, lambda code: code[:3])
    ]
    for low, high in charsets.common(optional, ((0, 0xFFFF),)):
        numbered += _hex_range(low, high, 4)
    for low, high in charsets.common(optional, ((0x10000, 0x10FFFF),)):
        for (first, last), (start, end) in split_range(low - 0x10000, high - 0x10000, 1024):
            leads, trails = (
                _hex_range(0xD800 + first, 0xD800 + last, 4),
                _hex_range(0xDC00 + start, 0xDC00 + end, 4),
            )
            numbered.append(rf"{_group(leads)}\\u{_group(trails)}")
    short = [
        letter
        for char, letter in _SHORT.items()
        if charsets.holds(optional if char == "/" else ranges, ord(char))
    ]
    escaped = [escape(letter) for letter in short] + (["u" + _group(numbered)] if numbered else [])
    choices = ([f"[{raw}]"] if raw else []) + ([r"\\" + _group(escaped)] if escaped else [])
    return choices[0] if len(choices) == 1 else _group(choices)


def split_range(low: int, high: int, unit: int) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """low..high as products of a range of quotients by `unit` and a range of remainders, in order."""
    (first, start), (last, end) = divmod(low, unit), divmod(high, unit)
    if first == last:
        return [((first, last), (start, end))]
    cut_low, cut_high = start > 0, end < unit - 1
    pieces = [((first, first), (start, unit - 1))] * cut_low
    pieces += [((first + cut_low, last - cut_high), (0, unit - 1))]
    pieces += [((last, last), (0, end))] * cut_high
    return [piece for piece in pieces if piece[0][0] <= piece[0][1]]


def _hex_range(low: int, high: int, digits: int) -> list[str]:
    if not digits:
        return [""]
    if digits > 1 and (low, high) == (0, 16**digits - 1):
        return [f"[0-9a-fA-F]{{{digits}}}"]
    choices = []
    for (first, last), rest in split_range(low, high, 16 ** (digits - 1)):
        leading = "0123456789abcdef"[first : last + 1]
        head = "[0-9a-fA-F]" if len(leading) == 16 else f"[{''.join(sorted({*leading, *leading.upper()}))}]"
        choices += [head + tail for tail in _hex_range(*rest, digits - 1)]
    return choices
