"""A guard against repeated keys, which no grammar can rule out."""

from __future__ import annotations

import re
from typing import Any

from .seen import NOTHING_SEEN

_LEXEME = re.compile(rb'"(?:[^"\\]|\\.)*"|"|[{}\[\],]', re.DOTALL)


class KeyGuard:
    """Refuses the quote that would repeat a key. It is all that most schemas need, and far cheaper.

    Keys have one spelling, so their bytes can be compared. Text is scanned only when a quote arrives.
    """

    __slots__ = ("_expects_key", "_stack", "_unread")

    def __init__(self) -> None:
        self._unread: list[bytes] = []
        self._stack: Any = None  # (an object's keys or None for an array, the rest of the stack)
        self._expects_key = False

    def note(self, piece: bytes) -> None:
        """Take a piece without a quote, which cannot end a key."""
        self._unread.append(piece)

    def after(self, piece: bytes) -> KeyGuard | None:
        text, stack, expects_key = b"".join(self._unread) + piece, self._stack, self._expects_key
        following = KeyGuard()
        for match in _LEXEME.finditer(text):
            lexeme = match[0]
            if lexeme == b'"':
                following._unread = [text[match.start() :]]
                break
            if lexeme == b",":
                expects_key = stack is not None and stack[0] is not None
            elif lexeme in b"{[":
                expects_key = lexeme == b"{"
                stack = NOTHING_SEEN if expects_key else None, stack
            elif lexeme in b"}]":
                expects_key, stack = False, stack and stack[1]
            elif expects_key:
                if lexeme in stack[0]:
                    return None
                expects_key, stack = False, (stack[0].plus(lexeme), stack[1])
        following._stack, following._expects_key = stack, expects_key
        return following
