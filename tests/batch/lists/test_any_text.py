"""No text and no schema breaks the finding of lists."""

import random

import pytest

from schemadecode.batch.lists.finding.lines import lines_in
from schemadecode.batch.lists.finding.runs import runs_in
from schemadecode.batch.lists.items import Copier
from schemadecode.batch.lists.mapping import Mapper
from schemadecode.batch.lists.reading import Reader
from schemadecode.batch.lists.shapes import inlined, listings_in
from schemadecode.batch.lists.written.passages import stretches
from schemadecode.readings.source import Readings
from schemadecode.requests.request import parse_request
from tests.batch.lists.test_copying import INTEGER, Log, listed
from tests.samples import TEXT

CELLS = [
    "",
    "",
    "Name",
    "Qty",
    "Total",
    "Day",
    "Oak crate",
    "12",
    "1.500",
    "(3.00)",
    "5 CR",
    "7%",
    "03/04/2026",
]
CELLS += ["Name: Lid", "Qty: 2; paid 3", "-", "n/a", '"a, b"', "東京", "Fare:", "a (b)", "x / y", "١٢", "²"]

MOMENT = {"type": ["string", "null"], "format": "date-time"}
SCHEMAS = [
    Log,
    listed(name=TEXT, qty=INTEGER, day=MOMENT, paid={"type": "boolean"}, total={"enum": [12, "-"]}),
]


def random_text(draws):
    lines = []
    for _ in range(draws.randint(1, 4)):
        mark, width = draws.choice([" | ", "\t", ",", ";", "\n", None]), draws.randint(1, 5)
        for _ in range(draws.randint(1, 7)):
            cells = draws.choices(CELLS, k=width)
            lines.append(mark.join(cells) if mark else "".join(f"{each:16}" for each in cells))
        lines += [""] * draws.randint(0, 1)
    return "\n".join(lines)


@pytest.mark.parametrize("schema", SCHEMAS)
def test_a_copied_value_fits_its_field_and_stands_in_the_text(schema):
    (listing,), count = listings_in(inlined(parse_request(schema, {}).flat)), 0
    for seed in range(100):
        text = random_text(random.Random(seed))
        lines, reader = lines_in(text), Reader(Readings(text))
        assert all(
            0 <= each.start < each.end <= len(text)
            for own in stretches(lines, listing)
            for each in own.passages
        )
        for run in runs_in(lines):
            mapping = Mapper(run, listing, reader, {}).with_model(lambda texts: [{} for _ in texts])
            for item in Copier(mapping, reader, run.rows).items():
                for field in (each for each in listing.fields if each.key in item.values):
                    found, count = item.values[field.key], count + 1
                    assert field.validator.is_valid(found.value), seed
                    assert (
                        field.kind != "string" or not found.span or text[slice(*found.span)] in found.value
                    ), seed
    assert count > 100
