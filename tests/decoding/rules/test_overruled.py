"""What the model meant is written, or the place is flagged."""

import datetime as dt
import json
import random
import uuid

import pytest
from pydantic import BaseModel

from schemadecode import Engine, OverruledWarning, extract, generate_json
from tests.samples import TEXT, parse_valid, record
from tests.tiny import Undecided

INTEGER = {"type": "integer"}
ASKED = {"show_schema": False, "max_tokens": 120}


def words(rng):
    return " ".join(rng.choices(["the", "cat", "crate", "Malmö", "lid"], k=rng.randint(3, 5)))


# A field's schema, and a maker of values that break it.
MISFITS = [
    (INTEGER, lambda rng: rng.randrange(999) + 0.5),
    (INTEGER, words),
    (INTEGER, lambda rng: None),
    (INTEGER | {"maximum": 999}, lambda rng: rng.randrange(1000, 10**6)),
    (INTEGER | {"minimum": 100}, lambda rng: rng.randrange(100)),
    (INTEGER | {"minimum": 0}, lambda rng: -rng.randrange(1, 99)),
    (INTEGER | {"multipleOf": 7}, lambda rng: 7 * rng.randrange(99) + 1),
    ({"type": "number", "maximum": 1}, lambda rng: 1 + rng.randrange(1, 9) / 10),
    ({"type": "boolean"}, lambda rng: rng.choice([None, "yes", 1])),
    ({"const": 12}, lambda rng: rng.choice([1, 13, 120, 12.5])),
    (TEXT, lambda rng: rng.choice([None, 12, True, ["cat"], {"a": "cat"}])),
    (TEXT | {"maxLength": 6}, words),
    (TEXT | {"minLength": 40}, words),
    (TEXT | {"pattern": "^[a-zA-Zö]+$"}, words),
    (TEXT | {"format": "date"}, lambda rng: f"2021-{rng.randrange(13, 30)}-01"),
    (TEXT | {"format": "date"}, lambda rng: dt.datetime(2021, 3, rng.randrange(1, 30)).isoformat()),
    (TEXT | {"format": "uuid"}, lambda rng: uuid.UUID(int=rng.getrandbits(128)).hex),
    ({"enum": ["crate", "letter"]}, lambda rng: rng.choice(["crates", "cat", "let", "box", None])),
    ({"const": "crate"}, lambda rng: rng.choice(["crates", "cat", "cra", 3])),
    ({"type": "array", "items": INTEGER, "maxItems": 2}, lambda rng: rng.sample(range(99), 3)),
    ({"type": "array", "items": INTEGER, "minItems": 3}, lambda rng: rng.sample(range(99), rng.randrange(3))),
    ({"type": "array", "items": INTEGER}, lambda rng: rng.choice([None, 5, "cat"])),
]


@pytest.mark.slow
@pytest.mark.parametrize("case", range(len(MISFITS)))
def test_a_value_that_breaks_the_schema_is_flagged(wanting, case):
    (field, make), rng = MISFITS[case], random.Random(case)
    for _ in range(5):
        names = rng.choice([["x"], ["a", "x"], ["a", "x", "z"]])
        schema = record(**{name: field if name == "x" else INTEGER for name in names})
        indent = rng.choice([None, 1])
        wanted = {name: make(rng) if name == "x" else 7 for name in names}
        text = json.dumps(wanted, ensure_ascii=False, indent=indent)
        result = wanting(text).generate(schema, "x", indent=indent, **ASKED)
        parse_valid(schema, result.text)
        assert "/x" in result.overruled and "/a" not in result.overruled, (text, result.text)


@pytest.mark.parametrize(
    ("field", "wanted", "written"),
    [
        (INTEGER, "98.6", 98),
        (INTEGER, "12e3", 12),
        (INTEGER, "1,000", 1),
        (INTEGER | {"maximum": 9999}, "11434", 1143),
        (TEXT | {"pattern": "^[a-z]+$"}, '"crate lid"', "crate"),
        (TEXT | {"maxLength": 5}, '"the crate"', "the c"),
    ],
)
@pytest.mark.parametrize("is_last", [True, False])
def test_a_value_that_the_model_wants_to_leave_is_ended(wanting, field, wanted, written, is_last):
    schema = record(x=field) if is_last else record(x=field, z={"type": "null"})
    result = wanting(f'{{"x": {wanted}}}').generate(schema, f"It is {wanted}.", **ASKED)
    assert (result.value["x"], result.overruled) == (written, ("/x",))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("field", "wanted", "written"),
    [
        (TEXT, 4500, "4500"),
        (TEXT, -4.5, "-4.5"),
        (TEXT, True, "true"),
        ({"type": ["string", "null"]}, 31, "31"),
        ({"enum": ["1", "2", "cat"]}, 2, "2"),
        ({"type": "array", "items": TEXT}, [7, 8], ["7", "8"]),
        (TEXT | {"pattern": "^[a-z]+$"}, 4500, "cat"),
    ],
)
@pytest.mark.parametrize("grounded", [False, True])
def test_a_number_or_a_boolean_in_a_string_field_is_written_as_text(
    real_tokenizer, field, wanted, written, grounded
):
    other = ["cat"] if isinstance(wanted, list) else "cat"
    if isinstance(wanted, list) and not grounded:  # such a list opens with its first quotation mark
        other, written, wanted = (["a", *each] for each in (other, written, wanted))
    weights = [(written, 1e-4), (other, 0.01), (wanted, 1)]
    model = Undecided(real_tokenizer, {json.dumps({"x": value}): weight for value, weight in weights})
    source = f"cat: {json.dumps(wanted)}"
    result = Engine((model, real_tokenizer)).generate(record(x=field), source, grounded=grounded, **ASKED)
    assert result.value == {"x": written}
    assert [pointer[:2] for pointer in result.overruled[:1]] == ["/x"] * ("enum" not in field)


