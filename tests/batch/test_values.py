"""A job keeps what the engine knew of each value."""

import datetime as dt
import html
import json
import re
from decimal import Decimal

import pytest
from pydantic import BaseModel

from schemadecode import convert, extract
from tests.samples import TEXT, record

SETTINGS = {"grounded": True, "show_schema": False, "progress": False}


class Bill(BaseModel):
    total: Decimal
    day: dt.date | None


@pytest.mark.parametrize("template", [None, "Mail: {text}!"])
def test_spans_point_into_the_text_as_it_was_given(undecided, cli, tmp_path, template):
    text = " \r\nHello,\r\n\r\nMira Holt\r\npaid 1,500\r\n"
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": text}) + "\n")
    engine, schema = (
        undecided({'{"by": "Mira Holt", "sum": 1500}': 1}),
        record(by=TEXT, sum={"type": "integer"}),
    )
    summary = extract(
        tmp_path / "in.jsonl",
        schema=schema,
        model=engine,
        output=tmp_path / "out.jsonl",
        template=template,
        **SETTINGS,
    )
    (row,) = summary.to_rows()
    assert [text[slice(*span)] for span in row["spans"].values()] == ["Mira Holt", "1,500"]
    assert cli("review", tmp_path / "out.jsonl", "-o", tmp_path / "page.html")[0] == 0
    for page in ((tmp_path / "page.html").read_text("utf-8"), html.unescape(summary._repr_html_())):
        assert json.loads(re.search(r'"text":("(?:[^"\\]|\\.)*")', page)[1]) == text


def test_decimals_keep_every_digit_and_have_a_column_of_their_own_type(undecided, tmp_path):
    answers = {"aa": "1234567890123456.78", "bb": '"7.25"', "cc": "-12.5"}
    engine = undecided(lambda text: {f'{{"total": {answers[text[-2:]]}, "day": "2024-05-03"}}': 1})
    summary = extract(list(answers), schema=Bill, model=engine, output=tmp_path / "out.jsonl", **SETTINGS)
    table = summary.to_arrow()
    assert table["value.total"].to_pylist() == [Decimal(each.strip('"')) for each in answers.values()]
    assert table["value.day"].to_pylist() == [dt.date(2024, 5, 3)] * 3
    assert summary.to_rows()[0]["ungrounded"] == ["/total", "/day"]
    convert(tmp_path / "out.jsonl", tmp_path / "out.csv")
    assert all(
        f'"{each.strip(chr(34))}"' in (tmp_path / "out.csv").read_text("utf-8") for each in answers.values()
    )
