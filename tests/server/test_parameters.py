"""Each parameter has its effect, and the same one as in the library."""

import json

import jsonschema
import openai
import pytest
import torch

from schemadecode import Engine, Penalty
from schemadecode.text.vocabulary import vocabulary_of
from tests.server.live import HELLO, PET, TOOLS, as_calls, as_format
from tests.tiny import Scripted

STORY = "The crate arrived late, and the lid was cracked on one side."
ESSAY = {"type": "array", "items": {"type": "string", "minLength": 40}, "minItems": 1}
UNSHOWN = {"show_schema": False}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "keywords"),
    [
        ({"temperature": 0.9, "seed": 4}, {"temperature": 0.9, "seed": 4}),
        ({"temperature": 1, "top_p": 0.3, "seed": 4}, {"temperature": 1, "top_p": 0.3, "seed": 4}),
        ({"temperature": 1, "top_k": 3, "seed": 4}, {"temperature": 1, "top_k": 3, "seed": 4}),
        ({"temperature": 1, "min_p": 0.4, "seed": 4}, {"temperature": 1, "min_p": 0.4, "seed": 4}),
        ({"frequency_penalty": 1.5}, {"penalty": Penalty(frequency=1.5)}),
        ({"presence_penalty": 1.5}, {"penalty": Penalty(presence=1.5)}),
        ({"repetition_penalty": 1.6}, {"penalty": 1.6}),
        ({"logit_bias": {"70": 4}}, {"penalty": Penalty(logit_bias={70: 4})}),
        (
            {"dry_multiplier": 3, "dry_allowed_length": 1},
            {"penalty": Penalty(dry_multiplier=3, dry_allowed_length=1)},
        ),
    ],
    ids=str,
)
def test_a_reply_is_the_librarys_for_the_same_settings(live, engine, fields, keywords):
    expected = engine.generate(ESSAY, HELLO, max_tokens=100, **keywords)
    assert expected.text != engine.generate(ESSAY, HELLO, max_tokens=100).text
    reply = live.create(response_format=as_format(ESSAY), extra_body=fields | UNSHOWN)
    assert reply.choices[0].message.content == expected.text
    assert reply.usage.completion_tokens == len(expected.tokens)
    assert reply.usage.prompt_tokens == expected.prompt_tokens


def test_a_penalty_spares_the_structure(saying):
    text = json.dumps([{"age": age} for age in (3, 5, 8, 13, 21, 1, 2)])
    schema = {"type": "array", "items": {"properties": {"age": {"type": "integer"}}, "required": ["age"]}}
    choice = saying(text, strength=3.0).choice(response_format=as_format(schema), frequency_penalty=2)
    assert choice.message.content == text


def test_choices_differ_and_a_seed_repeats_them(live):
    def texts(seed):
        reply = live.create(response_format=as_format(PET), n=3, temperature=1, seed=seed, max_tokens=40)
        assert [choice.index for choice in reply.choices] == [0, 1, 2]
        assert 3 * 20 < reply.usage.completion_tokens <= 3 * 40
        return [choice.message.content for choice in reply.choices]

    first = texts(-1)
    assert texts(-1) == first
    assert len({*first, *texts(0)}) == 6
    for text in first:
        jsonschema.validate(json.loads(text), PET)


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        (None, STORY),
        ("lid was", "The crate arrived late, and the "),
        (["side", "ived l"], "The crate arr"),
        (["late, but", "side.!"], STORY),
        ("The", ""),
    ],
)
def test_text_ends_before_a_stop_string(saying, stop, expected, stream):
    reply = saying(STORY).create(stop=stop, stream=stream)
    choices = [chunk.choices[0] for chunk in reply] if stream else reply.choices
    assert "".join((each.delta if stream else each.message).content or "" for each in choices) == expected
    assert choices[-1].finish_reason == "stop"


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
def test_text_that_runs_out_says_length(saying, name):
    reply = saying(STORY).create(**{"max_tokens": None, name: 3})
    assert (reply.choices[0].finish_reason, reply.usage.completion_tokens) == ("length", 3)
    assert reply.choices[0].schemadecode["closed"] is False


def test_with_no_limit_a_document_that_outgrows_the_context_is_an_error_with_its_text(serve, tokenizer):
    model = Scripted(tokenizer, json.dumps(STORY * 9))
    model.config.max_position_embeddings = 64
    server = serve(Engine((model, tokenizer)))
    reply = server.post(
        response_format=as_format({"type": "string"}), max_tokens=None, temperature=0, **UNSHOWN
    )
    error = reply.json()["error"]
    assert (reply.status_code, error["code"]) == (400, "context_length_exceeded")
    assert len(error["text"]) > 40 and json.dumps(STORY * 9).startswith(error["text"])


def test_the_operators_limit_is_only_a_default(saying):
    server = saying(STORY, max_tokens=2)
    assert server.create(max_tokens=None).usage.completion_tokens == 2
    assert server.choice().message.content == STORY


