import copy
import json

import outlines
import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from schemadecode import (
    BudgetError,
    BudgetWarning,
    Engine,
    GenerationError,
    InputError,
    JsonLogitsProcessor,
    Penalty,
    PenaltyLogitsProcessor,
    SchemaError,
    SettingsError,
    generate_json,
)
from tests.samples import COUNTS, PARCEL, TEXT, parse_valid, record
from tests.tiny import Scripted, make_model

pytestmark = pytest.mark.filterwarnings("ignore::schemadecode.BudgetWarning")

PROMPTS = ['The crate {"name": "the cat", "kind": null, "name": "the cat"} arrived.', "Late."]
PENALTY = Penalty(1.3, frequency=0.3, dry_multiplier=0.8)


def chat(prompt):
    return [{"role": "user", "content": prompt}]


@pytest.fixture(scope="module")
def padding(tokenizer):
    padded = copy.deepcopy(tokenizer)
    padded.pad_token, padded.padding_side = "<|stop|>", "left"
    return padded


@pytest.fixture
def run(model, padding):
    def generate(processor, prompts=PROMPTS, model=model, **arguments):
        inputs = padding.apply_chat_template(
            list(map(chat, prompts)), add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        arguments = processor.generate_kwargs | {"pad_token_id": padding.pad_token_id} | arguments
        sequences = model.generate(**inputs, logits_processor=[processor], **arguments)
        return sequences, padding.batch_decode(
            sequences[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )

    return generate


MODES = {
    "greedy": {},
    "sampling": {"do_sample": True, "top_k": 0, "temperature": 1.5},
    "several sequences": {"do_sample": True, "num_return_sequences": 3},
    "beams": {"num_beams": 3},
    "several beams": {"num_beams": 4, "num_return_sequences": 2},
    "sampled beams": {"num_beams": 3, "do_sample": True},
    "with the host's bans": {"no_repeat_ngram_size": 1, "min_new_tokens": 45},
}


@pytest.mark.slow
@pytest.mark.parametrize("schema", [PARCEL, COUNTS])
@pytest.mark.parametrize("mode", MODES)
def test_every_mode_gives_valid_output(run, padding, mode, schema):
    torch.manual_seed(0)
    processor = JsonLogitsProcessor(schema, padding, PENALTY, max_tokens=48)
    sequences, texts = run(processor, **MODES[mode])
    assert len(texts) == 2 * MODES[mode].get("num_return_sequences", 1)
    assert [parse_valid(schema, text) for text in texts] == [
        each.value for each in processor.results(sequences)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("schema", [PARCEL, COUNTS])
@pytest.mark.parametrize("draft", ["lookup", "model"])
def test_assisted_decoding_changes_nothing(run, padding, schema, draft):
    assistant = make_model(padding, num_hidden_layers=1)
    arguments = {"assistant_model": assistant} if draft == "model" else {"prompt_lookup_num_tokens": 4}
    processor = JsonLogitsProcessor(schema, padding, PENALTY, max_tokens=48)
    assisted = processor.results(run(processor, PROMPTS[:1], **arguments)[0])
    assert assisted == processor.results(run(processor, PROMPTS[:1])[0])
    parse_valid(schema, run(processor, PROMPTS[:1], do_sample=True, **arguments)[1][0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "penalty", [None, PENALTY, Penalty(1.5, presence=1, count_prompt=True, exempt="none")]
)
@pytest.mark.parametrize("schema", [PARCEL, COUNTS, TEXT])
def test_the_three_routes_agree_and_padding_changes_nothing(run, model, padding, schema, penalty):
    processor = JsonLogitsProcessor(schema, padding, penalty, max_tokens=48)
    sequences, texts = run(processor)
    wrapped = outlines.from_transformers(model, copy.deepcopy(padding))
    generator = outlines.Generator(wrapped, processor=processor)
    for prompt, text, result in zip(PROMPTS, texts, processor.results(sequences), strict=True):
        own = Engine((model, padding)).generate(schema, chat(prompt), penalty=penalty, max_tokens=48)
        assert (result.tokens, result.closed, result.loops) == (own.tokens, own.closed, own.loops)
        assert generator(prompt, **processor.generate_kwargs) == text == own.text
        assert generate_json(wrapped, schema, chat(prompt), penalty=penalty, max_tokens=48) == own.value


def test_each_prompt_may_have_its_own_schema(run, padding):
    processor = JsonLogitsProcessor([COUNTS, list[bool]], padding, max_tokens=30)
    sequences, texts = run(processor, ["same", "same"], num_beams=2)
    parse_valid(COUNTS, texts[0])
    parse_valid({"type": "array", "items": {"type": "boolean"}}, texts[1])
    assert isinstance(processor.results(sequences)[1].value, list)
    with pytest.raises(InputError, match="2 schemas for a batch of 3 rows"):
        run(processor, ["a", "b", "c"])


@pytest.mark.slow
def test_no_state_leaks_between_calls(run, model, padding):
    processor = JsonLogitsProcessor(PARCEL, padding, PENALTY, max_tokens=48)
    first = run(processor)[1]
    sequences, _ = run(processor, ["Another."])
    assert run(processor)[1] == first
    run(processor, ["Another."])
    next_turn = torch.cat([sequences, torch.tensor([padding.encode("\nAnd the next?")])], 1)
    answer = model.generate(next_turn, logits_processor=[processor], **processor.generate_kwargs)
    parse_valid(PARCEL, padding.decode(answer[0, next_turn.shape[1] :], skip_special_tokens=True))


@pytest.mark.slow
def test_a_pipeline(model, padding):
    processor = JsonLogitsProcessor(PARCEL, padding, 1.3, max_tokens=48)
    pipeline = transformers.pipeline("text-generation", copy.deepcopy(model), tokenizer=padding, device="cpu")
    arguments = {"logits_processor": [processor], "return_full_text": False, **processor.generate_kwargs}
    outputs = pipeline([*PROMPTS, "Third."], batch_size=2, **arguments)
    assert len([parse_valid(PARCEL, each["generated_text"]) for (each,) in outputs]) == 3


def test_its_arguments_turn_the_models_own_penalty_off(run, model, padding):
    penalising = copy.deepcopy(model)
    penalising.generation_config.repetition_penalty = 5.0
    processor = JsonLogitsProcessor(TEXT, padding, max_tokens=30)
    assert run(processor, model=penalising)[1] == run(processor)[1]
    assert run(processor, repetition_penalty=5.0)[1] != run(processor)[1]


def test_wide_logits_and_several_end_tokens(run, padding):
    wide = make_model(padding, vocab_size=len(padding) + 50)
    processor = JsonLogitsProcessor(TEXT, padding, max_tokens=30, eos_token_id=[1])
    assert processor.generate_kwargs["eos_token_id"] == [padding.eos_token_id, 1]
    sequences, _ = run(processor, model=wide, do_sample=True, top_k=0, num_return_sequences=4)
    assert sequences.max() < len(padding)
    assert len(processor.results(sequences)) == 8


def test_a_forced_ending_warns_and_a_cut_raises(run, padding):
    processor = JsonLogitsProcessor(TEXT, padding, max_tokens=5)
    with pytest.warns(BudgetWarning):
        assert processor.results(run(processor, PROMPTS[:1])[0])[0].finish == "closed"
    unbounded = JsonLogitsProcessor(PARCEL, padding)
    with pytest.raises(BudgetError, match=r"max_new_tokens.*the shortest document takes 23"):
        run(unbounded, max_new_tokens=5)


def test_a_loop_is_broken_as_in_our_own_loop(tokenizer):
    scripted = Scripted(tokenizer, json.dumps("the cat sat on the mat, " * 40))
    processor = JsonLogitsProcessor(TEXT, tokenizer, 1.3, max_tokens=150)
    tokens = torch.tensor([tokenizer.encode("<|start|>assistant\n")])
    while tokens[0, -1] != tokenizer.eos_token_id:
        tokens = torch.cat([tokens, processor(tokens, scripted(tokens).logits[:, 0]).argmax(1, True)], 1)
    own = Engine((scripted, tokenizer)).generate(TEXT, penalty=1.3, max_tokens=150)
    (result,) = processor.results(tokens)
    assert (result.text, result.loops) == (own.text, ("",))


def test_reasoning_comes_first(run, padding):
    processor = JsonLogitsProcessor(
        PARCEL, padding, max_tokens=48, reasoning_end="</think>", reasoning_tokens=5
    )
    sequences, texts = run(processor)
    for text, result in zip(texts, processor.results(sequences), strict=True):
        assert text.endswith("</think>" + result.text)


def test_bad_input(tokenizer):
    with pytest.raises(SettingsError, match="takes no temperature"):
        JsonLogitsProcessor(TEXT, tokenizer, temperature=0.5)
    with pytest.raises(SchemaError):
        JsonLogitsProcessor({"type": "text"}, tokenizer)
    with pytest.raises(BudgetError):
        JsonLogitsProcessor(PARCEL, tokenizer, max_tokens=3)
    with pytest.raises(GenerationError, match="NaN"):
        JsonLogitsProcessor(True, tokenizer)(torch.tensor([[5]]), torch.full((1, len(tokenizer)), torch.nan))


class Counting(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, given=(), named=None):
        self.count += 1
        return function(*given, **named or {})


@pytest.mark.parametrize("kind", [JsonLogitsProcessor, PenaltyLogitsProcessor])
def test_the_tensor_operations_of_a_step_do_not_grow_with_the_rows(tokenizer, kind):
    def operations(rows):
        processor = (
            kind(True, tokenizer, PENALTY) if kind is JsonLogitsProcessor else kind(PENALTY, tokenizer)
        )
        ids, scores = 10 + torch.arange(rows)[:, None], torch.randn(rows, len(tokenizer))
        with Counting() as seen:
            processor(ids, scores)
        return seen.count

    assert 10 < operations(4) == operations(64) < 200


def test_it_steers_flags_and_spares_copies_as_the_engine_does(padding, tokenizer):
    def result(text, schema, prompt, **settings):
        processor = JsonLogitsProcessor(schema, padding, max_tokens=40, **settings)
        model, tokens = (
            Scripted(tokenizer, text),
            padding.apply_chat_template(chat(prompt), add_generation_prompt=True, return_tensors="pt")[
                "input_ids"
            ],
        )
        while tokens[0, -1] != tokenizer.eos_token_id:
            tokens = torch.cat([tokens, processor(tokens, model(tokens).logits[:, 0]).argmax(1)[:, None]], 1)
        return processor.results(tokens)[0]

    ended = result('{"x": 98.6}', record(x={"type": "integer"}), "98.6")
    assert (ended.value, ended.overruled) == ({"x": 98}, ("/x",))
    assert result('{"x": "crates"}', record(x={"const": "crate"}), "x").overruled == ("/x",)
    twice = {"a": "zq zq", "b": "zq zq"}
    assert (
        result(json.dumps(twice), record(a=TEXT, b=TEXT), "zq zq", penalty=Penalty(presence=50)).value
        == twice
    )
    assert result('"zq"', TEXT | {"x-quote": True}, "x", source="a zq").spans == {"": (2, 4)}


def test_what_needs_the_engine_is_refused_by_name(padding):
    for name, value in (("grounded", True), ("allowance", 0.0), ("examples", [])):
        with pytest.raises(SettingsError, match=f"takes no {name}"):
            JsonLogitsProcessor(TEXT, padding, **{name: value})
    with pytest.raises(InputError, match="give `source`"):
        JsonLogitsProcessor(TEXT | {"x-quote": True}, padding)


def test_generate_needs_no_arguments_from_the_processor(tokenizer, padding):
    plain, own = make_model(tokenizer), make_model(tokenizer)
    own.generation_config.repetition_penalty = 1.8
    inputs = padding(PROMPTS, padding=True, return_tensors="pt")
    for new in (
        lambda: JsonLogitsProcessor(PARCEL, padding, 1.3),
        lambda: PenaltyLogitsProcessor(1.3, padding),
    ):
        first, second = (
            each.generate(**inputs, logits_processor=[new()], max_new_tokens=50) for each in (plain, own)
        )
        assert first.tolist() == second.tolist()
    processor = JsonLogitsProcessor(PARCEL, padding)
    for result in processor.results(own.generate(**inputs, logits_processor=[processor], max_new_tokens=40)):
        parse_valid(PARCEL, result.text)
    with pytest.raises(BudgetError, match="max_new_tokens"):
        plain.generate(**inputs, logits_processor=[JsonLogitsProcessor(TEXT | {"minLength": 200}, padding)])
    own.generation_config.no_repeat_ngram_size = 2
    with pytest.raises(SettingsError, match="no_repeat_ngram_size=2 cannot be undone"):
        own.generate(**inputs, logits_processor=[processor], max_new_tokens=40)


def test_a_prompt_that_goes_on_from_the_last_output_is_a_new_call(model, padding):
    processor, inputs = (
        JsonLogitsProcessor(PARCEL, padding),
        padding(PROMPTS[1], return_tensors="pt").input_ids,
    )
    first = model.generate(inputs, logits_processor=[processor], max_new_tokens=40)
    longer = first[:, : inputs.shape[1] + 5]
    second = model.generate(longer, logits_processor=[processor], max_new_tokens=40)
    parse_valid(PARCEL, padding.decode(second[0, longer.shape[1] :], skip_special_tokens=True))
