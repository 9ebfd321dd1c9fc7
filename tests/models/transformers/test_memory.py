"""Sizes and operation counts. The meta device shows them at a real model's scale, with no memory."""

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from schemadecode import Engine
from schemadecode.engine import runtime_of
from schemadecode.models.protocol import Feed
from schemadecode.models.transformers.attention.tiles import TiledAttention
from schemadecode.models.transformers.runners.packed import PackedRunner
from schemadecode.scheduling.kv_cache import KVCache
from tests.tiny import make_model


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.largest = self.uploads = 0

    def __torch_dispatch__(self, function, types, given=(), named=None):
        result = function(*given, **named or {})
        made = [each for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
        if not function.is_view and not function._schema.is_mutable:
            self.largest = max([self.largest, *(each.nbytes for each in made)])
        self.uploads += function is torch.ops.aten._to_copy.default and given[0].is_cpu and result.is_meta
        return result


def test_a_long_prompt_among_short_ones_at_the_size_of_llama_3_8b():
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "vocab_size": 128256}
    # Every layer makes the same temporaries, so one will do.
    config = transformers.LlamaConfig(
        **sizes, num_attention_heads=32, num_key_value_heads=8, num_hidden_layers=1
    )
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    runner, cache = PackedRunner(model, 10**6), KVCache(10**6, TiledAttention.block_size)
    prompts = [[1] * 200 + [row + 2] * (3000 if row == 0 else 60) for row in range(64)]
    tables, passes = [], 0

    def feed(row, count):
        table, tokens = tables[row], prompts[row]
        start, borrowed = table.filled, table.borrowed
        assert cache.reserve(table, len(tokens))
        cache.commit(table, tokens, min(start + count, len(tokens)))
        blocks = [block.id for block in table.blocks]
        return Feed(
            row,
            tokens,
            start,
            table.filled,
            blocks,
            (len(tokens) - 1,) * (table.filled == len(tokens)),
            borrowed,
        )

    with Operations() as seen, torch.no_grad():
        tables.append(cache.match(prompts[0]))
        while tables[0].filled < len(prompts[0]):
            runner.forward([feed(0, runner.traits.step_tokens)])
            passes += 1
        tables += map(cache.match, prompts[1:])
        runner.forward([feed(row, 300) for row in range(1, 64)])
        for tokens in prompts:
            tokens.append(5)
        logits = runner.forward([feed(row, 1) for row in range(64)])
    assert logits.shape == (64, 128256)
    assert 2**24 < seen.largest < 2**28
    assert seen.uploads == passes + 2


def test_the_cache_grows_with_the_tokens_held(tokenizer):
    model = make_model(tokenizer, max_position_embeddings=4096)
    engine, prompts = Engine((model, tokenizer)), ["z" * 3000, *(f"{row} " + "q" * 40 for row in range(63))]
    results = list(
        engine.generate_many({"type": "string", "minLength": 8}, prompts, max_tokens=12, show_schema=False)
    )
    runtime = runtime_of(engine)
    pool = sum(layer.nbytes for layer in runtime.loop.scheduler._runner.pool.layers)
    held = sum(result.prompt_tokens + len(result.tokens) for result in results) * runtime.model.token_bytes
    assert 0.5 * held < pool < 1.3 * held
