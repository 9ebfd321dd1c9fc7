"""Patterns for dates, times and durations: the forms that Pydantic reads, and their bounds."""

from __future__ import annotations

import datetime
from fractions import Fraction
from typing import Any

from pydantic import TypeAdapter

from ...text.regex import EMPTY, NOTHING, Regex, either, optional, sequence, word
from ...text.spelling import split_range
from ..graph.numerals import decimals, whole_numbers
from ..normalise.formats import part_pattern
from .basic import Json
from .strings import matching, spelled

_TICK, _DAY = datetime.timedelta(microseconds=1), datetime.timedelta(days=1)
# The offsets that some place uses, in minutes. A bound with a zone is worked out for each.
_OFFSETS = (*range(-720, 841, 60), -570, -210, -150, 210, 270, 330, 345, 390, 525, 570, 630, 765, 825)

_SECOND = 10**6
_UNITS = {"Y": 365 * 86400, "W": 7 * 86400, "D": 86400, "H": 3600, "M": 60, "S": 1}
# A bounded duration starts with any unit, and then counts each smaller one up to the next, or has one unit.
_SPELLINGS = ("YDHMS", "DHMS", "HMS", "MS", "S", "W", "D", "H", "M")
_LONGEST = 10**5 * _UNITS["Y"] * _SECOND


def forms(schema: Json, is_strict: bool) -> Json:
    kind, zone_rule = schema["type"], schema.get("tz_constraint")
    if kind == "date":
        return {"type": "string", "format": "date"}
    if kind == "timedelta":
        return matching(part_pattern("timedelta"), quotable=False)
    if isinstance(zone_rule, int):
        zone = _zone(zone_rule // 60)
    else:
        zone = {"naive": "", "aware": part_pattern("zone"), None: f"{part_pattern('zone')}?"}[zone_rule]
    clock = part_pattern("wall_clock") + zone
    if kind == "time":
        return matching(clock) | {"format": "time-local"}
    may_be_a_date = not is_strict and zone_rule in (None, "naive")
    return matching(f"{part_pattern('date')}(?:[Tt ]{clock}){'?' * may_be_a_date}") | {
        "format": "date-time-local"
    }


def bounds(schema: Json) -> Json:
    given: Json = {name: schema[name] for name in ("gt", "ge", "lt", "le") if name in schema}
    if schema["type"] == "timedelta":
        return {"pattern": f"^{spelled(_durations(given))}$"} if given else {}
    limits = [(name, _as_moment(value, schema["type"])) for name, value in given.items()]
    if "now_op" in schema:
        limits.append(_now(schema["now_op"], schema["type"]))
    patterns = [{"pattern": _limit(name, moment, schema["type"])} for name, moment in limits]
    return {"allOf": patterns} if patterns else {}


def _now(side: str, kind: str) -> tuple[str, datetime.datetime]:
    """A schema is kept for a day, and is read in any zone. Within that margin, validation decides."""
    today = _as_moment(datetime.date.today(), kind)
    margin = _DAY if kind == "datetime" else datetime.timedelta()
    return ("lt", today + 2 * margin) if side == "past" else ("gt", today - margin)


def _as_moment(value: Any, kind: str) -> datetime.datetime:
    if isinstance(value, str):
        value = TypeAdapter(getattr(datetime, kind)).validate_python(value)
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date(2000, 1, 2), value)
    if isinstance(value, datetime.datetime):
        return value
    return datetime.datetime.combine(value, datetime.time())


def _limit(name: str, moment: datetime.datetime, kind: str) -> str:
    """Each of the four bounds is "later than" something, or its opposite."""
    shift = -_TICK if name in ("ge", "lt") else datetime.timedelta()
    if moment.tzinfo is None:  # then Pydantic compares wall clocks
        later = _later(moment, shift, kind)
        return f"^(?:{later})" if name.startswith("g") else f"^(?!{later})"
    own = (moment.utcoffset() or datetime.timedelta()) // datetime.timedelta(minutes=1)
    zones = {_zone(offset): datetime.timedelta(minutes=offset - own) for offset in (*_OFFSETS, own)}
    zones[""] = datetime.timedelta()
    tail = {"time": "[0-9:.]*", "datetime": "[0-9-]*(?:[Tt ][0-9:.]*)?"}[kind]
    later = "|".join(f"(?:{_later(moment, shift + ahead, kind)}){zone}$" for zone, ahead in zones.items())
    known = f"{tail}(?:{'|'.join(zones)})$"
    return f"^(?:{later})" if name.startswith("g") else f"^(?!{later}){known}"


def _zone(minutes: int) -> str:
    hours, rest = divmod(abs(minutes), 60)
    return r"(?:[Zz]|[-+]00:?00)" if not minutes else f"[{'-' if minutes < 0 else '+'}]{hours:02}:?{rest:02}"


def _later(moment: datetime.datetime, shift: datetime.timedelta, kind: str) -> str:
    """The wall clocks after this one, once it is shifted, without their zone."""
    any_clock, any_moment = "[0-9:.]*", "[0-9-]*(?:[Tt ][0-9:.]*)?"
    try:
        shifted = moment.replace(tzinfo=None) + shift
    except OverflowError:
        return any_moment if shift < datetime.timedelta() else "x"
    day, clock = shifted.isoformat(timespec="microseconds").split("T")
    if kind == "time":
        if shifted.date() != moment.date():
            return any_clock if shifted.date() < moment.date() else "x"
        return _greater(clock) + any_clock
    return f"{_greater(day)}{any_moment}|{day}[Tt ]{_greater(clock)}{any_clock}"


def _greater(text: str) -> str:
    """The starts of the texts in this layout that are greater. What a text leaves out counts as zeros."""
    expression = "x"  # which no moment holds
    for character in reversed(text):
        if not character.isdigit():
            expression = f"[{character}]{expression}"
        elif character == "9":
            expression = f"9{expression}"
        else:
            expression = f"(?:[{int(character) + 1}-9]|{character}{expression})"
    return expression


def _durations(given: Json) -> Regex:
    ticks = {name: value // _TICK for name, value in given.items()}
    low = max(ticks.get("ge", -_LONGEST), ticks.get("gt", -_LONGEST) + 1)
    high = min(ticks.get("le", _LONGEST), ticks.get("lt", _LONGEST) - 1)
    ways = []
    for sign, least, most in (("", max(low, 0), high), ("-", max(-high, 1), -low)):
        ways += [sequence(word(f"{sign}P"), _amounts(units, least, most, False)) for units in _SPELLINGS]
    return either(*ways)


def _amounts(units: str, low: int, high: int, is_past_t: bool) -> Regex:
    """From `low` to `high` microseconds. A count of zero may be left out; only the last has a fraction."""
    if low > high:
        return NOTHING
    if units[0] in "HMS" and not is_past_t:
        return either(sequence(word("T"), _amounts(units, low, high, True)), EMPTY if low == 0 else NOTHING)
    size, letter = _UNITS[units[0]] * _SECOND, word(units[0])
    if len(units) == 1:
        places = 6 if units == "S" else 3
        counted = sequence(decimals(Fraction(low, size), Fraction(high, size), places), letter)
        return optional(counted) if low == 0 else counted

    def part(counts: tuple[int, int], rests: tuple[int, int]) -> Regex:
        counted = sequence(whole_numbers(*counts), letter)
        counted = optional(counted) if counts[0] == 0 else counted
        return sequence(counted, _amounts(units[1:], *rests, is_past_t))

    return either(*(part(*piece) for piece in split_range(low, high, size)))
