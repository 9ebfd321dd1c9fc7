import dataclasses
import datetime
import enum
import uuid
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import AnyHttpUrl, BaseModel, ConfigDict, Field, NaiveDatetime, TypeAdapter, field_validator
from typing_extensions import TypedDict

from schemadecode import GenerationError, SchemaError


class Colour(enum.Enum):
    RED = "röd"
    BLUE = "blå"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


class Aliased(BaseModel):
    first_name: str = Field(alias="First Name")
    age: int = Field(validation_alias="years", ge=0)


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Tree(BaseModel):
    children: list["Tree"]


@dataclasses.dataclass
class Point:
    x: float
    y: float = 0


class Row(TypedDict):
    on: bool


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
TYPES = [
    *(
        Aliased,
        Open,
        Tree,
        Point,
        Row,
        Pet,
        Colour,
        list[Cat],
        tuple[int, str],
        set[int],
        frozenset[Colour],
        set,
    ),
    *(dict[int, bool], dict[Colour, int], dict[uuid.UUID, int], dict[Annotated[int, Field(gt=3)], bool]),
    *(
        Decimal,
        Annotated[Decimal, Field(max_digits=4, decimal_places=2)],
        Annotated[Decimal, Field(gt=0, le=1)],
    ),
    *(
        datetime.date,
        datetime.datetime,
        NaiveDatetime,
        datetime.time,
        datetime.timedelta,
        uuid.UUID,
        AnyHttpUrl,
    ),
]


@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: str(kind)[-30:])
def test_whatever_a_model_writes_becomes_an_instance(engine, kind):
    for result in engine.generate_many(
        kind, ["x"] * 16, temperature=3, seed=range(16), max_tokens=50, show_schema=False
    ):
        assert result.value == TypeAdapter(kind).validate_json(result.text)


@pytest.mark.parametrize(
    ("kind", "valid", "invalid"),
    [
        (Decimal, '"1.50"', '"cheap"'),
        (dict[int, str], '{"-3": "a"}', '{"abc": "a"}'),
        (set[int], "[1, 2]", "[1, 1]"),
        (Pet, '{"kind": "dog"}', "{}"),
        (Aliased, '{"First Name": "A", "years": 1}', '{"first_name": "A", "age": 1}'),
        (Point, '{"x": 1}', '{"x": 1, "z": 1}'),
        (Open, '{"z": 1}', "[]"),
    ],
)
def test_the_mask_is_as_strict_as_the_type(accepts, kind, valid, invalid):
    assert accepts(kind, valid)
    assert not accepts(kind, invalid)


def test_a_failing_validator_is_named(wanting):
    class Even(BaseModel):
        number: int

        @field_validator("number")
        @classmethod
        def is_even(cls, number):
            raise ValueError("it is odd")

    with pytest.raises(GenerationError, match=r"refuses /number: .*it is odd") as caught:
        wanting('{"number": 3}').generate(Even)
    assert caught.value.text == '{"number": 3}'


def test_what_is_no_type_is_refused(engine):
    with pytest.raises(SchemaError, match="neither a schema nor a type"):
        engine.generate(type("Opaque", (), {}))
