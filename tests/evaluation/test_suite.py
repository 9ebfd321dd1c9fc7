import json
from xml.etree import ElementTree

import pytest

from schemadecode import InputError, SettingsError
from schemadecode.evaluation import run_suite, suite_tests

SUITE = """
schema: {type: string}
settings: {max_tokens: 12, penalty: %s}
cases:
  - {name: copies, prompt: zq, expected: zq}
  - {name: was wrong, prompt: zq, expected: other}
"""
HARMFUL = "{presence: 50, count_prompt: true}"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE % 1.3)
    return tmp_path / "suite.yaml", tmp_path / "baseline.json"


def test_a_harmful_setting_fails_the_check(files, wanting, tmp_path):
    engine = wanting('"zq"')
    run_suite(*files, update=True, model=engine)
    assert run_suite(*files, model=engine)["summary"][0]["passed"]

    files[0].write_text(SUITE % HARMFUL)
    with pytest.raises(SettingsError, match=r"other settings.*got worse: copies"):
        run_suite(*files, model=engine)
    report = run_suite(
        *files, model=engine, allow_changes=True, junit=tmp_path / "junit.xml", report=tmp_path
    )
    assert [("value right" in case["worse"]) for case in report["cases"]] == [True, False]
    assert "value right" in ElementTree.parse(tmp_path / "junit.xml").find(
        ".//*[@name='copies']/failure"
    ).get("message")
    with pytest.raises(pytest.fail.Exception, match="copies no longer passes"):
        suite_tests(*files, model=engine, allow_changes=True)("copies")


def test_exit_codes(cli, model_folder, tmp_path):
    suite = tmp_path / "suite.toml"
    text = f'model = {json.dumps(model_folder)}\n[[cases]]\nname = "flag"\nschema = {{type = "boolean"}}\n'
    suite.write_text(text)
    command = ["eval", "suite", suite, "--baseline", tmp_path / "baseline.json"]
    assert [cli(*command)[0], cli(*command, "--update")[0], cli(*command)[0]] == [2, 0, 0]
    suite.write_text(
        text.replace('"boolean"', '"string"') + 'settings = {max_tokens = 3, on_budget = "error"}'
    )
    assert cli(*command)[0] == 2
    code, out, _ = cli(*command, "--allow-changes")
    assert (code, "flag no longer passes: valid" in out) == (1, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cases: []", "not an empty one"),
        ("cases: [{name: a}]", "case 1: a case needs a name and a schema"),
        ("cases: [{name: a, schema: true, promt: b}]", "did you mean 'prompt'"),
        ("cases: [{name: a, schema: true}, {name: a, schema: true}]", "used twice"),
    ],
)
def test_a_broken_suite_is_an_error(files, text, words):
    files[0].write_text(text)
    with pytest.raises(InputError, match=words):
        run_suite(files[0])
