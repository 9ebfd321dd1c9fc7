"""Runs our processor inside vLLM's own engine on a CPU, and compares its greedy tokens with our reference's.

    eval/install_vllm FOLDER && FOLDER/bin/python eval/check_vllm.py

The model is the tests' tiny random one. The cache is so small that requests are preempted.
"""

import vllm_on_cpu  # isort: skip

import json
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import xgrammar
from vllm import LLM, SamplingParams
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import StructuredOutputsParams
from vllm.v1.core.sched.scheduler import Scheduler

from schemadecode.decoding.copies import SpelledSource
from schemadecode.decoding.repetition.members import Repetition
from schemadecode.integrations.external_mask import ExternalMask
from schemadecode.integrations.vllm_params import read_params
from schemadecode.sampling.penalty import History
from schemadecode.sampling.reference import score
from schemadecode.sampling.row import Row
from schemadecode.sampling.step import pack
from schemadecode.text.vocabulary import vocabulary_of

TOKENS, CACHE_BLOCKS = 70, 8
TEXT = {"type": "string"}
WORDS = {"type": "array", "items": TEXT, "minItems": 12}
NOTE = {"type": "object", "properties": {"a": TEXT, "b": WORDS}, "required": ["a", "b"]}
CASES = [
    (1.3, None),
    ({"frequency": 0.8, "dry_multiplier": 2.0}, None),
    (1.3, WORDS),
    ({"presence": 1.0}, NOTE),
    (json.dumps({"repetition": 1.3, "window": 10**20}), NOTE),
    (None, WORDS),
]


def asking(penalty: Any, schema: Any) -> SamplingParams:
    return SamplingParams(
        temperature=0,
        max_tokens=TOKENS,
        extra_args={"schemadecode_penalty": penalty},
        structured_outputs=schema and StructuredOutputsParams(json=schema),
    )


def reference(model: Any, tokenizer: Any, prompt: list[int], penalty: Any, schema: Any) -> list[int]:
    """With transformers' model, XGrammar's mask as in vLLM, and the torch form of our step."""
    vocabulary, wanted, state, matcher = (
        vocabulary_of(tokenizer),
        read_params(asking(penalty, schema)),
        None,
        None,
    )
    if wanted:
        repetition = Repetition(SpelledSource("")) if schema and wanted.guards_loops else None
        history = History(wanted.penalty, [], vocabulary.pieces)
        state = ExternalMask(vocabulary, wanted.penalty, history, wanted.start, repetition=repetition)
    if schema:
        compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer))
        matcher = xgrammar.GrammarMatcher(compiler.compile_json_schema(json.dumps(schema)))
    mask, tokens = xgrammar.allocate_token_bitmask(1, len(tokenizer)), []
    while len(tokens) < TOKENS and tokenizer.eos_token_id not in tokens:
        logits = model(torch.tensor([prompt + tokens])).logits[:, -1].detach()
        if matcher:
            matcher.fill_next_token_bitmask(mask)
            mask &= torch.from_numpy(vocabulary.text_or_end.view("int32"))  # vLLM bans special tokens too
        row = Row(state.adjustments()) if state else Row()
        tokens.append(int(score(logits, pack(mask.numpy(), [row], logits.device))[1].argmax()))
        state = state and state.after(tokens[-1])
        assert not matcher or matcher.accept_token(tokens[-1])
    return tokens


def count_preemptions() -> list[str]:
    preempted, preempt = [], Scheduler._preempt_request

    def counted(scheduler: Scheduler, request: Any, *rest: Any, **named: Any) -> Any:
        preempted.append(request.request_id)
        return preempt(scheduler, request, *rest, **named)

    Scheduler._preempt_request = counted
    return preempted


def main() -> None:
    tiny = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "tiny.py"))
    tokenizer = tiny["make_tokenizer"]()
    model, preempted = tiny["make_model"](tokenizer, hidden_size=128, head_dim=32), count_preemptions()
    prompts = [tokenizer.encode(f"The crate number {index} arrived late, and") for index in range(len(CASES))]
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        model.save_pretrained(folder)
        llm = LLM(
            folder,
            **vllm_on_cpu.ARGUMENTS,
            kv_cache_memory_bytes=2**24,
            num_gpu_blocks_override=CACHE_BLOCKS,
            max_model_len=128,
            max_num_seqs=4,
            max_num_batched_tokens=128,
            logits_processors=["schemadecode.integrations.vllm:PenaltyProcessor"],
        )
        engine, refusal, written = llm.llm_engine, None, {}
        for index, (prompt, case) in enumerate(zip(prompts, CASES, strict=True)):
            engine.add_request(str(index), {"prompt_token_ids": prompt}, asking(*case))
        engine.step()
        try:
            engine.add_request("bad", {"prompt_token_ids": prompts[0]}, asking({"frequncy": 1}, None))
        except VLLMValidationError as error:
            refusal = str(error)
        while engine.has_unfinished_requests():
            written |= {each.request_id: list(each.outputs[0].token_ids) for each in engine.step()}

    equal = changed = 0
    for index, (prompt, (penalty, schema)) in enumerate(zip(prompts, CASES, strict=True)):
        equal += written[str(index)] == reference(model, tokenizer, prompt, penalty, schema)
        changed += written[str(index)] != reference(model, tokenizer, prompt, None, schema)
    figures = {"requests": len(CASES), "equal": equal, "changed by the penalty": changed}
    print(json.dumps(figures | {"preemptions": len(preempted), "refused": refusal}))
    sys.exit(not (equal == len(CASES) and changed == len(CASES) - 1 and preempted and refusal))


if __name__ == "__main__":
    main()
