"""Right answers and loops under a grammar, with no penalty, the stock one and ours; or the speed.

    python eval/bench_grammars.py [--speed]

Every arm has the same mask, two worked examples and greedy decoding. An answer loops if its budget runs out,
if the guard steps in, or if it has one line three times.
"""

import argparse
import json
import time
from collections import Counter
from typing import Any

import made_texts
from made_texts import CSV_EXAMPLES, SQL_EXAMPLES, Task

from schemadecode import Engine, Penalty, Result

STOCK: dict[str, Any] = {"form": "ctrl", "exempt": "none"}
ARMS = {
    "no penalty": {"loop_guard": False},
    "stock": {"penalty": Penalty(1.3, count_prompt=True, **STOCK), "loop_guard": False},
    "stock, answer only": {"penalty": Penalty(1.3, **STOCK), "loop_guard": False},
    "ours": {"penalty": 1.3},
}
STRONGER = {"ours, presence 2": {"penalty": Penalty(1.3, presence=2)}}


def sets(given: argparse.Namespace) -> dict[str, tuple[list[Task], dict[str, Any]]]:
    sql, table = (
        {"grammar": name, "examples": each} for name, each in (("sql", SQL_EXAMPLES), ("csv", CSV_EXAMPLES))
    )
    found = {
        "SQL": (made_texts.sql_tasks(given.seed), sql),
        "CSV from a text": (made_texts.copying_tasks(given.seed), table),
        "CSV made up": (made_texts.inventing_tasks(), table),
    }
    return {name: (tasks[: given.limit], keywords) for name, (tasks, keywords) in found.items()}


def loops(outcome: Any) -> bool:
    is_whole = isinstance(outcome, Result) and not outcome.loops
    return not is_whole or max(Counter(outcome.text.splitlines()).values(), default=0) >= 3


def accuracy(given: argparse.Namespace) -> None:
    with Engine(given.model) as engine:
        for name, (tasks, keywords) in sets(given).items():
            for arm, settings in (ARMS | STRONGER).items():
                prompts = [task.prompt for task in tasks]
                outcomes = list(
                    engine.generate_texts(
                        prompts, max_tokens=given.max_tokens, return_errors=True, **keywords, **settings
                    )
                )
                pairs = [pair for pair in zip(tasks, outcomes, strict=True) if isinstance(pair[1], Result)]
                figures = {
                    "prompts": len(tasks),
                    "right": sum(task.is_right(result.text) for task, result in pairs),
                    "loops": sum(map(loops, outcomes)),
                    "no answer": len(tasks) - len(pairs),
                }
                texts = {"texts": [each.text for each in outcomes]} if given.texts else {}
                print(json.dumps({"set": name, "arm": arm, **figures, **texts}), flush=True)


def speed(given: argparse.Namespace) -> None:
    """Each side first answers other prompts. Outlines counts at its best size of batch."""
    import outlines
    import torch
    import transformers

    from schemadecode.schema.grammars.load import ready_made_grammars

    tokenizer = transformers.AutoTokenizer.from_pretrained(given.model, padding_side="left")
    module = transformers.AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.float32)
    engine, peer = Engine(given.model, device="cpu"), outlines.from_transformers(module, tokenizer)
    for name, (tasks, keywords) in list(sets(given).items())[:2]:
        grammar = ready_made_grammars()[keywords["grammar"]].read_text("utf-8")
        turns = [
            {"role": role, "content": text}
            for pair in keywords["examples"]
            for role, text in zip(("user", "assistant"), pair, strict=True)
        ]
        others, *chats = ([*turns, {"role": "user", "content": task.prompt}] for task in tasks[:33])
        generator = outlines.Generator(peer, outlines.types.CFG(grammar))

        def ours(some: list[Any], grammar: str = grammar) -> list[str]:
            made = engine.generate_texts(
                some, grammar=grammar, max_tokens=given.max_tokens, return_errors=True
            )
            return [each.text for each in made]

        def theirs(some: list[Any], generator: Any = generator) -> list[str]:
            asked = [outlines.inputs.Chat(chat) for chat in some]
            return generator.batch(asked, max_new_tokens=given.max_tokens, do_sample=False)

        seconds, texts = {}, {}
        for side, run, size in [
            ("ours", ours, 32),
            *((f"Outlines, {n} at a time", theirs, n) for n in (8, 32)),
        ]:
            run([others])
            started = time.perf_counter()
            texts[side] = [text for at in range(0, len(chats), size) for text in run(chats[at : at + size])]
            seconds[side] = round(time.perf_counter() - started, 2)
        own, peers = seconds["ours"], list(seconds.values())[1:]
        same = sum(a == b for a, b in zip(texts["ours"], texts["Outlines, 8 at a time"], strict=True))
        print(
            json.dumps(
                {
                    "set": name,
                    "ratio": round(min(peers) / own, 2),
                    "same": f"{same} of {len(chats)}",
                    "seconds": seconds,
                }
            )
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--texts", action="store_true", help="print the answers too")
    parser.add_argument("--limit", type=int, help="prompts of each set")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-tokens", type=int, default=256)
    given = parser.parse_args()
    (speed if given.speed else accuracy)(given)


if __name__ == "__main__":
    main()
