"""A number or a date means what its document, its locale or the model says, or else it is flagged."""

import datetime as dt
import json
from decimal import Decimal

import pytest
from pydantic import create_model

from schemadecode import AmbiguityWarning, generate_json
from schemadecode.settings.model import Settings
from tests.samples import record

NUMBER, INTEGER = {"type": "number"}, {"type": "integer"}
DATE, TIME, MOMENT = ({"type": "string", "format": each} for each in ("date", "time", "date-time"))


@pytest.fixture
def read(undecided):
    """The value and its other readings, when the model wants to write a text."""

    def run(field, source, written, **settings):
        text = written if field in (NUMBER, INTEGER) else json.dumps(written, ensure_ascii=False)
        engine = undecided({f'{{"v": {text}}}': 1})
        result = engine.generate(record(v=field), source, grounded=True, show_schema=False, **settings)
        return result.value["v"], *result.ambiguous.get("/v", ())

    return run


@pytest.mark.parametrize(
    ("field", "source", "written", "found"),
    [
        (NUMBER, "interest of 4.500% a year", "4.500", [4.5]),
        (NUMBER, "Net weight: 2.500 kg", "2.500", [2.5, 2500]),
        (NUMBER, "Net weight: 2.500 kg", "2500", [2500, 2.5]),
        (NUMBER, "Net weight: 1.000 kg", "1.000", [1, 1000]),
        (NUMBER, "$3.100 a gallon", "3.1", [3.1, 3100]),
        (NUMBER, "2.500 kg for $12.50", "2.500", [2.5]),
        (NUMBER, "2.500 kg für 1.234,56 €", "2.500", [2500]),
        (NUMBER, "2.500 kg für 1.234,56 €", "2.5", [2.5, 2500]),
        (NUMBER, "Total $4,620", "4,620", [4620]),
        (NUMBER, "Rp 60.000", "60.000", [60000]),
        (NUMBER, "All of the 1,500 units", "1,500", [1500]),
        (NUMBER, "Kopi 12.000, tax 10.0%", "12.000", [12, 12000]),
        (INTEGER, "Kopi 12.000, tax 10.0%", "12.000", [12000]),
        (INTEGER, "Qty 2.000 at $1,234.50", "2.000", [2000, 2]),
        (NUMBER, "CHF-1'234.50", "-1234.5", [-1234.5]),
        (DATE, "On 03/04/2025", "03/04/2025", ["2025-03-04", "2025-04-03"]),
        (DATE, "On 03/04/2025", "2025-04-03", ["2025-04-03", "2025-03-04"]),
        (DATE, "On 03/04/2025, £12", "03/04/2025", ["2025-04-03", "2025-03-04"]),
        (DATE, "On 03/04/2025, due 25/04/2025", "2025-03-04", ["2025-04-03"]),
        (DATE, "On 03/04/2025, which is 4 March 2025", "2025-03-04", ["2025-03-04"]),
        (DATE, "Rechnung vom 03.04.2025", "03.04.2025", ["2025-04-03"]),
        (DATE, "Seen 20/03/2025, born 23/09/61", "23/09/61", ["1961-09-23"]),
        (DATE, "Seen 20/03/1975, born 23/09/21", "23/09/21", ["1921-09-23"]),
        (DATE, "Seen 20/03/2025, born 23/09/41", "23/09/41", ["2041-09-23", "1941-09-23"]),
        (DATE, "Statement of January 2025\n29 Dec Bakery", "29 Dec", ["2024-12-29"]),
        (DATE, "Statement of 01/15/2025\n12/29 Bakery", "12/29", ["2024-12-29"]),
        (DATE, "Sent 1 March 2025. Come on 9 September", "9 September", ["2024-09-09", "2025-09-09"]),
        (DATE, "From 1 Jan 2025 to 31 Dec 2025. Paid 9 July", "9 July", ["2025-07-09"]),
        (DATE, "Oct 17-19, 2025", "Oct 17", ["2025-10-17"]),
        (DATE, "Oct 17-19, 2025", "Oct 19, 2025", ["2025-10-19"]),
        (DATE, "17–19 October 2025", "17 October 2025", ["2025-10-17"]),
        (DATE, "Dec 29 – Jan 3, 2026", "Dec 29", ["2025-12-29"]),
        (DATE, "Dienstag, 4. März 2025", "Dienstag, 4. März 2025", ["2025-03-04"]),
        (TIME, "2:30-4:00 pm EST", "2:30", ["14:30:00-05:00"]),
        (TIME, "11-1 pm UTC", "11:00:00Z", ["11:00:00Z"]),
        (TIME, "at 3:30 pm", "3:30 pm", ["15:30:00Z", "15:30:00"]),
        (
            MOMENT,
            "Date: Fri, 14 Mar 2025 15:00:00 -0500",
            "Fri, 14 Mar 2025 15:00:00 -0500",
            ["2025-03-14T15:00:00-05:00"],
        ),
        (MOMENT, "14 March 2025 15:00 GMT+2", "2025-03-14T15:00:00Z", ["2025-03-14T15:00:00+02:00"]),
        (MOMENT, "14 March 2025 15:00 GMT+2", "2025-03-14T13:00:00Z", ["2025-03-14T15:00:00+02:00"]),
        (MOMENT, "14 July 2025, 3 pm ET", "14 July 2025, 3 pm", ["2025-07-14T15:00:00-04:00"]),
        (
            MOMENT,
            "1 May 2025 15:00 IST",
            "1 May 2025 15:00 IST",
            ["2025-05-01T15:00:00+05:30", "2025-05-01T15:00:00+02:00"],
        ),
        (
            MOMENT,
            "14 March 2025 15:00",
            "14 March 2025 15:00",
            ["2025-03-14T15:00:00Z", "2025-03-14T15:00:00"],
        ),
    ],
)
def test_the_value_and_what_else_it_may_be(read, field, source, written, found):
    assert list(read(field, source, written)) == found


