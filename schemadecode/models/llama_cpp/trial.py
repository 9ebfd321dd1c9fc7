"""Tries a GGUF file in a process of its own, since llama.cpp answers some broken files with an abort.

Run as a script, with the file's path, and `plain` to leave the weights as they are.
If it fails, the first line of standard output says why.
"""

import ctypes
import os
import sys

import llama_cpp as llama

_LOG_ERROR = 4


@llama.llama_log_callback
def print_error(level: int, text: bytes, _: object) -> None:
    if level == _LOG_ERROR:
        os.write(sys.stdout.fileno(), text)


def fault(path: bytes, repacks: bool) -> str | None:
    settings = llama.llama_model_default_params()
    settings.n_gpu_layers, settings.use_extra_bufts = 0, repacks
    model = llama.llama_model_load_from_file(path, settings)
    if not model:
        return "it cannot be read"
    if llama.llama_model_has_encoder(model) or llama.llama_model_is_diffusion(model):
        return "it is not a causal language model"
    vocab = llama.llama_model_get_vocab(model)
    if llama.llama_vocab_type(vocab) == llama.LLAMA_VOCAB_TYPE_NONE:
        return "it holds no tokenizer"
    sizes = llama.llama_context_default_params()
    sizes.n_ctx = sizes.n_batch = sizes.n_ubatch = 32
    context = llama.llama_init_from_model(model, sizes)
    if not context:
        return "it cannot be run"
    if (
        not llama.llama_get_memory(context)
        or llama.llama_pooling_type(context) != llama.LLAMA_POOLING_TYPE_NONE
    ):
        return "it is not a causal language model"
    for count in (24, 1):  # a batch and a single token take different kernels
        tokens = (llama.llama_token * count)()
        if llama.llama_decode(context, llama.llama_batch_get_one(tokens, count)):
            return "it cannot be run"
    return None if llama.llama_get_logits_ith(context, -1) else "it gives no logits"


if __name__ == "__main__":
    llama.llama_log_set(print_error, ctypes.c_void_p())
    llama.llama_backend_init()
    if reason := fault(os.fsencode(sys.argv[1]), repacks="plain" not in sys.argv[2:]):
        print(reason)
        sys.exit(1)
