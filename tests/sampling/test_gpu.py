import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from schemadecode.sampling import dispatch

triton = pytest.importorskip("triton", reason="Triton is not installed; it is built for Linux only")


@pytest.mark.slow
def test_the_kernel_passes_its_checks():
    # Triton reads TRITON_INTERPRET when it is imported, so the checks need a process of their own.
    environment = {**os.environ, "TRITON_INTERPRET": "0" if torch.cuda.is_available() else "1"}
    command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).with_name("triton_checks.py"))]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize("name", ["scan", "settle"])
def test_the_kernel_compiles_for_sm_90(name, dtype):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from schemadecode.sampling import gpu

    kernel = getattr(gpu, name)
    constants = {"BLOCK": gpu.BLOCK, "BLOCKS": 131_072 // gpu.BLOCK}
    constants = {key: value for key, value in constants.items() if key in kernel.arg_names}
    types = {"logits": f"*{dtype}", "stride": "i32", "width": "i32", **dict.fromkeys(constants, "constexpr")}
    types |= dict.fromkeys(["reads", "mask", "starts", "tokens"], "*i32")
    signature = {argument: types.get(argument, "*fp32") for argument in kernel.arg_names}
    compiled = triton.compile(ASTSource(kernel, signature, constants), target=GPUTarget("cuda", 90, 32))
    assert "sm_90" in compiled.asm["ptx"]
    assert compiled.asm["cubin"]


@pytest.mark.parametrize(("agrees", "name"), [(True, "triton"), (False, "torch")])
def test_it_is_the_default_on_cuda_if_it_passes_its_self_check(monkeypatch, agrees, name):
    monkeypatch.setattr(dispatch, "agrees_with_reference", lambda *_: agrees)
    monkeypatch.setattr(dispatch, "_best_kernel", dispatch._best_kernel.__wrapped__)
    assert dispatch.choose_kernel(torch.device("cuda")).name == name
