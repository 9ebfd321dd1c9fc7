import json
import random

import pytest

from schemadecode import BudgetError, BudgetWarning, Engine, SchemaError, generate_json
from tests import generated
from tests.decoding.test_properties import is_valid
from tests.samples import COUNTS, PARCEL, TEXT, parse_valid
from tests.tiny import make_model

LONG = json.dumps({"name": "zebra quiz " * 40, "kind": None, "weight": 1, "tags": []})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::schemadecode.SchemaWarning")
@pytest.mark.parametrize(
    ("backend", "make", "seeds"),
    [("llguidance", generated.schema, 150), ("fsm", generated.bounded_schema, 10)],
)
def test_the_budget_that_an_error_names_and_any_larger_one_will_do(engine, backend, make, seeds):
    written = 0
    for seed in range(seeds):
        schema, settings = make(random.Random(seed)), {"backend": backend, "temperature": 1, "seed": seed}
        try:
            engine.generate(schema, max_tokens=1, show_schema=False, **settings)
            least = 1
        except BudgetError as error:
            least = error.needed
        except SchemaError:
            continue
        for budget in (least, least + 5, least + 20):
            result = engine.generate(schema, max_tokens=budget, show_schema=False, **settings)
            generated.parse_strictly(result.text)
            assert len(result.tokens) <= budget
            assert is_valid(schema, result.text), (schema, result.text)
            written += 1
    assert written > seeds


def test_a_forced_ending_names_what_was_cut_and_warns(wanting):
    result = wanting(LONG).generate(PARCEL, max_tokens=60)
    assert (result.finish, result.closed[0]) == ("closed", "/name")
    assert result.value["name"].startswith("zebra quiz")
    with pytest.warns(BudgetWarning, match="at /name"):
        assert generate_json(wanting(LONG), PARCEL, max_tokens=60) == result.value


def test_on_budget_error_raises_with_the_text_so_far(wanting):
    with pytest.raises(BudgetError, match="max_tokens=60 ran out") as caught:
        wanting(LONG).generate(PARCEL, max_tokens=60, on_budget="error")
    assert len(caught.value.text) >= 60
    assert LONG.startswith(caught.value.text)


def test_the_model_still_chooses_among_the_endings_that_fit(wanting):
    schema = {"type": "array", "prefixItems": [{"enum": ["x", "y", "z" * 40]}], "minItems": 1, "items": False}
    assert [wanting(f'["{each}"]').generate(schema, max_tokens=5).value for each in "xy"] == [["x"], ["y"]]


def test_a_document_that_ends_in_time_has_the_same_tokens_with_closing_on_and_off(engine):
    schema = PARCEL | {"properties": PARCEL["properties"] | {"name": {"type": "string", "maxLength": 20}}}
    on, off = (
        list(
            engine.generate_many(
                schema, ["a", "b", "c", "d"], temperature=1, seed=0, max_tokens=1500, on_budget=mode
            )
        )
        for mode in ("close", "error")
    )
    assert on == off
    assert {result.finish for result in on} == {"complete"}


def test_the_context_window_closes_a_document_only_under_a_budget(tokenizer):
    short = Engine((make_model(tokenizer, "gpt2", n_positions=64), tokenizer))
    with pytest.raises(BudgetError, match="context window") as caught:
        short.generate(COUNTS, "Go.", show_schema=False)
    assert len(caught.value.text) > 20
    result = short.generate(COUNTS, "Go.", show_schema=False, max_tokens=500)
    parse_valid(COUNTS, result.text)
    assert result.finish == "closed"
    assert result.prompt_tokens + len(result.tokens) <= 64
    with pytest.raises(BudgetError, match="context window"):
        short.generate({"const": "z" * 60}, "Go.", show_schema=False)


def test_whitespace_cannot_run_on_and_the_layout_is_a_setting(wanting):
    schema = {"type": "array", "items": {"const": 1}, "maxItems": 2}
    assert "  " not in wanting("[" + " " * 300).generate(schema).text
    for indent in (None, 0, 2):
        text = json.dumps([1, 1], indent=indent)
        assert wanting(text).generate(schema, indent=indent).text == text


@pytest.mark.parametrize("start", ["1", "0.", "1e"])
def test_digits_cannot_run_on(wanting, start):
    result = wanting(start + "0" * 400).generate({"type": "number"})
    assert (result.finish, len(result.text) < 60) == ("complete", True)


def test_the_cap_on_digits_never_excludes_what_the_schema_demands(engine):
    assert engine.generate({"type": "integer", "minimum": 10**40}).value >= 10**40
    assert engine.generate({"const": 10**40 + 1}).value == 10**40 + 1


def test_a_character_may_span_tokens_and_is_never_cut_in_half(wanting):
    engine = wanting(json.dumps("😀" * 9, ensure_ascii=False))
    assert engine.generate({"type": "string", "maxLength": 2}).value == "😀😀"
    for budget in range(6, 14):
        assert "\ufffd" not in engine.generate(TEXT, max_tokens=budget).value
