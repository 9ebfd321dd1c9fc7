"""Texts under a regular expression, a grammar or a list of choices."""

import asyncio
import csv
import io
import re
import sqlite3

import lark
import numpy as np
import pytest
import torch

from schemadecode import (
    AsyncEngine,
    BudgetError,
    BudgetWarning,
    GenerationError,
    InputError,
    OverruledWarning,
    Penalty,
    Result,
    SettingsError,
    TextLogitsProcessor,
    apply_penalty,
    generate_text,
)
from schemadecode.errors import LoopError
from schemadecode.schema.grammars.load import ready_made_grammars
from schemadecode.text.vocabulary import vocabulary_of
from tests.samples import PARCEL
from tests.tiny import Scripted

LISTS = 'start: "[" (item ("," item)*)? "]"\nitem: start | WORD | "nil"\nWORD: /[a-c]{1,3}/\n%ignore " "'
INSERTS = r"""
start: ("INSERT crates (" value (", " value)* ");\n")+
value: "NULL" | /[0-9]+/ | /'[^'\n]*'/ | /[A-Za-z]+/
"""
WORDS = ["cat", "crate", "hat", "lid", "mat", "side", "late"]


def walks(engine, count=40, **keywords):
    """The texts that ended within their budget."""
    keywords = {"temperature": 1.5, "max_tokens": 120, "penalty": 1.3} | keywords
    outcomes = list(engine.generate_texts(["Go"] * count, seed=range(count), return_errors=True, **keywords))
    assert all(isinstance(each, Result | BudgetError) for each in outcomes), outcomes
    texts = [each.text for each in outcomes if isinstance(each, Result)]
    assert len(set(texts)) >= count // 4
    return texts


def favouring(tokenizer, marks, bias):
    """A random model has no wish to come to an end."""
    pieces = vocabulary_of(tokenizer).pieces
    liked = [tokenizer.eos_token_id, *(at for at, piece in enumerate(pieces) if piece and piece in marks)]
    return Penalty(1.3, logit_bias=dict.fromkeys(liked, bias))


@pytest.mark.parametrize(
    "regex",
    [
        r"\d{4}-\d{2}-\d{2}",
        r"^(cat|[a-c]{1,5})(, (cat|[a-c]{1,5})){0,4}$",
        r"https?://[a-z]{1,8}\.(com|org)/[^\s/]{0,6}\Z",
        r'"[é-ü\\]{1,4}"\n.{0,3}?x',
        r"\w{3}\W\s\S[^\d\W]\D[\d\s]",
        re.compile("[k-m]{2}.#", re.DOTALL),
    ],
)
def test_walks_match_their_regex(engine, regex):
    assert [text for text in walks(engine, regex=regex) if not re.fullmatch(regex, text)] == []


@pytest.mark.parametrize("grammar", [LISTS, ready_made_grammars()["arithmetic"].read_text("utf-8")])
def test_walks_parse_with_the_lark_package(engine, tokenizer, grammar):
    parser = lark.Lark(grammar)
    for text in walks(engine, grammar=grammar, penalty=favouring(tokenizer, [b"]", b")"], 1.5)):
        assert parser.parse(text).data == "start"


def is_sql(text):
    try:
        sqlite3.connect(":memory:").execute(text)
    except sqlite3.Error as error:
        return not re.search("syntax error|unrecognized token|incomplete input", str(error))
    return True


def test_walks_are_sql(engine, tokenizer):
    penalty = favouring(tokenizer, [b" ", b")", b"'", b'"', b"(", b",", b"*", b"="], 3.5)
    assert [text for text in walks(engine, 60, grammar="sql", penalty=penalty) if not is_sql(text)] == []
    assert not is_sql("SELECT FROM")


@pytest.mark.parametrize(
    "query",
    [
        "select distinct a.name, count(*) AS n from a left outer join b on a.id = b.id group by 1 having n>2",
        "WITH t AS (SELECT 1) SELECT t.* FROM t WHERE x NOT IN (1, 'it''s') OR y IS NULL LIMIT 5 OFFSET 1;",
        'SELECT CASE WHEN a - 1 < -2.5 THEN "b c" ELSE CAST(d AS TEXT) END FROM t ORDER BY a DESC, b',
        "SELECT fromage\nFROM (SELECT * FROM u) v WHERE a BETWEEN 1 AND 2 AND b LIKE 'x%' UNION ALL SELECT 1",
    ],
)
def test_usual_queries_pass_whole(wanting, query):
    assert is_sql(query) and wanting(query).generate_text("Go", grammar="sql", penalty=2).text == query


