"""What is known of a value, and the confidence and the alternatives that come of it."""

import json
import math
import random

import pytest

from schemadecode import InputError, Penalty, extract
from schemadecode.engine import runtime_of
from schemadecode.requests.request import parse_request
from tests.samples import TEXT, record
from tests.tiny import Undecided

SOURCE = "zebra Quito Yak 42 7"
FIELDS = [
    ({"type": ["string", "null"]}, ["zebra", "Quito", "Quito Yak", None]),
    ({"enum": ["box one", "box two", "crate", None]}, ["box one", "box two", "crate", None]),
    ({"type": ["boolean", "null"]}, [True, False, None]),
    ({"type": ["integer", "null"]}, [42, 7, None]),
]
LABELS = {"enum": ["refund", "refusal", "legal", "other"]}


def minded(undecided, chances):
    return undecided({json.dumps(value): chance for value, chance in chances})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_evidence_equals_the_probabilities_that_the_script_gave(real_tokenizer, seed):
    rng = random.Random(seed)
    fields = dict(zip("ab", rng.sample(FIELDS, 2), strict=True))
    chances = {}
    for name, (_, values) in fields.items():
        weights = [rng.uniform(0.1, 1) for _ in values]
        chances[name] = {
            json.dumps(value): each / sum(weights) for value, each in zip(values, weights, strict=True)
        }
    mind = {
        f'{{"a": {a}, "b": {b}}}': p * q for a, p in chances["a"].items() for b, q in chances["b"].items()
    }
    runtime, schema = (
        runtime_of((Undecided(real_tokenizer, mind), real_tokenizer)),
        record(**{name: field for name, (field, _) in fields.items()}),
    )
    request = parse_request(schema, {"grounded": True, "confidence": True, "show_schema": False})
    ((_, sequence),) = runtime.run([(None, runtime.sequence(runtime.prepare(request), SOURCE))], 1)
    values = sequence.decoder.values()[1]
    assert [value.pointer for value in values] == ["/a", "/b"]
    for each in (one for value in values for one in (value, *value.rivals)):
        own = chances[each.pointer[1:]]
        assert math.exp(each.evidence.logprob) == pytest.approx(own[json.dumps(each.value)], rel=1e-3)
        assert each.evidence.masked == pytest.approx(0, abs=1e-3)
        if each.value is not None:
            assert math.exp(each.evidence.gap) == pytest.approx((1 - own["null"]) / own["null"], rel=1e-3)


@pytest.mark.parametrize("settings", [{}, {"grounded": True}, {"allowance": False}, {"temperature": 0.01}])
def test_an_enums_alternatives_are_its_choices_in_the_models_proportions(undecided, settings):
    engine = minded(undecided, [("legal", 0.5), ("refund", 0.3), ("refusal", 0.15), ("other", 0.05)])
    result = engine.generate(LABELS, "a ticket", confidence=True, **settings)
    values, chances = zip(*result.alternatives[""], strict=True)
    assert (result.value, values) == ("legal", ("refund", "refusal", "other"))
    assert [each / chances[0] for each in chances] == pytest.approx([1, 1 / 2, 1 / 6], rel=0.01)
    assert result.confidence[""] + sum(chances) <= 1 + 1e-6


def test_a_booleans_alternative_is_the_other_one(undecided):
    result = minded(undecided, [(True, 0.3), (False, 0.7)]).generate(bool, "a", confidence=True)
    assert result.alternatives[""] == [(True, pytest.approx(min(0.3, 1 - result.confidence[""]), rel=0.01))]


def test_a_value_that_only_the_allowance_lets_in_is_in_doubt(undecided):
    schema = record(a={"type": ["string", "null"]})

    def confidence(chance):
        engine = minded(undecided, [({"a": "Quito"}, chance), ({"a": None}, 1 - chance)])
        result = engine.generate(schema, SOURCE, grounded=True, confidence=True)
        assert (result.value["a"], result.alternatives["/a"][0][0]) == ("Quito", None)
        return result.confidence["/a"]

    assert confidence(0.2) < 0.5 < confidence(0.9)


def test_composed_text_is_not_scored_by_its_length(wanting):
    short, long = (
        wanting(json.dumps("the cat sat " * times), strength=7).generate(TEXT, confidence=True)
        for times in (2, 12)
    )
    assert long.confidence[""] == pytest.approx(short.confidence[""], abs=0.1)


