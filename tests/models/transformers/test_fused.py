import copy
import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch

from schemadecode import Engine
from schemadecode.engine import runtime_of
from schemadecode.models.protocol import Feed
from schemadecode.models.transformers import builds
from schemadecode.models.transformers.fused import layer_kernels, runner
from schemadecode.models.transformers.model import TransformersModel
from schemadecode.models.transformers.products import floats
from tests.conftest import ROOT
from tests.models.transformers.test_batching import tokens
from tests.tiny import make_model

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512, "rope_theta": 1e4}
WINDOWS = {"use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1}
VARIANTS = {
    "llama": ("llama", {}),
    "biases, yarn": ("llama", {"attention_bias": True, "mlp_bias": True, "rope_parameters": YARN}),
    "no groups": ("llama", {"num_key_value_heads": 4, "head_dim": 96}),
    "groups of 5": ("llama", {"num_attention_heads": 5, "num_key_value_heads": 1, "hidden_size": 80}),
    "mistral": ("mistral", {}),
    "qwen2": ("qwen2", WINDOWS),
    "qwen3": ("qwen3", WINDOWS),
}


def fusable(tokenizer, family="llama", **overrides):
    """Gains and biases are random too, or a kernel could ignore them."""
    model, generator = make_model(tokenizer, family, **{"head_dim": 32} | overrides), torch.Generator()
    for weights in model.parameters():
        if weights.ndim == 1:
            weights.detach().add_(0.3 * torch.randn(weights.shape, generator=generator))
    return model


def full_of_nan(size, dtype):
    """Bytes of all ones are NaN in either precision of the cache."""
    return torch.full((*size, dtype.itemsize), -1, dtype=torch.int8).view(dtype)[..., 0].numpy()


def layers_of(engine):
    return runtime_of(engine).model.paths()["Layers"]


@pytest.fixture(params=[1, 2], ids=["1 thread", "2 threads"])
def threads(request, monkeypatch):
    monkeypatch.setattr("schemadecode.sampling.threads._LEAST_VALUES", 1)
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_position_has_the_models_own_logits(tokenizer, variant, threads, monkeypatch):
    monkeypatch.setattr(runner, "_new_cache", full_of_nan)
    family, overrides = VARIANTS[variant]
    model = fusable(tokenizer, family, **overrides)
    loaded = TransformersModel(model, tokenizer)
    assert loaded.paths()["Layers"].name == "fused"
    first = [7 * index % 400 for index in range(90)]
    second = first[:39] + first[:30]
    running = loaded.runner(1000)
    assert running.forward([Feed(0, first, 0, 45, [4, 0, 2], ())]).shape == (0, len(tokenizer))
    feeds = [
        Feed(0, first, 45, 90, [4, 0, 2, 9, 7, 30], tuple(range(45, 90))),
        Feed(1, second, 39, 69, [4, 0, 5, 1, 3], (39, 50, 68), borrowed=2),
    ]
    with torch.no_grad():
        expected = [model(torch.tensor([feed.tokens])).logits[0, list(feed.logits)] for feed in feeds]
    torch.testing.assert_close(running.forward(feeds), torch.cat(expected), atol=3e-4, rtol=1e-4)


@pytest.mark.slow
def test_a_row_is_the_same_alone_batched_preempted_and_unfused(tokenizer):
    model, settings = fusable(tokenizer), {"show_schema": False, "temperature": 1, "seed": 0}
    alone = tokens(model, tokenizer, batch_size=1, **settings)
    assert tokens(model, tokenizer, **settings) == alone
    assert tokens(model, tokenizer, cache_tokens=128, **settings) == alone
    model.register_forward_hook(lambda *_: None)
    assert "hooks" in layers_of(Engine((model, tokenizer))).reason
    assert tokens(model, tokenizer, **settings) == alone


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_is_fused_too(tokenizer, dtype):
    assert layers_of(Engine((fusable(tokenizer), tokenizer), dtype=dtype)).name == "fused"


def test_another_activation_is_left_to_the_model(tokenizer):
    layers = layers_of(Engine((fusable(tokenizer, hidden_act="gelu"), tokenizer)))
    assert (layers.name, layers.is_mismatch) == ("the model's own", False)


def test_fused_layers_that_fail_their_check_are_dropped(tokenizer, monkeypatch):
    monkeypatch.setattr(layer_kernels, "swiglu", lambda parts, both, out: out.fill(1))
    layers = layers_of(Engine((fusable(tokenizer), tokenizer)))
    assert (layers.name, layers.is_mismatch) == ("the model's own", True)


@pytest.mark.parametrize("processor", ["Intel", "AMD"])
@pytest.mark.parametrize("rows", [1, 7, 37, 600])
def test_a_packed_weight_serves_any_number_of_rows(processor, rows, monkeypatch):
    monkeypatch.setattr(floats, "capabilities", lambda: {"cpu_name": processor})
    packing = floats.float_packing.__wrapped__(torch.float32)
    generator = torch.Generator()
    weight, bias, given = (torch.randn(size, generator=generator) for size in [(333, 130), 333, (rows, 130)])
    torch.testing.assert_close(packing.pack(weight, bias)(given), given @ weight.T + bias, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_weights_are_not_packed_without_the_memory(tokenizer, monkeypatch):
    expected = tokens(fusable(tokenizer), tokenizer)
    monkeypatch.setattr(builds, "spare_memory", lambda _: 1000)
    model = fusable(tokenizer)
    assert "no memory" in TransformersModel(model, tokenizer).paths()["Weights"].reason
    assert tokens(model, tokenizer) == expected


def test_a_callers_weights_are_packed_once_until_they_change(tokenizer, monkeypatch):
    model, packed, fused = fusable(tokenizer), [], builds._fused
    monkeypatch.setattr(builds, "_fused", lambda *given: packed.append(1) or fused(*given))
    before = tokens(model, tokenizer)
    assert (tokens(model, tokenizer), len(packed)) == (before, 1)
    model.model.layers[0].mlp.up_proj.weight.data.neg_()  # which torch does not record
    assert before != tokens(model, tokenizer) == tokens(copy.deepcopy(model), tokenizer)


def test_a_packed_copy_does_not_keep_a_callers_model_alive(tokenizer):
    model = fusable(tokenizer)
    tokens(model, tokenizer)
    left = weakref.ref(model.model.embed_tokens.weight)
    del model
    gc.collect()
    assert left() is None


@pytest.mark.slow
@pytest.mark.parametrize("family", ["llama", "gpt2", "mamba"])
def test_a_model_loaded_by_name_gives_up_the_originals(tokenizer, family, tmp_path):
    model = fusable(tokenizer) if family == "llama" else make_model(tokenizer, family)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    engine = Engine(tmp_path, device="cpu")
    loaded = runtime_of(engine).model
    is_lighter = loaded.module.num_parameters() < model.num_parameters()
    assert is_lighter == (family != "mamba")  # which reads a layer's weight itself
    assert loaded.fingerprint() == TransformersModel(model, tokenizer).fingerprint()
    assert engine.generate("review", max_tokens=90) == Engine((model, tokenizer)).generate(
        "review", max_tokens=90
    )


_FORKED = """
import os, signal, time, psutil, torch
from schemadecode import Engine
from schemadecode.devices.threads import dismiss_idle_threads
from tests.models.transformers.test_fused import fusable
from tests.tiny import make_tokenizer

torch.set_num_threads(2)
tokenizer = make_tokenizer()
old, new = ((fusable(tokenizer, intermediate_size=1024), tokenizer) for _ in range(2))
torch.ones(10**6).sum()
threads = psutil.Process().num_threads()
dismiss_idle_threads()
assert any(time.sleep(0.05) or psutil.Process().num_threads() < threads for _ in range(200))
engine = Engine(old)
expected = engine.generate("review", max_tokens=90)
torch.ones(10**6).sum()  # this thread has workers again
if not os.fork():
    signal.alarm(200)
    os._exit(any(each.generate("review", max_tokens=90) != expected for each in (engine, Engine(new))))
assert os.wait()[1] == 0
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and GNU OpenMP")
@pytest.mark.skipif(any(Path(torch.__path__[0]).glob("lib/libgomp-*")), reason="this torch renames OpenMP")
def test_idle_workers_are_dismissed_and_a_forked_child_still_runs():
    environment = os.environ | {"OMP_WAIT_POLICY": "passive"}  # other tests need the cores
    command = [sys.executable, "-c", _FORKED]
    run = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment)
    assert run.returncode == 0, run.stderr[-2000:]
