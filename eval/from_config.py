"""Models of real sizes with random weights, a tokenizer and documents, for a machine with no downloads."""

import random
from typing import Any

import torch
import transformers
from made_up import WORDS, record
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

_NAMES = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads"
# A toy, and as SmolLM2-135M, Llama 3.2 1B and Llama 3.1 8B. The last number is the vocabulary.
SHAPES = {
    "tiny": (16, 16, 1, 1, 1, 4096),
    "135M": (576, 1536, 30, 9, 3, 49_152),
    "1B": (2048, 8192, 16, 32, 8, 128_256),
    "8B": (4096, 14_336, 32, 32, 8, 128_256),
}
_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
_KINDS, _FOODS = ["pub", "coffee shop", "restaurant"], ["French", "Indian", "Italian", "Japanese"]
_AREAS, _PRICES = ["riverside", "city centre"], ["cheap", "moderate", "high"]
# Random weights never end a string, so each has a limit.
PLACE = record(
    name={"type": "string", "maxLength": 24},
    kind={"enum": [*_KINDS, None]},
    food={"enum": [*_FOODS, None]},
    price={"enum": [*_PRICES, None]},
    area={"enum": [*_AREAS, None]},
    family_friendly={"type": ["boolean", "null"]},
    near={"type": ["string", "null"], "maxLength": 24},
)


def places(count: int, seed: int = 0) -> list[dict[str, Any]]:
    """Labelled rows for `PLACE`."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        name, near = (" ".join(rng.sample(WORDS, 2)) for _ in range(2))
        kind, food, price, area = map(rng.choice, (_KINDS, _FOODS, _PRICES, _AREAS))
        is_friendly = rng.random() < 0.5
        text = (
            f"{name} is a {kind} in the {area}, near {near}. It serves {food} food, "
            f"and its prices are {price}. It has {rng.randint(10, 99)} tables, "
            f"and children are {'' if is_friendly else 'not '}welcome."
        )
        values = name, kind, food, price, area, is_friendly, near
        rows.append({"text": text, "expected": dict(zip(PLACE["required"], values, strict=True))})
    return rows


def make_tokenizer(size: int = 49_152) -> Any:
    """It knows the documents' words, and made-up ones fill it up. The default size is SmolLM2's."""
    rng, syllables = random.Random(0), [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    filler = " ".join("".join(rng.choices(syllables, k=3)) for _ in range(80_000))
    known = [str(row).replace("'", '"') + " true false null user assistant" for row in places(200)]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<|end|>", "<|start|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*known, filler], trainer)
    settings = {"eos_token": "<|end|>", "pad_token": "<|end|>", "padding_side": "left"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, chat_template=_TEMPLATE, **settings
    )


def make_model(shape: str, tokenizer: Any, device: str, dtype: str) -> Any:
    *sizes, width = SHAPES[shape]
    config = transformers.LlamaConfig(
        **dict(zip(_NAMES, sizes, strict=True)),
        vocab_size=width,
        max_position_embeddings=8192,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