@pytest.mark.parametrize(
    "settings", [{}, {"grounded": True}, {"temperature": 1, "seed": 5}, {"allowance": False}]
)
@pytest.mark.slow
def test_asking_for_confidence_changes_no_answer(engine, settings):
    schema = {
        "type": "array",
        "items": record(**{name: field for name, (field, _) in zip("abcd", FIELDS, strict=True)}),
        "minItems": 1,
    }
    for number in range(4):
        with_it, without = (
            engine.generate(schema, f"{SOURCE} {number}", max_tokens=70, confidence=each, **settings)
            for each in (True, False)
        )
        assert with_it.text == without.text


def test_a_bias_counts_against_null(undecided, tokenizer):
    engine = minded(undecided, [({"a": "Quito"}, 1e-6), ({"a": None}, 1)])
    bias = {
        token: -100 for piece, token in tokenizer.get_vocab().items() if piece.lstrip("Ġ").startswith("n")
    }
    result = engine.generate(
        record(a={"type": ["string", "null"]}), SOURCE, grounded=True, penalty={"logit_bias": bias}
    )
    assert result.value == {"a": "Quito"}


def test_an_unlikely_label_gets_less_allowance_than_a_quote(undecided):
    engine = minded(undecided, [(["legal"], 0.15), ([], 0.85)])
    assert engine.generate({"type": "array", "items": LABELS}, "a ticket", grounded=True).value == []
    assert engine.generate({"type": "array", "items": TEXT}, "a legal ticket", grounded=True).value == [
        "legal"
    ]


def test_another_spelling_of_a_listed_value_is_no_flag(undecided):
    result = minded(undecided, [("Refund", 1), ("refund", 1e-9), ("legal", 1e-3)]).generate(LABELS, "a")
    assert (result.value, result.overruled) == ("refund", ())


def test_examples_are_shown_as_we_would_write_them():
    schema = record(stars={"type": ["integer", "null"]}, share={"type": "number"})
    request = parse_request(schema, {"examples": [("a", {"stars": 1.0, "share": 1.0})]})
    assert request.worked_examples == (("a", '{"stars": 1, "share": 1.0}'),)
    with pytest.raises(InputError, match="/stars is NaN"):
        parse_request(schema, {"examples": [("a", {"stars": math.nan, "share": 1})]}).check()


def test_a_jobs_rows_and_its_score_carry_them(undecided, cli, tmp_path):
    def mind(text):
        return {'"legal"': 0.95, '"other"': 0.05} if "court" in text else {'"legal"': 0.55, '"other"': 0.45}

    rows = [{"text": "court", "expected": "legal"}, {"text": "hello", "expected": "other"}]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    output = tmp_path / "out.jsonl"
    summary = extract(
        tmp_path / "in.jsonl",
        schema=LABELS,
        model=undecided(mind),
        output=output,
        confidence=True,
        show_schema=False,
    )
    assert summary.to_rows()[1]["alternatives"][""][0][0] == "other"
    code, printed, _ = cli(
        "eval",
        "score",
        output,
        "--expected",
        tmp_path / "in.jsonl",
        "--json",
        "--plot",
        tmp_path / "error.svg",
    )
    figures = json.loads(printed)["confidence"]
    assert (code, figures["auroc"], [each["error"] for each in figures["curve"]]) == (0, 1, [0, 0.5])
    assert "values kept" in (tmp_path / "error.svg").read_text()


@pytest.mark.parametrize("penalty", [1.3, Penalty(presence=0.3), Penalty(frequency=0.2)])
def test_a_penalty_does_not_reach_the_confidence(undecided, penalty):
    said = {"a": "the cat and the cat", "b": "the cat"}
    engine = minded(undecided, [(said, 0.8), (said | {"b": "a hat"}, 0.1), (said | {"a": "the hat"}, 0.1)])
    plain, penalised = (
        engine.generate(record(a=TEXT, b=TEXT), "Go.", confidence=True, **settings)
        for settings in ({}, {"penalty": penalty})
    )
    assert plain.value == penalised.value == said
    assert penalised.confidence == pytest.approx(plain.confidence, abs=1e-4)
