"""Do a job's time and memory grow only as they should? Runs `extract` with a tiny random model.

Time is processor time, which other work on the machine disturbs less.

python eval/bench_scale.py [--rows 10000 100000]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

SCHEMA = {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2}


def save_model(folder: Path) -> None:
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(
        ["crate [true, false]"], 300, 1, show_progress=False, special_tokens=["<end>"]
    )
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer, eos_token="<end>")
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), eos_token_id=0, **sizes)).save_pretrained(folder)


def run(folder: Path, rows: int) -> dict[str, float]:
    with (folder / "in.jsonl").open("w") as file:
        file.writelines(
            json.dumps({"id": f"crate-{row}", "text": f"crate {row}"}) + "\n" for row in range(rows)
        )
    command = [
        sys.executable,
        "-m",
        "schemadecode",
        "extract",
        folder / "in.jsonl",
        "--model",
        folder / "model",
    ]
    command += ["--schema", json.dumps(SCHEMA), "--output", folder / f"{rows}.jsonl", "--no-progress"]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit("the job failed")
    return {"seconds": usage.ru_utime + usage.ru_stime, "peak_memory": usage.ru_maxrss}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[10_000, 100_000])
    sizes = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        save_model(Path(name) / "model")
        run(Path(name), 1)  # the kernel may have to be compiled
        idle, small, large = (run(Path(name), rows) for rows in (2, *sizes))
    ratios = {
        "time_ratio": large["seconds"] / small["seconds"],
        "time_ratio_after_start_up": (large["seconds"] - idle["seconds"])
        / (small["seconds"] - idle["seconds"]),
        "memory_ratio": large["peak_memory"] / small["peak_memory"],
    }
    print(json.dumps({name: round(value, 3) for name, value in ratios.items()}, indent=2))


if __name__ == "__main__":
    main()
