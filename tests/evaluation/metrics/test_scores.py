import json
from decimal import Decimal

import pydantic
import pytest

from schemadecode import SettingsError, extract
from schemadecode.evaluation import evaluate_extraction, score
from schemadecode.evaluation.metrics.scores import f1_change, with_intervals
from schemadecode.schema.comparison import Tally, compare, tally
from tests.samples import record


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_only_the_values_that_are_present_count():
    expected = {"a": "x", "b": None, "c": {"d": False}, "e": ["p", "q", "q"], "f": None}
    value = {"a": "y", "b": "z", "c": {"d": False}, "e": ["q", "p", "r", "p"]}
    assert tally(expected, value) == {"/a": (0, 1, 1), "/b": (0, 1, 0), "/c/d": (1, 1, 1), "/e": (2, 4, 3)}
    assert tally({"a": 1}, {"a": True}) == {"/a": (0, 1, 1)}
    assert tally({"a": 1}, None) == {"/a": (0, 0, 1)}


def test_order_and_what_is_left_out_do_not_make_a_field_wrong():
    expected = {"tags": ["a", "b"], "none": [], "items": [{"x": 1, "y": None}]}
    assert all(compare(expected, {"tags": ["b", "a"], "items": [{"x": 1}]}).values())
    assert not any(compare(expected, {"tags": ["b", "b"], "none": [0], "items": [{"x": 1, "y": 0}]}).values())


def test_a_change_is_told_from_noise():
    right, wrong = Tally(1, 1, 1), Tally(0, 1, 1)
    before = [right] * 60 + [wrong] * 40
    noise = f1_change(before, [wrong] * 4 + before[4:-3] + [right] * 3)
    assert noise["low"] < 0 < noise["high"] and noise["change"] == pytest.approx(-0.01)
    assert f1_change(before, [wrong] * 12 + before[12:])["high"] < 0


def test_score_matches_rows_by_their_ids(cli, tmp_path):
    rows = [
        {"id": 2, "status": "complete", "value": {"a": "x", "b": "y"}, "overruled": ["/b"]},
        {"id": "k", "status": "error", "value": None, "error": "line 2: no text"},
        {"id": 9, "status": "complete", "value": {"a": "x"}},
    ]
    labels = [{"id": "k", "expected": {"a": "x", "b": "y"}}, {"id": 2, "expected": {"a": "x", "b": None}}]
    command = (
        "eval",
        "score",
        write(tmp_path / "out.jsonl", rows),
        "--expected",
        write(tmp_path / "right.jsonl", labels),
    )
    code, out, _ = cli(*command, "--json")
    scores = json.loads(out)
    assert [code, *(scores[name] for name in ("precision", "recall", "f1"))] == pytest.approx(
        [0, 1 / 2, 1 / 3, 0.4]
    )
    assert (scores["fields"]["/a"]["recall"], scores["unscored"], scores["errors"]) == (0.5, 1, 1)
    assert scores["flags"] == {"overruled": {"right": 0, "wrong": 1}, "others": {"right": 1, "wrong": 0}}
    assert cli(*command)[1].splitlines()[1].split()[:4] == ["all", "0.500", "0.333", "0.400"]
    write(tmp_path / "right.jsonl", [{"id": "other", "expected": {}}])
    assert cli(*command)[0] == 2


def test_an_empty_answer_has_many_fields_right_and_no_f1(wanting, tmp_path):
    empty = dict.fromkeys("abcd")
    path = write(tmp_path / "rows.jsonl", [{"text": "x", "expected": empty | {"a": "x"}}])
    schema = record(**{key: {"type": ["string", "null"]} for key in empty})
    report = evaluate_extraction(path, schema, wanting(json.dumps(empty)), progress=False)
    rates = {row["measure"]: row["rate"]["share"] for row in report["summary"]}
    assert (rates["fields right"], rates["f1"], rates["/a recall"]) == (0.75, 0, 0)


def test_a_label_that_leaves_out_its_nulls_judges_those_fields_too():
    assert compare({"a": 1}, {"a": 1, "b": 2, "c": None}) == {"/a": True, "/b": False, "/c": True}
    assert all(compare({"addr": {"city": None}}, {"addr": None}).values())
    assert all(compare({"addr": None}, {"addr": {"city": None}}).values())


def test_decimals_are_compared_as_numbers_and_fields_can_be_chosen(wanting, tmp_path):
    class Line(pydantic.BaseModel):
        price: Decimal
        code: str

    class Bill(pydantic.BaseModel):
        lines: list[Line]
        summary: str

    expected = {"lines": [{"price": 12.5, "code": "1.0"}], "summary": "Tea"}
    (source := tmp_path / "in.jsonl").write_text(json.dumps({"text": "x", "expected": expected}))
    engine = wanting('{"lines": [{"price": "12.50", "code": "1.0"}], "summary": "A tea"}')
    extract(source, schema=Bill, model=engine, output=(output := tmp_path / "out.jsonl"), progress=False)
    chosen = ({}, {"skip": ["summary"]}, {"fields": ["/lines/*/price"]})
    assert [score(output, source, **each)["f1"] for each in chosen] == [0.5, 1, 1]
    with pytest.raises(SettingsError, match="/sumary"):
        score(output, source, skip=["sumary"])


def test_a_field_that_is_never_found_has_an_honest_interval():
    rates = with_intervals([Tally(0, 0, 1)] * 10 + [Tally()] * 190)
    assert (rates["recall"]["share"], round(rates["recall"]["high"], 2)) == (0, 0.28)
    assert (rates["precision"]["low"], rates["precision"]["high"]) == (0, 1)