def test_walks_are_tables(engine, tokenizer):
    for text in walks(engine, grammar="csv", penalty=favouring(tokenizer, [b",", b"\n", b'"'], 4)):
        widths = set(map(len, csv.reader(io.StringIO(text, newline=""), strict=True)))
        assert len(widths) == 1 and widths.pop() >= 2, text


@pytest.mark.parametrize("choices", [["a", "ab", "", "abc"], ['"\\', "é\n", "<|end|>", "\x7f/"]])
def test_each_choice_can_be_made(wanting, choices):
    assert [wanting(each).generate_text("Go", choices=choices).text for each in choices] == choices


def scores_after(tokenizer, text, penalty=2, **keywords):
    """What each token loses after a text."""
    history, logits = tokenizer.encode(text), torch.zeros(len(tokenizer))
    plain, scored = (
        apply_penalty(logits, history, each, tokenizer=tokenizer, **keywords) for each in (1, penalty)
    )
    return lambda piece: float((plain - scored)[vocabulary_of(tokenizer).ids[piece]])


def test_only_what_a_pattern_leaves_open_is_penalised(tokenizer):
    lost = scores_after(tokenizer, "INSERT crates (NULL, Xq, 7, ", grammar=INSERTS)
    assert lost(b"X") > 1 and lost(b"q") > 1
    assert lost(b"N") == lost(b"7") == 0
    assert scores_after(tokenizer, "INSERT crates (NULL, Xq", grammar=INSERTS)(b",") == 0
    assert scores_after(tokenizer, "zq,yes,zq,", regex="((yes|[a-z]+),)+")(b"y") == 0
    assert scores_after(tokenizer, "zq,yes,z", regex="((yes|[a-z]+),)+")(b"q") > 1


def test_what_the_prompt_is_quoted_for_is_spared(tokenizer):
    for text, piece in (("Xq,k\n", b"X"), ("Xq,k\nX", b"q"), ("Xq,k\nXq,", b"X")):
        assert scores_after(tokenizer, text, grammar="csv", source="About Xq.")(piece) == 0
        assert scores_after(tokenizer, text, grammar="csv", source="Other.")(piece) > 1


def test_apply_penalty_masks_and_refuses(tokenizer):
    logits = torch.zeros(len(tokenizer))
    scores = apply_penalty(logits, tokenizer.encode("1"), 1.3, tokenizer=tokenizer, regex="1[ab]?")
    allowed = {tokenizer.decode(each) for each in np.flatnonzero(scores.isfinite())}
    assert allowed == {"a", "b", tokenizer.eos_token}
    with pytest.raises(InputError, match=r"history\[0\]"):
        apply_penalty(logits, tokenizer.encode("2"), 1.3, tokenizer=tokenizer, regex="1")
    with pytest.raises(SettingsError, match="need a tokenizer"):
        apply_penalty(logits, [], 1.3, regex="1")


@pytest.mark.parametrize(
    ("grammar", "row"),
    [("csv", "{0},{1},{2},yes\n"), (INSERTS, "INSERT crates ({0}, '{1}', NULL, {2});\n")],
    ids=["csv", "inserts"],
)
def test_a_table_of_50_rows_keeps_every_separator_and_keyword(wanting, grammar, row):
    table = "".join(row.format(at, WORDS[at % 7], at * at % 13) for at in range(50))
    # It is unsure enough that a penalty on any of its tokens would change that one.
    engine, keywords = wanting(table, strength=2.0), {"grammar": grammar, "max_tokens": 2000}
    result = engine.generate_text(f"Use yes and {' '.join(WORDS)}.", penalty=2, **keywords)
    assert (result.text, result.loops) == (table, ())
    keywords |= {"penalty": Penalty(2, exempt="none"), "loop_guard": False, "max_tokens": 150}
    (damaged,) = engine.generate_texts(["Go"], return_errors=True, **keywords)
    assert damaged.text[:100] != table[:100]


def test_rows_that_only_count_on_stay_as_far_as_a_prompt_could_mean(wanting):
    rows = [f"{at},user{at},{3 * at}\n" for at in range(1, 200)]
    assert wanting("".join(rows[:50])).generate_text("Go", grammar="csv", penalty=2).loops == ()
    for prompt, least in (("Go", 50), ("Write 90 rows.", 90)):
        result = wanting("".join(rows)).generate_text(prompt, grammar="csv", penalty=2)
        assert result.loops and least <= result.text.count("\n") < least + 20


