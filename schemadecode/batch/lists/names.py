"""How alike a field's name and a heading are, and the words that mark a line as a total."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from functools import lru_cache

from .shapes import Field

# The usual words of business tables. The model's reading of some rows serves for all others.
_SYNONYMS = [
    "number no nr num # id ref reference code",
    "quantity qty count unit pcs piece hour",
    "description detail particular narrative item product service article memo name payee merchant title",
    "amount total sum value cost charge price",
    "price rate each cost",
    "debit withdrawal out outgoing spent payment charge",
    "credit deposit in incoming received receipt",
    "paid payment",
    "born birth dob birthday",
    "manufacturer make maker brand",
    "supplier vendor seller",
    "customer client buyer",
    "phone telephone tel mobile ext extension",
    "state province jurisdiction region",
    "city town",
    "role position job title",
    "category type kind class group",
    "tax vat gst",
    "salary pay wage",
    "note remark comment",
    "start from begin",
    "end to until finish",
]
_GROUPS = [frozenset(each.split()) for each in _SYNONYMS]
_GENERIC = _GROUPS[0] | {"name", "date", "amount", "value", "type"}
_FILLERS = frozenset(["of", "the", "a", "an", "per", "is", "s", "as", "at", "on"])
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*|\d+|#")
_GENERIC_WEIGHT, _SYNONYM, _DESCRIBED = 0.35, 0.7, 0.75

_SUM = r"(?:sub|grand|net)?[ -]?(?:total|ttl)\w{0,2}|sum|summe|\w*gesamt\w*|zwischensumme|totaal"
_OF_TOTAL = r"for|of|due|amount|payable|paid|incl\w*|excl\w*|before|after|this|to date"
_CARRIED = r"(?:brought|carried) (?:forward|over)|[bc]/f|balance forward|übertrag"
_BALANCE = r"(?:opening|closing|previous|beginning|starting|ending|new) balance|(?:amount|balance) due"
IS_TOTAL = re.compile(
    rf"(?:.*\b(?:sub)?totals?|\W*(?:{_SUM}))(?:[\W\d]*| (?:{_OF_TOTAL})\b.*)"
    rf"|.*\b(?:{_CARRIED}|{_BALANCE})\b.*",
    re.IGNORECASE,
)
HAS_TOTAL = re.compile(rf"\b(?:{_SUM}|{_CARRIED}|{_BALANCE})\b", re.IGNORECASE)
IS_CHARGE = re.compile(
    r"\W*(?:sales )?(?:tax|vat|gst|mwst|ust|tva|iva"
    r"|discount|shipping|delivery|rounding|paid|cash|change|balance)\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    words = (each.casefold() for each in _WORD.findall(name))
    return tuple(re.sub(r"(?<=\w\w[^s])s$", "", each) for each in words if each not in _FILLERS)


def likeness(field: Field, heading: str) -> float:
    """From 0 to 1. `name` in a list of drivers is also `driver name`."""
    own, theirs = words_of(field.key), words_of(heading)
    found = [_likeness(own, theirs), _likeness(words_of(str(field.own.get("title", ""))), theirs)]
    if not set(bare := words_of(" ".join(field.path))) <= _GENERIC:
        found.append(_likeness(bare, theirs))
    elif bare == own:
        found.append(0.9 * _likeness(words_of(field.owner) + own, theirs))
    return max(*found, _DESCRIBED * share_in(heading, str(field.own.get("description", ""))))


def share_in(name: str, text: str) -> float:
    """Of a name's words."""
    return _share(words_of(name), words_of(text))


@lru_cache(maxsize=65536)
def _likeness(own: tuple[str, ...], theirs: tuple[str, ...]) -> float:
    if not own or not theirs:
        return 0.0
    if "".join(own) == "".join(theirs):
        return 1.0
    if any(len(a) > 1 and b == ("".join(each[0] for each in a),) for a, b in ((own, theirs), (theirs, own))):
        return _SYNONYM
    found, used = _share(own, theirs), _share(theirs, own, is_heading=True)
    return found * used / (0.7 * used + 0.3 * found) if found and used else 0.0


def _share(words: tuple[str, ...], others: tuple[str, ...], is_heading: bool = False) -> float:
    """A word such as `number` says little, unless it is a heading's and the field has it too."""
    matches = [max((_match(each, other) for other in others), default=0.0) for each in words]
    weights = [
        _GENERIC_WEIGHT if each in _GENERIC and not (is_heading and each in others) else 1.0 for each in words
    ]
    return sum(map(float.__mul__, weights, matches)) / sum(weights) if words else 0.0


@lru_cache(maxsize=65536)
def _match(first: str, second: str) -> float:
    short, long = sorted((first, second), key=len)
    if short == long:
        return 1.0
    is_cut = len(short) > 2 and long.startswith(short)
    is_squeezed = (
        len(short) > 1
        and not re.search("[aeiou]", short[1:])
        and re.match(".*".join(map(re.escape, short)), long)
    )
    # `unpaid` is near `paid` in its letters alone.
    is_respelled = (
        len(short) > 4 and short[0] == long[0] and SequenceMatcher(None, short, long).ratio() > 0.82
    )
    if is_cut or is_squeezed or is_respelled:
        return 0.85
    return _SYNONYM * bool(_groups(first) & _groups(second))


def _groups(word: str) -> set[int]:
    """With another ending too, as `deposited` has."""
    return {
        at
        for at, group in enumerate(_GROUPS)
        if any(word == each or (len(each) > 5 and word[:6] == each[:6]) for each in group)
    }
