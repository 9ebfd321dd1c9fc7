"""Compile and mask times beside llguidance, XGrammar and outlines-core, in one run.

    python eval/bench_masks.py JSONSCHEMABENCH [--every 20] [--warm]

Each engine compiles a MaskBench schema and follows its instances. A mask's time is that of filling the
packed mask and taking the token, guards included. A ratio is our median over a peer's, on the schemas that
both compile. XGrammar and outlines-core each run in a process of their own, since they can hang or crash.
"""

import argparse
import importlib.util
import json
import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from transformers import AutoTokenizer

from schemadecode import SchemaWarning, compile_schema
from schemadecode.evaluation.masks import mask_cases, tokens_of
from schemadecode.settings.defaults import DEFAULT_MODEL
from schemadecode.text.vocabulary import vocabulary_of

PEER_SECONDS = 5
MASK = np.zeros(1 << 16, np.int32)  # peers write to its address, so it must outlive them


class Cursor(NamedTuple):
    step: Callable[[int], bool]
    is_complete: Callable[[], bool]


Compiler = Callable[[Any], Callable[[], Cursor]]


def ours(tokenizer: Any, **options: Any) -> Compiler:
    def start(grammar: Any) -> Cursor:
        matcher = grammar.matcher()

        def step(token: int) -> bool:
            matcher._packed()
            return matcher.advance(token)

        return Cursor(step, lambda: matcher.complete)

    return lambda schema: partial(start, compile_schema(schema, tokenizer, **options))


def ours_fsm(tokenizer: Any) -> Compiler:
    return ours(tokenizer, backend="fsm", limits={"fsm_seconds": PEER_SECONDS})


def llguidance(tokenizer: Any) -> Compiler:
    from llguidance import LLMatcher

    vocabulary = vocabulary_of(tokenizer)
    target = MASK.ctypes.data, 4 * vocabulary.words

    def compile_one(schema: Any) -> Callable[[], Cursor]:
        first = LLMatcher(
            vocabulary.lexer, LLMatcher.grammar_from_json_schema(json.dumps(schema)), log_level=0
        )
        if first.is_error():
            raise ValueError(first.get_error())

        def start() -> Cursor:
            matcher = first.deep_copy()

            def step(token: int) -> bool:
                matcher.unsafe_compute_mask_ptr(*target)
                return matcher.consume_token(token)

            return Cursor(step, matcher.is_accepting)

        return start

    return compile_one


def xgrammar(tokenizer: Any) -> Compiler:
    import xgrammar

    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer), max_threads=1)
    mask = xgrammar.allocate_token_bitmask(1, len(tokenizer))

    def compile_one(schema: Any) -> Callable[[], Cursor]:
        grammar = compiler.compile_json_schema(json.dumps(schema), strict_mode=False)

        def start() -> Cursor:
            matcher = xgrammar.GrammarMatcher(grammar)

            def step(token: int) -> bool:
                matcher.fill_next_token_bitmask(mask)
                return matcher.accept_token(token)

            return Cursor(step, lambda: matcher.accept_token(tokenizer.eos_token_id))

        return start

    return compile_one


def outlines_core(tokenizer: Any) -> Compiler:
    from outlines_core import Guide, Index, Vocabulary
    from outlines_core.json_schema import build_regex_from_schema

    exact = vocabulary_of(tokenizer)
    vocabulary = Vocabulary(tokenizer.eos_token_id, {piece: [token] for piece, token in exact.ids.items()})
    target = MASK.ctypes.data, exact.words, 4

    def compile_one(schema: Any) -> Callable[[], Cursor]:
        index = Index(build_regex_from_schema(json.dumps(schema)), vocabulary)

        def start() -> Cursor:
            guide = Guide(index)

            def step(token: int) -> bool:
                guide.write_mask_into(*target)
                try:
                    guide.advance(token, return_tokens=False)
                except ValueError:
                    return False
                return True

            return Cursor(step, guide.is_finished)

        return start

    return compile_one


def follow(cursor: Cursor, tokens: list[int], times: list[float]) -> bool:
    for token in tokens:
        start = time.perf_counter()
        is_taken = cursor.step(token)
        times.append(time.perf_counter() - start)
        if not is_taken:
            return False
    return cursor.is_complete()


