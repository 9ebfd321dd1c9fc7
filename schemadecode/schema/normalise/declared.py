"""Narrows objects to the keys that their schema declares or asks for, as `extra_keys=False` does."""

from __future__ import annotations

from dataclasses import replace

from .algebra import Algebra
from .alternatives import meet, outside
from .shapes import NONE, Formula, Object, Rule, Shape, all_of

# Each pair is compared. A union of more is a tagged one, whose branches share no value.
_MOST_COMPARED = 16


def without_extra_keys(shape: Shape, algebra: Algebra) -> Shape:
    rivals = shape.objects if len(shape.objects) <= _MOST_COMPARED else ()
    return shape._replace(objects=tuple(_narrowed(each, rivals, algebra) for each in shape.objects))


def _narrowed(whole: Object, rivals: tuple[Object, ...], algebra: Algebra) -> Object:
    if not whole.declared:
        return whole
    wanted = {name: value for name, value in whole.named.items() if _is_wanted(name, whole)}
    named = wanted | _borrowed(whole, wanted, rivals, algebra)
    uninvited = outside(whole.invited)
    if whole.low and not whole.invited and sum(map(algebra.is_possible, named.values())) < whole.low:
        return whole
    banned = {name: NONE for name in whole.named if name not in named}
    return replace(
        whole, named=named | banned, rules=(*(Rule(keys, NONE) for keys in uninvited), *whole.rules)
    )


def _is_wanted(name: str, whole: Object) -> bool:
    cases = (case for choice in whole.choices for case in choice)
    is_required = any(name in each.required for each in (whole, *cases))
    return is_required or name in whole.declared or any(keys.holds(name) for keys in whole.invited)


def _borrowed(
    whole: Object, wanted: dict[str, Formula], rivals: tuple[Object, ...], algebra: Algebra
) -> dict[str, Formula]:
    """A value may fit two branches of an anyOf at once, and then the keys of both are declared."""
    found: dict[str, Formula] = {}
    for rival in rivals:
        names = [name for name in rival.named if name not in wanted and _is_wanted(name, rival)]
        if names and algebra.may_hold(meet(whole, rival)):
            found = {name: all_of(whole.value(name), rival.named[name]) for name in names} | found
    return found
