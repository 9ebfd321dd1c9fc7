import copy
import json
from itertools import count, islice

import pytest
import torch
import transformers

from schemadecode import (
    Engine,
    GenerationError,
    InputError,
    ModelError,
    Penalty,
    SchemaError,
    SettingsError,
    compile_schema,
    generate_json,
)
from schemadecode.engine import runtime_of
from schemadecode.grammar.backends.guidance import GuidanceEngine
from schemadecode.schema.load.bundled import ready_made
from tests.samples import COUNTS, PARCEL, TEXT, parse_valid
from tests.tiny import make_model

pytestmark = pytest.mark.filterwarnings("ignore::schemadecode.BudgetWarning")

ESSAY = {"type": "string", "minLength": 150}


def with_logits(model, change):
    twin = copy.deepcopy(model)
    twin.lm_head.register_forward_hook(lambda _, __, logits: change(logits))
    return twin


def test_every_kind_of_model_and_schema_gives_the_same(model, tokenizer, model_folder, engine, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(PARCEL))
    loaded = transformers.AutoModelForCausalLM.from_pretrained(model_folder)
    expected = parse_valid(PARCEL, engine.generate(PARCEL, max_tokens=40).text)
    for each in (model_folder, loaded, (model, tokenizer), engine):
        assert generate_json(each, PARCEL, max_tokens=40) == expected
    for schema in (json.dumps(PARCEL), tmp_path / "schema.json", str(tmp_path / "schema.json")):
        assert generate_json(engine, schema, max_tokens=40) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ready_made())
def test_ready_made_schemas(engine, name):
    text = engine.generate(name, max_tokens=150, temperature=1, seed=0).text
    assert parse_valid(json.loads(ready_made()[name].read_text()), text)


def test_text_prompts_are_shown_the_schema_and_messages_are_not(engine):
    def length(prompt, **settings):
        return engine.generate({"const": 1}, prompt, **settings).prompt_tokens

    messages = [{"role": "user", "content": "Go."}]
    assert (
        length("Go.")
        == length(messages, show_schema=True)
        > length(messages)
        == length("Go.", show_schema=False)
    )


def test_a_model_with_no_chat_template(model, tokenizer):
    plain = copy.deepcopy(tokenizer)
    plain.chat_template = None
    result = Engine((model, plain)).generate(COUNTS, "Go.", show_schema=False, max_tokens=30)
    assert (result.prompt_tokens, len(result.value) >= 2) == (len(tokenizer.encode("Go.")), True)


@pytest.mark.slow
@pytest.mark.parametrize("temperature", [0, 1])
def test_a_shift_of_all_logits_changes_no_token_though_it_does_under_ctrl(model, tokenizer, temperature):
    def tokens(shift, form):
        engine = Engine((with_logits(model, lambda logits: logits + shift), tokenizer))
        penalty = Penalty(1.3, presence=0.1, form=form, count_prompt=True)
        return engine.generate(ESSAY, penalty=penalty, max_tokens=160, temperature=temperature, seed=0).tokens

    assert tokens(-8, "normalized") == tokens(8, "normalized")
    assert tokens(0, "ctrl") != tokens(8, "ctrl")


@pytest.mark.slow
def test_a_penalty_of_one_changes_nothing_and_nor_does_the_models_own(model, tokenizer, engine):
    penalising = copy.deepcopy(model)
    penalising.generation_config.repetition_penalty = 5.0
    plain = engine.generate(ESSAY, max_tokens=160)
    assert engine.generate(ESSAY, max_tokens=160, penalty=1.0) == plain
    assert Engine((penalising, tokenizer)).generate(ESSAY, max_tokens=160) == plain
    assert engine.generate(ESSAY, max_tokens=160, penalty=5.0) != plain


def test_a_seed_belongs_to_its_request(engine):
    def texts(prompts, **settings):
        return [
            each.text
            for each in engine.generate_many(TEXT, prompts, temperature=1, max_tokens=20, **settings)
        ]

    assert texts(["a", "b", "c"], seed=1) == texts(["c", "b", "a"], seed=1, batch_size=1)[::-1]
    assert texts(["a", "a"], seed=[1, 2]) == texts(["a"], seed=1) + texts(["a"], seed=2)
    assert len({*texts(["a", "a"]), *texts(["a", "a"], seed=[1, 2])}) == 4


def test_generate_many_is_lazy_and_keeps_order_and_errors(engine):
    endless = (f"prompt {number}" for number in count())
    assert len(list(islice(engine.generate_many(True, endless, max_tokens=4, batch_size=2), 3))) == 3
    outcomes = list(engine.generate_many(TEXT, ["a", 5, "z" * 3000, "b"], max_tokens=9, return_errors=True))
    assert [type(each).__name__ for each in outcomes] == ["Result", "InputError", "InputError", "Result"]
    assert outcomes[3] == engine.generate(TEXT, "b", max_tokens=9)


def test_logits_wider_than_the_tokenizer_are_never_sampled(tokenizer):
    wide = make_model(tokenizer, vocab_size=len(tokenizer) + 77)
    favouring = with_logits(
        wide, lambda logits: logits + 50 * (torch.arange(logits.shape[-1]) >= len(tokenizer))
    )
    result = Engine((favouring, tokenizer)).generate(TEXT, temperature=1, seed=0, max_tokens=30)
    assert max(result.tokens) < len(tokenizer)


