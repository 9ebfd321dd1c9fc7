"""Models that run through their own cache, against whole sequences one at a time."""

import pytest
import torch

from schemadecode import Engine, Penalty
from schemadecode.models.transformers.paths import path_for
from tests.tiny import make_model

LETTERS = "abcdefgh"
WORD = {"type": "string", "pattern": f"^[{LETTERS}]{{10}}$"}
PROMPTS = ["crate", "crate", "the cat sat on the mat", "q" * 30]


def stirred(tokenizer, family):
    """As they start out, some of these models hardly heed the tokens before the last."""
    model, generator = make_model(tokenizer, family), torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn(weight.shape, generator=generator)
    return model


def check_each_token_is_the_models_own(model, tokenizer):
    allowed = tokenizer.convert_tokens_to_ids(list(LETTERS))
    others = set(range(len(tokenizer))) - {*allowed, tokenizer.convert_tokens_to_ids('"')}
    settings = {"penalty": Penalty(logit_bias=dict.fromkeys(others, -100)), "loop_guard": False}
    results = Engine((model, tokenizer)).generate_many(WORD, PROMPTS, show_schema=False, **settings)
    for prompt, result in zip(PROMPTS, results, strict=True):
        ids = tokenizer.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)
        with torch.no_grad():
            logits = model(torch.tensor([ids["input_ids"] + result.tokens]), use_cache=False).logits[0]
        best = logits[result.prompt_tokens : -2, allowed].argmax(-1)
        assert result.value == "".join(LETTERS[index] for index in best)


@pytest.mark.parametrize("family", ["bloom", "mamba", "falcon_mamba"])
def test_a_model_that_can_be_padded(tokenizer, family):
    model = stirred(tokenizer, family)
    check_each_token_is_the_models_own(model, tokenizer)
    assert path_for(model).name == "padded"


@pytest.mark.slow
@pytest.mark.parametrize("family", ["rwkv", "xlstm", "recurrent_gemma", "bart"])
def test_a_model_that_takes_padding_for_text(tokenizer, family):
    model = stirred(tokenizer, family)
    check_each_token_is_the_models_own(model, tokenizer)
    assert not path_for(model).is_mismatch


def test_a_model_whose_cache_is_wrong(tokenizer):
    def spoil_cached_steps(_, given, output):
        return -output if given[0].shape[1] == 1 else output

    model = stirred(tokenizer, "bloom")
    model.get_input_embeddings().register_forward_hook(spoil_cached_steps)
    check_each_token_is_the_models_own(model, tokenizer)
    assert path_for(model).name == "uncached"


def test_cudnns_attention_is_off_for_a_pass_alone(tokenizer):
    model, seen = make_model(tokenizer, "bloom"), []
    model.lm_head.register_forward_hook(lambda *_: seen.append(torch.backends.cuda.cudnn_sdp_enabled()))
    engine = Engine((model, tokenizer))
    seen.clear()  # of the passes that chose its path
    engine.generate(bool)
    assert set(seen) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()
