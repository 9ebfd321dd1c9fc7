import json
import random

import pytest

from schemadecode.batch.readers.documents import Reading
from schemadecode.engine import runtime_of
from schemadecode.fitting.exchanges import Exchanges, Labelled
from schemadecode.fitting.labels import read_labels, split
from schemadecode.fitting.targets import target_for
from schemadecode.readings.source import Readings
from schemadecode.requests.request import parse_request
from tests.fitting.conftest import PET, pets

BILLS = [
    Labelled("Tea 1,500\nTotal 1,500", {"lines": [{"name": "Tea", "amount": 1500}], "total": 1500}),
    Labelled(
        "Iced Tea 20.000, Tea 7\nDue 20.007",
        {"lines": [{"name": "Iced Tea", "amount": 20000}, {"name": "Tea", "amount": 7}], "total": 20007},
    ),
    Labelled("Bun six", {"lines": [{"name": "Bun", "amount": 6}], "total": None}),
]


def test_a_new_rows_values_still_stand_in_its_text():
    exchanges, draws = Exchanges(BILLS), random.Random(0)
    rows = [exchanges.varied(index, draws) for index in range(3) for _ in range(40)]
    assert len({row.text for row in rows}) > 30
    for text, value in rows:
        amounts = [each["amount"] for each in value["lines"]] + [value["total"]] * bool(value["total"])
        assert all(each["name"] in text for each in value["lines"])
        assert all(Readings(text).of(str(each)) for each in amounts)


@pytest.mark.parametrize("value", [{"name": "the cat", "age": 12}, {"name": "cat", "age": None}])
def test_a_target_has_the_tokens_that_the_engine_would_feed(wanting, value):
    engine, text = wanting(json.dumps(value)), "the cat is 12"
    result = engine.generate(PET, text, grounded=True, allowance=False)
    compiled = runtime_of(engine).prepare(parse_request(PET, {"grounded": True})).compiled
    target = target_for([1], json.dumps(value), compiled.bound(text))
    pieces = compiled.vocabulary.pieces
    forced = b"".join(pieces[token] for token, is_open in zip(*target[1:], strict=True) if not is_open)
    assert target.answer == result.tokens
    assert b"name" in forced and b"12" not in forced


@pytest.mark.parametrize("fair", [0, 5, 60])
def test_the_promise_rests_only_on_rows_that_were_met_at_random(fair):
    rows = [
        row | {"correction": {"order": "random" if at < fair else "doubt"}}
        for at, row in enumerate(pets(100))
    ]
    parts = split(read_labels(rows, Reading(), parse_request(PET, {})), True, 0)
    assert [each.document.correction["order"] for each in parts.promise] == ["random"] * min(fair, 14)
    assert sum(map(len, parts)) == 100 and len(parts.scorer) >= 6


def test_a_text_that_was_trained_on_is_never_used_for_checking():
    parts = split(read_labels(pets(40) * 3, Reading(), parse_request(PET, {})), True, 0)
    texts = [{each.document.text for each in part} for part in parts]
    assert sum(map(len, texts)) == len(set().union(*texts)) == 40


def test_an_abridged_target_keeps_the_keys_words_and_all_that_the_model_chose(wanting):
    value = {"name": "the, cat", "age": 12}
    compiled = runtime_of(wanting("")).prepare(parse_request(PET, {})).compiled
    whole, short = (target_for([1], json.dumps(value), compiled, each) for each in (False, True))
    chosen = [[token for token, is_open in zip(*each[1:], strict=True) if is_open] for each in (whole, short)]
    text = b"".join(compiled.vocabulary.pieces[token] for token in short.answer)
    assert chosen[0] == chosen[1] and len(short.answer) < len(whole.answer)
    assert all(each in text for each in (b"name", b"the, cat", b"age", b"12"))
