"""Lets the Python half of vLLM 0.33's CUDA wheel run on a CPU. Import it before vLLM.

The scheduler, the model runner, the mask and the sampler stay vLLM's own, with Triton's kernels interpreted.
Only attention, which needs vLLM's compiled half, is replaced.
"""

import os
from typing import Any

os.environ |= {
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "TRITON_INTERPRET": "1",
    "TORCHDYNAMO_DISABLE": "1",
    "VLLM_USE_V2_MODEL_RUNNER": "1",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_CPU_CI_ENV": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_LOGGING_LEVEL": "WARNING",
}

import torch

torch.ops._C.init_cpu_memory_env = lambda *_: None

import vllm._custom_ops as operations  # noqa: E402
import vllm.v1.worker.cpu.shm  # noqa: E402, F401  (vLLM's own patches for streams and pinned memory)
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle  # noqa: E402
from vllm.platforms import current_platform  # noqa: E402

ARGUMENTS = {
    "dtype": "float32",
    "enforce_eager": True,
    "distributed_executor_backend": "uni",
    "compilation_config": {"custom_ops": ["none"]},
    "block_size": 32,
}
_masked_store = InterpreterBuilder.create_masked_store


def store_with_boolean_mask(builder: Any, to: Any, value: Any, mask: Any, *rest: Any) -> Any:
    """Triton 3.9's interpreter gives the grammar's kernel a mask of integers."""
    return _masked_store(builder, to, value, TensorHandle(mask.data.astype(bool), mask.dtype), *rest)


def write_cache(key: Any, value: Any, keys: Any, values: Any, slots: Any, *_: Any, **__: Any) -> None:
    is_real, size = slots >= 0, keys.shape[2]
    blocks, places = slots[is_real] // size, slots[is_real] % size
    for new, cache in ((key, keys), (value, values)):
        cache[blocks, :, places] = new[: len(slots)][is_real]


def attend(*, query: Any, output: Any, scale: float, **given: Any) -> None:
    starts, caches = given["query_start_loc"].tolist(), (given["key_cache"], given["value_cache"])
    rows = zip(starts, starts[1:], given["seq_lens"].tolist(), given["block_table"], strict=False)
    for start, stop, length, table in rows:
        if start == stop or not length:
            continue
        blocks = table[: -(-length // caches[0].shape[2])].long()
        keys, values = (cache[blocks].transpose(0, 1).flatten(1, 2)[:, :length] for cache in caches)
        is_seen = torch.arange(length) <= torch.arange(length - (stop - start), length)[:, None]
        output[start:stop] = torch.nn.functional.scaled_dot_product_attention(
            query[start:stop].transpose(0, 1), keys, values, is_seen, scale=scale, enable_gqa=True
        ).transpose(0, 1)


type(current_platform).register_triton_kernel_overrides = classmethod(lambda _: None)
InterpreterBuilder.create_masked_store = store_with_boolean_mask
operations.cpu_attn_reshape_and_cache = write_cache
operations.cpu_attention_with_kv_cache = attend
operations.cpu_attn_get_scheduler_metadata = lambda **_: None
