"""Makes a merged record fit the whole schema, of which each piece has met only a part."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...schema.graph.containers import Node
from ...schema.graph.ordering import members_of
from .merging import Found


def tidied(found: Found, nodes: list[Node]) -> Found:
    """With keys in order, no null that stands for a missing value, and no more items than a list may have."""
    if isinstance(found.value, dict):
        members = members_of(found.value, nodes)
        kept = {key: found.value[key] for key in members if _may_stand(found.value[key], members[key])}
        was_cut = any("closed" in item.flags for key, item in found.value.items() if key not in kept)
        value = {key: tidied(item, members[key]) for key, item in kept.items()}
        return found._replace(value=value, flags=found.flags | {"closed"} if was_cut else found.flags)
    arrays = [array for node in nodes for array in node.arrays]
    if not isinstance(found.value, list) or not arrays:
        return found
    items = found.value
    if all(array.unique for array in arrays):
        firsts: dict[str, Found] = {}
        items = [item for item in items if firsts.setdefault(item.text, item) is item]
    most = int(min(max(array.high for array in arrays), len(items)))
    return found._replace(value=items[:most], others=(*found.others, *(item.plain for item in items[most:])))


def completed(found: Found, valid: Found, fits: Callable[[Any], bool]) -> Found:
    """As much of a record as fits. The rest comes from a valid one, and is flagged."""
    if fits(found.plain):
        return found
    if not isinstance(found.value, dict) or not isinstance(valid.value, dict):
        others = (*found.others, found.plain) if found.value not in (None, []) else found.others
        return _forced(valid)._replace(others=others)
    members = {key: item if key in found.value else _forced(item) for key, item in valid.value.items()}
    whole = found._replace(value=members | found.value)
    if fits(whole.plain):
        return whole
    left_out = {}
    for key, item in found.value.items():
        rest = found._replace(value=members).plain

        def fits_here(value: Any, key: str = key, rest: dict[str, Any] = rest) -> bool:
            return fits(rest | {key: value})

        if key in members:
            members[key] = completed(item, members[key], fits_here)
        elif fits_here(item.plain):
            members[key] = item
        elif item.value is not None:
            left_out[key] = item.plain
    return found._replace(value=members, others=found.others + (left_out,) * bool(left_out))


def _forced(found: Found) -> Found:
    return found._replace(flags=found.flags | {"overruled"})


def _may_stand(found: Found, nodes: list[Node]) -> bool:
    return found.value is not None or any(node.takes_null for node in nodes)
