"""The schemas of a Python type or function."""

from __future__ import annotations

import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import PydanticUserError, TypeAdapter

from ...errors import SchemaError
from .basic import BasicGenerator, Json, close_objects
from .functions import arguments_of, function_in
from .plain import PlainGenerator
from .tight import TightGenerator
from .typed_dicts import backported


class Description(NamedTuple):
    tight: Json  # the values that the type takes, as nearly as a schema can say
    plain: Json  # for a model to read
    identity: Json  # for stored jobs to know the type by
    adapter: TypeAdapter[Any]


def describe(kind: Any) -> Description:
    try:
        hash(kind)
    except TypeError:
        return _describe.__wrapped__(kind)
    # Literal[1, 2] equals Literal[2, 1], but is not shown the same. PastDate moves with the day.
    return _describe(kind, repr(kind), datetime.date.today())


@lru_cache(64)
def _describe(kind: Any, *_cache_key: Any) -> Description:
    try:
        function = function_in(kind)
        if function is not None:
            adapter = TypeAdapter(arguments_of(function))
        else:
            adapter = kind if isinstance(kind, TypeAdapter) else TypeAdapter(backported(kind))
        tight, plain, identity = (
            adapter.json_schema(schema_generator=generator)
            for generator in (TightGenerator, PlainGenerator, BasicGenerator)
        )
    except (PydanticUserError, NameError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise SchemaError(
            f"{kind!r} is neither a schema nor a type that Pydantic can describe: {reason}"
        ) from error
    close_objects(tight)
    close_objects(identity)
    return Description(tight, plain, identity, adapter)
