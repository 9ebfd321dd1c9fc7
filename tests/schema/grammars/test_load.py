import re

import pytest

from schemadecode import SchemaError, SettingsError
from schemadecode.grammar.text_guide import TextGuide
from schemadecode.schema.grammars.load import load_grammar
from schemadecode.text.vocabulary import vocabulary_of

CHAIN = "start: a0\n" + "".join(f'a{at}: "x" a{at + 1} | "y"\n' for at in range(5000)) + 'a5000: "z"'


@pytest.fixture
def takes(tokenizer):
    def check(grammar, text):
        guide = TextGuide.start(load_grammar({"grammar": grammar}), vocabulary_of(tokenizer))
        return guide.ends_with(tokenizer.encode(text))

    return check


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("grammar", " \n", "the grammar is empty"),
        ("grammar", 'start: "a"\nb: (("x"', "line 2: Expected token"),
        ("grammar", "start: b\nb: missing", 'line 2: unknown name: "missing"'),
        ("grammar", 'first: "a"', "no start rule"),
        ("grammar", 'start: start "a"', "no text fits it"),
        ("grammar", 'start: "x" start', "it never ends"),
        ("grammar", 'start: ""', "only an empty text"),
        ("grammar", 'start: "a"\n  | <|end|>', "line 2: <|end|> is a special token"),
        ("grammar", 'start: a\na[stop="x"]: /.*/', "line 2: stop= is not supported"),
        ("grammar", "start: a\na[lazy, temperature=1]: /a/", "temperature="),
        ("grammar", "%import .other.WORD\nstart: WORD", "line 1: Unknown common regex"),
        ("grammar", 'start: %json {"$ref": "file:///other.json"}', "not present"),
        ("grammar", 'root ::= "a"\nb ::= ("x"', "line 2"),
        ("grammar", "root ::= item", "Rule 'item' not found"),
        ("grammar", "root ::= item\nitem ::= [z-a]", "rule item"),
        ("grammar", "root ::= <think>", "line 1: <think> is a special token"),
        pytest.param("grammar", "root ::= " + "(" * 5000, "nests too deeply", id="brackets"),
        pytest.param("grammar", CHAIN, "too deeply", id="chain"),
        pytest.param("grammar", "start: " + '"a" ' * 200_000, "the limit is 500,000", id="long"),
        ("grammar", "queries.lark", "not a grammar, a file or a ready-made name (arithmetic, csv, sql)"),
        ("grammar", 5, "must be Lark or GBNF"),
        ("regex", "", "the regex is empty"),
        ("regex", "[a", "unclosed character class"),
        ("regex", "a\\", "half of an escape"),
        ("regex", "(?=a)a", "look-ahead"),
        ("regex", r"(a)\1", "backreferences"),
        ("regex", "\ud800", "surrogate"),
        ("regex", re.compile(r"\w", re.ASCII), "flag"),
        ("choices", [], "one text or more"),
        ("choices", "yes", "one text or more"),
        ("choices", ["a", 1], "one text or more"),
    ],
)
def test_a_refusal_names_its_cause(kind, given, message):
    with pytest.raises(SchemaError, match=re.escape(message)):
        load_grammar({kind: given})


def test_a_grammar_that_takes_too_long_is_refused(monkeypatch):
    monkeypatch.setattr("schemadecode.schema.grammars.load._MOST_SECONDS", 0.5)
    with pytest.raises(SchemaError, match="seconds to compile"):
        load_grammar({"regex": "a?" * 50_000})


def test_only_one_is_given():
    with pytest.raises(SettingsError, match="only one of regex and choices"):
        load_grammar({"regex": "a", "choices": ["a"]})


@pytest.mark.parametrize(
    ("grammar", "good", "bad"),
    [
        ('root ::= word "s"\nword ::= [a-z]+', "cats", "cat"),
        ('root ::= (ws item "\\n")+\nitem ::= "(" item ")" | "x" ws\nws ::= [ \\n]*', "(x )\nx \n", "x"),
        ('root ::= "=" "=x" | "==" root', "====x", "==="),
        (r'root ::= "\u00e9\U0001F600\[" [\u0041-\u0043\]]', "é😀[]", "é😀[D"),
        ('root ::= .{2} [a&&b] # "note', "\nx&", "\nxc"),
        ('root ::= | "a" my-Rule{2,}\nmy-Rule ::= "/" | "#"', "a/#", "a/"),
    ],
)
def test_gbnf_means_what_it_does_in_llama_cpp(takes, grammar, good, bad):
    assert takes(grammar, good) and not takes(grammar, bad)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ['// é\nstart: "é" b\nb: "x"\n', '# é\nroot ::= "é" b\nb ::= "x"\n'])
def test_a_file_as_people_save_it(takes, tmp_path, encoding, text):
    (path := tmp_path / "my grammar.txt").write_text(text, encoding, newline="\r\n")
    assert takes(path, "éx") and takes(str(path), "éx")
    with pytest.raises(SchemaError, match="not a grammar or a ready-made name"):
        load_grammar({"grammar": str(path)}, reads_files=False)


def test_the_samples_of_llama_cpp(outside_data, takes):
    samples = {path.stem: path for path in (outside_data / "gbnf").glob("*.gbnf")}
    if not samples:
        pytest.skip("llama.cpp's sample grammars are not among the data")
    assert all(load_grammar({"grammar": path}) for path in samples.values())
    assert takes(samples["arithmetic"], "a+b= 2\n\nx=3\n") and takes(samples["json"], '{"a": [1, "b"]}')
    assert takes(samples["c"], "int main(int n){// note\nreturn n+1;}")
