"""A job with no settings: it uses its documents, cuts nothing, and says what is amiss."""

import datetime as dt
import json
from decimal import Decimal
from pathlib import Path

import pandas
import pytest
from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator

from schemadecode import GenerationError, InputError, convert, extract
from tests.samples import TEXT, record

MAYBE, DATE = {"type": ["string", "null"]}, {"type": "string", "format": "date"}
REVIEW = "The crate arrived late at Malmö, and the lid was cracked."
SUMMARY = "A buyer is unhappy about a delivery."


def rows_of(input, schema, model, **settings):
    return extract(input, schema=schema, model=model, progress=False, **settings).to_rows()


def test_a_long_list_is_whole(wanting):
    items = [{"name": f"cat {at}", "price": at} for at in range(40)]
    schema = {"type": "array", "items": record(name=TEXT, price={"type": "integer"})}
    source = "\n".join(f"cat {at} {at}" for at in range(40))
    (row,) = rows_of([source], schema, wanting(json.dumps(items), strength=20))
    assert (row["value"], row["status"], row["output_tokens"] > 512) == (items, "complete", True)


def test_a_loop_costs_one_row(undecided):
    engine = undecided(lambda text: {json.dumps(["hat"] * (900 if text.endswith("loop") else 1)): 1})
    good, bad = rows_of(["a hat", "a hat loop"], {"type": "array", "items": TEXT}, engine)
    assert (good["value"], bad["status"], bad["value"]) == (["hat"], "error", None)
    assert "penalty=1.3" in bad["error"] and bad["written"].startswith('["hat", "hat"')


def test_numbers_and_dates_are_read_and_undeclared_keys_are_left_out(undecided):
    schema = {"type": "object", "properties": {"day": DATE, "total": {"type": "number"}}}
    answers = [
        '{"day": "28 October 2025", "total": $4,620.47}',
        '{"day": "2025-10-28", "total": 4620.47, "x": 1}',
    ]
    source = "Date: 28 October 2025\nTotal due: $4,620.47"
    (row,) = rows_of([source], schema, undecided(dict(zip(answers, (1, 1e-4), strict=True))))
    assert (row["value"], row["status"]) == ({"day": "2025-10-28", "total": 4620.47}, "complete")
    assert [source[slice(*span)] for span in row["spans"].values()] == ["28 October 2025", "4,620.47"]


@pytest.mark.parametrize("summary", [SUMMARY, "The crate came too late and was broken.", "Unhappy", "rat"])
@pytest.mark.parametrize("settings", [{}, {"allowance": False}, {"temperature": 0.1}, {"penalty": 1.3}])
def test_with_no_examples_text_prefers_the_source_and_may_be_composed(wanting, summary, settings):
    value = {"city": "Malmö", "summary": summary}
    engine = wanting(json.dumps(value, ensure_ascii=False), strength=20)
    (row,) = rows_of([REVIEW], record(city=TEXT, summary=MAYBE), engine, **settings)
    assert (row["value"], row["ungrounded"], row["spans"]) == (value, ["/summary"], {"/city": [26, 31]})
    assert (row["status"], "overruled" in row) == ("complete", False)


def test_a_phrase_that_is_only_somewhat_likelier_gives_way_to_a_quote_or_to_null(undecided):
    mind = {'{"thing": "box", "city": "Oslo"}': 0.7, '{"thing": "crate", "city": "Oslo"}': 0.2}
    engine = undecided(mind | {'{"thing": "crate", "city": null}': 0.1})
    (row,) = rows_of([REVIEW], record(thing=TEXT, city=MAYBE), engine)
    assert row["value"] == {"thing": "crate", "city": None}


def test_a_stream_shows_only_the_text_that_stays(undecided):
    engine = undecided({f'{{"a": "box", "b": "{SUMMARY}"}}': 0.7, f'{{"a": "crate", "b": "{SUMMARY}"}}': 0.3})
    updates = list(engine.stream(record(a=TEXT, b=TEXT), REVIEW, grounded=None))
    assert json.loads("".join(each.text for each in updates)) == {"a": "crate", "b": SUMMARY}


def test_the_examples_say_which_fields_are_quotes(wanting):
    examples = [("A hat from Oslo.", {"city": "Oslo", "summary": "Somebody bought clothes."})]
    engine = wanting('{"summary": "Bad", "city": "Stockholm"}', strength=20)
    (row,) = rows_of([REVIEW], record(summary=TEXT, city=TEXT), engine, examples=examples)
    assert (row["value"]["summary"], row["value"]["city"] in REVIEW) == ("Bad", True)
    assert (row["overruled"], "ungrounded" in row) == (["/city"], False)


def test_true_and_false_keep_their_meanings(wanting):
    engine, schema = wanting(json.dumps({"v": SUMMARY})), record(v=TEXT)
    (quoted,), (plain,) = (rows_of([REVIEW], schema, engine, grounded=each) for each in (True, False))
    assert quoted["value"]["v"] in REVIEW
    assert (plain["value"]["v"], plain.keys() & {"spans", "ungrounded"}) == (SUMMARY, set())


def test_one_text_with_two_answers_is_no_example(engine):
    with pytest.raises(InputError, match="example 1 and example 3 give one text two different answers"):
        rows_of(["a"], TEXT, engine, examples=[("a b", "a"), ("c", "c"), ("a  b", "b")])


