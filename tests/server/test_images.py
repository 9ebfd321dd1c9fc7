import base64

import pytest

from schemadecode import Engine
from tests.documents.made import saved
from tests.models.transformers.test_vision import WORD, chat, pair_of
from tests.server.live import CITY, as_tool, serving
from tests.tiny_vision import picture

FIELDS = {"structured_outputs": WORD}


def address(image):
    return f"data:image/png;base64,{base64.b64encode(saved(image)).decode()}"


def asking(image, role="user", **more):
    parts = [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": image, **more}}]
    return [{"role": role, "content": [*parts, {"type": "text", "text": "Go"}]}]


@pytest.fixture(scope="module")
def seeing():
    with serving(Engine(pair_of("gemma3"))) as server:
        yield server


def test_both_routes_see_the_picture(seeing):
    engine = Engine(pair_of("gemma3"))
    expected = [engine.generate_text(chat("See", picture(seed), "Go"), **WORD).text for seed in (1, 2)]
    assert expected[0] != expected[1]
    for seed, text in enumerate(expected, 1):
        choices = seeing.create(messages=asking(address(picture(seed))), n=2, extra_body=FIELDS).choices
        assert [each.message.content for each in choices] == [text, text]
        parts = [
            {"type": "input_text", "text": "See"},
            {"type": "input_image", "image_url": address(picture(seed)), "detail": "auto"},
        ]
        given = [{"role": "user", "content": [*parts, {"type": "input_text", "text": "Go"}]}]
        assert (
            seeing.client.responses.create(
                model="tiny", input=given, temperature=0, extra_body=FIELDS
            ).output_text
            == text
        )


def test_a_photo_fits_the_body_and_goes_with_tools(seeing):
    messages = asking(address(picture(1, (1000, 900))))
    reply = seeing.post(messages=messages, tools=[as_tool("weather", CITY)], tool_choice="required")
    assert len(reply.request.content) > 2_000_000 and reply.json()["choices"][0]["message"]["tool_calls"]


@pytest.mark.parametrize(
    ("messages", "param", "message"),
    [
        (
            asking("https://example.invalid/a.png"),
            "messages[0].content[1].image_url.url",
            "nothing is fetched",
        ),
        (asking(__file__), "messages[0].content[1].image_url.url", "nothing is fetched"),
        (asking("data:image/png;base64,AAAA"), "messages", "image 1 cannot be used: it is broken"),
        (asking(address(picture(1)), detail="low"), "messages[0].content[1].image_url.detail", "'high'"),
        (asking(address(picture(1)), "system"), "messages[0].content", "only a user's"),
        (asking(address(picture(1))) * 17, "messages", "the limit is 16"),
    ],
)
def test_refusals(seeing, messages, param, message):
    reply = seeing.post(messages=messages)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)
    assert message in reply.json()["error"]["message"]


def test_a_text_model_refuses_an_image(live):
    reply = live.post(messages=asking(address(picture(1))))
    assert reply.status_code == 400 and "takes only text" in reply.json()["error"]["message"]
