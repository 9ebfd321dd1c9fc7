"""Does every generation end valid? A tiny random model writes a document for each MaskBench schema.

    python eval/check_closing.py PATH [--every N] [--budget tight|512]

PATH is a checkout of guidance-ai/jsonschemabench. "tight" is the length of the schema's shortest valid
instance plus 8. It also counts the valid instances on which the loop guard would fire.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import torch
from closing import closing_rows, loop_guard_rows
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from schemadecode.engine import runtime_of
from schemadecode.evaluation.masks import mask_cases
from schemadecode.scheduling.runtime import Runtime
from schemadecode.settings.defaults import DEFAULT_MODEL


def random_runtime() -> Runtime:
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    return runtime_of((LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)), tokenizer))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take one schema in this many")
    parser.add_argument("--budget", default="tight", help="'tight', a number of tokens, or 'loops'")
    given = parser.parse_args()
    runtime, cases = random_runtime(), mask_cases(given.path, given.every)
    if given.budget == "loops":
        rows = loop_guard_rows(runtime, cases)
    else:
        rows = closing_rows(runtime, cases, None if given.budget == "tight" else int(given.budget))
    counts: Counter[str] = Counter()
    for row in rows:
        counts[row["outcome"]] += 1
        if row["outcome"] not in ("valid", "quiet"):
            print(json.dumps(row), flush=True)
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
