import copy
from functools import partial
from itertools import pairwise

import pytest
import torch
import transformers

from schemadecode import Engine, SettingsError
from schemadecode.engine import runtime_of
from schemadecode.models.protocol import Feed
from schemadecode.models.transformers.fused import runner
from schemadecode.models.transformers.loading import load_model
from schemadecode.models.transformers.products import int8, integers
from schemadecode.models.transformers.products.int8 import Int8Product, int8_packing
from schemadecode.models.transformers.products.integers import KERNELS, exact_kernels, largest_weight
from tests.models.transformers.test_fused import VARIANTS, full_of_nan, fusable
from tests.samples import PARCEL, parse_valid
from tests.tiny import make_model


def sample(rows, inputs=200, outputs=75):
    generator = torch.Generator()
    return [torch.randn(size, generator=generator) for size in [(outputs, inputs), outputs, (rows, inputs)]]


def error_of(found, expected):
    return float((found - expected).square().mean().sqrt() / expected.std())


@pytest.mark.slow
@pytest.mark.parametrize("rows", [1, 3, 37, 300])
def test_every_exact_kernel_gives_the_same_bits_and_is_near_float32(rows):
    weight, bias, given = sample(rows)
    largest = largest_weight()
    first, *others = (
        Int8Product(KERNELS[name], largest, weight, bias)(given) for name in exact_kernels(largest)
    )
    assert error_of(first, given @ weight.T + bias) < 0.02
    assert all(map(partial(torch.equal, first), others))


def test_a_row_does_not_depend_on_its_neighbours():
    weight, bias, given = sample(6)
    given[1], given[2, 5], given[3, 0], given[4] = 1e6 * given[1], torch.nan, torch.inf, 0
    product = int8_packing().pack(weight, bias)
    together = product(given)
    assert all(torch.equal(together[row], product(given[row : row + 1])[0]) for row in (0, 1, 4, 5))
    assert together[2:4].isnan().all()
    torch.testing.assert_close(together[4], bias)


def test_a_huge_channel_leaves_the_others_their_precision():
    weight, _, given = sample(20, inputs=512)
    given[:, 7], weight[:, 7] = 60, 0
    rounded = (given * 127 / 60).round() * 60 / 127
    expected = given @ weight.T
    assert (
        error_of(int8_packing().pack(weight, None)(given), expected)
        < 0.08
        < error_of(rounded @ weight.T, expected)
    )


def saturating(weight):
    """As an x86 processor without VNNI multiplies."""

    def product(rows):
        pairs = (rows[:, None, :].float() * weight).unflatten(2, (-1, 2)).sum(3)
        return pairs.clamp(-(2**15), 2**15 - 1).sum(2)

    return product


@pytest.mark.parametrize(
    ("instructions", "has", "largest"),
    [
        ("AVX2", {}, 64),
        ("AVX2", {"avx_vnni": True}, 127),
        ("AVX512", {"avx512_vnni": True}, 127),
        ("SVE256", {}, 127),
    ],
)
def test_a_kernel_that_would_saturate_is_never_taken(instructions, has, largest, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    monkeypatch.setattr(integers, "capabilities", lambda: has)
    monkeypatch.setattr(integers, "_TRIAL_SIZE", (8, 320))
    monkeypatch.setitem(KERNELS, "saturating", partial(integers._rescaled, saturating))
    assert largest_weight() == largest
    assert ("saturating" in exact_kernels(largest)) == (largest == 64)
    assert ("7 bits" in int8.int8_packing.__wrapped__().path.reason) == (largest == 64)


def logits_of(loaded):
    tokens = list(range(20, 60))
    with torch.inference_mode():
        return loaded.runner(64).forward([Feed(0, tokens, 0, 40, [0, 1, 2], (39,))]).float()


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["no groups", "groups of 5", "qwen3"])
def test_logits_do_not_depend_on_how_passes_are_cut_or_on_unwritten_slots(tokenizer, variant, monkeypatch):
    monkeypatch.setattr(runner, "_new_cache", full_of_nan)
    family, overrides = VARIANTS[variant]
    model, tokens, blocks = fusable(tokenizer, family, **overrides), list(range(20, 97)), [3, 1, 4, 0, 2]
    loaded = runtime_of(Engine((model, tokenizer), dtype="int8")).model

    def in_passes(*cuts):
        running = loaded.runner(80)
        feeds = [Feed(0, tokens, *span, blocks, tuple(range(*span))) for span in pairwise([0, *cuts, 77])]
        return torch.cat([running.forward([feed]) for feed in feeds])

    assert torch.equal(in_passes(), in_passes(1, 2, 3, 15, 16, 33, 34, 71))
    assert error_of(in_passes(), model(torch.tensor([tokens])).logits[0].detach()) < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "mamba"])
def test_a_model_in_int8_by_name_and_by_object(tokenizer, family, tmp_path):
    model = fusable(tokenizer) if family == "llama" else make_model(tokenizer, family)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    exact = load_model((model, tokenizer))
    expected = logits_of(exact)
    for given in (tmp_path, (model, tokenizer)):
        engine = Engine(given, dtype="int8")
        loaded = runtime_of(engine).model
        assert loaded.precision == "int8"
        assert loaded.fingerprint() != exact.fingerprint()
        assert 1e-3 < error_of(logits_of(loaded), expected) < 0.25
        parse_valid(PARCEL, engine.generate(PARCEL, max_tokens=40).text)
    assert torch.equal(logits_of(exact), expected)
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize("dtype", ["int8", "bfloat16"])
def test_a_dtype_leaves_the_callers_model_as_it_was(tokenizer, dtype):
    model = fusable(tokenizer, tie_word_embeddings=True)
    before = copy.deepcopy(model.state_dict() | dict(model.named_buffers()))
    engine = Engine((model, tokenizer), dtype=dtype)
    engine.generate(PARCEL, max_tokens=40)
    assert runtime_of(engine).model.precision == dtype
    torch.testing.assert_close(model.state_dict() | dict(model.named_buffers()), before, rtol=0, atol=0)
    assert not any("forward" in vars(part) for part in model.modules())


def test_int8_says_where_it_cannot_run(tokenizer, model_folder, tmp_path):
    with pytest.raises(SettingsError, match="runs on the CPU, not on meta"):
        Engine(model_folder, dtype="int8", device="meta")
    with pytest.raises(SettingsError, match="runs on the CPU, not on meta"):
        Engine((make_model(tokenizer).to("meta"), tokenizer), dtype="int8")
    places = {"model": "cpu", "lm_head": "disk"}
    spread = transformers.AutoModelForCausalLM.from_pretrained(
        model_folder, device_map=places, offload_folder=tmp_path
    )
    with pytest.raises(SettingsError, match="no device_map"):
        Engine((spread, tokenizer), dtype="int8")