@pytest.mark.parametrize(
    ("operator", "asked", "expected"),
    [
        ("stop", None, "stop"),
        ("stop", "length", "length"),
        ("length", None, "length"),
        ("length", "stop", "stop"),
    ],
)
def test_the_operator_or_the_request_may_ask_for_length(saying, operator, asked, expected):
    server = saying(json.dumps({"name": STORY * 5, "age": 3}), closed_finish_reason=operator)
    fields = {"max_tokens": 30, "extra_body": {"closed_finish_reason": asked}}
    choice = server.choice(response_format=as_format(PET), **fields)
    assert (choice.finish_reason, choice.schemadecode["closed"]) == (expected, True)
    jsonschema.validate(json.loads(choice.message.content), PET)
    assert server.choice(response_format=as_format({"type": "boolean"}), **fields).finish_reason == "stop"


@pytest.mark.parametrize("schema", [None, PET, {"const": "all forced"}])
def test_logprobs_are_the_models_own(live, model, tokenizer, schema):
    fields = {"response_format": schema and as_format(schema), "extra_body": UNSHOWN, "max_tokens": 30}
    reply = live.create(**fields, logprobs=True, top_logprobs=3, frequency_penalty=1)
    choice = reply.choices[0]
    entries = choice.logprobs.content
    pieces = [bytes(entry.bytes) for entry in entries]
    assert b"".join(pieces).decode(errors="replace") == choice.message.content
    prompt = tokenizer.apply_chat_template(HELLO, add_generation_prompt=True)["input_ids"]
    ids = vocabulary_of(tokenizer).ids
    tokens = [ids[piece] for piece in pieces]
    with torch.no_grad():
        expected = model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 :].log_softmax(1)
    assert len(entries) == reply.usage.completion_tokens
    for entry, token, row in zip(entries, tokens, expected, strict=False):
        assert entry.logprob == pytest.approx(row[token].item(), abs=1e-3)
        is_forced = schema and len(entry.top_logprobs) == 1
        likeliest = [entry.logprob] if is_forced else row.topk(3).values.tolist()
        assert [top.logprob for top in entry.top_logprobs] == pytest.approx(likeliest, abs=1e-3)


def test_logprobs_spell_a_document_whether_streamed_or_not(live):
    fields = {"response_format": as_format(PET), "logprobs": True, "max_tokens": 40}
    choice = live.choice(**fields)
    chunks = [chunk.choices[0] for chunk in live.create(**fields, stream=True)]
    streamed = [entry for chunk in chunks if chunk.logprobs for entry in chunk.logprobs.content]
    for entries in (choice.logprobs.content, streamed):
        assert b"".join(bytes(entry.bytes) for entry in entries).decode() == choice.message.content


@pytest.mark.parametrize(
    ("answer", "fields"),
    [
        ("Fine.", {}),
        ('{"name": "Rex", "age": 3}', {"response_format": as_format(PET)}),
        (as_calls(("weather", {"city": "Oslo"})), {"tools": TOOLS}),
    ],
)
def test_reasoning_comes_apart_from_the_answer(saying, answer, fields):
    server = saying(f"Is 2 < 3?</think>{answer}", reasoning_end="</think>")
    reply = server.create(**fields, max_tokens=200)
    message = reply.choices[0].message
    assert message.reasoning_content == "Is 2 < 3?"
    if "tools" in fields:
        assert message.tool_calls[0].function.arguments == '{"city": "Oslo"}'
    else:
        assert message.content == answer
    assert 0 < reply.usage.completion_tokens_details.reasoning_tokens < reply.usage.completion_tokens
    deltas = [
        chunk.choices[0].delta.to_dict() for chunk in server.create(**fields, max_tokens=200, stream=True)
    ]
    assert "".join(delta.get("reasoning_content", "") for delta in deltas) == "Is 2 < 3?"


def test_the_token_limit_covers_reasoning_too(serve, engine):
    server = serve(engine, reasoning_end="</think>")
    reply = server.create(response_format=as_format(PET), max_tokens=50)
    jsonschema.validate(json.loads(reply.choices[0].message.content), PET)
    assert reply.choices[0].message.reasoning_content
    assert reply.usage.completion_tokens <= 50
    assert "reasoning_content" not in server.choice(reasoning_effort="none").message.to_dict()
    with pytest.raises(openai.BadRequestError, match="the end marker"):
        server.create(max_tokens=3)


def test_a_keyword_without_effect_is_reported(live):
    choice = live.choice(response_format=as_format({"type": "string", "maxlength": 3}))
    (warning,) = choice.schemadecode["warnings"]
    assert "maxlength" in warning


def test_logprobs_end_with_the_text_before_a_stop_string(saying):
    entries = saying(STORY).choice(stop=", and the lid", logprobs=True).logprobs.content
    assert "".join(entry.token for entry in entries).rstrip(",") == "The crate arrived late"
