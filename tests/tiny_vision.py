"""Small random vision models, with the real processors of their families."""

import json
import re

import numpy as np
import torch
import transformers
from PIL import Image

from schemadecode.models.transformers.vision.processors import without_video
from tests.tiny import make_tokenizer

FAST = "idefics3", "gemma3", "qwen3_vl"
PLAIN = "llava", "qwen2_vl"
_TEXT = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 3, "max_position_embeddings": 2048}
_TEXT |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 32, "initializer_range": 0.2}
_TOWER = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
_TOWER |= {"image_size": 32, "patch_size": 4, "initializer_range": 0.2}
_QWEN = {
    "image_token": "<|image_pad|>",
    "vision_start_token": "<|vision_start|>",
    "vision_end_token": "<|vision_end|>",
}
_CONTROLS = {
    "idefics3": {
        "image_token": "<image>",
        "fake_token": "<fake_token_around_image>",
        "global_token": "<global-img>",
        "utterance_token": "<end_of_utterance>",
    },
    "gemma3": {
        "boi_token": "<start_of_image>",
        "image_token": "<image_soft_token>",
        "eoi_token": "<end_of_image>",
    },
    "qwen3_vl": _QWEN,
    "qwen2_vl": _QWEN,
    "llava": {"image_token": "<image>"},
}


def picture(seed, size=(60, 44)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), np.uint8))


def _template(placeholder):
    return (
        "{% for message in messages %}<|start|>{{ message.role }}\n"
        "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
        f"{{{{ {json.dumps(placeholder)} if part.type == 'image' else part.text }}}}"
        "{% endfor %}{% endif %}"
        "<|end|>\n{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
    )


def make_processor(family):
    controls = _CONTROLS[family]
    placeholder = (
        "<|vision_start|><|image_pad|><|vision_end|>" if controls is _QWEN else next(iter(controls.values()))
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=make_tokenizer().backend_tokenizer,
        eos_token="<|end|>",
        pad_token="<|stop|>",
        extra_special_tokens=controls,
        chat_template=_template(placeholder),
    )
    common, square = (
        {"tokenizer": tokenizer, "chat_template": tokenizer.chat_template},
        {"height": 32, "width": 32},
    )
    if family == "idefics3":
        sizes = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
        return transformers.Idefics3Processor(
            transformers.Idefics3ImageProcessorPil(**sizes), image_seq_len=16, **common
        )
    if family == "gemma3":
        return transformers.Gemma3Processor(
            transformers.Gemma3ImageProcessorPil(size=square), image_seq_length=16, **common
        )
    if family == "llava":
        images = transformers.CLIPImageProcessorPil(size=square, crop_size=square)
        return transformers.LlavaProcessor(
            images,
            patch_size=4,
            vision_feature_select_strategy="default",
            num_additional_image_tokens=1,
            **common,
        )
    images = transformers.Qwen2VLImageProcessorPil(
        patch_size=4, size={"shortest_edge": 256, "longest_edge": 4096}
    )
    kind = transformers.Qwen3VLProcessor if family == "qwen3_vl" else transformers.Qwen2VLProcessor
    return without_video(kind)(images, **common)


def make_vision_model(family, **overrides):
    """With its processor."""
    processor = make_processor(family)
    tokenizer = processor.tokenizer
    text = _TEXT | {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id} | overrides
    text |= {"bos_token_id": None, "pad_token_id": None}
    rope = {"rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [8, 4, 4]}}
    grid = {"depth": 2, "num_heads": 2, "patch_size": 4, "initializer_range": 0.2}
    settings = {
        "idefics3": {
            "text_config": text | {"model_type": "llama"},
            "vision_config": _TOWER,
            "scale_factor": 2,
        },
        "gemma3": {
            "text_config": text
            | {
                "sliding_window": 12,
                "layer_types": ["sliding_attention", "full_attention", "full_attention"],
            }
            | overrides,
            "vision_config": _TOWER,
            "mm_tokens_per_image": 16,
        },
        "qwen3_vl": {
            "text_config": text | rope,
            "vision_config": grid
            | {
                "hidden_size": 16,
                "intermediate_size": 32,
                "out_hidden_size": 64,
                "deepstack_visual_indexes": [0, 1],
                "num_position_embeddings": 16,
            },
        },
        "qwen2_vl": {
            "text_config": text | rope,
            "vision_config": grid | {"embed_dim": 16, "hidden_size": 64},
        },
        "llava": {
            "text_config": text | {"model_type": "llama"},
            "vision_config": _TOWER | {"model_type": "clip_vision_model"},
            "vision_feature_layer": -1,
        },
    }[family]
    config = transformers.AutoConfig.for_model(family, **settings, tie_word_embeddings=False)
    config.image_token_id = tokenizer.image_token_id
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.AutoModelForImageTextToText.from_config(config).eval()
        for name, weight in model.named_parameters():  # some projectors start at or near zero
            if re.search("projector|connector|merger.*weight|lm_head", name):
                torch.nn.init.normal_(weight, std=0.3)
    return model, processor
