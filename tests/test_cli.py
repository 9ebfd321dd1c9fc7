import json

import pytest
from llguidance import LLMatcher, grammar_from

from schemadecode import Penalty
from schemadecode.cli.options import parse_penalty
from schemadecode.text.vocabulary import vocabulary_of
from tests.samples import PARCEL


def test_generate_passes_its_options_on(cli, model_folder, engine):
    options = "--penalty 1.3,frequency=0.5 --max-tokens 60 --temperature 0.8 --top-k 9 --seed 3 --indent 1"
    code, out, err = cli(
        "generate", "Go.", "--schema", json.dumps(PARCEL), "--model", model_folder, *options.split()
    )
    settings = {"max_tokens": 60, "temperature": 0.8, "top_k": 9, "seed": 3, "indent": 1}
    result = engine.generate(PARCEL, "Go.", penalty=Penalty(1.3, frequency=0.5), **settings)
    assert (code, out) == (0, result.text + "\n")
    assert ("closed early" in err) == bool(result.closed)


@pytest.mark.parametrize(
    "text", ["1.3,window=8", "window = 8, repetition=1.3", '{"repetition": 1.3, "window": 8}']
)
def test_ways_to_write_a_penalty(text):
    assert parse_penalty(text) == Penalty(1.3, window=8)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("generate --schema missing.json", "not JSON, a file, or a ready-made schema"),
        ("generate --schema review --penalty 1,3", "takes NAME=VALUE"),
        ("generate --schema review --penalty frequncy=1", "did you mean 'frequency'"),
        ("check review --set-limit depth=1", "nested too deeply"),
        ("extract missing.csv --schema review --output out.jsonl", "cannot read missing.csv"),
        ("convert missing.jsonl out.csv", "cannot read missing.jsonl"),
        ("calibrate missing.txt --stock 1.2", "cannot read missing.txt"),
        ("eval validity .", "holds no readable schemas"),
        ("eval masks .", "holds neither"),
    ],
)
def test_bad_input_gives_one_line_and_exit_code_2(cli, arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, err = cli(*arguments.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert words in err


def test_extract_sums_up_and_its_exit_code_shows_failed_rows(cli, model_folder, tmp_path):
    (tmp_path / "in.csv").write_text("key;body\na;fine\nb;\n")
    job = [
        tmp_path / "in.csv",
        "--output",
        tmp_path / "out.jsonl",
        "--text-field",
        "body",
        "--id-field",
        "key",
    ]
    code, _, err = cli("extract", *job, "--schema", '{"type": "boolean"}', "--model", model_folder)
    assert code == 1
    assert "1 complete, 0 flagged, 0 closed early, 1 failed" in err
    assert cli("convert", tmp_path / "out.jsonl", tmp_path / "out.csv")[0] == 0


def test_check_sorts_the_keywords(cli):
    schema = {"title": "T", "items": {"maxlength": 3, "format": "colour", "minimum": 1}, "uniqueItems": True}
    found = json.loads(cli("check", json.dumps(schema), "--json")[1])
    assert found["grammar"] == [["", "items"], ["/items", "minimum"]]
    assert found["guard"] == [["", "uniqueItems"]]
    assert found["annotations"] == [["", "title"], ["/items", "format"]]
    code, out, _ = cli("check", json.dumps(schema), "--strict")
    assert (code, "did you mean 'maxLength'" in out) == (1, True)


@pytest.mark.parametrize("options", [[], ["--key-order", "any"]])
def test_an_exported_grammar_runs_in_bare_llguidance_and_lists_what_it_loses(cli, tokenizer, options):
    code, grammar, err = cli("export", json.dumps(PARCEL), *options)

    def accepts(**changes):
        matcher = LLMatcher(vocabulary_of(tokenizer).lexer, grammar_from("lark", grammar), log_level=0)
        tokens = tokenizer.encode(
            json.dumps({"name": "é", "kind": None, "weight": 1.5, "tags": ["a"]} | changes)
        )
        return matcher.consume_tokens(tokens) and matcher.is_accepting()

    assert (code, accepts(), accepts(weight=-1), accepts(tags=["a", "a"])) == (0, True, False, True)
    assert err == "warning: this grammar does not enforce uniqueItems at /properties/tags\n"
    assert "// this grammar does not enforce uniqueItems" in grammar