@pytest.mark.parametrize(
    "wanted",
    [
        '{"a":1,"b":"cat"}',
        '{\n  "a": 1,\n  "b": "cat"\n}',
        '```json\n{"a": 1, "b": "cat"}',
        '{"b": "cat", "a": 1}',
    ],
)
def test_layout_and_the_order_of_keys_do_not_count(undecided, wanted):
    engine = undecided({wanted: 1, '{"a": 1, "b": "cat"}': 1e-3})
    result = engine.generate(record(a=INTEGER, b=TEXT), "x", **ASKED)
    assert (result.value, result.overruled) == ({"a": 1, "b": "cat"}, ())


def test_a_member_that_the_model_would_leave_out_is_flagged(undecided):
    engine = undecided({'{"a": "cat"}': 1, '{"a": "cat", "b": 3}': 1e-3})
    assert engine.generate(record(a=TEXT, b=INTEGER), "x", **ASKED).overruled == ("/b",)


def test_a_repeated_item_of_a_unique_list_is_flagged(wanting):
    schema = {"type": "array", "items": TEXT, "uniqueItems": True}
    assert "/1" in wanting('["cat", "cat"]').generate(schema, "x", **ASKED).overruled


@pytest.mark.parametrize(
    "text",
    [
        'The sign said "closed" all week.',
        'We sell a 27" screen.',
        'We sell a 27", and a stand.',
        r"The angle \alpha is small.",
        r"Files are in C:\temp\new today.",
        "two\nlines",
    ],
)
def test_what_is_copied_without_escapes_is_escaped(undecided, text):
    def careless_after(count):
        return '{"x": ' + json.dumps(text[:count])[:-1] + text[count:] + '"}'

    engine = undecided({careless_after(count): 0.5**count for count in range(len(text) + 1)})
    result = engine.generate(record(x=TEXT), text, **ASKED)
    assert (result.value, result.overruled) == ({"x": text}, ())


def test_a_string_may_end_where_a_quotation_of_the_source_does(wanting):
    result = wanting('{"x": "closed"}').generate(record(x=TEXT), 'It said "closed" all week.', **ASKED)
    assert result.value == {"x": "closed"}


def test_a_copied_mark_that_ends_a_string_by_chance_is_flagged(real_tokenizer):
    text = 'a 27", and a stand'
    engine = Engine((Undecided(real_tokenizer, {f'{{"x": "{text}"}}': 1}), real_tokenizer))
    result = engine.generate(record(x=TEXT, z={"type": "null"}), text, **ASKED)
    assert result.overruled == ("/x",)


def test_every_way_out_tells_of_it(wanting):
    class Vitals(BaseModel):
        temperature: int

    engine = wanting('{"temperature": 98.6}')
    with pytest.warns(OverruledWarning, match="at /temperature"):
        assert generate_json(engine, Vitals, "x").temperature == 98
    assert list(engine.stream(Vitals, "x"))[-1].result.overruled == ("/temperature",)
    summary = extract(["x"], schema=Vitals, model=engine, progress=False)
    assert (summary.overruled, summary.to_rows()[0]["overruled"]) == (1, ["/temperature"])
    assert "/temperature" in summary.to_arrow()["overruled"][0].as_py()


@pytest.mark.parametrize(
    ("wanted", "written", "source", "is_flagged"),
    [
        ('"pub food"', "pub", "A Pub by the river.", False),
        ('"pub food"', "pub", "By the river.", True),
        ('"pub food"', "pub", "A gastropub.", True),
        ('"winery"', "pub", "No pub, but a winery.", True),
        ('"winery"', "pub", "No pub.", True),
        ("3", "3 stars", "It has 3 stars.", False),
        ("3", "3 stars", "It has 3 rooms.", True),
    ],
)
def test_a_listed_value_is_not_flagged_if_the_model_began_it_and_the_source_names_it(
    real_tokenizer, wanted, written, source, is_flagged
):
    model = Undecided(real_tokenizer, {f'{{"x": {wanted}}}': 1, json.dumps({"x": written}): 0.01})
    schema = record(x={"enum": ["pub", "restaurant", "3 stars"]})
    result = Engine((model, real_tokenizer)).generate(schema, source, **ASKED)
    assert (result.value, result.overruled) == ({"x": written}, ("/x",) * is_flagged)
