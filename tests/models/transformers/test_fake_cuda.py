"""The CUDA paths on fake tensors, which have shapes and a device and no values. No card is needed."""

import ctypes
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from schemadecode.models.protocol import Feed
from schemadecode.models.transformers.attention.paged import PagedAttention
from schemadecode.models.transformers.paths import RUNNERS
from schemadecode.models.transformers.runners import packed
from schemadecode.sampling import picks
from schemadecode.sampling.row import Row
from schemadecode.sampling.step import COLUMNS, Choice

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(torch.__version__ < "2.12", reason="it needs a newer torch"),
]

# A build of torch for the CPU has no device guard for CUDA, without which a fake tensor cannot be indexed.
IDLE_GUARD = """
#include <c10/core/impl/DeviceGuardImplInterface.h>
C10_REGISTER_GUARD_IMPL(CUDA, c10::impl::NoOpDeviceGuardImpl<c10::DeviceType::CUDA>)
"""
WAITS = ("_local_scalar_dense", "nonzero", "_to_copy_cpu")


@pytest.fixture(scope="module", autouse=True)
def device_guard(tmp_path_factory):
    if torch.version.cuda:
        return
    if not shutil.which("g++"):
        pytest.skip("it needs g++")
    root, library = Path(torch.__file__).parent, tmp_path_factory.mktemp("guard") / "guard.so"
    command = ["g++", "-std=c++20", "-shared", "-fPIC", "-xc++", "-", f"-I{root}/include", f"-L{root}/lib"]
    subprocess.run([*command, "-lc10", "-o", library], input=IDLE_GUARD.encode(), check=True)
    ctypes.CDLL(str(library))


class Launches(TorchDispatchMode):
    """Counts what would cost a card a launch, an upload or a wait."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result, name = operation(*args, **(kwargs or {})), operation.overloadpacket.__name__
        if name == "_to_copy" and args[0].is_cuda and result.is_cpu:
            name += "_cpu"
        if not operation.is_view and operation.namespace != "prim" and "empty" not in name:
            self.counts[name] += 1
        return result

    def upload(self, arrays, device):
        self.counts["upload"] += 1
        return [
            torch.empty(each.shape, dtype=getattr(torch, each.dtype.name), device=device) for each in arrays
        ]


def launches_of(kind, rows, monkeypatch, family="qwen2", **settings):
    sizes = {"hidden_size": 256, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 1000}
    config = transformers.AutoConfig.for_model(
        family, num_attention_heads=4, num_key_value_heads=2, **sizes | settings
    )
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    launches, length = Launches(), 1100
    monkeypatch.setattr(packed, "upload", launches.upload)
    monkeypatch.setattr(packed, "spare_memory", lambda _: 2**30)
    monkeypatch.setattr(PagedAttention, "__call__", lambda _, query, *__: query.clone())
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        for store in (store for part in model.modules() for store in (part._parameters, part._buffers)):
            tensors = {name: each for name, each in store.items() if each is not None}
            store.update(
                {
                    name: torch.empty(each.shape, dtype=each.dtype, device="cuda:0")
                    for name, each in tensors.items()
                }
            )
        runner = RUNNERS[kind](model, 10**6)
        blocks = np.arange(rows * -(-(length + 1) // runner.traits.block_size)).reshape(rows, -1).tolist()

        def feeds(start, stop):
            return [Feed(row, [row] * stop, start, stop, blocks[row], (stop - 1,)) for row in range(rows)]

        runner.forward(feeds(length - 1, length))
        launches.counts.clear()
        with launches:
            logits = runner.forward(feeds(length, length + 1))
    assert logits.is_cuda and logits.shape == (rows, 1000)
    return launches


@pytest.mark.parametrize(
    ("kind", "family", "settings"),
    [
        ("triton", "qwen2", {}),
        ("tiled", "qwen2", {}),
        ("tiled", "gemma2", {}),
        ("triton", "lfm2", {"layer_types": ["conv", "full_attention"]}),
    ],
)
def test_a_pass_costs_the_same_launches_for_any_number_of_rows(kind, family, settings, monkeypatch):
    few, many = (launches_of(kind, rows, monkeypatch, family, **settings).counts for rows in (2, 32))
    assert few == many
    assert (many["upload"], sum(many[name] for name in WAITS)) == (1, 0)


def test_the_step_is_one_upload_one_kernel_and_one_wait(monkeypatch):
    def counts(rows):
        launches = Launches()

        def kernel(logits, step):
            launches.counts["kernel"] += 1
            return Choice(logits.new_empty(rows * COLUMNS + 2 * len(step.tokens)), rows)

        monkeypatch.setattr(picks, "upload", launches.upload)
        monkeypatch.setattr(torch.Tensor, "numpy", lambda tensor: np.zeros(tensor.shape, np.float32))
        asks = [
            picks.Ask(row, np.ones(128, np.uint8), Row(watched=np.arange(5, dtype=np.int32)))
            for row in range(rows)
        ]
        with FakeTensorMode(), launches:
            picks.picks_for(
                [*asks[1:], picks.Ask.forced(0, 3)], torch.empty(rows, 1000, device="cuda:0"), kernel
            )
        return launches.counts

    assert counts(2) == counts(32) == {"upload": 1, "kernel": 1, "_to_copy_cpu": 1}
