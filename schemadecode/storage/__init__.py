"""What the product stores: files that survive a kill, in formats that have versions."""

from .files import Journal, changes, current, digest, entries, locked, read, replacing, save, stamped, to_json
from .versions import VERSIONS

__all__ = [
    "VERSIONS",
    "Journal",
    "changes",
    "current",
    "digest",
    "entries",
    "locked",
    "read",
    "replacing",
    "save",
    "stamped",
    "to_json",
]
