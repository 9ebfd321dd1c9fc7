"""A list that the model writes does not close over a like line unseen."""

import re

import pytest

from tests.batch.lists.test_copying import INTEGER, NUMBER, PARTS, listed, missed, table, values
from tests.samples import TEXT, record

SCHEMA = listed(name=TEXT, quantity={"type": ["integer", "null"]}, amount=NUMBER)
BILL = "Cafe Lid\n1 Tea 2.50\n2 Bun 3.00\n1 Tip 1.00\n1 Jam 4.20\nTotal 10.70\nCash 20.00"


def item(name, quantity, amount):
    return {"name": name, "quantity": quantity, "amount": amount}


def reading(*first, declines=(), garbles=()):
    def mind(text):
        if "\n" in text:
            return {"items": [item(*each) for each in first]}
        count, name, amount = text.split()
        return None if name in declines else item(name, int(count), 99 if name in garbles else float(amount))

    return mind


def test_a_skipped_line_is_added_in_its_place_unless_the_model_declines_it(job):
    row = job(BILL, SCHEMA, reading(("Tea", 1, 2.5), ("Jam", 1, 4.2), declines=["Tip"]))
    assert (values(row), row["status"]) == ([("Tea", 1, 2.5), ("Bun", 2, 3), ("Jam", 1, 4.2)], "complete")
    assert [BILL[slice(*each)] for each in row["second_look"][0]["added"]] == ["2 Bun 3.00"]
    assert BILL[slice(*row["spans"]["/items/2/amount"])] == "4.20"


def test_a_groups_sum_is_no_item_and_the_list_goes_on_after_it(job):
    row = job(BILL.replace("1 Tip", "Breakfast 5.50\n1 Tip"), SCHEMA, reading(("Tea", 1, 2.5)))
    assert [each[0] for each in values(row)] == ["Tea", "Bun", "Tip", "Jam"]


def test_a_line_that_it_cannot_read_is_missed(job):
    row = job(BILL, SCHEMA, reading(("Tea", 1, 2.5), garbles=["Tip"]))
    assert (len(values(row)), missed(row, BILL), row["status"]) == (3, ["1 Tip 1.00"], "flagged")


def test_a_total_is_no_item_and_an_item_from_two_lines_is_read_again(job):
    row = job(BILL, SCHEMA, reading(("Cafe Lid", 1, 2.5), ("2 Bun", None, 3), ("Total", None, 10.7)))
    assert values(row) == [("Tea", 1, 2.5), ("Bun", 2, 3), ("Tip", 1, 1), ("Jam", 1, 4.2)]


@pytest.mark.parametrize("last", ["Total", "Subtotal", "Tax"])
def test_a_total_is_no_item_where_an_item_needs_more_figures_than_it_has(job, last):
    schema = listed(name=TEXT, quantity=INTEGER, amount=NUMBER)
    mind = reading(("Tea", 2, 3.5), ("Bun", 1, 2.1), (last, 7, 9.1))
    row = job(f"Elm Market\n2 Tea 3.50\n1 Bun 2.10\n{last} 9.10", schema, mind)
    assert values(row) == [("Tea", 2, 3.5), ("Bun", 1, 2.1)]


LEMON = {"name": "lemon", "quantity": 6, "price": 0.4}


@pytest.mark.parametrize(
    ("schema", "answer"),
    [
        (PARTS, {"items": [LEMON]}),
        (PARTS, {"items": [LEMON | {"name": "Spring edition"}]}),
        (PARTS["properties"]["items"], [LEMON]),
        (
            listed(title=TEXT, order=PARTS),
            {"items": [{"title": "Spring edition", "order": {"items": [LEMON]}}]},
        ),
    ],
)
def test_an_item_that_the_text_does_not_hold_flags_its_row(job, schema, answer):
    row = job("Northfield Supplies\nSpring edition", schema, lambda text: answer)
    assert (row["value"], row["status"]) == (answer, "flagged")
    assert job("Northfield Supplies", schema, lambda text: answer, grounded=False)["status"] == "complete"


def test_one_value_that_an_item_only_implies_flags_nothing(job):
    row = job("I paid 0.40 for lemon soap.", PARTS, lambda text: {"items": [LEMON]})
    assert (row["ungrounded"], row["status"]) == (["/items/0/quantity"], "complete")


def test_a_right_answer_is_asked_for_once_and_items_that_share_a_line_all_stay(job):
    items = [("Tea", 1, 2.5), ("Bun", 2, 3), ("Jam", 1, 4.2)]
    row = job("Cafe Lid\n1 Tea 2.50 and 2 Bun 3.00\n1 Jam 4.20", SCHEMA, reading(*items))
    assert (
        values(row),
        "second_look" in row,
        all("\n" in each for each in job.asked if "Tea" in each or "Jam" in each),
    ) == (items, False, True)


def test_each_piece_of_a_table_has_its_header_and_its_heading_and_an_item_goes_on(job):
    groups = {"North": range(1, 9), "South": range(9, 13)}
    text = table(
        "Crate,Kind,Size",
        *(row for name, own in groups.items() for row in (f"{name},,", *(f"c{at},oak,{at}" for at in own))),
    )

    def mind(text):
        assert text.startswith("| Crate")
        parts = re.findall(r"(North|South)([^NS]*)", text)
        return {
            "items": [
                {"shop": name, "sizes": list(map(int, re.findall(r"\| (\d+)", rest)))} for name, rest in parts
            ]
        }

    schema = listed(shop=TEXT, sizes={"type": "array", "items": INTEGER})
    schema["properties"]["items"]["x-column"] = False
    row = job(text, schema, mind, chunk_tokens=70)
    assert len(set(job.asked)) > 2 and values(row) == [(name, list(own)) for name, own in groups.items()]


def test_a_number_that_one_piece_holds_beats_those_that_the_others_make_up(job):
    text = "\n\n".join(
        ["The crate arrived late, and so did the lid."] * 3 + ["It weighs 17 in all, they said."]
    )
    row = job(
        text, record(weight=INTEGER), lambda text: {"weight": 17 if "17" in text else 0}, chunk_tokens=30
    )
    assert row["value"] == {"weight": 17}


def test_short_posts_are_read_one_by_one(job):
    text = "\n\n".join(f"Zed{chr(97 + at)} came." for at in range(12))
    schema = record(names={"type": "array", "items": TEXT})
    row = job(text, schema, lambda text: {"names": text.split()[:1]}, on_long="chunk")
    assert len(row["value"]["names"]) == 12
