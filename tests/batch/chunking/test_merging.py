import json

from schemadecode.batch.chunking.chunks import Piece
from schemadecode.batch.chunking.merging import Found, merged
from schemadecode.decoding.result import Result


def found(value, source, start, end, **spans):
    spans = {at.replace("_", "/"): span for at, span in spans.items()}
    return Found.of(
        Result(value, json.dumps(value), [], "complete", spans=spans), Piece(start, source[start:end])
    )


def test_two_halves_of_an_item_are_joined():
    source = "From Oslo: Bolts, at 5"
    first = found([{"part": "Bolts", "port": "Oslo", "price": None}], source, 0, 16, _0_part=(11, 16))
    second = found([{"part": "Bolts", "port": None, "price": 5}], source, 11, 22, _0_part=(0, 5))
    assert merged([first, second]).plain == [{"part": "Bolts", "port": "Oslo", "price": 5}]


def test_an_item_in_the_overlap_counts_once_though_another_like_it_follows():
    source = "Tea, Bun, Bun, Bun"
    assert merged([found(["Tea", "Bun"], source, 0, 8), found(["Bun"] * 3, source, 5, 18)]).plain == [
        "Tea",
        *["Bun"] * 3,
    ]


def test_blanks_do_not_outvote_a_value():
    pieces = [found({"name": each}, "abcd", at, at + 1) for at, each in enumerate(["", "Mira", "N/A", ""])]
    assert merged(pieces).plain == {"name": "Mira"}
