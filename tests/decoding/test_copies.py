"""The second exemption: what goes on with a copy of the source is no repeat."""

import json

import pytest

from schemadecode import Penalty
from tests.samples import TEXT, record

ADDRESS = "Harbour View Park, Unit B, Old Mill Lane, Little Wenlock, the Shire"
TEXTS = {"type": "array", "items": TEXT}
TERMS = [Penalty(1e4), Penalty(presence=50), Penalty(frequency=50), Penalty(dry_multiplier=50)]


@pytest.mark.slow
@pytest.mark.parametrize("grounded", [False, True])
@pytest.mark.parametrize("penalty", TERMS)
def test_one_passage_is_copied_into_any_number_of_fields(wanting, penalty, grounded):
    lines = [{"sku": f"K{number}", "to": ADDRESS} for number in range(3)]
    value = {"bill": ADDRESS, "lines": lines}
    schema = record(bill=TEXT, lines={"type": "array", "items": record(sku=TEXT, to=TEXT)})
    engine, source = wanting(json.dumps(value)), f"K0, K1 and K2 go to {ADDRESS}."
    result = engine.generate(schema, source, penalty=penalty, grounded=grounded, show_schema=False)
    assert (result.value, result.loops) == (value, ())


@pytest.mark.parametrize("penalty", TERMS)
def test_with_no_such_source_it_is_a_repeat(wanting, penalty):
    value = {"a": ADDRESS, "b": ADDRESS}
    settings = {"penalty": penalty, "source": "", "max_tokens": 130}
    assert wanting(json.dumps(value)).generate(record(a=TEXT, b=TEXT), ADDRESS, **settings).value != value


@pytest.mark.parametrize(
    ("schema", "value", "honest", "once"),
    [
        (TEXTS, ["blue crate"] * 8, "blue crate, " * 8, "blue crate"),
        (TEXT, "row the boat, " * 12, "row the boat, " * 12, "row the boat, "),
    ],
)
def test_the_loop_guard_allows_as_many_rounds_as_the_source_has(wanting, schema, value, honest, once):
    engine, settings = wanting(json.dumps(value)), {"loop_guard": True, "max_tokens": 200}
    result = engine.generate(schema, honest, **settings)
    assert (result.value, result.loops) == (value, ())
    assert engine.generate(schema, once, **settings).loops


def test_an_item_is_penalised_once_the_source_has_no_more_of_it(wanting):
    engine, penalty = wanting('["zq", "zq"]'), Penalty(presence=50)
    assert engine.generate(TEXTS, "zq zq", penalty=penalty, max_tokens=14).value == ["zq", "zq"]
    assert engine.generate(TEXTS, "zq", penalty=penalty, max_tokens=14).value[1:] != ["zq"]