def test_every_end_token_of_the_generation_config_ends_a_document(model, tokenizer):
    stop = tokenizer.convert_tokens_to_ids("<|stop|>")
    eager = with_logits(model, lambda logits: logits + 50 * (torch.arange(logits.shape[-1]) == stop))
    schema = {"type": "integer", "minimum": 1}
    assert len(Engine((eager, tokenizer)).generate(schema).tokens) > 1
    eager.generation_config.eos_token_id = [tokenizer.eos_token_id, stop]
    assert len(Engine((eager, tokenizer)).generate(schema).tokens) == 1


@pytest.mark.parametrize(
    ("dtype", "kernel"), [("float16", "numba"), ("bfloat16", "numba"), ("float32", "torch")]
)
def test_dtypes_and_kernels(model_folder, dtype, kernel):
    engine = Engine(model_folder, dtype=dtype, kernel=kernel, device="cpu")
    assert runtime_of(engine).model.module.dtype == getattr(torch, dtype)
    parse_valid(PARCEL, engine.generate(PARCEL, penalty=1.3, temperature=1, top_p=0.9, max_tokens=40).text)


def test_confidence_is_given_for_each_field(wanting):
    text = '{"name": "x", "kind": null, "weight": 1, "tags": ["y"]}'
    sure, unsure = (
        wanting(text, strength=each).generate(PARCEL, confidence=True).confidence for each in (30, 1)
    )
    assert sure.keys() == unsure.keys() == {"/name", "/kind", "/weight", "/tags/0"}
    assert all(0 <= unsure[pointer] < sure[pointer] <= 1 for pointer in sure)


def test_a_stream_never_takes_anything_back(wanting):
    value = {"name": 'é😀 "q"', "kind": "crate", "weight": 12.5, "tags": ["ab", "c"]}
    updates = list(wanting(json.dumps(value, ensure_ascii=False)).stream(PARCEL))
    assert "".join(update.text for update in updates) == updates[-1].result.text
    assert updates[-1].value == value
    assert len(updates) > 8
    for update in updates:
        for key, part in (update.value or {}).items():
            if key == "tags":
                assert all(whole.startswith(each) for each, whole in zip(part, value[key], strict=False))
            else:
                assert value[key].startswith(part) if isinstance(part, str) else part == value[key]


def test_reasoning_is_free_has_its_own_budget_and_is_returned_apart(wanting):
    engine = wanting("so {it} is</think>[true]")
    result = engine.generate(list[bool], reasoning_end="</think>", max_tokens=6)
    assert (result.reasoning, result.value, result.finish) == ("so {it} is", [True], "complete")
    cut = engine.generate(list[bool], reasoning_end="</think>", reasoning_tokens=2, max_tokens=6)
    assert cut.reasoning == "so"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"penalty": 0}, "repetition must be"),
        ({"penalty": "high"}, "repetition must be"),
        ({"penalty": Penalty(logit_bias={10**6: 1})}, "logit_bias names token"),
        ({"temperature": -1}, "temperature"),
        ({"top_p": 0}, "top_p"),
        ({"top_k": 1.5}, "top_k"),
        ({"min_p": float("nan")}, "min_p"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_token": 5}, "did you mean 'max_tokens'"),
        ({"key_order": "sorted"}, "key_order"),
        ({"limits": {"size": 1}}, "unknown limit"),
        ({"reasoning_tokens": 5}, "needs reasoning_end"),
    ],
)
def test_a_bad_setting_is_named(engine, settings, words):
    with pytest.raises(SettingsError, match=words):
        generate_json(engine, TEXT, **settings)


def test_settings_and_schemas_are_checked_before_a_model_is_loaded(tmp_path):
    with pytest.raises(SettingsError):
        generate_json(tmp_path, TEXT, top_p=2)
    with pytest.raises(SchemaError):
        generate_json(tmp_path, {"type": "text"})
    with pytest.raises(ModelError, match="cannot load the model"):
        generate_json(tmp_path, TEXT)


def test_bad_prompts_models_and_tokenizers(engine, model, tokenizer):
    with pytest.raises(InputError, match="too long: it has 3,0"):
        engine.generate(TEXT, "z" * 3000)
    with pytest.raises(InputError, match="message 0 needs"):
        engine.generate(TEXT, [{"content": "Go."}])
    with pytest.raises(ModelError, match="not dict"):
        Engine({})
    with pytest.raises(ModelError, match="fast transformers tokenizer"):
        compile_schema(TEXT, object())
    endless = copy.deepcopy(tokenizer)
    endless.eos_token = None
    with pytest.raises(ModelError, match="no end-of-sequence token"):
        compile_schema(TEXT, endless)


def test_nan_logits_raise(model, tokenizer):
    with pytest.raises(GenerationError, match="NaN"):
        generate_json((with_logits(model, lambda logits: logits * torch.nan), tokenizer), PARCEL)


def test_a_failure_of_the_mask_engine_is_not_taken_for_an_ending(engine, monkeypatch):
    fill = GuidanceEngine.fill

    def break_then_fill(self, address, size):
        self._matcher.consume_token(1)  # a token outside the mask breaks a matcher for good
        fill(self, address, size)

    monkeypatch.setattr(GuidanceEngine, "fill", break_then_fill)
    with pytest.raises(GenerationError, match="the mask engine failed"):
        engine.generate(PARCEL)
