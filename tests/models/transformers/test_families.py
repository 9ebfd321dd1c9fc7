"""Current families load by their folder's name, share prefixes, and agree with transformers."""

import logging

import pytest
import torch
import transformers

from schemadecode import Engine
from schemadecode.models.protocol import Feed
from schemadecode.models.transformers.loading import load_model
from tests.tiny import make_model

TEXT = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "initializer_range": 0.2}
TEXT |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 2048}
TEXT |= {"bos_token_id": None, "eos_token_id": 0, "pad_token_id": None}
SLIDING = {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
LINEAR = {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2}
LINEAR |= {"linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
GEMMA4 = SLIDING | {"num_hidden_layers": 4, "layer_types": SLIDING["layer_types"] * 2, "global_head_dim": 16}
GEMMA4 |= {"num_kv_shared_layers": 2, "hidden_size_per_layer_input": 0, "pad_token_id": 0}
EYES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
EYES |= {"image_size": 28, "patch_size": 14}
QWEN_EYES = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
# The text model's settings, and for a multimodal one those round them.
FAMILIES = {
    "gemma2": (SLIDING | {"attn_logit_softcapping": 0.5}, None),
    "gpt_oss": (SLIDING | {"num_local_experts": 4, "num_experts_per_tok": 2}, None),
    "lfm2": ({"layer_types": ["conv", "full_attention"]}, None),
    "qwen3_5_text": (LINEAR, None),
    "gemma4_text": (GEMMA4, None),
    "gemma3": (SLIDING, {"vision_config": EYES, "mm_tokens_per_image": 4}),
    "gemma4": (GEMMA4, {"vision_config": None, "audio_config": None}),
    "mistral3": (
        {"model_type": "mistral"},
        {"vision_config": EYES | {"model_type": "pixtral", "head_dim": 8}},
    ),
    "qwen3_5": (LINEAR, {"vision_config": QWEN_EYES}),
    "qwen3_vl": ({}, {"vision_config": QWEN_EYES}),
}


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tokenizer, tmp_path_factory):
    """A model, and its folder."""
    own, outer = FAMILIES[request.param]
    text = TEXT | own | {"vocab_size": len(tokenizer)}
    config = transformers.AutoConfig.for_model(
        request.param, **(outer | {"text_config": text} if outer else text)
    )
    torch.manual_seed(0)
    maker = transformers.AutoModelForImageTextToText if outer else transformers.AutoModelForCausalLM
    model, folder = maker.from_config(config).eval(), tmp_path_factory.mktemp(request.param)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, folder


@pytest.mark.slow
@torch.inference_mode()
def test_rows_share_a_prefix_go_back_and_have_the_models_own_logits(family):
    model, folder = family
    loaded = load_model(folder)
    assert loaded.paths()["Attention"].name == "tiled"
    runner, prefix = loaded.runner(4096), [5 + 7 * index % 300 for index in range(165)]
    shared = list(range(10))
    runner.forward([Feed(0, [*prefix, 9, 9], 0, 167, [*shared, 10], ())])
    rows = [prefix + [20 + row] * (1 + row % 3) for row in range(1, 6)]
    passes = [
        [
            Feed(at, row, 165, len(row), [*shared, 11 + at], (len(row) - 1,), 10)
            for at, row in enumerate(rows)
        ],
        [
            Feed(at, [*row, 3], len(row), len(row) + 1, [*shared, 11 + at], (len(row),))
            for at, row in enumerate(rows)
        ],
        [Feed(at, [*row[:166], 4], 166, 167, [*shared, 11 + at], (166,)) for at, row in enumerate(rows)],
    ]
    for feeds in passes:
        expected = [model(input_ids=torch.tensor([feed.tokens])).logits[0, -1] for feed in feeds]
        torch.testing.assert_close(runner.forward(feeds), torch.stack(expected), atol=5e-4, rtol=0)


@pytest.mark.slow
def test_a_grounded_row_is_the_same_alone_and_in_a_small_cache(family):
    schema = {"type": "array", "items": {"type": ["string", "null"]}}
    prompts = [f"{'the cat sat on the mat ' * 12} crate {number}" for number in range(5)]
    settings = {"grounded": True, "allowance": 9, "max_tokens": 24, "show_schema": False}
    together = [
        each.text for each in Engine(family[1], cache_tokens=256).generate_many(schema, prompts, **settings)
    ]
    engine = Engine(family[1])
    assert together == [engine.generate(schema, prompt, **settings).text for prompt in prompts]


def test_a_much_slower_path_is_named_once(tokenizer, caplog):
    model = make_model(tokenizer, "bloom")
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            Engine((model, tokenizer)).generate(bool)
    assert caplog.text.count("much slower padded path") == 1


def test_rotary_frequencies_keep_their_precision(model, tokenizer):
    halved = load_model((model, tokenizer), dtype="bfloat16").module
    assert halved.dtype == torch.bfloat16
    assert torch.equal(halved.model.rotary_emb.inv_freq, model.model.rotary_emb.inv_freq)
