"""Writes small random models as GGUF files."""

import json

import gguf
import numpy as np
from tokenizers import pre_tokenizers

from tests.tiny import make_tokenizer

WIDTH, INNER, HEADS, KEY_HEADS, HEAD = 32, 64, 4, 2, 8
_Kind = gguf.TokenType


def make_gpt2_style_tokenizer():
    """The tiny tokenizer, with a way of splitting words that llama.cpp has too."""
    tokenizer = make_tokenizer()
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return tokenizer


def byte_level(tokenizer):
    """The metadata of a transformers tokenizer."""
    size, added = len(tokenizer), tokenizer.added_tokens_decoder
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": tokenizer.convert_ids_to_tokens(range(size)),
        "tokenizer.ggml.token_type": [
            int(_Kind.CONTROL if token in added else _Kind.NORMAL) for token in range(size)
        ],
        "tokenizer.ggml.merges": [" ".join(pair) for pair in merges],
        "tokenizer.ggml.eos_token_id": tokenizer.eos_token_id,
        "tokenizer.chat_template": tokenizer.chat_template,
    }


def sentencepiece(fallback=range(256)):
    """As Llama 2's: it begins with <s>, and puts a space before a text."""
    kinds = {"<unk>": _Kind.UNKNOWN, "<s>": _Kind.CONTROL, "</s>": _Kind.CONTROL, "[ASK]": _Kind.USER_DEFINED}
    kinds |= {f"<0x{byte:02X}>": _Kind.BYTE for byte in fallback}
    kinds |= dict.fromkeys([*'▁abct"{}[],:', "▁a", "at", "▁c", "▁cat", '▁"', '":'], _Kind.NORMAL)
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": list(kinds),
        "tokenizer.ggml.token_type": list(map(int, kinds.values())),
        "tokenizer.ggml.scores": [float(len(text)) for text in kinds],
        "tokenizer.chat_template": "{% for m in messages %}{{ '[ASK]' * (m.role == 'user') }}{{ m.content }}"
        "{{ eos_token }}{% endfor %}",
    }


def llama_tensors(model):
    """Those of a transformers Llama."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    tensors = {}
    for name, weights in model.named_parameters():
        array = weights.detach().numpy()
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and not the halves of a head
            array = array.reshape(-1, 2, HEAD // 2, WIDTH).swapaxes(1, 2).reshape(array.shape)
        tensors[names.get_name(name, try_suffixes=[".weight"])] = array
    return tensors


def random_tensors(architecture, vocabulary_size):
    keys = (KEY_HEADS * HEAD, WIDTH)
    attention = {"attn_q": (WIDTH, WIDTH), "attn_k": keys, "attn_v": keys, "attn_output": (WIDTH, WIDTH)}
    dense = {
        "ffn_norm": (WIDTH,),
        "ffn_gate": (INNER, WIDTH),
        "ffn_up": (INNER, WIDTH),
        "ffn_down": (WIDTH, INNER),
    }
    head_norms = {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}
    convolution = {
        "shortconv.conv": (WIDTH, 3),
        "shortconv.in_proj": (3 * WIDTH, WIDTH),
        "shortconv.out_proj": (WIDTH, WIDTH),
    }
    layers = {
        "llama": [attention] * 2,
        "gemma2": [attention | {"post_attention_norm": (WIDTH,), "post_ffw_norm": (WIDTH,)}] * 2,
        "lfm2": [convolution, attention | head_norms],
    }[architecture]
    last_norm = "token_embd_norm" if architecture == "lfm2" else "output_norm"
    shapes = {"token_embd": (vocabulary_size, WIDTH), last_norm: (WIDTH,)}
    for index, layer in enumerate(layers):
        shapes |= {
            f"blk.{index}.{name}": shape for name, shape in (layer | dense | {"attn_norm": (WIDTH,)}).items()
        }
    rng = np.random.default_rng(0)
    return {
        f"{name}.weight": rng.normal(len(shape) == 1, 0.2, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def write_gguf(path, tokenizer, tensors=None, architecture="llama", settings=None, kind="F32"):
    """`tokenizer` is metadata. `settings` go under the architecture's name."""
    own = {
        "block_count": 2,
        "context_length": 2048,
        "embedding_length": WIDTH,
        "feed_forward_length": INNER,
        "attention.head_count": HEADS,
        "attention.head_count_kv": KEY_HEADS,
        "attention.layer_norm_rms_epsilon": 1e-6,
    }
    own |= {
        "gemma2": {"attention.sliding_window": 12},
        "lfm2": {"attention.head_count_kv": [0, KEY_HEADS], "shortconv.l_cache": 3},
    }.get(architecture, {})
    metadata = {f"{architecture}.{key}": value for key, value in (own | (settings or {})).items()} | tokenizer
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in metadata.items():
        value_type = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, value_type)
    for name, array in (
        tensors or random_tensors(architecture, len(tokenizer["tokenizer.ggml.tokens"]))
    ).items():
        stored = gguf.GGMLQuantizationType[kind if array.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quants.quantize(array, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
