import json
import random

import pytest
import torch

from schemadecode import Engine, JsonLogitsProcessor, Penalty
from schemadecode.decoding.repetition.sameness import gist
from tests.samples import TEXT, record
from tests.tiny import Scripted, Undecided

NAMES = {"type": "array", "items": TEXT}
PETS = {"type": "array", "items": record(name=TEXT, age={"type": "integer"})}


def mind(*answers, **layout):
    """Each answer is a tenth as likely as the one before."""
    return {json.dumps(each, **layout): 0.1**rank for rank, each in enumerate(answers)}


def pets(*names):
    return [{"name": name, "age": 2} for name in names]


@pytest.mark.parametrize(
    "again", ["bull dog", "Bull Dog", "bulldog", "bull dog (2)", "bull dog 2", "2. bull dog"]
)
@pytest.mark.parametrize("more", [{}, {"uniqueItems": True}, {"minItems": 3}])
def test_a_repeat_loses_to_the_models_next_best(undecided, again, more):
    engine = undecided(mind(["bull dog", again, "pug"], ["bull dog", "boxer", "pug"]))
    result = engine.generate(NAMES | more, "Go.", penalty=1.01)
    assert result.value == ["bull dog", "boxer", "pug"]


@pytest.mark.parametrize("settings", [{}, {"indent": 2}, {"confidence": True}, {"allowance": 1}])
def test_so_does_a_record_inside_an_object(undecided, settings):
    first, second = ({"pets": pets("rex", name), "note": "ok"} for name in ("rex", "tom"))
    engine = undecided(mind(first, second, indent=settings.get("indent")))
    result = engine.generate(record(pets=PETS, note=TEXT), "Go.", penalty=1.01, **settings)
    assert result.value == second


@pytest.mark.parametrize("again", ["colour", "Colour", "colour_2"])
def test_so_does_a_free_key(undecided, again):
    texts = {f'{{"colour": 1, "{again}": 2}}': 1.0, '{"colour": 1, "size": 2}': 0.1}
    assert undecided(texts).generate({"type": "object"}, "Go.", penalty=1.01).value == {
        "colour": 1,
        "size": 2,
    }


def test_a_name_with_a_counter_loses_unless_the_model_is_sure(undecided):
    engine = undecided({'["gem 1", "gem 2"]': 1.0, '["gem 1", "opal"]': 0.015})
    assert engine.generate(NAMES, "Go.", penalty=1.01).value == ["gem 1", "opal"]


def test_a_repeat_is_not_mended_at_its_last_token(undecided):
    engine = undecided(mind(["lid", "lid"], ["lid", "box"], ["lid", "lid of tin"]))
    assert engine.generate(NAMES | {"uniqueItems": True}, "Go.", penalty=1.01).value == ["lid", "box"]


def test_with_nothing_new_a_list_ends_where_it_may_and_says_so_where_it_may_not(undecided):
    engine = undecided(mind(["tin", "lid", "lid", "lid"]))
    ended = engine.generate(NAMES, "Go.", penalty=1.3)
    assert (ended.value, ended.loops, ended.finish) == (["tin", "lid"], ("",), "complete")
    filled = engine.generate(NAMES | {"minItems": 4, "maxItems": 4}, "Go.", penalty=1.3, max_tokens=80)
    assert (len(filled.value), filled.loops[0]) == (4, "")


@pytest.mark.parametrize(
    ("prompt", "value"),
    [
        ("Go.", ["Apollo 11", "Apollo 12", "C", "C#", "-5 m", "5 m"]),
        ("Go.", ["N/A", "N/A", "", "", "12", "12"]),
        ("Go.", ["Day 1", "Day 2", "Day 3"]),
        ("Go.", ["/tests/", "/Tests/"]),
        ("Go.", ["North Carolina", "North Dakota"]),
        ("Say yes or no to each.", ["yes", "yes", "no", "yes"]),
        ("tea, bun, tea", ["tea", "bun", "tea"]),
    ],
)
def test_honest_repeats_stay(wanting, prompt, value):
    result = wanting(json.dumps(value)).generate(NAMES, prompt, penalty=1.3, show_schema=False)
    assert (result.value, result.loops) == (value, ())


def test_examples_show_that_a_list_may_repeat(wanting):
    engine, examples = wanting('["noun", "noun"]'), [("red tin lid", ["adj", "noun", "noun"])]
    assert engine.generate(NAMES, "box top", penalty=1.3, examples=examples).value == ["noun", "noun"]


@pytest.mark.parametrize("times", [1, 2, 3])
def test_a_quote_comes_no_more_often_than_the_source_has_it(undecided, times):
    engine = undecided(mind(["cat"] * 30))
    result = engine.generate(NAMES, "the cat sat. " * times, grounded=True, penalty=1.3)
    assert (result.value, result.loops) == (["cat"] * times, ("",))
    assert len(set(result.spans.values())) == times


def test_with_no_guard_nothing_is_taken_back(undecided):
    engine = undecided(mind(["lid", "lid"], ["lid", "box"]))
    assert engine.generate(NAMES, "Go.", penalty=1.01, loop_guard=False).value == ["lid", "lid"]


