import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from schemadecode import SettingsError
from schemadecode.sampling import cpu, reference
from schemadecode.sampling.dispatch import choose_kernel
from schemadecode.sampling.row import Row
from schemadecode.sampling.step import pack, pack_mask
from tests.sampling.cases import (
    DISTRIBUTIONS,
    DTYPES,
    assert_agrees,
    assert_samples_from,
    broken_rows,
    random_step,
    seen,
)

both = pytest.mark.parametrize("choose", [reference.choose, cpu.choose], ids=["torch", "numba"])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [1, 31, 33, 511, 512, 1025, 8191, 50257])
def test_agrees_with_the_reference(width, dtype):
    logits, step = random_step(width, 96, width, dtype)
    assert_agrees(cpu.choose(logits, step), logits, step)


@pytest.mark.slow
@both
@pytest.mark.parametrize(("sampling", "weights"), DISTRIBUTIONS)
def test_samples_from_the_right_distribution(choose, sampling, weights):
    assert_samples_from(choose, sampling, weights, draws=2000)


@both
@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_without_an_answer_are_flagged(choose, dtype):
    logits, step, expected = broken_rows(700)
    assert choose(logits.to(dtype), step).tokens.tolist() == expected


@both
def test_a_tie_goes_to_the_lowest_id(choose):
    logits = torch.zeros(2, 2000)
    logits[:, [700, 701, 1500]] = 1
    step = pack(pack_mask(np.ones((2, 2000), bool)), [Row(seen(701)), Row(seen(700))])
    assert choose(logits, step).tokens.tolist() == [700, 700]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_every_finite_half_precision_value_is_read_exactly(dtype):
    values = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    values = values[values.isfinite() & (values.abs() < 1e5)]
    logits = torch.stack([values, torch.zeros_like(values)], 1)
    step = pack(pack_mask(np.ones(logits.shape, bool)), [Row(seen(0, presence=-1e6))] * len(values))
    expected = logits.float().log_softmax(1)[:, 0]
    torch.testing.assert_close(cpu.choose(logits, step).logprobs, expected, atol=1e-6, rtol=1e-6)


def test_views_of_larger_tensors_are_read_and_left_unchanged():
    logits, step = random_step(0, 8, 1500, torch.float32)
    before = [tensor.clone() for tensor in (logits, *step)]
    last_position = torch.stack([torch.randn_like(logits), logits], 1)[:, -1]
    for view in (logits, last_position, logits.T.contiguous().T, logits.double()):
        assert_agrees(cpu.choose(view, step), logits, step)
    assert all(map(torch.equal, before, (logits, *step)))


def test_threads_may_share_the_kernel():
    steps = [random_step(seed, 8, 3000, torch.float32) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda pair: cpu.choose(*pair).tokens.tolist(), steps))
    assert together == [cpu.choose(*pair).tokens.tolist() for pair in steps]


@pytest.mark.slow
def test_a_later_process_reuses_the_compiled_kernel_and_keeps_its_thread_count():
    cpu.choose(*random_step(0, 1, 64, torch.float32))
    script = (
        "import logging, torch; logging.basicConfig(level='INFO'); torch.set_num_threads(1)\n"
        "from schemadecode.sampling import cpu, cpu_kernel; from tests.sampling.cases import random_step\n"
        "cpu.choose(*random_step(0, 2, 64, torch.float32))\n"
        "print(len(cpu_kernel.choose_rows.kernel.stats.cache_hits), torch.get_num_threads())"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["1", "1"]
    assert "Compiling" not in run.stderr


def test_each_device_gets_its_kernel():
    assert choose_kernel(torch.device("cpu")).name == "numba"
    assert choose_kernel(torch.device("mps")).name == "torch"
    with pytest.raises(SettingsError, match="runs on cuda"):
        choose_kernel(torch.device("cpu"), "triton")
