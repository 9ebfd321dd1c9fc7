"""The Triton kernel's tests. test_gpu.py runs them: on the GPU if there is one, else in the interpreter."""

import pytest
import torch

from schemadecode.devices.memory import upload
from schemadecode.sampling import gpu
from schemadecode.sampling.step import Step
from tests.sampling.cases import (
    DISTRIBUTIONS,
    DTYPES,
    assert_agrees,
    assert_samples_from,
    broken_rows,
    random_step,
)

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
SIZES = [(96, 1), (96, 33), (96, 50257)] if ON_GPU else [(2, 1), (4, 33), (8, 1301)]


def choose(logits, step):
    # Small blocks give the interpreter's small vocabularies several of them.
    return gpu.choose(
        logits.to(DEVICE),
        Step(*upload([each.numpy() for each in step], torch.device(DEVICE))),
        gpu.BLOCK if ON_GPU else 512,
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("rows", "width"), SIZES)
def test_agrees_with_the_reference(rows, width, dtype):
    logits, step = random_step(width + DTYPES.index(dtype), rows, width, dtype)
    assert_agrees(choose(logits, step), logits, step)


@pytest.mark.parametrize(("sampling", "weights"), DISTRIBUTIONS)
def test_samples_from_the_right_distribution(sampling, weights):
    assert_samples_from(choose, sampling, weights, draws=2000 if ON_GPU else 16)


def test_rows_without_an_answer_are_flagged():
    logits, step, expected = broken_rows(700)
    assert choose(logits, step).tokens.tolist() == expected
