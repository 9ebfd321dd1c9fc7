"""A small tokenizer and small random models, so that most tests need no download."""

import json

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers.modeling_outputs import CausalLMOutputWithPast

from schemadecode.text.vocabulary import vocabulary_of

CHAT_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
_SENTENCES = [
    "The crate arrived late, and the lid was cracked on one side.",
    "the cat sat on the mat, and then the cat sat on the hat.",
    'She said "yes" to the café in Malmö for £20.',
]


def make_tokenizer():
    """Byte-level and split only at spaces, so that tokens such as `."}` and `"The` straddle JSON's own."""
    tokenizer = Tokenizer(models.BPE())
    split = pre_tokenizers.Split(" ", "merged_with_next")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [split, pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    records = [
        {"name": text, "kind": [None, True, False, 12, 0.5, 100], "tags": [text, "aaaa"], "note": {"a": text}}
        for text in _SENTENCES
    ]
    trainer = trainers.BpeTrainer(
        vocab_size=420,
        special_tokens=["<|end|>", "<|start|>", "<|stop|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(
        [json.dumps(record, ensure_ascii=False) for record in records] + _SENTENCES, trainer
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|end|>", chat_template=CHAT_TEMPLATE
    )


def make_model(tokenizer, family="llama", **overrides):
    common = {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    common |= {"initializer_range": 0.2, "pad_token_id": None}
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "max_position_embeddings": 2048,
    }
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
    settings = {
        "llama": sizes | heads,
        "mistral": sizes | heads | {"sliding_window": 12},
        "gemma3_text": sizes
        | heads
        | {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]},
        "gemma2": sizes | heads | {"sliding_window": 12, "attn_logit_softcapping": 1.0},
        "phi3": sizes | heads,
        "qwen2": sizes | heads,
        "qwen3": sizes | heads,
        "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 2048},
        "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
        "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
        "falcon_mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
        "lfm2": sizes | heads | {"layer_types": ["conv", "full_attention"]},
        "rwkv": {"hidden_size": 32, "num_hidden_layers": 2},
        "xlstm": {"hidden_size": 128, "num_hidden_layers": 2, "num_heads": 2},
        "recurrent_gemma": sizes | heads | {"num_hidden_layers": 3},
        "bart": {"d_model": 32, "decoder_layers": 2, "decoder_attention_heads": 4, "decoder_ffn_dim": 64},
    }[family]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(family, **(common | settings | overrides))
        return transformers.AutoModelForCausalLM.from_config(config).eval()


class Scripted(torch.nn.Module):
    """A model that wants to write `text`, and to stop after it. Once steered off it, it has no preference.

    It keeps no cache, so each step shows it the whole line.
    """

    name_or_path = "scripted"

    def __init__(self, tokenizer, text, strength=10.0):
        super().__init__()
        self.config = transformers.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id)
        self.head = torch.nn.Linear(1, len(tokenizer))
        self._pieces, self._text, self._strength = vocabulary_of(tokenizer).pieces, text.encode(), strength

    def get_output_embeddings(self):
        return self.head

    def forward(self, input_ids, attention_mask=None, use_cache=None):
        logits = torch.zeros(len(input_ids), 1, len(self._pieces))
        for row, tokens in enumerate(input_ids.tolist()):
            answer = b"".join(self._pieces[token] for token in tokens).rpartition(b"assistant\n")[2]
            if self._text.startswith(answer):
                rest = self._text[len(answer) :]
                fitting = [
                    token for token, piece in enumerate(self._pieces) if piece and rest.startswith(piece)
                ]
                best = max(
                    fitting, key=lambda token: len(self._pieces[token]), default=self.config.eos_token_id
                )
                logits[row, 0, best] = self._strength
        return CausalLMOutputWithPast(logits=logits)


class Undecided(Scripted):
    """A model with several answers in mind, each with a weight. `mind` may also map the document to those."""

    def __init__(self, tokenizer, mind):
        super().__init__(tokenizer, "")
        self._mind, self._vocabulary = mind, vocabulary_of(tokenizer)

    def forward(self, input_ids, attention_mask=None, use_cache=None):
        weights = torch.full((len(input_ids), 1, len(self._pieces)), 1e-12)
        for row, tokens in enumerate(input_ids.tolist()):
            asked, _, answer = b"".join(self._pieces[token] for token in tokens).rpartition(b"\nassistant\n")
            document = asked.rpartition(b"user\n")[2].decode()
            for text, weight in (self._mind(document) if callable(self._mind) else self._mind).items():
                if text.encode().startswith(answer):
                    fitting = self._vocabulary.starting(text.encode(), len(answer))
                    weights[row, 0, fitting[-1] if fitting else self.config.eos_token_id] += weight
        return CausalLMOutputWithPast(logits=weights.log())


class Reciting(Scripted):
    """As `Scripted`, for any template: `text` follows the last `opening`, and may hold control tokens."""

    def __init__(self, tokenizer, opening, text):
        super().__init__(tokenizer, text)
        self._opening, self.prompts = opening.encode(), []
        self._pieces = [
            piece or tokenizer.convert_ids_to_tokens(token).encode()
            for token, piece in enumerate(self._pieces)
        ]

    def forward(self, input_ids, attention_mask=None, use_cache=None):
        logits = torch.zeros(len(input_ids), 1, len(self._pieces))
        for row, tokens in enumerate(input_ids.tolist()):
            before, _, answer = b"".join(self._pieces[token] for token in tokens).rpartition(self._opening)
            self.prompts.append(before.decode(errors="replace"))
            if self._text.startswith(answer):
                rest = self._text[len(answer) :]
                fitting = [token for token, piece in enumerate(self._pieces) if rest.startswith(piece)]
                logits[row, 0, fitting or self.config.eos_token_id] = 20.0
                logits[row, 0, fitting] += torch.tensor([3.0 * len(self._pieces[each]) for each in fitting])
        return CausalLMOutputWithPast(logits=logits)
