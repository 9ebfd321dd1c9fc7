"""Patterns for URLs, addresses and networks."""

from __future__ import annotations

from functools import cache
from typing import Any

from ..graph.numerals import whole_numbers
from ..normalise.formats import part_pattern
from .basic import Json
from .strings import caseless, matching, spelled

# The URL standard gives these schemes a host, always.
_WITH_HOST = ("http", "https", "ws", "wss", "ftp")


def url(schema: Json, many_hosts: bool) -> Json:
    host, opaque_host, rest = (part_pattern(f"url_{name}") for name in ("host", "opaque_host", "rest"))
    after, needs_host = f"(?:[/?#]{rest})?", schema.get("host_required")
    hosted, on_disk = f"://{_authority(host, many_hosts)}{after}", f"://(?:{host})?/{rest}"
    other = f"://(?:{_authority(opaque_host, many_hosts)})"
    other += after if needs_host else f"?{after}|:/?[!#-.0-9;-Z_a-z]{rest}"

    schemes = schema.get("allowed_schemes")
    forms: dict[str, list[str]] = {}
    for scheme in schemes or (*_WITH_HOST, "file"):
        form = on_disk if scheme == "file" and not needs_host else hosted if scheme in _WITH_HOST else other
        forms.setdefault(form, []).append(caseless(scheme))
    if not schemes:
        special = "|".join(map(caseless, (*_WITH_HOST, "file")))
        forms.setdefault(other, []).append(f"(?!(?:{special}):)[A-Za-z][0-9A-Za-z+.-]*")
    result = matching("|".join(f"(?:{'|'.join(names)})(?:{form})" for form, names in forms.items()))
    return result | ({"maxLength": schema["max_length"]} if "max_length" in schema else {})


def _authority(host: str, many_hosts: bool) -> str:
    place = f"{host}(?::{_between(0, 65535)})?"
    return f"(?:{part_pattern('url_user')}@)?{place}" + (f"(?:,{place})*" if many_hosts else "")


def by_format(name: Any) -> Json:
    """What Pydantic means by a format that it names."""
    if name == "email":
        return {"pattern": r"\.[A-Za-z]{2,}$"}
    if name == "name-email":
        address = rf"{part_pattern('email')}\.[A-Za-z]{{2,}}"
        return {"pattern": rf"^(?:{address}|[\p{{L}}0-9'-]+(?: [\p{{L}}0-9'-]+)* <{address}>)$"}
    for kind in ("address", "interface", "network"):
        for family, versions in {"ipv4": [4], "ipv6": [6], "ipvany": [4, 6]}.items():
            if name == family + kind:
                return {"anyOf": [_address(version, kind) for version in versions]}
    return {}


def _address(version: int, kind: str) -> Json:
    prefix = "" if kind == "address" else f"(?:/{_between(0, 32 if version == 4 else 128)})?"
    result = {"pattern": f"^{part_pattern(f'ipv{version}')}{prefix}$"}
    if kind != "network":
        return result
    aligned = _aligned_ipv4() if version == 4 else _aligned_ipv6()
    return {"allOf": [result, {"pattern": f"^(?:[^/]*|{aligned})$"}]}


def _between(low: int, high: int) -> str:
    return f"(?:{spelled(whole_numbers(low, high))})"


@cache
def _aligned_ipv4() -> str:
    """No bit is set past the prefix. So the last octet that is not zero sets the shortest prefix."""
    ways = [r"0\.0\.0\.0/[0-9]+"]
    for before in range(4):
        for zeros in range(8):
            octets = "|".join(map(str, range(1 << zeros, 256, 2 << zeros)))
            prefix = _between(8 * before + 8 - zeros, 32)
            ways.append(rf"(?:[0-9]+\.){{{before}}}(?:{octets})(?:\.0)*/{prefix}")
    return "|".join(ways)


@cache
def _aligned_ipv6() -> str:
    """The same for groups. The place of one is known from the start, or if `::` comes first, from the end."""

    def group(zeros: int) -> str:
        digits = "".join(f"{value:x}{value:X}" for value in range(1 << zeros % 4, 16, 2 << zeros % 4))
        return f"[0-9A-Fa-f]*[{''.join(sorted(set(digits)))}]{'0' * (zeros // 4)}"

    def ways(index: int, after: str) -> str:
        shortest = ((zeros, 16 * index + 16 - zeros) for zeros in range(16))
        return "|".join(f"{group(zeros)}{after}/{_between(length, 128)}" for zeros, length in shortest)

    leading = [f"(?:[0-9A-Fa-f]+:){{{index}}}(?:{ways(index, '(?::[:0]*)?')})" for index in range(8)]
    trailing = [f"[0-9A-Fa-f:]*:(?:{ways(index, '(?::0+)' * (7 - index))})" for index in range(4, 8)]
    return "|".join(["[:0]+/[0-9]+", "[^/]*/128", *leading, *trailing])
