import json
import re

import pytest

from schemadecode import InputError, SettingsError, extract
from schemadecode.batch.chunking.chunks import Chunking
from tests.samples import TEXT, record

MAYBE = {"type": ["string", "null"]}
NAMES = {"type": "array", "items": TEXT}
FILLER = "The crate arrived late. "
SETTINGS = {"show_schema": False, "progress": False}


def document(*sentences):
    return "".join(f"{sentence} {FILLER * 5}" for sentence in sentences).strip()


@pytest.fixture
def job(undecided):
    """A model that lists the names in Z, and gives the first in Q as the owner."""

    def mind(text):
        owner = re.search(r"Q\w+", text)
        found = {"owner": owner and owner[0], "names": re.findall(r"Z\w+", text)}
        return {json.dumps(found): 1, json.dumps(found | {"owner": "crate"}): 1e-4}

    def run(text, owner=MAYBE, names=NAMES, **settings):
        schema = record(owner=owner, names=names)
        settings = SETTINGS | {"chunk_tokens": 40} | settings
        return extract([text], schema=schema, model=undecided(mind), **settings).to_rows()[0]

    return run


@pytest.mark.parametrize("grounded", [True, False])
def test_items_are_joined_in_order_without_the_overlaps_doubles(job, grounded):
    names = ["Zed", "Zoe", "Zed", *(f"Z{number}" for number in range(12))]
    text = " ".join(f"Hi {name}." for name in names)
    row = job(text, grounded=grounded)
    assert (row["status"], row["value"]) == ("complete", {"owner": None, "names": names})
    assert row["prompt_tokens"] > 2 * 40
    if grounded:
        assert list(row["spans"].values()) == [list(match.span()) for match in re.finditer(r"Z\w+", text)]


def test_the_best_supported_value_wins_and_the_others_are_recorded(job):
    text = document("Quinn came.", "Quill came.", "Quill left.")
    row = job(text, owner=TEXT, grounded=True)
    assert (row["value"]["owner"], row["disagreements"]) == ("Quill", {"/owner": ["Quinn"]})
    assert text[slice(*row["spans"]["/owner"])] == "Quill" and "overruled" not in row


def test_the_whole_schemas_rules_hold_for_the_merged_record(job):
    text = document("Zed came.", "Zed left.", "Zoe came.", "Zia came.")
    row = job(text, names=NAMES | {"uniqueItems": True, "minItems": 2, "maxItems": 2})
    assert (row["value"]["names"], row["disagreements"]) == (["Zed", "Zoe"], {"/names": ["Zia"]})


def test_a_required_value_that_no_piece_has_is_flagged_or_an_error(job):
    text = document("Zed came.", "Zoe came.")
    row = job(text, owner=TEXT, grounded=True)
    assert (row["value"], row["overruled"]) == ({"owner": "crate", "names": ["Zed", "Zoe"]}, ["/owner"])
    row = job(text, owner=TEXT | {"pattern": "^Q"}, grounded=True)
    assert row["status"] == "error" and "/owner must be a quote" in row["error"]


def test_a_template_goes_round_each_piece_and_spans_point_into_the_row(job):
    text = document("Zed came.", "Zoe came.")
    row = job(text, template="Read: {text}\nWho?", grounded=True)
    assert [text[start:end] for start, end in row["spans"].values()] == ["Zed", "Zoe"]


def test_truncating_flags_only_the_rows_that_it_cuts(job):
    row = job(document("Zed came.", "Hm.", "Zoe came."), on_long="truncate")
    assert (row["value"]["names"], row["truncated"]) == (["Zed"], True)
    assert "truncated" not in job("Zed came.", on_long="truncate")


def test_a_document_longer_than_the_context(engine):
    def row(**settings):
        return extract(
            [FILLER * 600], schema=NAMES, model=engine, max_tokens=9, **SETTINGS | settings
        ).to_rows()[0]

    assert "too long" in row(on_long="error")["error"]
    assert row()["status"] != "error" and row(on_long="truncate")["truncated"]


@pytest.mark.parametrize(
    "text", ["One two. " * 3000, "東京。" * 4000, "x" * 9000, "a\n\n" + "b c " * 3000, "a" + " " * 5000 + "b"]
)
def test_pieces_cover_the_text_within_their_size(text):
    pieces = Chunking(chunk_tokens=30).pieces(text, 1000, len)
    covered = {at for piece in pieces for at in range(piece.start, piece.end)}
    assert all(text[piece.start : piece.end] == piece.text and len(piece.text) <= 30 for piece in pieces)
    assert all(at in covered for at, character in enumerate(text) if not character.isspace())
    assert [piece.start for piece in pieces] == sorted({piece.start for piece in pieces})


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\n \n\n"])
def test_a_piece_that_is_a_third_full_ends_with_its_paragraph(gap):
    paragraphs = ["Bay one.", "It has six crates of tea.", "Bay two has four crates.", "Bay three is empty."]
    source = gap.join(paragraphs)
    pieces = Chunking(chunk_tokens=15).pieces(source, 100, lambda text: len(text.split()))
    assert [each.text for each in pieces] == [gap.join(paragraphs[:2]), *paragraphs[2:]]
    assert all(source[each.start : each.end] == each.text for each in pieces)


@pytest.mark.slow
def test_a_job_cut_off_inside_a_document_resumes_exactly(folder, run, rows):
    texts = [document(*(f"Crate {number}, part {part}." for part in range(4))) for number in range(4)]
    (folder / "in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    settings = {"chunk_tokens": 30, "grounded": True, "max_tokens": 48}
    run(**settings)
    whole, saved = rows(), (folder / "out.jsonl").read_bytes()
    assert all(row["spans"] for row in whole)
    (folder / "out.jsonl").write_bytes(saved[: len(saved) // 2])
    assert 0 < run(**settings).resumed < 4 and rows() == whole
    with pytest.raises(InputError, match="chunk_tokens"):
        run(**settings | {"chunk_tokens": 31})


@pytest.mark.parametrize(
    "settings", [{"on_long": "split"}, {"chunk_tokens": 0}, {"chunk_tokens": 9, "source": "x"}]
)
def test_bad_settings(settings):
    with pytest.raises(SettingsError, match=next(iter(settings))):
        extract(["x"], schema=TEXT, model="no/such-model", **settings)
