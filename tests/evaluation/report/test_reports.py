import json

import pytest
import torch

from schemadecode import InputError, Penalty, calibrate
from schemadecode.evaluation import evaluate_extraction, evaluate_gauge, evaluate_validity, explain
from schemadecode.evaluation.metrics.judge import Judge
from schemadecode.evaluation.report.reports import share
from schemadecode.scheduling.scheduler import Scheduler
from schemadecode.text.replies import json_in
from tests.samples import PARCEL, TEXT
from tests.tiny import make_model

NOTE = {"type": "object", "properties": {"note": TEXT}, "required": ["note"]}


@pytest.fixture
def schemas(tmp_path):
    files = {
        "easy/note.json": json.dumps(NOTE),
        "hard/refused.json": '{"pattern": "(a)\\\\1", "type": "string"}',
    }
    for name, text in (files | {"hard/torn.json": "{"}).items():
        (tmp_path / "schemas" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "schemas" / name).write_text(text)
    return tmp_path / "schemas"


def shares(report, measure, split="all"):
    return {row["arm"]: row[measure]["share"] for row in report["summary"] if row["split"] == split}


def test_validity_counts_refusals_as_failures_and_shows_forced_endings_apart(schemas, wanting, tmp_path):
    engine = wanting(json.dumps({"note": "<script>alert(1)</script> " * 9}))
    report = evaluate_validity(schemas, engine, penalties=[1.0], max_tokens=40, report=tmp_path / "report")
    without_closing = dict.fromkeys(["free-stock", "free-normalized", "mask-stock", "ours-no-closing"], 0)
    assert (
        shares(report, "valid")
        == shares(report, "forced")
        == without_closing | {"ours-no-exemption": 0.5, "ours": 0.5}
    )
    assert set(shares(report, "valid_unforced").values()) == {0}
    assert (shares(report, "compiled", "easy")["ours"], shares(report, "compiled", "hard")["ours"]) == (1, 0)
    assert [case["name"] for case in report["cases"] if case["unreadable"]] == ["hard/torn.json"]
    assert json.loads((tmp_path / "report" / "report.json").read_text("utf-8")) == report
    page = (tmp_path / "report" / "report.html").read_text("utf-8")
    assert ("<script" in page, "&lt;script" in page, "<img" in page) == (False, True, True)


@pytest.mark.slow
def test_an_arm_gives_the_same_alone_as_in_a_sweep(schemas, engine):
    def texts(**settings):
        runs = evaluate_validity(schemas / "easy", engine, max_tokens=40, **settings)["cases"][0]["runs"]
        return {(run["arm"], run["penalty"]): run["text"] for run in runs}

    swept = texts(penalties=[1.0, 2.0])
    assert len(set(swept.values())) > 4
    for (arm, penalty), text in swept.items():
        assert texts(arms=[arm], penalties=[float(penalty)]) == {(arm, penalty): text}


def test_one_shot_gives_every_arm_the_same_prompt(schemas, engine, tokenizer, monkeypatch):
    prompts = set()

    def note(scheduler, sequence, *rest):
        prompts.add(tokenizer.decode(sequence.prompt))
        return add(scheduler, sequence, *rest)

    add = Scheduler.add
    monkeypatch.setattr(Scheduler, "add", note)
    report = evaluate_validity(schemas / "easy", engine, penalties=[1.3], max_tokens=16, one_shot=True)
    [prompt] = prompts
    assert prompt.index("Moby-Dick") < prompt.index('"note"')
    assert report["settings"]["one_shot"]


def test_a_run_resumes_and_refuses_other_settings(cli, schemas, model_folder, tmp_path):
    command = ["eval", "validity", schemas, "--model", model_folder, "--arm", "ours", "--report", tmp_path]
    assert cli(*command, "--max-tokens", 20)[0] == 0
    header, *cases = (tmp_path / "progress.jsonl").read_text("utf-8").splitlines(keepends=True)
    kept = next(case for case in cases if "note.json" in case)
    (tmp_path / "progress.jsonl").write_text(header + kept + '{"name": "to', "utf-8")
    code, out, err = cli(*command, "--max-tokens", 20)
    assert (code, "valid unforced" in out, "torn.json is left out" in err) == (0, True, True)
    assert json.loads((tmp_path / "report.json").read_text("utf-8"))["cases"][0] == json.loads(kept)
    assert "max_tokens was 20" in cli(*command, "--max-tokens", 21)[2]


