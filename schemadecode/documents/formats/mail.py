"""A mail, as a mail program shows it, and then its attachments."""

from __future__ import annotations

import codecs
import email
import email.policy
import re
from collections.abc import Iterator
from contextlib import suppress
from email.header import decode_header
from functools import partial
from mimetypes import guess_extension
from typing import Any

from ...errors import InputError
from ..blocks import Block, paragraph
from ..document import written
from ..kinds import kind_of
from . import html, pictures, plain
from .context import Context

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_SIGNATURE = re.compile(r"application/(x-)?(pgp|pkcs7)-signature")
_ENCRYPTED = re.compile(r"multipart/encrypted|application/(x-)?pkcs7-mime")


def read(data: bytes, context: Context) -> Iterator[Block]:
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    return _mail(email.message_from_bytes(data, policy=email.policy.default), context)


def _mail(mail: Any, context: Context) -> Iterator[Block]:
    if _ENCRYPTED.fullmatch(mail.get_content_type()):
        raise InputError("it is encrypted")
    yield paragraph("\n".join(f"{name}: {text}" for name in _HEADERS if (text := _header(mail, name))))
    yield from _part(mail, context)


def _header(mail: Any, name: str) -> str:
    """Python's own decoding takes a charset's name at its word."""
    value = next((value for key, value in mail.raw_items() if key.lower() == name.lower()), "")
    pieces = (
        plain.decoded(piece.encode(errors="surrogateescape") if isinstance(piece, str) else piece, charset)
        for piece, charset in decode_header(value)
    )
    return " ".join("".join(pieces).split())


def _part(part: Any, context: Context) -> Iterator[Block]:
    kind, name = part.get_content_type(), part.get_filename()
    if kind == "multipart/alternative" and part.is_multipart():
        yield from _richest(part.get_payload(), context)
    elif kind.startswith("message/") and part.is_multipart():
        for inner in part.get_payload():
            name = name or _header(inner, "Subject") or "a mail"
            yield from context.attached(name, b"", partial(_mail, inner, context))
    elif part.is_multipart():
        for inner in part.get_payload():
            yield from _part(inner, context)
    elif not _SIGNATURE.fullmatch(kind):
        yield from _leaf(part, context)


def _richest(forms: list[Any], context: Context) -> Iterator[Block]:
    """The last is the richest, unless it is empty or an invitation."""
    for form in sorted(forms, key=lambda each: each.get_content_type() != "text/calendar")[::-1]:
        blocks = list(_part(form, context))
        yield from blocks
        if written(blocks).text:
            return


def _leaf(part: Any, context: Context) -> Iterator[Block]:
    kind, name, data = part.get_content_type(), part.get_filename(), part.get_payload(decode=True) or b""
    is_text = kind.startswith(("text/", "multipart/")) and kind_of(name or "", data[:16]) in (None, "html")
    reader = html.read if kind == "text/html" or kind_of(name or "") == "html" else plain.read
    as_text = partial(reader, data, context, part.get_content_charset())
    if is_text and not name and not part.is_attachment():
        yield paragraph("", is_apart=True)
        yield from as_text()
    elif part.is_attachment() or not _is_logo(data):
        name = name or f"attachment{guess_extension(kind) or ''}"
        yield from context.attached(name, data, as_text if is_text else None)


def _is_logo(data: bytes) -> bool:
    with suppress(InputError):
        return pictures.own_area(data) < pictures.LEAST_AREA
    return False
