"""A file in a message is read as a job reads it."""

import base64

import pytest

from tests.documents.made import mail, placed
from tests.server.live import CITY, as_format

pytestmark = pytest.mark.slow
PDF = placed([(50, 50, "Ticket")], [(50, 50, "To:"), (200, 50, "Oslo")])


def url(data, kind="application/pdf"):
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def chat(**file):
    return [{"role": "user", "content": [{"type": "text", "text": "Where?"}, {"type": "file", "file": file}]}]


def test_both_routes_read_a_file_and_give_its_boxes(saying):
    server = saying('{"city": "Oslo"}')
    notes = server.choice(
        messages=chat(file_data=url(PDF)), response_format=as_format(CITY), extra_body={"grounded": True}
    ).schemadecode
    (file,), (start, end) = notes["files"], notes["spans"]["/city"]
    assert (file["filename"], file["text"][start - file["start"] : end - file["start"]]) == (
        "file.pdf",
        "Oslo",
    )
    assert (notes["boxes"]["/city"][0][:2], notes["unread"]) == ([2, 0.336], [])
    part = {"type": "input_file", "filename": "a.eml", "file_data": url(bytes(mail(t_pdf=PDF, p_dwg=b"\0")))}
    response = server.client.responses.create(
        model="tiny",
        input=[{"role": "user", "content": [part]}],
        text={"format": {"type": "json_schema", "name": "a", "schema": CITY}},
        temperature=0,
        extra_body={"grounded": True},
    )
    assert response.schemadecode["boxes"] == notes["boxes"]
    assert [each["part"] for each in response.schemadecode["unread"]] == ["a.eml, p.dwg"]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ({"file_id": "file-1"}, "required"),
        ({"file_data": "not Base64!"}, "must be Base64"),
        ({"file_data": url(PDF[:100])}, "broken"),
        ({"file_data": url(b"<p></p>", "text/html")}, "no text"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_by_its_place(live, file, cause):
    reply = live.post(messages=chat(**file))
    error = reply.json()["error"]
    assert (reply.status_code, cause in error["message"]) == (400, True)
    assert error["param"].startswith("messages[0].content[1].file")
