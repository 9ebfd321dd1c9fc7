"""A row's prompt, with the names of its fields in braces."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from ...errors import SettingsError

_BRACES = re.compile(r"\{([^{}]+)\}")
_PLAIN_NAME = re.compile(r"[^\W\d][\w -]*")
_JSON = re.compile(r"""\s*["'].*:|[\W\d]*$""", re.DOTALL)


class Template:
    """A plain name in braces is always a field. Any other text in braces is one if the input has it."""

    def __init__(self, text: str) -> None:
        self._text = text
        names = list(dict.fromkeys(_BRACES.findall(text)))
        self.plain = [name for name in names if _PLAIN_NAME.fullmatch(name)]
        self.others = [name for name in names if name not in self.plain]
        # Such as {Price ($)} or {2024}, and unlike an example of JSON.
        self.likely = [name for name in self.others if name.isdigit() or not _JSON.match(name)]
        if not self.plain and not self.likely:
            raise SettingsError(
                "the template names no field, so every row would get the same prompt: add {text}"
            )
        self.first = (self.plain or self.likely)[0]

    def fill(self, fields: Collection[str], value_of: Callable[[str], str]) -> str:
        # One pass, so that braces in a document are never read as a placeholder.
        return _BRACES.sub(lambda match: value_of(match[1]) if match[1] in fields else match[0], self._text)

    def margins(self, fields: Collection[str]) -> tuple[int, int]:
        """How many characters stand before the first field, and after the last."""
        spans = [match.span() for match in _BRACES.finditer(self._text) if match[1] in fields]
        return spans[0][0], len(self._text) - spans[-1][1]
