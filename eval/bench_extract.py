"""Documents per second, beside Outlines and beside transformers with XGrammar.

    python eval/bench_extract.py ROWS.jsonl SCHEMA.json [--rows 192] [--batch-sizes 32 64 192]
    python eval/bench_extract.py ROWS.jsonl SCHEMA.json --from-config 1B --device cuda --dtype bfloat16

All get one model object, the same threads and the same prompt tokens, and decode greedily with no penalty.
Each runs at every batch size, and counts at its best. Compiling is left out for all. The file's last two
rows are the worked examples. `--from-config` builds a model of random weights, and downloads nothing.
"""

import argparse
import importlib.util
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import from_config
import torch
import transformers

from schemadecode import Engine
from schemadecode.batch.readers.documents import Reading
from schemadecode.models.prompts import as_messages
from schemadecode.schema.comparison import compare
from schemadecode.settings.defaults import DEFAULT_MODEL

MAX_TOKENS = 128
Chats = list[list[dict[str, str]]]
Run = Callable[[Chats, int], list[str]]


def conversation(text: str, instruction: str | None, examples: list[tuple[str, str]]) -> list[dict[str, str]]:
    turns = [*(part for example in examples for part in example), text]
    turns[0] = f"{instruction}\n\n{turns[0]}" if instruction else turns[0]
    return [{"role": ("user", "assistant")[index % 2], "content": turn} for index, turn in enumerate(turns)]


def batches(chats: Chats, size: int) -> Iterator[Chats]:
    return (chats[start : start + size] for start in range(0, len(chats), size))


def ours(model: Any, tokenizer: Any, schema: str) -> Run:
    engine = Engine((model, tokenizer))
    return lambda chats, size: [
        result.text for result in engine.generate_many(schema, chats, batch_size=size, max_tokens=MAX_TOKENS)
    ]


def outlines(model: Any, tokenizer: Any, schema: str) -> Run:
    import outlines
    from outlines.inputs import Chat
    from outlines.types import JsonSchema

    generator = outlines.Generator(outlines.from_transformers(model, tokenizer), JsonSchema(schema))
    return lambda chats, size: [
        text
        for batch in batches(chats, size)
        for text in generator.batch(list(map(Chat, batch)), max_new_tokens=MAX_TOKENS, do_sample=False)
    ]


def xgrammar(model: Any, tokenizer: Any, schema: str) -> Run:
    import xgrammar
    from xgrammar.contrib.hf import LogitsProcessor

    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=model.config.vocab_size)
    # Fixed whitespace, as we have: it spares the peer tokens.
    grammar = xgrammar.GrammarCompiler(info).compile_json_schema(schema, any_whitespace=False)

    def generate(batch: Chats) -> list[str]:
        inputs = tokenizer.apply_chat_template(
            batch, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        settings = {
            "logits_processor": [LogitsProcessor(grammar)],
            "max_new_tokens": MAX_TOKENS,
            "do_sample": False,
        }
        sequences = model.generate(**inputs.to(model.device), **settings)
        return tokenizer.batch_decode(sequences[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    return lambda chats, size: [text for batch in batches(chats, size) for text in generate(batch)]


def load(given: argparse.Namespace) -> tuple[Any, Any]:
    if given.from_config:
        tokenizer = from_config.make_tokenizer()
        return from_config.make_model(given.from_config, tokenizer, given.device, given.dtype), tokenizer
    model = transformers.AutoModelForCausalLM.from_pretrained(given.model, dtype=given.dtype)
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.model, padding_side="left")
    return model.to(given.device), tokenizer


def accuracy(texts: list[str], expected: list[Any]) -> float:
    verdicts = []
    for text, wanted in zip(texts, expected, strict=True):
        try:
            verdicts += compare(wanted, json.loads(text)).values()
        except ValueError:
            verdicts += [False] * len(compare(wanted, None))
    return round(sum(verdicts) / len(verdicts), 4)


def measure(runs: dict[str, Run], chats: Chats, expected: list[Any], sizes: list[int]) -> dict[str, Any]:
    timed: dict[str, list[dict[str, Any]]] = {name: [] for name in runs}
    for size in sizes:  # the engines take turns, so that a slow spell hits them alike
        for name, run in runs.items():
            start = time.perf_counter()
            texts = run(chats, size)
            rate = round(len(chats) / (time.perf_counter() - start), 3)
            timed[name].append(
                {"batch_size": size, "per_second": rate, "accuracy": accuracy(texts, expected)}
            )
            print(name, timed[name][-1], file=sys.stderr, flush=True)
    best = {name: max(each, key=lambda row: row["per_second"]) for name, each in timed.items()}
    peers = [row["per_second"] for name, row in best.items() if name != "ours"]
    return {"ratio": round(best["ours"]["per_second"] / max(peers), 2) if peers else None, **best}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("schema", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--from-config", nargs="?", const="1B", choices=["135M", "1B", "8B"])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--rows", type=int, default=192)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[32, 64, 192])
    parser.add_argument("--prompts", nargs="+", default=["examples", "bare"], choices=["examples", "bare"])
    given = parser.parse_args()

    model, tokenizer = load(given)
    schema = json.dumps(json.loads(given.schema.read_bytes()), ensure_ascii=False)
    *documents, first, second = Reading().labelled(given.path)
    documents = documents[: given.rows]
    examples = [(each.text, json.dumps(each.expected, ensure_ascii=False)) for each in (first, second)]
    prompts = {
        "examples": [
            as_messages(each.text, None, "Extract the record as JSON.", examples) for each in documents
        ],
        # The instruction follows the document, so rows share only the chat template's opening.
        "bare": [as_messages(f"{each.text}\n\nExtract the record as JSON.", None) for each in documents],
    }
    peers = [peer for peer in (outlines, xgrammar) if importlib.util.find_spec(peer.__name__)]
    runs = {make.__name__: make(model, tokenizer, schema) for make in (ours, *peers)}
    for run in runs.values():
        run(prompts["bare"][:2], 2)
    device = torch.cuda.get_device_name(model.device) if model.device.type == "cuda" else "cpu"
    report = {
        "device": device,
        "dtype": given.dtype,
        "threads": torch.get_num_threads(),
        "rows": len(documents),
    }
    for name in given.prompts:
        report[name] = measure(runs, prompts[name], [each.expected for each in documents], given.batch_sizes)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
