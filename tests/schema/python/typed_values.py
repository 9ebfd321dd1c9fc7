"""Python's and Pydantic's types, each with a way to make its ordinary values from a `random.Random`."""

import collections
import dataclasses
import datetime as dt
import enum
import ipaddress
import pathlib
import re
import uuid
import zoneinfo
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Literal, NamedTuple

import pydantic
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

WORDS = ["kettle", "Malmö", "東京", 'a 27" screen', "C:\\temp", "two\nlines", "🙂", ""]
NOON = dt.datetime(2020, 3, 1, 12)
INDIA = dt.timezone(dt.timedelta(hours=5, minutes=30))
ZONES = [dt.timezone.utc, INDIA, dt.timezone(dt.timedelta(hours=-8))]


class Days(enum.IntFlag):
    MON = 1
    TUE = 2
    WED = 4


class Rights(enum.Flag):
    READ = 1
    RUN = 8


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: Annotated[int, Field(ge=1, le=9)]


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    name: str


@dataclasses.dataclass
class Price:
    amount: Decimal
    at: dt.time


class Row(TypedDict):
    on: bool
    tags: frozenset[int]


class Pair(NamedTuple):
    left: int
    right: str


def bounded(kind, **constraints):
    return Annotated[kind, Field(**constraints)]


def span(rng, most=10**8):
    seconds = rng.randrange(rng.choice([60, 86400, most])) % most
    return dt.timedelta(seconds=seconds, microseconds=rng.choice([0, 500_000, rng.randrange(10**6)]))


def moment(rng, zones=(None, *ZONES)):
    return (NOON + span(rng)).replace(tzinfo=rng.choice(zones))


def decimal(rng, digits=22, places=6):
    return Decimal(rng.randrange(10 ** rng.randint(1, digits))).scaleb(-rng.randint(0, places))


def network(rng, kind, bits):
    address = rng.getrandbits(bits) & rng.choice([-1, -1, ~(2**64 - 1 << 32)])
    return kind((address, rng.randint(0, bits)), strict=False)


def url(rng, *schemes):
    user = rng.choice(["", "", "ida@", "ida:p%40ss@"])
    host = rng.choice(["localhost", "163.example", "a_b.Example.org", "10.0.0.7", "[::1]", "bücher.example"])
    port = rng.choice(["", f":{rng.randint(1, 65535)}"])
    return f"{rng.choice(schemes)}://{user}{host}{port}" + rng.choice(["", "/a/b.c?d[]=1&e=%20#f", "/é_(x)"])


def urls(kind, *schemes):
    return kind, lambda rng: kind(url(rng, *schemes))


def one_of(kind, *values):
    return kind, lambda rng: rng.choice(values)