@pytest.mark.parametrize("seed", range(8))
def test_a_stream_takes_nothing_back_and_the_document_fits_its_budget(undecided, seed):
    draws = random.Random(seed)
    words = ["tin", "lid", "box", "tin lid"]
    answers = [[{"tags": draws.choices(words, k=3)} for _ in range(3)] for _ in range(6)]
    schema = {"type": "array", "items": record(tags=NAMES | {"minItems": draws.choice([0, 2])})}
    settings = {"max_tokens": draws.choice([25, 90]), "temperature": draws.choice([0, 1]), "seed": seed}
    settings |= draws.choice([{}, {"confidence": True}, {"grounded": True}])
    engine = undecided({json.dumps(each): draws.random() for each in answers})
    updates = list(engine.stream(schema, "tin lid box", penalty=1.3, **settings))
    result = updates[-1].result
    assert "".join(each.text for each in updates) == result.text
    assert len(result.tokens) <= settings["max_tokens"]
    assert result == engine.generate(schema, "tin lid box", penalty=1.3, **settings)


def test_the_plug_in_looks_ahead(tokenizer):
    model = Undecided(tokenizer, mind(["lid", "lid"], ["lid", "box"]))
    processor = JsonLogitsProcessor(NAMES, tokenizer, penalty=1.01, max_tokens=30, source="")
    tokens = torch.tensor([tokenizer.encode("user\nGo.\nassistant\n")])
    while tokens[0, -1] != tokenizer.eos_token_id:
        scores = processor(tokens, model(tokens).logits[:, -1])
        tokens = torch.cat([tokens, scores.argmax(1, keepdim=True)], 1)
    assert processor.results(tokens)[0].value == ["lid", "box"]


def test_a_text_does_not_end_just_because_its_end_is_spared(undecided):
    engine = undecided({'"the cat and the cat sat"': 1.0, '"the cat and the"': 0.2})
    settings = {"penalty": Penalty(presence=3), "source": ""}
    assert engine.generate(TEXT, "Go.", **settings, loop_guard=False).value == "the cat and the"
    assert engine.generate(TEXT, "Go.", **settings).value == "the cat and the cat sat"


def test_a_phrase_that_comes_again_loses_unless_the_model_is_sure(undecided, tokenizer):
    start = "we went down to the quay in the rain, and then we went down to the quay"
    texts = [start + " in the rain", start + ", by night"]
    assert undecided(mind(*texts)).generate(TEXT, "Go.", penalty=1.01).value == texts[1]
    table = "".join(f"| {name} | not there now | there after | keep |\n" for name in "abcde")
    engine = Engine((Scripted(tokenizer, json.dumps(table), 15.0), tokenizer))
    assert engine.generate(TEXT, "Go.", penalty=1.3).value == table
    assert engine.generate(TEXT, "Go.", penalty=Penalty(1.3, dry_multiplier=0.8), max_tokens=150).loops


def test_a_bracket_that_expects_a_line_break_still_opens_a_plain_item(undecided):
    texts = {'{"tags": [\n"lid"]}': 1.0, '{"tags": ["lid"]}': 0.1}
    assert undecided(texts).generate(record(tags=NAMES | {"minItems": 1}), "Go.").value == {"tags": ["lid"]}


def test_records_differ_by_their_numbers():
    assert gist(b'{"a": "x", "n": 1}') != gist(b'{"a": "x", "n": 2}')


def test_a_guard_that_refuses_the_preferred_side_does_not_stall_the_search(undecided):
    line = {"name": "toast and jam", "amount": 28000}
    item = record(name=TEXT, amount={"type": "integer"})
    schema = record(items={"type": "array", "items": item}, total={"type": ["integer", "null"]})
    engine = undecided({json.dumps({"items": [line] * count, "total": None}): 1 / count for count in (3, 9)})
    result = engine.generate(schema, "toast and jam 28000\n" * 2, grounded=True, penalty=1.3, timeout=20)
    assert result.value["items"] == [line] * 2


FEE = record(day={"type": "string", "format": "date"}, fee={"type": "number"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("item", "values", "source"),
    [
        (FEE, [{"day": "2025-03-14", "fee": 2.5}] * 3, "14 March 2025 2.50\n" * 3),
        (PETS["items"], pets("rex", "rex", "tom", "rex"), "rex 2\nrex 2\ntom 2\nrex 2"),
        ({"type": "integer"}, [0] * 80, "Rain: " + "0 " * 80),
        ({"type": "integer"}, list(range(1, 81)), "Seats: " + ", ".join(map(str, range(1, 81)))),
        ({"type": "number"}, [1.5, 2.5] * 20, "1.50; 2.50; " * 20),
        ({"type": "boolean"}, [True] * 20, "yes\n" * 20),
        ({"enum": ["noun", "verb"]}, ["noun"] * 30, "cat " * 30),
    ],
)
def test_what_the_source_repeats_comes_as_often(wanting, item, values, source):
    engine, schema = wanting(json.dumps(values), strength=20), {"type": "array", "items": item}
    result = engine.generate(schema, source, grounded=True, penalty=1.3, show_schema=False)
    assert (result.value, result.loops, result.finish) == (values, (), "complete")


@pytest.mark.parametrize(("word", "times"), [("train", 1), ("trains", 3)])
def test_one_word_of_the_prompt_is_no_set_of_labels(undecided, word, times):
    engine = undecided(mind([word] * 9))
    result = engine.generate(NAMES, "List all the words that have to do with trains.", penalty=1.3)
    assert (result.value, result.loops) == ([word] * times, ("",))
