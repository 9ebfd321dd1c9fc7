"""What can be seen in a Lark grammar without parsing it: its literals, and the features that we refuse."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator

from ...errors import GrammarError

LEXEME = re.compile(
    r'(?P<comment>(?:#|//).*)|"(?P<string>(?:\\.|[^"\\\n])*)"|/(?P<pattern>(?:\\.|[^/\\])+)/'
    r"|(?P<token><[^<>\s]+>)|[\[,]\s*(?P<option>stop|max_tokens|temperature)\s*=|(?P<json>%json)"
)
WORD = re.compile(rb"[A-Za-z\x80-\xff]+")

_CODE_POINT = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|.)")
# Classes, escapes, flags and groups' names, which hold letters that the text will not.
_NOT_LITERAL = re.compile(r"\\[pPx]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\(\?(?:P?<\w+>|[a-zA-Z-]*)")
_INSTEAD = {
    "stop": "use suffix= or lazy",
    "max_tokens": "bound the pattern, as in {0,200}",
    "temperature": "set it for the whole request",
}


def check_features(lark: str, name: str) -> None:
    """With these, llguidance would let through text that the grammar lacks, or ignore what it says."""
    for found in LEXEME.finditer(lark):
        if found["token"] or found["option"]:
            line = lark.count("\n", 0, found.start()) + 1
            reason = (
                f"{found['token'][:100]} is a special token, and a text can hold none"
                if found["token"]
                else f"{found['option']}= is not supported: {_INSTEAD[found['option']]}"
            )
            raise GrammarError(f"{name}, line {line}: {reason}")


class Keywords:
    """The words that a grammar spells out, in any case."""

    def __init__(self, lark: str) -> None:
        literals = " ".join(_literals(lark)).encode(errors="replace")
        self._words = sorted(set(WORD.findall(literals.lower())))

    def spell(self, text: bytes) -> bool:
        """Whether each word of a text is one of them. The last may be only begun."""
        for word in WORD.finditer(text.lower()):
            at = bisect_left(self._words, word[0])
            nearest = self._words[at] if at < len(self._words) else b""
            if not (nearest.startswith(word[0]) if word.end() == len(text) else nearest == word[0]):
                return False
        return True


def _literals(lark: str) -> Iterator[str]:
    for found in LEXEME.finditer(lark):
        if found["string"]:
            yield _CODE_POINT.sub(lambda each: chr(int(each[1] or each[2] or "20", 16)), found["string"])
        elif found["pattern"]:
            yield _NOT_LITERAL.sub(" ", found["pattern"])
        elif found["json"]:
            yield "true false null"
