from pathlib import Path

import pytest
import torch

from schemadecode.sampling import dispatch, reference
from tests.interpreter import run_triton_checks
from tests.sampling.cases import random_step

triton = pytest.importorskip("triton", reason="Triton is not installed; it is built for Linux only")


@pytest.mark.slow
def test_the_kernel_passes_its_checks():
    run_triton_checks(Path(__file__).with_name("triton_checks.py"))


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
    types = {"logits": f"*{dtype}", "width": "i32", **dict.fromkeys(constants, "constexpr")}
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


def test_what_is_checked_is_what_will_run_and_other_logits_get_a_check_of_their_own(monkeypatch):
    checked, best = [], dispatch._best_kernel.__wrapped__

    def agrees(kernel, device, width, dtype):
        checked.append((width, dtype))
        return dtype == torch.bfloat16

    monkeypatch.setattr(dispatch, "agrees_with_reference", agrees)
    monkeypatch.setattr(dispatch, "_best_kernel", lambda _, *logits: best(torch.device("cuda"), *logits))
    assert dispatch.choose_kernel(torch.device("cuda"), "auto", 77, "bfloat16").name == "triton"
    logits, step = random_step(0, 3, 77, torch.float32)
    found = dispatch.load_kernel("triton", may_fall_back=True)(logits, step)
    assert checked == [(77, torch.bfloat16), (77, torch.float32)]
    assert torch.equal(found.tokens, reference.choose(logits, step).tokens)
