import json
from pathlib import Path

import pytest

from schemadecode import storage
from schemadecode.batch.output.job_file import describe_job, job_file
from schemadecode.batch.readers.documents import Reading
from schemadecode.batch.readers.entries import Document
from schemadecode.requests.request import parse_request
from schemadecode.schema.pointers import scalars_in
from tests.batch.review.driver import Page, started
from tests.fitting.conftest import written


@pytest.fixture(scope="package")
def browser():
    if not (running := started()):
        pytest.skip("the review page's tests need chromium and chromedriver on the PATH")
    with running:
        yield running


@pytest.fixture
def page(browser, cli, folder):
    def open(*arguments):
        code, _, page.said = cli("review", *arguments, "-o", "p.html")
        assert code == 0, page.said
        page.visit(folder / "p.html")

    page = Page(browser, folder)
    page.open = open
    page.resize(1280, 720)
    yield page
    assert browser.get_log("browser") == []  # no error in the script, and nothing that the policy refused


@pytest.fixture
def made(folder):
    """Saves a job's output with no model. A sample is a text, its record, and any notes. Ids count from 1."""

    def save(schema, *samples, **settings):
        rows = []
        for at, (text, value, *notes) in enumerate(samples):
            row = {"id": at + 1, "status": "complete", "value": value, "error": None, "row": at}
            row |= {"input_digest": Document(at, at + 1, at + 1, text).digest, "spans": spans_in(text, value)}
            rows.append(row | dict(*notes))
        output = written(Path("out.jsonl"), rows)
        paths = [written(Path("in.jsonl"), [{"text": text} for text, *_ in samples])]
        documents = parse_request(schema, {}, None, None).check().documents
        job = {"rows": len(rows), "settings": settings, "schema": json.dumps(documents.identity())}
        storage.save(
            job_file(output), "job", describe_job(job, documents, paths, Reading(), output) | {"defaults": {}}
        )

    return save


@pytest.fixture
def reviewing(made, page):
    def open(schema, *samples, **settings):
        made(schema, *samples, **settings)
        page.open("out.jsonl")

    return open


def spans_in(text, value):
    found, end = {}, 0
    for pointer, each in scalars_in(value):
        if each is not None and (start := text.find(str(each), end)) >= 0:
            found[pointer] = [start, end := start + len(str(each))]
    return found
