import copy
import json
import logging
import shutil
from datetime import date
from pathlib import Path

import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM

from schemadecode import Engine, InputError, ModelError, SettingsError, extract, fit, generate_json
from schemadecode.batch.readers.documents import Reading
from schemadecode.calibration.folder import read_fitted
from schemadecode.engine import runtime_of
from schemadecode.fitting import training
from schemadecode.fitting.course import Course
from schemadecode.fitting.labels import read_labels, split
from schemadecode.fitting.passes import Passes
from schemadecode.fitting.targets import target_for
from schemadecode.models.transformers import loading
from schemadecode.requests.request import parse_request
from tests.conftest import ROOT
from tests.fitting.conftest import PET, pets, written
from tests.samples import record
from tests.server.live import as_format, serving
from tests.tiny import make_model

TEXTS = [row["text"] for row in pets(12, seed=1)]


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.mark.slow
def test_training_teaches_the_task_and_the_folder_brings_it(trained):
    rows = extract(TEXTS, model=trained, progress=False).to_rows()
    assert sum(row["value"]["name"] == text.split()[1] for row, text in zip(rows, TEXTS, strict=True)) >= 9
    assert generate_json(trained, prompt=TEXTS[0]) == rows[0]["value"]
    assert Engine(trained).generate(PET, TEXTS[0]).value == rows[0]["value"]
    assert sorted(files(trained)) == [
        *("adapter_config.json", "adapter_model.safetensors"),
        *("report/report.html", "report/report.json", "schemadecode.json"),
    ]
    assert len({(trained / name).stat().st_mode for name in files(trained)}) == 1


@pytest.mark.slow
def test_transformers_loads_the_adapter_and_we_run_it_merged(trained, model):
    tokens = torch.tensor([[5, 9, 30, 41]])
    theirs, ours = AutoModelForCausalLM.from_pretrained(trained), runtime_of(trained).model
    assert not torch.allclose(theirs(tokens).logits, model(tokens).logits, atol=1e-3)
    assert ours.paths() == runtime_of(json.loads(files(trained)["schemadecode.json"])["base"]).model.paths()
    assert Engine(trained, dtype="int8").generate(prompt=TEXTS[0]).value["name"] in TEXTS[0]


@pytest.mark.slow
def test_a_job_and_the_server_list_the_same_values_for_review(trained, tmp_path, cli):
    summary = extract(TEXTS, model=trained, max_error=0.2, progress=False)
    rows = summary.to_rows()
    doubted = sum(len(row.get("needs_review", ())) for row in rows)
    assert doubted and (summary.values, summary.values_passed) == (24, 24 - doubted)
    assert summary.rows_passed == sum("needs_review" not in row for row in rows)
    with serving(Engine(trained)) as live:
        for fields in ({}, {"response_format": as_format(PET)}):
            reply = live.post(messages=[{"role": "user", "content": TEXTS[0]}], max_error=0.2, **fields)
            (choice,) = reply.json()["choices"]
            assert json.loads(choice["message"]["content"]) == rows[0]["value"]
            assert choice["schemadecode"]["needs_review"] == rows[0].get("needs_review", [])
        response = live.client.responses.create(model="tiny", input=TEXTS[0], extra_body={"max_error": 0.2})
        assert json.loads(response.output_text) == rows[0]["value"]
        assert response.schemadecode["needs_review"] == rows[0].get("needs_review", [])
        refused = live.post(messages=[{"role": "user", "content": "x"}], max_error=0.2, temperature=1)
        assert (refused.status_code, refused.json()["error"]["param"]) == (400, "max_error")
    source = written(tmp_path / "new.jsonl", [{"text": each} for each in TEXTS])
    code, _, said = cli(
        "extract", source, "--model", trained, "--max-error", 0.2, "--output", tmp_path / "out.jsonl"
    )
    assert (code, f"{24 - doubted} of 24 values" in said) == (0, True)
    code, shown, _ = cli("eval", "explain", TEXTS[0], "--model", trained)
    assert (code, rows[0]["value"]["name"] in shown) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_error": 0.05}, "fit at least 282 labelled rows"),
        ({"grounded": False}, "another grounded"),
        ({"penalty": 1.3}, "another penalty"),
        ({"examples": pets(1)}, "another set of examples"),
        ({"schema": record(name={"enum": ["cat"]}, age={"type": "null"})}, "another schema"),
        ({"schema": record(town={"type": "string"})}, "needs a calibration"),
        ({"on_long": "chunk"}, "whole documents"),
        ({"template": "Read: {text}"}, "another template"),
        ({"dtype": "int8"}, "same dtype"),
    ],
)
def test_no_promise_is_made_that_was_not_checked(trained, settings, cause):
    with pytest.raises(SettingsError, match=cause):
        extract(TEXTS, model=trained, progress=False, **{"max_error": 0.2} | settings)


