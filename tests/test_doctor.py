import importlib.util

import pytest
import torch

from schemadecode.models.transformers.attention import tiles
from schemadecode.models.transformers.products.int8 import int8_packing
from schemadecode.sampling import cpu, dispatch, reference


def test_it_names_each_path_and_its_reason(cli, model_folder):
    code, out, _ = cli("doctor", "--model", model_folder, "--device", "cpu")
    assert code == 0
    for words in (
        f"torch {torch.__version__.partition('+')[0]}",
        "numba, since",
        "tiled, since",
        "agrees with",
        "tokens a second",
    ):
        assert words in out


@pytest.mark.slow
@pytest.mark.parametrize("part", ["kernel", "attention"])
def test_a_mismatch_exits_with_1(cli, model_folder, monkeypatch, part):
    if part == "kernel":
        monkeypatch.setattr(cpu, "choose", lambda logits, step: reference.choose(-logits, step))
    else:
        monkeypatch.setattr(tiles, "attend", lambda query, *_: (query, query[..., 0]))
    code, out, _ = cli("doctor", "--model", model_folder, "--device", "cpu")
    assert (code, out.count("MISMATCH")) == (1, 1)


@pytest.mark.slow
def test_it_needs_no_download(cli):
    code, out, _ = cli("doctor")
    assert (code, "random weights" in out) == (0, True)


@pytest.mark.slow
def test_it_says_which_kernel_int8_gets(cli):
    code, out, _ = cli("doctor", "--dtype", "int8")
    assert code == 0
    for words in ("weights in int8", f"{int8_packing().path.name}, since", "fused, since"):
        assert words in out


@pytest.mark.skipif(
    torch.cuda.is_available() or not importlib.util.find_spec("triton"), reason="needs Triton, and no GPU"
)
def test_a_triton_kernel_that_cannot_run_is_dropped_with_a_log_line(caplog):
    dispatch._best_kernel.cache_clear()
    assert dispatch.choose_kernel(torch.device("cuda")).name == "torch"
    assert "the Triton kernel does not run" in caplog.text
