"""Jobs with a vision model."""

import io
import json

import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from schemadecode import Engine, InputError, SettingsError, extract
from schemadecode.models.transformers.vision.sight import Sight
from tests.models.transformers.test_vision import pair_of
from tests.samples import record

NAMED = record(name={"type": "string", "minLength": 1, "maxLength": 8})


@pytest.fixture
def shown(monkeypatch):
    """Each prompt that had images, with the size of each."""
    found, media = [], Sight.media

    def noting(self, text, images):
        found.append((text, [Image.open(io.BytesIO(each)).size for each in images]))
        return media(self, text, images)

    monkeypatch.setattr(Sight, "media", noting)
    return found


def pdf(path, *pages):
    canvas = Canvas(str(path))
    for index, text in enumerate(pages):
        canvas.setPageSize((300, 400) if index % 2 else (400, 300))
        canvas.drawString(30, 200, text)
        canvas.showPage()
    canvas.save()
    return path


def run(path, model=None, **keywords):
    model = model or Engine(pair_of("idefics3"))
    return extract([path], model=model, progress=False, **{"schema": NAMED} | keywords).to_rows()[0]


def test_pages_are_shown_and_values_are_placed_by_the_text(tmp_path, shown):
    path = pdf(tmp_path / "a.pdf", "crate one", "crate two")
    row = run(path, grounded=True)
    ((prompt, (wide, tall)),) = shown
    assert "crate one" in prompt and "crate two" in prompt and wide[0] > wide[1] and tall[0] < tall[1]
    assert row["text"][slice(*row["spans"]["/name"])] == row["value"]["name"] and row["boxes"]["/name"]
    row = run(path, schema=record(name={"type": "string", "pattern": "^[x-z]{4}$"}))
    assert row["ungrounded"] == ["/name"]
    shown.clear()
    assert run(path, images=False)["status"] == "complete" and not shown


def test_a_long_file_goes_page_by_page(tmp_path, shown):
    path = pdf(tmp_path / "a.pdf", *(f"crate {at}." if at != 3 else "" for at in range(18)))
    assert run(path)["status"] == "complete"
    assert [len(sizes) for _, sizes in shown] == [1] * 18
    assert [[at for at in range(18) if f"crate {at}." in prompt] for prompt, _ in shown] == [
        [at] * (at != 3) for at in range(18)
    ]
    assert run(path, on_long="truncate")["truncated"]
    assert "the limit is 16" in run(path, on_long="error")["error"]


def test_a_picture_needs_no_text(tmp_path, shown):
    Image.new("RGB", (80, 60), "red").save(path := tmp_path / "a.png")
    row = run(path)
    assert (row["status"], shown[0][1], row.get("ungrounded")) == ("complete", [(80, 60)], None)
    assert "no text" in run(path, images=False)["error"]
    path.write_bytes(path.read_bytes()[:60])
    assert "page 1 cannot be drawn" in run(path)["error"]


def test_a_named_model_resumes_as_it_began(tmp_path, shown, cli, engine):
    for part in pair_of("idefics3"):
        part.save_pretrained(folder := tmp_path / "model")
    path, output = pdf(tmp_path / "a.pdf", "crate one"), tmp_path / "out.jsonl"
    command = "extract", path, "--schema", json.dumps(NAMED), "--model", folder, "--output", output
    assert cli(*command, "--no-images")[0] == 0 and not shown
    with pytest.raises(InputError, match="images"):
        run(path, folder, output=output)
    assert cli(*command, "--overwrite")[0] == 0 and len(shown) == 1
    assert cli("review", output, "-o", tmp_path / "page.html")[0] == 0
    with pytest.raises(SettingsError, match="needs a vision model"):
        run(path, engine, images=True)