def test_extraction_accuracy(wanting, cli, model_folder, tmp_path):
    value = {"name": "x", "kind": None, "weight": 1, "tags": []}
    rows = [
        {"text": "a", "expected": value},
        {"text": "b", "expected": value | {"name": "y", "weight": True}},
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    report = evaluate_extraction(tmp_path / "rows.jsonl", PARCEL, wanting(json.dumps(value)), report=tmp_path)
    rates = {row["measure"]: row["rate"]["share"] for row in report["summary"]}
    assert [rates[name] for name in ("fields right", "whole record right", "/name right", "/kind right")] == [
        0.75,
        0.5,
        0.5,
        1,
    ]
    assert (
        "fields right"
        in cli("eval", "extraction", tmp_path / "rows.jsonl", "--schema", "review", "--model", model_folder)[
            1
        ]
    )


def test_only_the_stock_penalty_depends_on_the_zero_point(engine, cli, model_folder, tmp_path):
    report = evaluate_gauge(engine, max_tokens=30, report=tmp_path)
    stock, *others = (row["rate"]["share"] for row in report["summary"][:4])
    assert (stock > 0.2, others) == (True, [0, 0, 0])
    assert "positive logit" in cli("eval", "gauge", "--model", model_folder, "--max-tokens", 3)[1]


def test_the_flip_rule(tokenizer):
    model = make_model(tokenizer)
    # Every JSON prompt holds a comma. It leads by 2, and the penalty takes 20 * (1 - 1 / penalty) off it.
    logits = 18.0 + 2 * (torch.arange(len(tokenizer)) == tokenizer.convert_tokens_to_ids(","))
    model.lm_head.register_forward_hook(lambda _, __, given: logits.expand_as(given).clone())
    for penalty, flips in ((1.1, 0), (1.12, 1)):
        summary = evaluate_gauge((model, tokenizer), ["a"], penalty=penalty, max_tokens=4)["summary"]
        assert [row["rate"]["share"] for row in summary[4:]] == [1, flips, flips, 1]


def test_explain(wanting, cli, model_folder, tmp_path):
    schema = NOTE | {"additionalProperties": False}
    steps = explain(schema, None, wanting('{"note": "zqz$"}'), penalty=Penalty(presence=1), report=tmp_path)[
        "cases"
    ]
    first, second = (step for step in steps if step["token"] == "z")
    assert first["after"] == first["before"]
    assert (second["role"], second["exempt"], second["after"] < second["before"]) == ("text", False, True)
    assert any(step["forced"] for step in steps) and steps[-1]["exempt"]
    assert (tmp_path / "report.html").read_text("utf-8").count("<img") == 2
    assert (
        "exempt"
        in cli("eval", "explain", "--schema", "review", "--model", model_folder, "--max-tokens", 60)[1]
    )


@pytest.mark.slow
def test_calibrate(tokenizer, cli, model_folder, tmp_path):
    looping = make_model(tokenizer, "gpt2", initializer_range=0.1), tokenizer
    found = calibrate(looping, ["the cat", "The crate"], 1.5, max_tokens=40)
    assert found.unpenalised_rate > found.stock_rate + 0.1
    assert found.matches and found.rate <= found.stock_rate + 0.005
    assert calibrate(looping, ["the cat"], 1.0, max_tokens=10).penalty == Penalty()
    with pytest.raises(InputError):
        calibrate(looping, [], 1.5)
    (tmp_path / "prompts.txt").write_text("the cat\n")
    assert (
        cli("calibrate", tmp_path / "prompts.txt", "--stock", 1, "--model", model_folder, "--max-tokens", 9)[
            1
        ]
        == "--penalty 1.0\n"
    )


def test_calibrate_says_when_the_factor_alone_cannot(tokenizer):
    model = make_model(tokenizer)
    # A confident loop far below zero, where the stock penalty is at its harshest.
    logits = -100.0 + 15 * (torch.arange(len(tokenizer)) == 100) - 50 * (torch.arange(len(tokenizer)) < 3)
    model.lm_head.register_forward_hook(lambda _, __, given: logits.expand_as(given).clone())
    found = calibrate((model, tokenizer), ["Go."], 1.3, max_tokens=30)
    assert (found.factor_suffices, found.penalty.frequency > 0) == (False, True)
    assert found.rate < found.unpenalised_rate / 2


def test_the_judge_and_the_intervals():
    assert Judge({"multipleOf": 0.01}).fault("19.99") is None
    assert Judge({}).fault("NaN")
    assert json_in('Sure:\n```json\n{"a": [1]}\n``` Bye.') == '{"a": [1]}'
    assert list(share(8, 10).values()) == pytest.approx([0.8, 0.4902, 0.9433], abs=1e-4)