def test_an_ambiguous_row_is_flagged_and_counted(wanting, folder, cli, monkeypatch):
    engine = wanting('{"day": "2025-03-04"}', strength=20)
    monkeypatch.setattr("schemadecode.engine.load_model", lambda *_: engine._runtime.model)
    Path("days.csv").write_text("text\nOn 03/04/2025\nOn 4 March 2025\n")
    arguments = "days.csv", "--schema", json.dumps(record(day=DATE)), "--model", ".", "--output", "out.jsonl"
    code, _, said = cli("extract", *arguments)
    assert (code, "1 complete, 1 flagged" in said, "see `ambiguous`, and set --locale" in said) == (
        0,
        True,
        True,
    )
    convert("out.jsonl", "out.parquet")
    table = pandas.read_parquet("out.parquet")
    assert list(table.status) == ["flagged", "complete"]
    assert json.loads(table.ambiguous[0]) == {"/day": ["2025-04-03"]}


class Line(BaseModel):
    name: str = Field(serialization_alias="title")
    price: Decimal

    @field_validator("name")
    @classmethod
    def shouted(cls, name):
        return name.upper()


class Bill(BaseModel):
    lines: list[Line]
    total: Decimal
    code: SecretStr | None = None
    day: dt.date | None = None

    @field_validator("lines")
    @classmethod
    def without_gifts(cls, lines):
        return [line for line in lines if line.price]

    @model_validator(mode="after")
    def adds_up(self):
        if sum(line.price for line in self.lines) != self.total:
            raise ValueError("it does not add up")
        return self


def bill(*prices, total, rest=""):
    lines = ", ".join(f'{{"name": "hat", "price": {each}}}' for each in prices)
    return f'{{"lines": [{lines}], "total": {total}{rest}}}'


@pytest.mark.parametrize("prices", [("120.50", "99", '"1450.75"'), ("120.50", "99", "0", '"1450.75"')])
def test_a_row_has_what_the_validators_made_and_each_decimal_as_text(wanting, prices):
    engine = wanting(bill(*prices, total="1670.25", rest=', "code": "x1"'), strength=20)
    (row,) = rows_of(["hat x1 120.50 99 0 1450.75 1670.25"], Bill, engine)
    assert row["value"]["total"] == "1670.25" and row["value"]["code"] == "x1"
    assert [(each["name"], Decimal(each["price"])) for each in row["value"]["lines"]] == [
        (each.name, each.price) for each in engine.generate(Bill, "hat").value.lines
    ]
    assert {type(each["price"]) for each in row["value"]["lines"]} == {str}


def test_a_record_that_its_validator_refuses_is_kept_as_a_draft(wanting):
    engine = wanting(bill(3, total=4), strength=20)
    with pytest.raises(GenerationError, match="does not add up") as caught:
        engine.generate(Bill, "hat 3 4")
    assert caught.value.draft == {"lines": [{"name": "hat", "price": 3}], "total": 4}
    summary = extract(["hat 3 4"], schema=Bill, model=engine, progress=False)
    (row,) = summary.to_rows()
    assert (row["status"], row["value"], summary.drafts, summary.errors) == ("error", None, 1, 1)
    assert (row["draft"]["total"], row["spans"]["/total"]) == ("4", [6, 7])
    assert "&quot;record&quot;" in summary._repr_html_()


def test_a_refusal_does_not_hide_that_the_budget_ran_out(wanting):
    (row,) = rows_of(["hat 3 30"], Bill, wanting(bill(*[3] * 10, total=30), strength=20), max_tokens=70)
    assert "raise max_tokens" in row["error"] and row["closed"] and row["draft"]


@pytest.mark.parametrize(
    "input",
    [
        ["a.pdf", "b.pdf"],
        ("scans/Invoice March.DOCX",),
        iter(["in.jsonl"]),
        pandas.Series(["mail.eml"]),
        pandas.DataFrame({"text": ["photo.jpg"]}),
        [Path("a.pdf"), "b.pdf"],
        (Path(each) for each in ["in.jsonl"]),
    ],
)
def test_the_names_of_files_are_no_documents(engine, folder, input):
    with pytest.raises(InputError, match="`Path`"):
        rows_of(input, TEXT, engine)


@pytest.mark.parametrize(
    "input", [["Please see the attached invoice.pdf"], ["a.pdf", "A hat."], ["example.com"]]
)
def test_a_text_may_end_with_a_name(wanting, input):
    assert len(rows_of(input, {"type": "boolean"}, wanting("true"))) == len(input)


@pytest.mark.parametrize(
    "index",
    [[101, 205, 309], pandas.Index(list("abb"), name="key"), pandas.MultiIndex.from_tuples([(1, 2)] * 3)],
)
def test_a_frame_keeps_its_index(wanting, index):
    frame = pandas.DataFrame({"text": list("xyz")}, index=index)
    for input in (frame, frame.text):
        found = extract(input, schema={"type": "boolean"}, model=wanting("true"), progress=False).to_pandas()
        pandas.testing.assert_index_equal(found.index, frame.index)


def test_a_whole_number_stays_whole_wherever_it_becomes_text(undecided, folder):
    seen = []
    frame = pandas.DataFrame({"text": ["a", "b"], "order": [4711, None], "parts": [[1.0, 2.5], []]})
    engine = undecided(lambda text: seen.append(text) or {"true": 1})
    settings = {"template": "{order} {parts} {text}", "keep": ["order"], "output": "out.jsonl"}
    rows_of(frame, {"type": "boolean"}, engine, **settings)
    convert("out.jsonl", "out.csv")
    assert any(each.endswith("4711 [1, 2.5] a") for each in seen)
    assert '"4711"' in Path("out.csv").read_text("utf-8")


def test_a_source_that_the_prompt_lacks_is_shown_once(undecided):
    seen = set()
    engine = undecided(lambda text: seen.add(text) or {'"crate"': 1})
    for prompt in ("What arrived?", f"What arrived?\n{REVIEW.replace(' ', '  ')}"):
        assert engine.generate(TEXT, prompt, source=REVIEW, grounded=True).value == "crate"
    assert [each.count("cracked") for each in seen if "What" in each] == [1, 1]
