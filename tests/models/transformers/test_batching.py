import copy
import logging

import pytest
import torch
import transformers

from schemadecode import Engine, GenerationError, Penalty
from schemadecode.devices.facts import Path
from schemadecode.models.transformers import builds
from schemadecode.models.transformers import model as transformers_model
from schemadecode.models.transformers.attention import tiles
from schemadecode.models.transformers.paths import path_for
from schemadecode.models.transformers.runners.packed import PackedRunner
from tests.samples import PARCEL, TEXT
from tests.tiny import make_model

PROMPTS = [f"{'the cat sat on the mat, ' * (number % 4)}crate {number}" for number in range(7)]
SETTINGS = {"penalty": Penalty(1.3, frequency=0.2, count_prompt=True), "max_tokens": 44}


def tokens(model, tokenizer, prompts=PROMPTS, cache_tokens=None, **settings):
    engine = Engine((model, tokenizer), cache_tokens=cache_tokens)
    return [result.tokens for result in engine.generate_many(PARCEL, prompts, **SETTINGS | settings)]


def use_path(monkeypatch, name):
    monkeypatch.setattr(transformers_model, "_builds", {})
    monkeypatch.setattr(builds, "path_for", lambda _: Path(name, ""))


def count_fed(model):
    """A copy of the model, and the list to which each pass adds its number of tokens."""
    watched, fed = copy.deepcopy(model), []
    path_for(watched)
    watched.get_input_embeddings().register_forward_hook(lambda _, given, __: fed.append(given[0].numel()))
    return watched, fed


@pytest.mark.slow
@pytest.mark.parametrize("show_schema", [True, False], ids=["shared prefix", "no prefix"])
@pytest.mark.parametrize("family", ["llama", "gpt2", "mistral", "gemma3_text", "gemma2", "bloom", "mamba"])
def test_a_row_is_the_same_alone_batched_and_padded(tokenizer, family, show_schema, monkeypatch):
    model = make_model(tokenizer, family)
    assert path_for(model).name == ("padded" if family in ("bloom", "mamba") else "tiled")
    alone = tokens(model, tokenizer, batch_size=1, show_schema=show_schema)
    assert tokens(model, tokenizer, batch_size=3, show_schema=show_schema) == alone
    use_path(monkeypatch, "padded")
    assert tokens(model, tokenizer, show_schema=show_schema) == alone


@pytest.mark.slow
@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_a_full_cache_changes_no_token(tokenizer, family):
    model, settings = make_model(tokenizer, family), {"show_schema": False, "temperature": 1, "seed": 0}
    assert tokens(model, tokenizer, cache_tokens=128, **settings) == tokens(model, tokenizer, **settings)


def test_small_tiles_and_the_attention_of_other_devices_give_the_same(model, tokenizer, monkeypatch):
    expected = tokens(model, tokenizer)
    monkeypatch.setattr(tiles, "attend", tiles.attend_plainly)
    monkeypatch.setattr(tiles, "_MOST_SCORES", 4000)
    monkeypatch.setattr(tiles, "_MOST_KEYS", 100)
    assert tokens(model, tokenizer) == expected


@pytest.mark.slow
@pytest.mark.parametrize("offloaded", ["model.layers.1", "model.embed_tokens"])
def test_a_model_with_a_device_map(model, tokenizer, model_folder, offloaded, tmp_path, caplog):
    parts = [
        "model.embed_tokens",
        "model.layers.0",
        "model.layers.1",
        "model.norm",
        "model.rotary_emb",
        "lm_head",
    ]
    places = dict.fromkeys(parts, "cpu") | {offloaded: "disk"}
    spread = transformers.AutoModelForCausalLM.from_pretrained(
        model_folder, device_map=places, offload_folder=tmp_path
    )
    with caplog.at_level(logging.INFO, "schemadecode"):
        assert tokens(spread, tokenizer, PROMPTS[:2]) == tokens(model, tokenizer, PROMPTS[:2])
    assert "accelerate moves" in caplog.text


@pytest.mark.parametrize("path", ["tiled", "padded"])
def test_longrope_goes_by_each_rows_own_length(tokenizer, path, monkeypatch):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4, "rope_theta": 1e4}
    model = make_model(tokenizer, "phi3", rope_parameters=rope, original_max_position_embeddings=600)
    use_path(monkeypatch, path)
    engine, letters = Engine((model, tokenizer)), {"type": "string", "pattern": "^[xyz]{12}$"}
    no_escapes = Penalty(logit_bias={tokenizer.convert_tokens_to_ids("\\"): -100})
    # The third is prefilled in pieces, and the fourth passes the limit while it writes.
    prompts = ["crate", "q" * 30, "q" * 700, "q" * 578]
    results = list(
        engine.generate_many(letters, prompts, show_schema=False, penalty=no_escapes, loop_guard=False)
    )
    assert results[3].prompt_tokens < 600 < results[3].prompt_tokens + 10
    for prompt, result in zip(prompts, results, strict=True):
        ids = tokenizer.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)
        allowed = tokenizer.convert_tokens_to_ids(list("xyz"))
        for step in range(1, 13):
            with torch.no_grad():
                logits = model(torch.tensor([ids["input_ids"] + result.tokens[:step]])).logits[0, -1]
            assert result.tokens[step] == allowed[logits[allowed].argmax()]


def test_a_prefix_is_computed_once_and_outlives_its_call(model, tokenizer):
    watched, fed = count_fed(model)
    engine = Engine((watched, tokenizer))
    results = list(engine.generate_many(PARCEL, PROMPTS, max_tokens=44))
    assert sum(fed) < sum(result.prompt_tokens for result in results) / 2
    fed.clear()
    alone = engine.generate(PARCEL, max_tokens=44)
    assert fed[0] < alone.prompt_tokens / 4
    assert len(fed) <= len(alone.tokens) - 8  # forced tokens take no pass


def test_a_change_of_weights_outdates_the_cache(model, tokenizer):
    trained = copy.deepcopy(model)
    engine = Engine((trained, tokenizer))
    before = engine.generate(TEXT, max_tokens=20)
    with torch.no_grad():
        trained.model.layers[0].self_attn.v_proj.weight.neg_()
    after = engine.generate(TEXT, max_tokens=20)
    assert before != after == Engine((trained, tokenizer)).generate(TEXT, max_tokens=20)


@pytest.mark.slow
@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("Invalid buffer size: 9 GB")])
def test_running_out_of_memory_shrinks_the_batch(model, tokenizer, error, monkeypatch, caplog):
    expected, forward, most = tokens(model, tokenizer), PackedRunner.forward, 2

    def short_of_memory(self, feeds):
        if len(feeds) > most and feeds[0].start > 20:
            raise error
        return forward(self, feeds)

    monkeypatch.setattr(PackedRunner, "forward", short_of_memory)
    assert tokens(model, tokenizer) == expected
    assert "Out of memory: going on with a batch of" in caplog.text
    most = 0
    with pytest.raises(GenerationError, match="even alone"):
        tokens(model, tokenizer)


def test_the_users_model_is_left_as_it_was(tokenizer):
    model = make_model(tokenizer, "gpt2").train()
    before = model.config._attn_implementation
    assert tokens(model, tokenizer) == tokens(model, tokenizer)  # dropout is off
    assert model.training
    assert model.config._attn_implementation == before
    assert not any("forward" in vars(part) for part in model.modules())
