"""Schemas by their place in a document, and the resolution of references. Nothing here uses the network."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlparse

from ...errors import SchemaError
from ...settings.parts import Limits
from ..pointers import child_pointer, steps_of
from . import versions
from .schema_text import SchemaText, read_schema

_NO_URI = "https://schemadecode.invalid/schema"


@dataclass(eq=False, slots=True)
class Place:
    schema: Any
    pointer: str  # in another document, that document's URI and "#" come first
    base: str
    draft: int
    scope: tuple[str, ...] = ()  # the resources entered on the way here, kept only for dynamic references


class Documents:
    """The root schema and everything that it refers to."""

    def __init__(self, given: SchemaText, refs: Mapping[str, SchemaText], limits: Limits) -> None:
        self._refs = {urldefrag(urljoin(given.uri or _NO_URI, uri))[0]: ref for uri, ref in refs.items()}
        self._limits, self._file = limits, given.uri
        self._places: dict[tuple[str, tuple[str, ...]], Place] = {}
        self._named: dict[str, Place] = {}  # resources by URI, and anchors by URI#name
        self._unindexed: list[Place] = []
        self._is_dynamic = False
        self._dynamic_anchors: dict[str, set[Any]] = {}
        self.loaded: dict[str, Place] = {}
        self.texts: dict[str, SchemaText] = {}
        self.files: dict[Path, str] = {}  # the text of each file that a reference led to
        self.uri = given.uri or _NO_URI
        self.root = self._add(self.uri, given, "", None)

    def identity(self) -> list[Any]:
        """What a stored job knows the schema by. It stays the same when we tighten a type further."""
        stated = ((place, self.texts[uri].identity) for uri, place in self.loaded.items())
        return [json.loads(text) if text else place.schema for place, text in stated]

    def files_have_changed(self) -> bool:
        try:
            return any(read_schema(path, self._limits).text != text for path, text in self.files.items())
        except SchemaError:
            return True

    def child(self, place: Place, *keys: str | int) -> Place:
        schema, pointer = place.schema, place.pointer
        for key in keys:
            schema, pointer = schema[key], child_pointer(pointer, key)
        return self._place(schema, pointer, place)

    def walk(self, place: Place) -> Iterator[Place]:
        stack = [place] if isinstance(place.schema, dict) else []
        while stack:
            place = stack.pop()
            yield place
            stack += reversed([self.child(place, *keys) for keys in versions.subschemas(place.schema)])

    def follow(self, place: Place, keyword: str) -> Place:
        reference, at = place.schema[keyword], child_pointer(place.pointer, keyword)
        if not isinstance(reference, str):
            raise SchemaError(f"{keyword} must be a string", at)
        uri, fragment = _resolve(place.base, reference)
        target = self._resource(uri, place, at)
        if fragment.startswith("/"):
            target = self._descend(target, fragment, reference, at)
        elif fragment:
            anchored = self._lookup(f"{target.base}#{fragment}")
            if anchored is None:
                raise SchemaError(f"the reference {reference!r} names an anchor that does not exist", at)
            target = anchored
        if keyword != "$ref":
            marker, value = (
                ("$dynamicAnchor", fragment) if keyword == "$dynamicRef" else ("$recursiveAnchor", True)
            )
            candidates = [self._lookup(f"{base}#{fragment}" if fragment else base) for base in place.scope]
            marked = [each for each in (target, *candidates) if each and _get(each.schema, marker) == value]
            if marked and marked[0] is target:
                target = marked[min(1, len(marked) - 1)]
        return self._entered(target, self._deciding(place.scope))

    def _deciding(self, scope: tuple[str, ...]) -> tuple[str, ...]:
        """The resources that are outermost for some dynamic anchor. The rest only multiply the places."""
        first: dict[Any, str] = {}
        for base in scope:
            self._lookup("")  # finds nothing, and so indexes everything
            for name in self._dynamic_anchors.get(base, ()):
                first.setdefault(name, base)
        return tuple(base for base in scope if base in first.values())

    def _add(self, uri: str, given: SchemaText, pointer: str, referrer: Place | None) -> Place:
        schema = json.loads(given.text)
        self._is_dynamic |= '"$dynamicAnchor"' in given.text or '"$recursiveAnchor"' in given.text
        draft = versions.checked_draft(schema, pointer, referrer.draft if referrer else None)
        place = self._place(schema, pointer, Place(None, "", uri, draft))
        self.loaded[uri] = self._named[uri] = place
        self.texts[uri] = given
        self._named.setdefault(place.base, place)
        self._unindexed.append(place)
        return place

    def _place(self, schema: Any, pointer: str, parent: Place) -> Place:
        base, draft = parent.base, parent.draft
        if isinstance(schema, dict) and (own := _own_id(schema, draft)) and not own.startswith("#"):
            base = _resolve(base, own)[0]
            declared = versions.declared_draft(schema)
            draft = declared if declared in versions.URIS else draft
        return self._entered(Place(schema, pointer, base, draft), parent.scope)

    def _entered(self, place: Place, scope: tuple[str, ...]) -> Place:
        if self._is_dynamic and place.base not in scope:
            scope = (*scope, place.base)
        if place.scope != scope:
            place = Place(place.schema, place.pointer, place.base, place.draft, scope)
        return self._places.setdefault((place.pointer, scope), place)

    def _lookup(self, uri: str) -> Place | None:
        while uri not in self._named and self._unindexed:
            for place in self.walk(self._unindexed.pop()):
                self._named.setdefault(place.base, place)
                for marker in ("$dynamicAnchor", "$recursiveAnchor"):
                    if place.draft >= 2019 and place.schema.get(marker):
                        self._dynamic_anchors.setdefault(place.base, set()).add(place.schema[marker])
                names = [
                    place.schema.get(key) for key in ("$anchor", "$dynamicAnchor") if place.draft >= 2019
                ]
                for name in filter(None, [*names, _own_id(place.schema, place.draft).partition("#")[2]]):
                    self._named.setdefault(f"{place.base}#{name}", place)
        return self._named.get(uri)

    def _resource(self, uri: str, referrer: Place, at: str) -> Place:
        if found := self._lookup(uri):
            return found
        given = self._refs.get(uri) or self._beside(uri, at) or _metaschema(uri)
        if given is not None:
            return self._add(uri, given, f"{uri}#", referrer)
        for other, given in self._refs.items():  # one of them may carry this URI as its $id
            if other not in self.loaded and uri.rpartition("/")[2] in given.text:
                self._add(other, given, f"{other}#", referrer)
                if found := self._lookup(uri):
                    return found
        shown = uri.removeprefix(_NO_URI.removesuffix("schema"))
        raise SchemaError(f"the schema {shown!r} is unknown, and is never fetched: pass it in refs=", at)

    def _beside(self, uri: str, at: str) -> SchemaText | None:
        """A file in or under the root schema's folder, even if the root's $id puts it elsewhere."""
        if not self._file:
            return None
        from urllib.request import url2pathname

        folder = Path(url2pathname(urlparse(self._file).path)).parent
        for base in (self._file, self.root.base):
            prefix = base.rpartition("/")[0] + "/"
            path = (folder / unquote(uri.removeprefix(prefix))).resolve()
            if uri.startswith(prefix) and path.is_relative_to(folder) and path.is_file():
                try:
                    given = read_schema(path, self._limits)
                except SchemaError as error:
                    raise SchemaError(f"in {path.name}: {error.args[0]}", at) from error
                self.files[path] = given.text
                return given
        return None

    def _descend(self, place: Place, fragment: str, reference: str, at: str) -> Place:
        is_checked = True
        key: Any
        for key in steps_of(fragment):
            if isinstance(place.schema, list) and key.isdecimal() and int(key) < len(place.schema):
                key = int(key)
            elif not isinstance(place.schema, dict) or key not in place.schema:
                raise SchemaError(f"the reference {reference!r} points to nothing", at)
            is_checked = fragment.count("/") == 2 and fragment.startswith("/definitions/")
            place = self.child(place, key)
        if not is_checked:  # the metaschema does not look under keywords that it does not know
            versions.checked_draft(place.schema, place.pointer, place.draft)
        return place


def _get(schema: Any, keyword: str) -> Any:
    return schema.get(keyword) if isinstance(schema, dict) else None


def _own_id(schema: dict[str, Any], draft: int) -> str:
    own = schema.get("id" if draft == 4 else "$id")
    return own if isinstance(own, str) and not (draft <= 7 and "$ref" in schema) else ""


def _resolve(base: str, reference: str) -> tuple[str, str]:
    uri, _, fragment = reference.partition("#")
    try:
        return urljoin(base, uri) if uri else base, unquote(fragment)
    except ValueError as error:
        raise SchemaError(f"{reference!r} is not a URI: {error}") from error


def _metaschema(uri: str) -> SchemaText | None:
    if "json-schema.org/" not in uri:
        return None
    from jsonschema_specifications import REGISTRY

    return SchemaText(json.dumps(REGISTRY.contents(uri))) if uri in REGISTRY else None
