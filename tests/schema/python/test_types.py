import dataclasses
import datetime
import enum
import functools
import json
import re
import typing
import uuid
from collections import OrderedDict
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import (
    UUID4,
    AfterValidator,
    AliasChoices,
    AliasPath,
    AnyHttpUrl,
    AwareDatetime,
    Base64Str,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    HttpUrl,
    ImportString,
    IPvAnyNetwork,
    Json,
    NaiveDatetime,
    PastDate,
    TypeAdapter,
    constr,
    field_validator,
)
from typing_extensions import TypedDict

from schemadecode import GenerationError, SchemaError, SchemaWarning, compile_schema, generate_hosted
from schemadecode.requests.request import parse_request
from schemadecode.schema.loading import load
from schemadecode.settings.parts import Limits
from schemadecode.storage import digest
from tests.schema.python.typed_values import Days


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


@pytest.mark.slow
@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: str(kind).partition(" at 0x")[0][-30:])
def test_whatever_a_model_writes_becomes_an_instance(engine, kind):
    for result in engine.generate_many(
        kind, ["x"] * 16, temperature=3, seed=range(16), max_tokens=50, show_schema=False
    ):
        digits = json.dumps(json.loads(result.text, parse_float=str))  # a Decimal passes through no float
        is_decimal = isinstance(result.value, Decimal)
        assert result.value == TypeAdapter(kind).validate_json(digits if is_decimal else result.text)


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


def reply(kind, text):
    return generate_hosted(lambda messages: text, kind, dialect="openai", attempts=1)


def bounded(kind, **constraints):
    return Annotated[kind, Field(**constraints)]


HOUR, NEW_YEAR = datetime.timedelta(hours=1), datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.utc)


@pytest.mark.parametrize(
    ("kind", "taken", "masked"),
    [
        (
            HttpUrl,
            ["http://localhost:11434/api", "HTTP://1a.example"],
            ["http://a:65536", "http://a.1", "ftp://a"],
        ),
        (Days, [0, 5, 7], [8, -1]),
        (bounded(Days, ge=2), [3], [1]),
        (datetime.timedelta, ["PT7.5S", "PT1H5S", "-P1.5D", "1:30:00", "2 days"], ["P", "PT1.5H2M"]),
        (bounded(datetime.timedelta, gt=HOUR), ["PT61M", "PT1.5H", "P1W"], ["PT1H", "PT3600S", "-P1D"]),
        (datetime.time, ["09:30", "09:30:00+02:00"], ["24:00"]),
        (datetime.datetime, ["2026-02-03 07:10", "2026-02-03"], ["2026-02-30T07:10"]),
        (AwareDatetime, ["2026-02-03T07:10+0530"], ["2026-02-03T07:10:00"]),
        (
            bounded(datetime.datetime, gt=NEW_YEAR),
            ["2019-12-31T20:00:00-05:00", "2020-01-01T00:00:00.000001Z"],
            ["2020-01-01T05:00:00+05:00", "2020-01-01"],
        ),
        (bounded(datetime.date | None, le=NEW_YEAR.date()), ["2020-01-01", None], ["2020-01-02"]),
        (PastDate, ["2001-01-01"], ["2999-01-01"]),
        (bounded(int | float, ge=1, le=5), [3, 4.5], [0, 9]),
        (Annotated[int, AfterValidator(int), Field(gt=1, multiple_of=2)], [4], [0, 3]),
        (Annotated[str, BeforeValidator(str), Field(pattern="^a", max_length=2)], ["ab"], ["b", "abc"]),
        (bounded(list[int] | dict[str, int], min_length=1), [[1]], [[], {}]),
        (bounded(Decimal, gt=0, max_digits=4, decimal_places=2), ["12.50", 12.5], ["0", "123", "1.234"]),
        (bounded(bytes, max_length=2), ["ab", "é"], ["éé"]),
        (constr(strip_whitespace=True, min_length=1), [" a "], ["  "]),
        (Base64Str, ["aGk="], ["aGk", "/w=="]),
        (bounded(Base64Str, max_length=2), ["aGk="], ["aGlw"]),
        (re.Pattern, ["^[0-5]\\b<é>{4,8}(?!x)"], ["[5-0]", "(a"]),
        (UUID4, ["12345678-1234-4678-B234-567812345678"], ["12345678-1234-4678-b234-56781234567z"]),
        (IPvAnyNetwork, ["10.0.0.0/8", "2001:db8::/32"], ["10.0.0.1/8", "2001:db8::/28", "here"]),
        (ByteSize, ["1.5 GiB", 3], ["3 cups"]),
        (OrderedDict[int, int], [{"1": 1}], [{"a": 1}]),
    ],
    ids=lambda each: str(each).partition(" at 0x")[0][-30:],
)
def test_the_mask_takes_what_the_type_does_and_steers_by_its_bounds(accepts, kind, taken, masked):
    texts = [json.dumps(value, ensure_ascii=False) for value in taken + masked]
    assert [text for text in texts if accepts(kind, text)] == texts[: len(taken)]
    for text in texts[: len(taken)]:
        assert reply(kind, text) == TypeAdapter(kind).validate_json(text)


LONG = "12345678901234567.89"