@pytest.mark.parametrize(
    ("keywords", "start", "again", "whole"),
    [
        ({"grammar": "csv"}, "a,b\n", "the cat sat,the mat\n", "a,b\n(the cat sat,the mat\n){4,5}"),
        ({"regex": r".+(\n.+)*"}, "x", "\nThe crate arrived late", "x(\nThe crate arrived late){4,5}"),
        ({"grammar": INSERTS}, "", "INSERT crates (1, 'a');\n", r"(INSERT.*\n){4,6}"),
        ({"regex": "[a-z]+(, [a-z]+)*"}, "hat", ", crate", "hat(, crate){9,12}"),
        ({"regex": "[a-z ]+"}, "so", " the cat sat", "so( the| cat| sat){16,24}"),
    ],
)
def test_a_loop_ends_with_a_whole_round(wanting, keywords, start, again, whole):
    engine = wanting(start + again * 200)
    result = engine.generate_text("Go", penalty=1.3, **keywords)
    assert result.loops == ("",) and re.fullmatch(whole, result.text), result.text
    with pytest.raises(LoopError, match=r"set penalty=1\.3") as raised:
        engine.generate_text("Go", **keywords)
    assert raised.value.text.startswith(start + again * 4)


def test_a_loop_that_may_not_end_turns_off(undecided):
    mind = {"SELECT name" + ", salary" * count + " FROM t": 1.5**count for count in range(40)}
    result = undecided(mind).generate_text("Go", regex=r"SELECT \w+(, \w+)* FROM t", penalty=1.3)
    assert result.loops and re.fullmatch("SELECT name(, salary){8,10} FROM t", result.text)


def test_repeats_that_the_grammar_or_the_source_has_stay(wanting):
    fees = "bank charge,12.50 EUR\n" * 9
    for prompt, keywords in (
        ("Bank charge: 12.50 EUR. " * 9, {"grammar": "csv"}),
        ("Go", {"regex": r"(.+\n){9}"}),
    ):
        result = wanting(fees).generate_text(prompt, penalty=1.3, **keywords)
        assert (result.text, result.loops) == (fees, ())
    for penalty in (None, 1.3):
        assert (
            wanting("ab " * 400).generate_text("Go", regex="([a-z]b ){400}", penalty=penalty).text
            == "ab " * 400
        )
    assert wanting(fees).generate_text("Go", grammar="csv", penalty=1.3, loop_guard=False).text == fees


def test_a_budget_that_runs_out_is_an_error_with_the_text(wanting, tokenizer):
    engine, count = wanting("12345"), len(tokenizer.encode("12345"))
    assert engine.generate_text("Go", regex=r"\d+", max_tokens=count).text == "12345"
    with pytest.raises(BudgetError, match=f"max_tokens={count - 1}") as raised:
        engine.generate_text("Go", regex=r"\d+", max_tokens=count - 1)
    assert raised.value.text == "1234"
    with pytest.raises(BudgetError, match="context"):
        engine.generate_text("Go", regex="7{3000}")


def test_a_dead_end_is_an_error_with_the_text(wanting):
    with pytest.raises(GenerationError, match="dead end") as raised:
        wanting("bq").generate_text("Go", grammar='start: "a" | /b|c/ never\nnever: never "x"')
    assert raised.value.text == "b"


def test_a_word_that_the_grammar_cuts_is_flagged(wanting):
    with pytest.warns(OverruledWarning):
        assert generate_text(wanting("123-4"), "Go", regex=r"\d\d-\d")[:3] == "12-"
    assert wanting("12-4").generate_text("Go", regex=r"\d\d-\d").overruled == ()
    assert wanting("cat,").generate_text("Go", regex="[a-z]+,[a-z]").overruled
    assert not wanting("cat").generate_text("Go", regex="[a-z]+;").overruled
    assert wanting("the cat").generate_text("Go", choices=["yes", "no"]).overruled
    assert not wanting("yes").generate_text("Go", choices=["Yes", "No"]).overruled


def test_a_free_text_says_when_it_was_cut(wanting):
    assert generate_text(wanting("the cat sat"), "Go") == "the cat sat"
    with pytest.warns(BudgetWarning):
        assert generate_text(wanting("the cat sat"), "Go", max_tokens=1) == "the"


def test_streams_seeds_and_json_share_one_batch(engine):
    keywords = {"regex": "[a-zé]{20}", "temperature": 1, "penalty": 1.3, "seed": 3}
    alone, record = engine.generate_text("Go", **keywords), engine.generate(PARCEL, "Go", max_tokens=80)
    updates = list(engine.stream_text("Go", **keywords))
    assert len(updates) > 1 and "".join(each.text for each in updates) == alone.text
    assert alone.text.startswith(updates[0].value) and updates[-1].result == alone
    assert engine.generate_text("Go", **keywords | {"seed": 4}).text != alone.text

    async def together():
        shared = AsyncEngine(engine)

        async def streamed():
            return [each async for each in shared.stream_text("Go", **keywords)][-1].result

        failing = shared.generate_text("Go", grammar='start: /b|c/ never\nnever: never "x"')
        calls = (
            shared.generate_text("Go", **keywords),
            streamed(),
            shared.generate(PARCEL, "Go", max_tokens=80),
        )
        return await asyncio.gather(*calls, failing, return_exceptions=True)

    *results, failure = asyncio.run(together())
    assert results == [alone, alone, record] and isinstance(failure, GenerationError)


