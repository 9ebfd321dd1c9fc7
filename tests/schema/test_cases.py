"""Faults found in other engines. The cases are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(accepts, case):
    texts = dict.fromkeys(case["valid"], True) | dict.fromkeys(case["invalid"], False)
    assert {text: accepts(case["schema"], text, **case.get("options", {})) for text in texts} == texts