@pytest.mark.parametrize(
    "kind",
    [
        bounded(Decimal, ge=0),
        bounded(Decimal, max_digits=19, decimal_places=2, strict=True),
        Decimal | None,
        Decimal | str,
        int | Decimal,
        Annotated[Decimal, BeforeValidator(abs)],
    ],
)
def test_a_decimal_keeps_every_digit(wanting, kind):
    text = f'{{"a/b": [{LONG}, {LONG[:-1]}8, 1.10]}}'
    value = wanting(text).generate(dict[str, list[kind]], "x", show_schema=False).value
    assert [str(each) for each in value["a/b"]] == [LONG, f"{LONG[:-1]}8", "1.10"]


def test_a_float_beside_a_decimal_stays_a_float():
    assert [type(each) for each in reply(tuple[float | Decimal, Decimal], "[1.10, 1.10]")] == [float, Decimal]


def test_a_field_with_an_alias_path_is_filled(wanting, accepts):
    class Person(BaseModel):
        adult: bool = Field(validation_alias=AliasPath("details", "adult"))
        town: str = Field("?", validation_alias=AliasChoices(AliasPath("details", "towns", 1)))
        last: int = Field(0, validation_alias=AliasPath("marks", -1))
        details: dict

    text = '{"details": {"adult": true, "towns": [0, "Oslo"]}, "marks": [7]}'
    person = wanting(text).generate(Person, "x").value
    assert (person.adult, person.town, person.last) == (True, "Oslo", 7)
    assert not accepts(Person, '{"details": {}}')


class Folder(typing.TypedDict, total=False):
    size: Annotated[int, Field(ge=0)]
    inside: list["Folder"]


def test_the_standard_librarys_typed_dict(accepts):
    kind = Annotated[list[Folder | None], Field(max_length=2)]
    assert reply(kind, '[null, {"inside": [{"size": 1}]}]') == [None, {"inside": [{"size": 1}]}]
    assert not accepts(kind, '[{"inside": [{"size": -1}]}]')


def test_a_field_that_the_type_ignores_is_not_asked_for(accepts):
    @dataclasses.dataclass
    class Counted:
        count: int = dataclasses.field(init=False, default=0)

    assert accepts(Counted, "{}")
    assert not accepts(Counted, '{"count": 1}')


def test_an_iterable_is_checked_and_can_be_read_twice():
    class Drawer(BaseModel, frozen=True):
        socks: Iterable[Annotated[int, AfterValidator(lambda socks: socks if socks % 2 == 0 else int("odd"))]]

    assert reply(Iterable[Drawer], '[{"socks": [4]}]')[0].socks == [4]
    with pytest.raises(GenerationError, match="own validation refuses"):
        reply(Iterable[Drawer], '[{"socks": [3]}]')


def never(city: str, /, days: int = 3, *, unit: Literal["C", "F"] = Field("C"), **more: int):
    """Gives a forecast."""
    raise AssertionError("it was called")


@pytest.mark.parametrize("wrap", [lambda function: function, functools.cache, functools.partial, TypeAdapter])
def test_a_function_gives_its_arguments_and_is_never_called(wanting, wrap):
    value = wanting('{"city": "Oslo", "wind": 2}').generate(wrap(never), "x").value
    assert value == {"city": "Oslo", "unit": "C", "wind": 2}


def test_a_function_is_shown_with_its_purpose_and_defaults(accepts):
    shown = json.loads(load(never, Limits()).shown)
    assert (shown["description"], shown["properties"]["days"]["default"]) == ("Gives a forecast.", 3)
    assert not accepts(never, '{"city": "Oslo", "wind": "strong"}')
    assert not accepts(functools.partial(lambda a, b: None, b=1), '{"a": 1, "b": 1}')


class Corner(enum.Enum):
    TOP = (0, 1)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (Json[list[int]], "JSON inside a string"),
        (Corner, "cannot read <Corner.TOP"),
        (Literal[Colour.RED], "cannot read <Colour.RED"),
        (dict[Literal[1], int], "cannot read the key 1"),
        (dict[tuple[int, int], int], "cannot hold a tuple"),
        (set[Cat], "must be hashable"),
        (type[int], "cannot hold the class"),
        (ImportString, "would import"),
        (list[never], "would be called"),
        (lambda *numbers: None, "have no names"),
    ],
    ids=lambda each: str(each).partition(" at 0x")[0][-30:],
)
def test_what_cannot_be_honoured_is_refused_before_the_model_runs(kind, words):
    with pytest.raises(SchemaError, match=words):
        load(kind, Limits())


def test_a_validator_may_make_a_type_readable():
    assert reply(Annotated[Corner, BeforeValidator(tuple)], "[0, 1]") is Corner.TOP


class Lenient(enum.Enum):
    A = "a"

    @classmethod
    def _missing_(cls, value):
        return cls.A


@pytest.mark.parametrize(
    ("kind", "words"),
    [(Lenient, "only the members of Lenient"), (bounded(ByteSize, le=9), "le=9 cannot steer")],
)
def test_what_a_mask_cannot_follow_warns(tokenizer, kind, words):
    with pytest.warns(SchemaWarning, match=words):
        compile_schema(list[kind], tokenizer)


def test_a_stored_job_still_knows_its_type():
    class Lap(BaseModel):
        took: datetime.timedelta
        at: datetime.time
        link: HttpUrl
        fee: Decimal = Field(ge=0, max_digits=4)
        days: Days

    assert digest(parse_request(Lap, {}).check().documents.identity()) == "9805f3fd3337251f"
