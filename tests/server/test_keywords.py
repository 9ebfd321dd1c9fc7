"""The library's keywords do over HTTP what they do in Python."""

import json

import pytest

from schemadecode.decoding.result import NOTES
from schemadecode.settings.model import Settings
from tests.server.live import as_format
from tests.test_keywords import NOT_OVER_HTTP

TEXT = "the cat sat on the mat in Malmö"
NAME = {"type": ["string", "null"]}
PET = {
    "type": "object",
    "properties": {"name": NAME, "tags": {"type": "array", "items": NAME, "minItems": 3}},
}
PET |= {"required": ["name", "tags"]}
REFERRING = PET | {"properties": PET["properties"] | {"name": {"$ref": "urn:name"}}}
SAMPLED = {"temperature": 1.5, "seed": 3}
# Each with what it needs beside it to have an effect.
CASES = {
    "penalty": ({"repetition": 3, "frequency": 2, "window": 10**20}, {}),
    "max_tokens": (30, {}),
    "seed": (4, SAMPLED),
    "temperature": (2, SAMPLED),
    "top_k": (2, SAMPLED),
    "top_p": (0.1, SAMPLED),
    "min_p": (0.7, SAMPLED),
    "loop_guard": (True, {"penalty": {"frequency": -9}, "loop_guard": False, "max_tokens": 200}),
    "show_schema": (False, {}),
    "confidence": (True, {}),
    "source": ("one two three", {"grounded": True, "allowance": 50}),
    "instruction": ("Say who sat.", {}),
    "examples": ([{"text": "a dog", "expected": {"name": "dog", "tags": [None] * 3}}], {}),
    "allowance": (-50, {"grounded": True, "allowance": 50}),
    "key_order": ("any", SAMPLED),
    "indent": (2, {}),
    "grounded": (True, {}),
    "extra_keys": (False, {"penalty": {"logit_bias": {"14": 30}}}),
}
TESTED_APART = {
    "on_budget",
    "reasoning_end",
    "reasoning_tokens",
    "chat_template_kwargs",
    "timeout",
    "refs",
    "locale",
    "max_error",
}


def served(live, schema=PET, **fields):
    fields = {"temperature": 0, "max_tokens": 60} | fields
    return live.post(
        messages=[{"role": "user", "content": TEXT}], response_format=as_format(schema), **fields
    )


def answer(live, **fields):
    (choice,) = served(live, **fields).json()["choices"]
    ours = choice["schemadecode"] | {"closed": choice["schemadecode"]["closed_at"]}
    return {"text": choice["message"]["content"]} | {name: ours[name] for name in NOTES}


def test_no_keyword_goes_untested():
    assert set(Settings.model_fields) == set(CASES) | TESTED_APART | NOT_OVER_HTTP


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_it_has_the_same_effect_as_in_python(live, engine, name):
    value, others = CASES[name]
    found = answer(live, **others | {name: value})
    result = engine.generate(PET, TEXT, **{"max_tokens": 60} | others | {name: value})
    expected = json.loads(json.dumps({each: getattr(result, each) for each in ("text", *NOTES)}))
    assert found != answer(live, **others)
    assert found.pop("confidence") == pytest.approx(expected.pop("confidence"), abs=1e-3)
    assert (found.pop("alternatives") or {}).keys() == (expected.pop("alternatives") or {}).keys()
    assert found == expected


def test_a_locale_settles_a_number(saying):
    fields = {"source": "Total 7.273", "grounded": True, "locale": "de_DE"}
    (choice,) = served(saying("7.273"), {"type": "number"}, **fields).json()["choices"]
    assert (choice["message"]["content"], choice["schemadecode"]["spans"]) == ("7273", {"": [6, 11]})


def test_refs_are_given_inline_and_never_read_from_a_file(live, tmp_path):
    (choice,) = served(live, REFERRING, refs={"urn:name": {"const": "Rex"}}).json()["choices"]
    assert json.loads(choice["message"]["content"])["name"] == "Rex"
    (tmp_path / "name.json").write_text("{}")
    assert served(live, REFERRING, refs={"urn:name": str(tmp_path / "name.json")}).status_code == 400


def test_reasoning_can_be_asked_for_by_request(saying):
    server = saying('the cat</think>{"name": null, "tags": [null, null, null]}')
    for fields in ({"reasoning_end": "</think>"}, {"chat_template_kwargs": {"enable_thinking": True}}):
        message = served(server, max_tokens=100, **fields).json()["choices"][0]["message"]
        assert message["reasoning_content"] == "the cat"
    usage = served(server, reasoning_end="</think>", reasoning_tokens=1).json()["usage"]
    assert usage["completion_tokens_details"]["reasoning_tokens"] < 1 + len("</think>") + 1


@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        ({"on_budget": "error", "max_tokens": 30}, 400, "on_budget"),
        ({"timeout": 1e-9}, 408, "timeout"),
        ({"penalty": "strong"}, 400, "penalty"),
        ({"penalty": {"repetiton": 2}}, 400, "penalty"),
        ({"penalty": {"logit_bias": {"99999": 1}}}, 400, "penalty"),
        ({"penalty": 1.3, "repetition_penalty": 1.2}, 400, "repetition_penalty"),
        ({"allowance": "some"}, 400, "allowance"),
        ({"examples": [{"text": "a", "expected": 5}]}, 400, "examples"),
        ({"examples": "rows.jsonl"}, 400, "examples"),
        ({"indent": 2, "stop": "\n"}, 400, "stop"),
        ({"reasoning_tokens": 5}, 400, "reasoning_tokens"),
        ({"reasoning_end": "</think>", "reasoning_effort": "none"}, 400, "reasoning_end"),
        ({"chat_template_kwargs": {"chat_template": "{{ 1 }}"}}, 400, "chat_template_kwargs.chat_template"),
        ({"backend": "fsm"}, 400, "backend"),
    ],
)
def test_a_fault_names_its_field(live, fields, status, param):
    response = served(live, **fields)
    assert (response.status_code, response.json()["error"]["param"]) == (status, param)


@pytest.mark.parametrize("fields", [{"confidence": True}, {"indent": 0}, {"allowance": False}])
def test_a_keyword_for_json_is_refused_for_free_text(live, fields):
    assert [live.post(**fields).json()["error"]["param"]] == list(fields)