TYPES = {
    "int": (int, lambda rng: rng.randint(-(10**20), 10**20)),
    "float": (float, lambda rng: rng.uniform(-9, 9) * 10.0 ** rng.randint(-30, 30)),
    "str": one_of(str, *WORDS),
    "letters": one_of(bounded(str, pattern=r"^\w[\w ]*$"), "José", "東京 2"),
    "caseless": one_of(bounded(str, pattern=re.compile("^ab+$", re.IGNORECASE)), "ABB", "aB"),
    "stripped": one_of(pydantic.constr(strip_whitespace=True, min_length=2), "ab", "a b"),
    "bytes": one_of(bounded(bytes, max_length=6), b"kettle", "né".encode()),
    "base64 text": one_of(pydantic.Base64Str, *WORDS),
    "base64 bytes": (pydantic.Base64UrlBytes, lambda rng: rng.randbytes(rng.randrange(7))),
    "path": one_of(pathlib.PurePosixPath, *map(pathlib.PurePosixPath, ["/a b/é.txt", "../x"])),
    "regex": one_of(re.Pattern, re.compile(r"^\d{2,}(a|b)*$")),
    "uuid": (uuid.UUID, lambda rng: uuid.UUID(int=rng.getrandbits(128))),
    "uuid4": (pydantic.UUID4, lambda rng: uuid.UUID(int=rng.getrandbits(128), version=4)),
    "decimal": (Decimal, lambda rng: decimal(rng, 26, 12)),
    "money": (bounded(Decimal, ge=0, max_digits=22, decimal_places=2), lambda rng: decimal(rng, 20, 2)),
    "quarters": (
        bounded(Decimal, multiple_of=Decimal("0.25")),
        lambda rng: Decimal(rng.randint(-99, 99)) / 4,
    ),
    "late decimal": (
        Annotated[Decimal, pydantic.AfterValidator(Decimal), Field(gt=-1, max_digits=5)],
        lambda rng: decimal(rng, 4, 3),
    ),
    "fraction": (Fraction, lambda rng: Fraction(rng.randint(-99, 99), rng.randint(1, 999))),
    "share": (bounded(Fraction, ge=0, le=1), lambda rng: Fraction(rng.randint(0, 12), 12)),
    "complex": (complex, lambda rng: complex(rng.randint(-9, 9), rng.uniform(-9, 9))),
    "byte size": (pydantic.ByteSize, lambda rng: pydantic.ByteSize(rng.randrange(10**12))),
    "stars": one_of(bounded(int | float, ge=1, le=5), 1, 2.5, 5),
    "short": one_of(bounded(str | list[int] | dict[str, int], max_length=2), "ab", [1, 2], {"a": 1}),
    "flags": (Days, lambda rng: Days(rng.randrange(8))),
    "sparse flags": one_of(Rights, Rights(0), Rights.READ | Rights.RUN),
    "date": (dt.date, lambda rng: dt.date.fromordinal(rng.randint(1, 3_000_000))),
    "bounded date": (
        bounded(dt.date, ge=dt.date(2019, 12, 30), lt=dt.date(2020, 3, 2)),
        lambda rng: NOON.date() - dt.timedelta(rng.choice([0, 62, rng.randrange(62)])),
    ),
    "past date": (pydantic.PastDate, lambda rng: moment(rng).date()),
    "future": (pydantic.FutureDatetime, lambda rng: moment(rng) + dt.timedelta(days=99_999)),
    "datetime": (dt.datetime, moment),
    "naive": (pydantic.NaiveDatetime, lambda rng: moment(rng, [None])),
    "aware": (pydantic.AwareDatetime, lambda rng: moment(rng, ZONES)),
    "bounded datetime": (bounded(dt.datetime, ge=NOON, le=NOON.replace(year=2024)), moment),
    "bounded instant": (
        bounded(dt.datetime, ge=NOON.replace(tzinfo=INDIA), lt=NOON.replace(day=3, tzinfo=INDIA)),
        lambda rng: (NOON.replace(tzinfo=INDIA) + span(rng, 172_800)).astimezone(rng.choice(ZONES)),
    ),
    "time": (dt.time, lambda rng: moment(rng).timetz()),
    "office hours": (
        bounded(dt.time, ge=dt.time(12), lt=dt.time(17, 30)),
        lambda rng: (NOON + span(rng, 19_800)).time(),
    ),
    "timedelta": (dt.timedelta, lambda rng: span(rng) * rng.choice([1, -1])),
    "bounded timedelta": (
        bounded(dt.timedelta, ge=dt.timedelta(minutes=-90), lt=dt.timedelta(days=400)),
        lambda rng: span(rng, 400 * 86400) - dt.timedelta(minutes=90),
    ),
    "http": urls(pydantic.HttpUrl, "http", "https"),
    "url": urls(pydantic.AnyUrl, "s3", "wss", "git+ssh"),
    "opaque url": one_of(pydantic.AnyUrl, *map(pydantic.AnyUrl, ["mailto:a@b.example", "sqlite:///a.db"])),
    "file url": one_of(pydantic.FileUrl, pydantic.FileUrl("file:///tmp/a%20b")),
    "redis": urls(pydantic.RedisDsn, "redis"),
    "postgres": one_of(pydantic.PostgresDsn, pydantic.PostgresDsn("postgresql+asyncpg://u:p@a:15432,b/db")),
    "address": (
        pydantic.IPvAnyAddress,
        lambda rng: ipaddress.ip_address(rng.getrandbits(rng.choice([32, 128]))),
    ),
    "interface": (ipaddress.IPv4Interface, lambda rng: ipaddress.IPv4Interface((rng.getrandbits(32), 24))),
    "network": (ipaddress.IPv4Network, lambda rng: network(rng, ipaddress.IPv4Network, 32)),
    "network 6": (ipaddress.IPv6Network, lambda rng: network(rng, ipaddress.IPv6Network, 128)),
    "union": one_of(bounded(Cat | Dog, discriminator="kind"), Cat(lives=9), Dog(name="Mo")),
    "dataclass": (Price, lambda rng: Price(decimal(rng), moment(rng).time())),
    "typed dict": (Row, lambda rng: {"on": rng.random() < 0.5, "tags": frozenset(rng.sample(range(99), 3))}),
    "named tuple": (Pair, lambda rng: Pair(rng.randrange(9), rng.choice(WORDS))),
    "counter": (collections.Counter[int], lambda rng: collections.Counter(rng.choices(range(4), k=5))),
    "keyed": (dict[dt.date, dict[Decimal, bool]], lambda rng: {moment(rng).date(): {decimal(rng): True}}),
}
if zoneinfo.available_timezones():
    TYPES["zone"] = one_of(zoneinfo.ZoneInfo, zoneinfo.ZoneInfo("Europe/Oslo"))