def test_max_error_needs_a_fitted_model(engine):
    with pytest.raises(SettingsError, match="needs a calibration"):
        engine.generate(PET, "the cat", max_error=0.1)


@pytest.mark.slow
def test_a_killed_fit_leaves_the_old_folder_and_resumes_to_the_same_one(
    quickly, model_folder, tmp_path, monkeypatch
):
    rows, whole, killed = pets(30), tmp_path / "whole", tmp_path / "killed"
    quickly(rows, model=model_folder, output=whole)
    quickly(rows[:8], model=model_folder, output=killed, train=False)
    (killed / "notes.txt").write_text("mine")
    old, asked, step = files(killed), [], Course.step

    def dying(self, number):
        asked.append(number)
        if len(asked) == 25:
            raise KeyboardInterrupt
        return step(self, number)

    monkeypatch.setattr(Course, "step", dying)
    monkeypatch.setattr(training, "_SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        quickly(rows, model=model_folder, output=killed)
    assert files(killed) == old
    quickly(rows, model=model_folder, output=killed)
    assert len(asked) == 61
    assert "adapter_model.safetensors" in files(whole)
    assert files(killed) == files(whole) | {"notes.txt": b"mine"}
    assert not (tmp_path / "killed.fitting").exists()


@pytest.mark.slow
def test_training_that_had_no_time_is_left_out_and_says_so(quickly, model_folder, tmp_path):
    rows = [row | {"expected": {"name": "the", "age": None}} for row in pets(12)]
    schema = record(name={"const": "the"}, age={"type": "null"})
    report = quickly(rows, schema=schema, model=model_folder, output=tmp_path / "out", max_minutes=1e-6)
    assert report["notes"][0].startswith("Time ran out")
    assert "max_minutes allowed 1 of 60 steps" in report["notes"][1]
    assert "adapter_config.json" not in files(tmp_path / "out")


def test_without_training_it_chooses_examples_and_calibrates(model_folder, tmp_path, cli, caplog):
    rows = pets(9)
    rows[4]["expected"]["name"] = "<b>kitten</b>"
    schema, source = written(tmp_path / "pet.json", [PET]), written(tmp_path / "rows.jsonl", rows)
    arguments = "--schema", schema, "--model", model_folder, "--max-tokens", 40, "--output", tmp_path / "out"
    with caplog.at_level(logging.WARNING):
        code, _, said = cli("fit", source, *arguments, "--no-train")
    assert (code, "3 worked examples" in said, "line 5 at /name" in caplog.text) == (0, True, True)
    assert b"<b>kitten" not in files(tmp_path / "out")["report/report.html"]
    schema.unlink()
    assert (
        Engine(tmp_path / "out").generate(prompt="the cat is 4", confidence=True).value["name"]
        in "the cat is 4"
    )


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        (
            {"rows": [*pets(11), {"text": "a", "expected": {"name": 3}}]},
            InputError,
            "line 12: 'expected' does not fit",
        ),
        ({"rows": [*pets(11), {"text": "a"}]}, InputError, "line 12: no field `expected`"),
        ({"rows": pets(1) * 30}, InputError, "at least 10 rows with different texts"),
        ({"temperature": 1}, SettingsError, "temperature"),
        ({"train": False, "max_minutes": 3}, SettingsError, "max_minutes"),
        ({"model": object()}, SettingsError, "names its model"),
        ({"output": "."}, SettingsError, "not a fitted folder"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_loaded(change, error, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(written(tmp_path / "mine.txt", []).parent)
    arguments = {"rows": pets(12), "schema": PET, "model": "no/such-model", "output": "out"} | change
    with pytest.raises(error, match=cause):
        fit(**arguments)


@pytest.mark.slow
def test_rows_that_share_a_pass_have_the_losses_that_they_have_alone(model):
    from schemadecode.fitting.passes import Weighted
    from schemadecode.fitting.targets import Target

    rows = [Weighted(Target([3, 4, 5, at], [7, at, 9], [True] * 3), [1.0, 0.0, 1.0]) for at in (10, 20, 30)]
    passes = Passes(model, [each.target for each in rows])
    (shared,) = passes.losses(rows)
    assert shared.item() == pytest.approx(sum(next(passes.losses([each])).item() for each in rows), abs=1e-4)


@pytest.mark.slow
def test_a_ray_job_takes_the_folder(trained):
    pytest.importorskip("ray")
    settings = {"model": trained, "max_error": 0.2, "progress": False}
    here, on_ray = (extract(TEXTS[:3], workers=workers, **settings).to_rows() for workers in (None, 1))
    assert [(row["value"], row.get("needs_review")) for row in on_ray] == [
        (row["value"], row.get("needs_review")) for row in here
    ]


def test_a_refused_output_leaves_nothing_behind(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / ".draft").touch()
    with pytest.raises(SettingsError, match="not a fitted folder"):
        fit(pets(12), schema=PET, output=tmp_path / "notes")
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_pairs_are_labelled_rows(model_folder, tmp_path):
    rows, settings = pets(6), {"schema": PET, "model": model_folder, "train": False, "progress": False}
    fit(rows, output=tmp_path / "rows", **settings)
    fit([(row["text"], row["expected"]) for row in rows], output=tmp_path / "pairs", **settings)
    assert files(tmp_path / "pairs")["schemadecode.json"] == files(tmp_path / "rows")["schemadecode.json"]


@pytest.mark.parametrize("name", ["adapter_config.json", "adapter_model.safetensors"])
def test_a_folder_that_has_lost_a_file_names_it(name, tmp_path):
    shutil.copytree(ROOT / "tests/stored/fitted-1", tmp_path / "pets", ignore=shutil.ignore_patterns(name))
    with pytest.raises(ModelError, match=f"has lost its {name}"):
        Engine(tmp_path / "pets")


def test_the_report_has_no_f1_for_a_field_that_no_label_fills(wanting, monkeypatch, tmp_path):
    engine = wanting('{"name": "Rex", "owner": "Bo"}')
    monkeypatch.setattr("schemadecode.engine.load_model", lambda *_: runtime_of(engine).model)
    schema = {"type": "object", "properties": {"name": {"type": "string"}, "owner": {"type": "string"}}}
    rows = [(f"Rex and Bo {number}", {"name": "Rex"}) for number in range(6)]
    report = fit(rows, schema=schema, output=tmp_path / "out", model=tmp_path, train=False, progress=False)
    assert [each["field"] for each in report["summary"]] == ["all", "/name"]
    assert report["summary"][0]["after"] != report["summary"][1]["after"]


def test_a_folders_locale_does_not_keep_its_grounding_on(model_folder, tmp_path):
    settings = {"schema": PET, "model": model_folder, "train": False, "progress": False, "locale": "de_DE"}
    fit(pets(6), output=tmp_path / "pets", max_tokens=60, **settings)
    engine = Engine(tmp_path / "pets")
    assert engine.generate(None, TEXTS[0]).spans
    assert not engine.generate(None, TEXTS[0], grounded=False).spans
    with pytest.raises(SettingsError, match="locale has no effect"):
        engine.generate(None, TEXTS[0], grounded=False, locale="fr_FR")
    with pytest.raises(SettingsError, match="locale has no effect"):
        fit(pets(6), output=tmp_path / "plain", grounded=False, **settings)


PROMPTED = {"schema": PET, "train": False, "progress": False}


def test_other_weights_are_refused_and_other_files_are_not(tokenizer, tmp_path):
    model, base = make_model(tokenizer), tmp_path / "base"
    model.save_pretrained(base), tokenizer.save_pretrained(base)
    fit(pets(6), model=base, output=tmp_path / "pets", **PROMPTED)
    (base / "notes.json").write_text("{}")
    assert Engine(tmp_path / "pets").generate(prompt=TEXTS[0], max_tokens=512).value["name"]
    model.lm_head.weight.data += 0.01
    model.save_pretrained(base)
    with pytest.raises(ModelError, match="fitted on other weights"):
        extract(TEXTS, model=tmp_path / "pets", progress=False)


@pytest.mark.slow
def test_a_hub_models_commit_is_kept_and_honoured(quickly, model_folder, tmp_path, monkeypatch):
    asked = []
    for kind in (transformers.AutoConfig, transformers.AutoTokenizer, AutoModelForCausalLM):

        def from_the_hub(name, real=kind.from_pretrained, **given):
            asked.extend([given.pop("revision", None)] * (name == "some/model"))
            found = real(model_folder if name == "some/model" else name, **given)
            if isinstance(found, torch.nn.Module):
                found.name_or_path = name
            return found

        monkeypatch.setattr(kind, "from_pretrained", from_the_hub)
    commits = iter(["abc", "def"])
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: f"/{next(commits)}/config.json")
    monkeypatch.setattr(
        loading,
        "_file",
        lambda name, file, _: (name != "some/model" and (Path(name) / file).exists()) and Path(name) / file,
    )
    quickly(pets(100), model="some/model", output=tmp_path / "pets", steps=150)
    Engine(tmp_path / "pets")
    assert json.loads(files(tmp_path / "pets")["adapter_config.json"])["revision"] == "abc"
    assert set(asked) == {"abc"}


def test_a_keyword_counts_even_at_a_usual_value(model_folder, tmp_path):
    fit(pets(6), model=model_folder, output=tmp_path / "pets", max_tokens=30, **PROMPTED)
    folder = read_fitted(tmp_path / "pets")
    assert [parse_request(None, each, folder).settings.max_tokens for each in ({}, {"max_tokens": 512})] == [
        30,
        512,
    ]


def test_a_text_with_two_labels_is_named_and_left_out(model_folder, tmp_path, caplog):
    rows = [*pets(8), pets(8)[2] | {"expected": {"name": "the", "age": 9}}]
    fit(rows, model=model_folder, output=tmp_path / "pets", **PROMPTED)
    assert "line 3 and line 9" in caplog.text
    assert rows[2]["text"] not in "".join(each.decode() for each in files(tmp_path / "pets").values())


def test_the_folder_has_no_path_of_its_schemas_files(model_folder, tmp_path):
    (tmp_path / "secret" / "parts").mkdir(parents=True)
    schema = written(tmp_path / "secret" / "pet.json", [record(name={"$ref": "parts/name.json"}, age={})])
    written(tmp_path / "secret" / "parts" / "name.json", [{"type": "string"}])
    rows = written(tmp_path / "secret" / "rows.jsonl", pets(6))
    fit(rows, model=model_folder, output=tmp_path / "pets", max_tokens=40, **PROMPTED | {"schema": schema})
    assert [name for name, data in files(tmp_path / "pets").items() if b"secret" in data] == []
    shutil.rmtree(tmp_path / "secret")
    assert Engine(tmp_path / "pets").generate(prompt=TEXTS[0]).value["name"] in TEXTS[0]


@pytest.mark.slow
@pytest.mark.parametrize("family", ["mamba", "falcon_mamba", "falcon_h1", "gpt2"])
def test_other_families_are_trained(quickly, tokenizer, tmp_path, family):
    sizes = {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_state": 4, "mamba_chunk_size": 16}
    config = make_model(tokenizer).config.to_diff_dict() | sizes | {"model_type": family}
    is_hybrid = family == "falcon_h1"
    model = (
        AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(**config))
        if is_hybrid
        else make_model(tokenizer, family)
    )
    model.save_pretrained(tmp_path / "base"), tokenizer.save_pretrained(tmp_path / "base")
    report = quickly(pets(10), model=tmp_path / "base", output=tmp_path / "pets", steps=2, max_tokens=24)
    assert report["notes"][0].startswith("Training")


def test_a_model_that_cannot_be_trained_is_refused_before_the_baseline(
    quickly, model_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "get_peft_model", lambda *_, **__: int("unsupported"))
    monkeypatch.delattr("schemadecode.fitting.stages.outcomes_of")
    with pytest.raises(ModelError, match="cannot be trained here, so use train=False"):
        quickly(pets(12), model=model_folder, output=tmp_path / "pets")


@pytest.mark.slow
def test_cudnns_attention_is_off_for_training_alone(quickly, model_folder, tmp_path, monkeypatch):
    losses, seen = Passes._token_losses, set()

    def watched(*arguments):
        seen.add(torch.backends.cuda.cudnn_sdp_enabled())
        return losses(*arguments)

    monkeypatch.setattr(Passes, "_token_losses", watched)
    quickly(pets(12), model=model_folder, output=tmp_path / "pets", steps=1)
    assert seen == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_a_template_that_prints_the_date_gets_the_fits(tokenizer, tmp_path):
    dated = copy.deepcopy(tokenizer)
    dated.chat_template = "{{ strftime_now('%d %b %Y') }}" + dated.chat_template
    make_model(tokenizer).save_pretrained(tmp_path / "base"), dated.save_pretrained(tmp_path / "base")
    fit(pets(6), model=tmp_path / "base", output=tmp_path / "pets", max_tokens=30, **PROMPTED)
    stored = json.loads(files(tmp_path / "pets")["schemadecode.json"])
    assert (date.today() - date.fromisoformat(stored["date"])).days in (0, 1)
    written(tmp_path / "pets" / "schemadecode.json", [stored | {"date": "2001-02-03"}])
    prompt = runtime_of(tmp_path / "pets").model.chat.encode([{"role": "user", "content": "a"}])
    assert dated.decode(prompt).startswith("03 Feb 2001")


@pytest.mark.slow
def test_a_value_that_the_budget_cut_needs_review(trained):
    result = Engine(trained).generate(prompt="the dog is 44", max_error=0.5, max_tokens=12)
    assert result.closed and set(result.closed) <= set(result.needs_review)
    assert {result.confidence.get(at, 0.0) for at in result.closed} == {0.0}


@pytest.mark.slow
def test_the_tested_labels_shape_nothing_but_the_test(quickly, model_folder, tmp_path):
    rows = pets(40)
    tested = {
        each.document.text
        for each in split(read_labels(rows, Reading(), parse_request(PET, {})), True, 0).promise
    }
    wrong = [
        row | {"expected": {"name": "the", "age": None}} if row["text"] in tested else row for row in rows
    ]
    for name, labels in (("right", rows), ("wrong", wrong)):
        quickly(labels, model=model_folder, output=tmp_path / name)
    first, second = (json.loads(files(tmp_path / name)["schemadecode.json"]) for name in ("right", "wrong"))
    assert [name for name in first if first[name] != second[name] and name != "date"] == ["checked"]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"confidence": True}, {"temperature": 1, "seed": 3}])
def test_the_model_is_fed_what_it_was_trained_on_and_the_answer_has_every_token(trained, settings):
    runtime = runtime_of(trained)
    prepared = runtime.prepare(parse_request(None, settings, read_fitted(trained)))
    ((_, sequence),) = runtime.run([(None, runtime.sequence(prepared, TEXTS[0]))], 1)
    result, pieces = sequence.result(), runtime.vocabulary.pieces
    assert b"".join(pieces[token] for token in result.tokens).decode() == result.text
    assert len(sequence.shown.stream) < len(result.tokens)
    if "seed" not in settings:
        target = target_for([], result.text, prepared.compiled.bound(TEXTS[0]), abridges=True)
        assert sequence.shown.stream == target.answer


@pytest.mark.slow
def test_the_server_gives_a_log_probability_for_tokens_that_the_model_was_spared(trained):
    with serving(Engine(trained)) as live:
        (choice,) = live.post(messages=[{"role": "user", "content": TEXTS[0]}], logprobs=True).json()[
            "choices"
        ]
    assert "".join(each["token"] for each in choice["logprobs"]["content"]) == choice["message"]["content"]
