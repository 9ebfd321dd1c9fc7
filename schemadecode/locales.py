"""Checks a locale's name."""

from __future__ import annotations

from functools import lru_cache

from babel import Locale, UnknownLocaleError

from .errors import SettingsError


@lru_cache(64)
def parse_locale(name: str) -> Locale:
    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError) as error:
        raise SettingsError(f"locale must be one such as 'de_DE' or 'en-GB', not {name!r:.100}") from error