def test_a_slow_grammar_fails_alone(wanting, monkeypatch):
    monkeypatch.setattr("schemadecode.grammar.text_guide._TOKEN_SECONDS", -1.0)
    with pytest.raises(GenerationError, match="too much work") as raised:
        wanting("12345").generate_text("Go", regex=r"\d+")
    assert raised.value.text


def test_reasoning_examples_and_what_the_prompt_shows(wanting):
    result = wanting("hm</think>no").generate_text("Go", choices=["yes", "no"], reasoning_end="</think>")
    assert (result.reasoning, result.text) == ("hm", "no")
    engine = wanting("7")
    bare, shown, taught = (
        engine.generate_text("Go", regex=r"\d", **each).prompt_tokens
        for each in ({}, {"show_schema": True}, {"examples": [("Count", "4")]})
    )
    assert bare < taught and bare < shown
    assert engine.generate_text("Go", choices=["7", "8"]).prompt_tokens > bare
    with pytest.raises(SettingsError, match="example 2 does not fit"):
        engine.generate_text("Go", regex=r"\d", examples=[("a", "4"), ("b", "44")])


@pytest.mark.parametrize(
    "given", [{"grounded": True}, {"on_budget": "close"}, {"indent": 2}, {"regexp": "a"}]
)
def test_a_keyword_without_effect_is_refused(engine, given):
    with pytest.raises(SettingsError, match=next(iter(given))):
        engine.generate_text("Go", choices=["a"], **given)


@pytest.mark.parametrize("arguments", [{}, {"num_beams": 2}, {"do_sample": True}])
def test_the_processor(model, tokenizer, engine, arguments):
    regex = r"name: [a-z]{12}; size: \d{2}"
    processor = TextLogitsProcessor(tokenizer, penalty=1.3, max_tokens=60, regex=regex)
    inputs = tokenizer.apply_chat_template(
        [{"role": "user", "content": "Go"}], add_generation_prompt=True, return_tensors="pt"
    )
    sequences = model.generate(
        **inputs, logits_processor=[processor], **processor.generate_kwargs, **arguments
    )
    (result,) = processor.results(sequences)
    assert re.fullmatch(regex, result.text)
    assert tokenizer.decode(sequences[0, result.prompt_tokens :], skip_special_tokens=True) == result.text
    if not arguments:
        source = tokenizer.decode(inputs["input_ids"][0], skip_special_tokens=True)
        assert result.text == engine.generate_text("Go", regex=regex, penalty=1.3, source=source).text


def test_the_processor_ends_a_loop(tokenizer):
    model = Scripted(tokenizer, "the cat sat,the mat\n" * 50)
    processor, tokens = TextLogitsProcessor(tokenizer, 1.3, grammar="csv"), tokenizer.encode("assistant\n")
    while tokens[-1] != tokenizer.eos_token_id:
        ids = torch.tensor([tokens])
        tokens.append(int(processor(ids, model(ids).logits[:, 0]).argmax()))
    (result,) = processor.results([tokens])
    assert result.loops and result.text.count("\n") in (4, 5)


def test_the_command(cli, model_folder):
    def run(*arguments):
        return cli("generate", "Go", "--model", model_folder, *arguments)

    assert re.fullmatch(r"[0-9]{3}\n", run("--regex", "[0-9]{3}")[1])
    assert run("--choice", "yes", "--choice", "no")[1] in ("yes\n", "no\n")
    assert run("--grammar", 'root ::= "a" "b"')[:2] == (0, "ab\n")
    for arguments, message in [
        (["--grammar", "sq"], "ready-made"),
        (["--regex", "a", "--schema", "event"], "only one"),
    ]:
        code, _, said = run(*arguments)
        assert code == 2 and message in said


def test_a_row_that_was_written_is_less_likely_again_unless_the_source_has_it(undecided):
    engine = undecided({"cat,mat\ncat,mat\n": 6, "cat,mat\nlid,side\n": 1})
    assert engine.generate_text("Go", grammar="csv", penalty=1.01).text == "cat,mat\nlid,side\n"
    for prompt, penalty in (("The cat, the mat.", 1.01), ("Go", None)):
        assert engine.generate_text(prompt, grammar="csv", penalty=penalty).text == "cat,mat\ncat,mat\n"