@pytest.mark.parametrize(
    ("locale", "written", "value"),
    [
        ("sv_SE", "04.03.2025", "2025-03-04"),
        ("fr_CA", "04/03/2025", "2025-03-04"),
        ("en_ZA", "04/03/2025", "2025-03-04"),
        ("en_US", "04.03.2025", "2025-04-03"),
        ("ja_JP", "25/03/04", "2025-03-04"),
        ("ja_JP", "令和7年3月4日", "2025-03-04"),
        ("th_TH", "4/3/2568", "2025-03-04"),
        ("th_TH", "4/3/68", "2025-03-04"),
        ("en_GB", "12/05/68", "1968-05-12"),
    ],
)
def test_a_date_means_what_its_locale_says(read, locale, written, value):
    assert read(DATE, f"Nr. {written} .", written, locale=locale) == (value,)


def test_with_no_weighing_a_value_that_its_document_rules_out_is_flagged(read):
    assert read(DATE, "03/04/2025, 25/04/2025", "2025-03-04", allowance=False) == ("2025-03-04", "2025-04-03")


@pytest.mark.parametrize("written", ["3 May 2024 at 7 pm", "2024-05-03T19:00:00Z"])
@pytest.mark.parametrize(("zone", "tzinfo"), [("", None), (" CEST", dt.timezone(dt.timedelta(hours=2)))])
def test_a_python_datetime_has_the_stated_zone_or_none(undecided, written, zone, tzinfo):
    engine, kind = undecided({f'{{"v": "{written}"}}': 1}), create_model("Row", v=(dt.datetime, ...))
    result = engine.generate(kind, f"3 May 2024 at 7 pm{zone}", grounded=True)
    assert (result.value.v.isoformat(), result.ambiguous) == (
        dt.datetime(2024, 5, 3, 19, tzinfo=tzinfo).isoformat(),
        {},
    )


def test_a_call_that_gives_only_the_value_warns(undecided):
    with pytest.warns(AmbiguityWarning, match="/v may be 2025-04-03"):
        generate_json(undecided({'{"v": "2025-03-04"}': 1}), record(v=DATE), "03/04/2025", grounded=True)


@pytest.mark.parametrize(
    ("written", "value"),
    [("$4,620.47", 4620.47), ("1.234,50 €", 1234.5), ("USD 99", 99), ("(12.50)", -12.5), ("1450.75", 1450.75)]
    + [(each, each) for each in ("N/A", "007", "3 hats", "two")],
)
@pytest.mark.parametrize("settings", [{}, {"temperature": 0.1}, {"grounded": None}])
def test_an_amount_is_a_number_where_pydantic_exports_a_decimal(undecided, written, value, settings):
    schema = create_model("Row", v=(Decimal | None, ...), w=(int, ...)).model_json_schema()
    engine = undecided({json.dumps({"v": written, "w": 1}, ensure_ascii=False): 1})
    updates = list(engine.stream(schema, f"1: {written}", **settings))
    assert json.loads("".join(each.text for each in updates)) == updates[-1].value == {"v": value, "w": 1}


def test_an_allowance_of_zero_is_a_number(undecided):
    """The list's bracket must not be joined to a quotation mark, or the empty list would be out of reach."""
    engine, schema = (
        undecided({'["cat"]': 0.3, '["hat"]': 0.3, "[]": 0.4}),
        {"type": "array", "items": {"type": "string"}},
    )
    found = [engine.generate(schema, "a dog", allowance=each).value for each in (0, 0.0, 1e-9)]
    assert found[0] == found[1] == found[2]
    assert Settings.of({"allowance": 0}).allowance is not False
