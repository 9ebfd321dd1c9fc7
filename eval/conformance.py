"""Holds the masks to a baseline that may only improve.

    python eval/conformance.py DATA [--every N] [--update]

DATA holds checkouts named jsonschemabench and JSON-Schema-Test-Suite. The baseline names the cases that
are known not to pass. Any other failure, or any invalid instance accepted, exits with 1. `--update` drops
the cases that now pass, and never adds one.
"""

import argparse
import json
import sys
from pathlib import Path

from schemadecode.evaluation import evaluate_masks
from schemadecode.evaluation.report.tables import cell

BASELINE = Path(__file__).with_name("baselines") / "masks.json"
RUNS = {
    "test suite": ("JSON-Schema-Test-Suite", "any"),
    "MaskBench": ("jsonschemabench", "schema"),
    "MaskBench, any key order": ("jsonschemabench", "any"),
}


def run(data: Path, name: str, every: int) -> tuple[list[str], list[str]]:
    """The known failures that remain, and a line for each case that has got worse."""
    folder, key_order = RUNS[name]
    every = 1 if name == "test suite" else every
    report = evaluate_masks(data / folder, key_order=key_order, every=every, progress=False)
    for row in report["summary"] if name == "test suite" else report["summary"][:1]:
        print(name, *(f"{key}: {cell(value)}" for key, value in row.items()), sep=" | ", flush=True)
    known, worse = set(json.loads(BASELINE.read_bytes())[name]), []
    for case in report["cases"]:
        if case["outcome"] == "pass":
            known.discard(case["name"])
        elif case["name"] not in known or case["outcome"] == "accepts invalid":
            worse.append(f"{name}: {case['name']}: {case['outcome']}: {case['detail']:.200}")
    return sorted(known), worse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take one of MaskBench's schemas in this many")
    parser.add_argument("--only", choices=RUNS, nargs="+", default=list(RUNS))
    parser.add_argument("--update", action="store_true")
    given = parser.parse_args()
    baseline, worse = json.loads(BASELINE.read_bytes()), []
    for name in given.only:
        baseline[name], lines = run(given.data, name, given.every)
        worse += lines
    if given.update:
        BASELINE.write_text(json.dumps(baseline, indent=0) + "\n")
    if worse:
        sys.exit("\n".join(worse))


if __name__ == "__main__":
    main()