def measure(
    compiler: Compiler, schema: Any, instances: list[tuple[list[int], bool]], is_warm: bool
) -> dict[str, Any] | None:
    began = time.perf_counter()
    try:
        start = compiler(schema)
    except Exception:  # each engine refuses in its own way
        return None
    row: dict[str, Any] = {
        "compile": [time.perf_counter() - began],
        "mask": [],
        "passes": True,
        "unsound": False,
    }
    for tokens, _ in instances if is_warm else ():
        follow(start(), tokens, [])
    for tokens, is_valid in instances:
        is_accepted = follow(start(), tokens, row["mask"] if is_valid else [])
        row["passes"] &= is_accepted == is_valid
        row["unsound"] |= is_accepted and not is_valid
    return row


def measure_apart(*arguments: Any) -> dict[str, Any] | None:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(False)
    child = context.Process(target=lambda: sender.send(measure(*arguments)))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(PEER_SECONDS) else None
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def summary(rows: list[Any], our_rows: list[Any]) -> dict[str, Any]:
    found = {
        "compiles": sum(map(bool, rows)),
        "passes": sum(row["passes"] for row in rows if row),
        "accepts_invalid": sum(row["unsound"] for row in rows if row),
    }
    both = [pair for pair in zip(rows, our_rows, strict=True) if all(pair)]
    for kind in ("compile", "mask") if both else ():
        theirs, own = ([each for pair in both for each in pair[side][kind]] or [np.nan] for side in (0, 1))
        found[f"{kind}_median_us"] = round(statistics.median(theirs) * 1e6, 1)
        found[f"{kind}_mean_us"] = round(statistics.fmean(theirs) * 1e6, 1)
        found[f"{kind}_ours_over_theirs"] = round(statistics.median(own) / statistics.median(theirs), 3)
    return found


def growth(tokenizer: Any, turns: int) -> dict[str, float]:
    """The mean cost of a token at 20,000 tokens over that at 2,000, under each kind of guard."""
    item = {"type": "object", "properties": {"id": {"type": "integer"}, "note": {"type": "string"}}}
    documents = {
        "unique items": (
            {"items": item, "uniqueItems": True},
            [{"id": n, "note": "on time"} for n in range(1000, 3000)],
        ),
        "free keys": ({"type": "object"}, {f"crate {n}": "on time" for n in range(1000, 4000)}),
    }
    found = {}
    for name, (schema, value) in documents.items():
        tokens, ratios = tokens_of(value, tokenizer)[:20_000], []
        for _ in range(turns):
            times: list[float] = []
            follow(ours(tokenizer, backend="llguidance")(schema)(), tokens, times)
            ratios.append(sum(times[19_000:20_000]) / sum(times[1_000:2_000]))
        found[name] = round(statistics.median(ratios), 2)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    engines = {each.__name__: each for each in (llguidance, xgrammar, outlines_core, ours_fsm)}
    parser.add_argument("path", type=Path)
    parser.add_argument("--every", type=int, default=20, help="take one schema in this many")
    parser.add_argument("--peers", nargs="+", choices=engines, default=list(engines))
    parser.add_argument("--warm", action="store_true", help="time a second pass, as in a long job")
    parser.add_argument("--growth", type=int, default=0, help="turns of timing a very long document")
    given = parser.parse_args()
    warnings.simplefilter("ignore", SchemaWarning)
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    vocabulary_of(tokenizer)
    installed = [name for name in given.peers if name == "ours_fsm" or importlib.util.find_spec(name)]
    compilers = {"ours": ours(tokenizer, backend="llguidance")} | {
        name: engines[name](tokenizer) for name in installed
    }
    cases = [
        (case.schema, [(tokens_of(data, tokenizer), valid) for data, valid in case.instances])
        for case in mask_cases(given.path, given.every)
    ]
    rows: dict[str, list[Any]] = {name: [] for name in compilers}
    apart = [name for name in compilers if name in ("xgrammar", "outlines_core")]
    # Forking slows the parent's next steps, so the engines that need it go last.
    for names, run in (([name for name in compilers if name not in apart], measure), (apart, measure_apart)):
        for case in cases:
            for name in names:
                rows[name].append(run(compilers[name], *case, given.warm))
    report = {name: summary(each, rows["ours"]) for name, each in rows.items()}
    report |= {"growth": growth(tokenizer, given.growth)} if given.growth else {}
    print(json.dumps({"schemas": len(cases), **report}, indent=2))


if __name__ == "__main__":
    main()
