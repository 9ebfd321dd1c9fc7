import json
import random

import pytest

from schemadecode import Penalty
from tests.samples import TEXT

LIST, MAP = {"type": "array"}, {"type": "object"}
RNG = random.Random(0)
WORDS = ["red", "tin", "box", "lid"]
PASSAGE = "and so the long grey afternoon went slowly by at the quay. "

LOOPS = {
    "a phrase": (TEXT, "It was a time of change, " + "a time of hope, " * 30, ""),
    "a counting phrase": (TEXT, " ".join(f"step {n} is next." for n in range(40)), ""),
    "a passage that returns": (TEXT, "".join(PASSAGE + word * 3 for word in WORDS * 2), ""),
    "digits in a string": (TEXT, "id " + "1234567890" * 40, ""),
    "a patterned string": ({"type": "string", "pattern": "^[a-z/]+$"}, "ab/" * 200, ""),
    "a path": (TEXT, "http://example.org" + "/1.0" * 60, ""),
    "a long item": (LIST, [{"street": "12 Mill Lane", "town": "Lid"}] * 9, ""),
    "an item": (MAP, {"tags": ["crate"] * 60}, "/tags"),
    "numbers": (LIST, [7, 7.5] * 90, ""),
    "items in no order": (LIST, RNG.choices(WORDS, k=80), ""),
    "items with a counter": (LIST, [{"id": n, "name": "crate"} for n in range(30)], ""),
    "members with a counter": (MAP, {f"key {n}": "same" for n in range(50)}, ""),
    "keys made of old words": (MAP, {"_".join(RNG.choices(WORDS, k=4)): 1 for _ in range(140)}, ""),
    "nested lists": (LIST, json.loads("[1, " * 90 + "1" + "]" * 90), "/1" * 9),
    "nesting": (MAP, json.loads('{"a": ' * 60 + "1" + "}" * 60), "/a" * 9),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_is_broken_and_recorded(wanting, name):
    schema, value, pointer = LOOPS[name]
    text = json.dumps(value)
    engine = wanting(text)
    result = engine.generate(schema, penalty=1.01, max_tokens=len(text) // 2 + 20, show_schema=False)
    assert result.loops[0] == pointer
    assert not result.text.startswith(text[: len(text) // 2 + 20])


def test_a_long_item_comes_again_only_as_often_as_the_source_has_it(wanting):
    lines = [{"item": "Flat white, large", "price": 3.5}] * 3 + [{"item": "Tea", "price": 2}]
    engine, settings = wanting(json.dumps(lines)), {"penalty": 1.1, "show_schema": False}
    assert engine.generate(LIST, "Flat white, large 3.5\n" * 3 + "Tea 2", **settings).value == lines
    result = engine.generate(LIST, "Flat white, large 3.5\nTea 2", **settings)
    assert (result.value, result.loops) == (lines[:1], ("",))


def test_the_guard_is_on_with_a_penalty_and_can_be_switched(wanting):
    engine = wanting(json.dumps(["crate"] * 9))

    def length(**settings):
        return len(engine.generate(LIST, **settings).value)

    assert [length(), length(penalty=1.0), length(penalty=1.1, loop_guard=False)] == [9, 9, 9]
    assert [length(penalty=1.1), length(penalty=Penalty(presence=0.1)), length(loop_guard=True)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "array", "items": {"const": "crate"}, "minItems": 20}, ["crate"] * 20),
        ({"const": "ab, " * 60}, "ab, " * 60),
        ({"type": "string", "pattern": "^0{80}$"}, "0" * 80),
        (TEXT, "QUJD" * 20 + "////" * 20),
        (TEXT, str(2**128)),
        (LIST | {"items": {"enum": ["positive", "negative"]}}, ["positive"] * 3 + ["negative"]),
        (LIST, [0, 0, 0, 0, 0, True, True, True, True]),
        (LIST, [{"name": word, "unit": "kg", "in stock": True} for word in WORDS]),
    ],
)
def test_what_is_demanded_or_honest_is_left_alone(wanting, schema, value):
    result = wanting(json.dumps(value)).generate(schema, loop_guard=True, show_schema=False)
    assert (result.value, result.loops) == (value, ())
