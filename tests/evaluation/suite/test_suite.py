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


def test_an_expected_key_that_the_schema_lacks_is_an_error(tmp_path):
    schema = "{type: object, properties: {date: {}, lines: {type: array, items: {properties: {sku: {}}}}}}"
    for expected, pointer in (("{dat: null}", "/dat"), ("{lines: [{skew: null}]}", "/lines/0/skew")):
        (tmp_path / "suite.yaml").write_text(f"cases: [{{name: a, schema: {schema}, expected: {expected}}}]")
        with pytest.raises(
            InputError, match=f"case 1: expected has {pointer}, but the schema has no such key"
        ):
            run_suite(tmp_path / "suite.yaml")


def test_a_new_case_is_a_note(files, wanting):
    engine = wanting('"zq"')
    run_suite(*files, update=True, model=engine)
    files[0].write_text(SUITE % 1.3 + "  - {name: added, prompt: zq, expected: other}\n")
    report = run_suite(*files, model=engine)
    assert report["summary"][0]["passed"]
    assert report["settings"]["notes"] == ["the case 'added' is new, and not in the baseline"]


def test_a_case_may_expect_its_flags(wanting, tmp_path):
    cases = "[{name: told, overruled: ['']}, {name: untold, overruled: []}]"
    (tmp_path / "suite.yaml").write_text(f"schema: {{type: integer}}\ncases: {cases}")
    report = run_suite(tmp_path / "suite.yaml", model=wanting("98.6"))
    assert [case["worse"] for case in report["cases"]] == [[], ["flags right"]]


def test_a_labelled_file_is_held_to_thresholds_and_to_its_baseline(files, undecided, tmp_path):
    def wrong_below(count):
        return undecided(lambda text: {str(int(text) + (int(text) < count)): 1})

    (tmp_path / "rows.jsonl").write_text("".join(f'{{"text": "{n}", "expected": {n}}}\n' for n in range(40)))
    case = "{name: 'a | <b> @c', file: rows.jsonl, thresholds: {f1: 0.6, overruled: 0}}"
    files[0].write_text(f"schema: {{type: integer}}\nsettings: {{show_schema: false}}\ncases: [{case}]")
    run_suite(*files, update=True, model=wrong_below(0))
    assert json.loads(files[1].read_text())["scores"]["a | <b> @c"]["f1"] == 1

    def outcome(count):
        report = run_suite(*files, model=wrong_below(count), allow_changes=True, markdown=tmp_path / "pr.md")
        return report["cases"][0]["worse"], (tmp_path / "pr.md").read_text().splitlines()[-1]

    worse, line = outcome(1)
    assert not worse and "97.5" in line and "within noise" in line
    assert line.count("|") == 6 and not {"<", "@"} & set(line)
    assert outcome(10)[0] == ["F1 as in the baseline"]
    assert outcome(20)[0] == ["f1 at least 0.6", "F1 as in the baseline"]
