import json
import random
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch

from schemadecode.decoding.decoders.json_decoder import JsonDecoder
from schemadecode.decoding.decoders.text_decoder import TextDecoder
from schemadecode.decoding.evidence.values import Assessor
from schemadecode.decoding.steps.writing import first_cursor
from schemadecode.grammar.compiled import compile_text
from schemadecode.integrations.follower import Follower
from schemadecode.readings.source import Readings
from schemadecode.sampling.reference import score
from schemadecode.sampling.step import pack_rows
from schemadecode.schema.load.schema_text import SchemaText
from schemadecode.settings.model import Settings
from schemadecode.settings.parts import GrammarOptions
from schemadecode.text.vocabulary import vocabulary_of
from tests.conftest import ROOT
from tests.integrations import vllm_stand_in
from tests.integrations.vllm_stand_in import Runner, SamplingParams, StructuredOutputs

NOTE = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "kind": {"enum": ["the cat", "the hat"]},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["name", "kind", "tags"],
    "additionalProperties": False,
}
SCHEMAS = [
    None,
    NOTE,
    {"type": "array", "items": NOTE, "minItems": 2},
    {"type": "object", "minProperties": 3},
]
PENALTIES = [
    1.4,
    {"frequency": 0.5, "presence": 0.3},
    {"repetition": 1.3, "window": 4},
    {"repetition": 1.3, "form": "ctrl", "exempt": "none"},
    {"repetition": 1.2, "count_prompt": True},
    {"dry_multiplier": 2.0, "dry_allowed_length": 1},
]
SOURCE = "the cat sat on the mat, and then the cat sat on the hat."


@pytest.fixture
def processor(monkeypatch):
    return vllm_stand_in.load(monkeypatch)


def asking(penalty=1.3, schema=None, **extras):
    extras = {f"schemadecode_{name}": value for name, value in {"penalty": penalty, **extras}.items()}
    return SamplingParams(extras, schema and StructuredOutputs(json=schema))


@dataclass
class Request:
    """`follower` is our own decoder, in step with the committed output. It is the mask and the reference."""

    params: SamplingParams
    prompt: list[int]
    follower: Follower
    output: list[int] = field(default_factory=list)


def new_request(draws, tokenizer):
    vocabulary, schema = vocabulary_of(tokenizer), draws.choice(SCHEMAS)
    penalty = draws.choice([*PENALTIES, None])
    prompt = tokenizer.encode(SOURCE[: draws.randrange(5, len(SOURCE))])
    settings = Settings(penalty=penalty, loop_guard=False)
    counted = prompt if settings.penalty.count_prompt else []
    source = schema and draws.choice([SOURCE, None])
    if schema is None:
        decoder = TextDecoder(vocabulary, settings, counted, 1000)
    else:
        compiled = compile_text(SchemaText(json.dumps(schema)), vocabulary, GrammarOptions(key_order="any"))
        decoder = JsonDecoder(
            first_cursor(compiled, settings, counted, assessor=Assessor(Readings(source or "")))
        )
    if penalty is None:
        return Request(SamplingParams(), prompt, Follower(decoder))
    spell = draws.choice([json.dumps, lambda same: same])  # over HTTP, both come as text
    return Request(
        asking(spell(penalty), schema and spell(schema), source=source, loop_guard=False),
        prompt,
        Follower(decoder),
    )


def reference(follower, logits):
    """The logits under the mask, and the probabilities that our own step gives."""
    if follower.ahead:
        scores = torch.full_like(logits, -torch.inf).index_fill(0, torch.tensor(follower.ahead), 0)
    else:
        scores = score(logits[None], pack_rows([follower.decoder]))[1][0]
    return logits.masked_fill(scores.isinf(), -torch.inf), scores.log_softmax(0)


def go_on(follower, masked, draws, liked):
    """A token of the mask, drawn so that repeats and closing quotes are common."""
    allowed = masked.isfinite().nonzero()[:, 0].tolist()
    while True:
        (token,) = draws.choices(allowed, [60 if each in liked else 1 for each in allowed])
        if following := follower.after(token, []):
            return token, following


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_scores_equal_the_references_on_a_random_schedule(processor, tokenizer, seed):
    draws, noise = random.Random(seed), torch.Generator().manual_seed(seed)
    pieces = vocabulary_of(tokenizer).pieces
    liked = {*tokenizer.encode(SOURCE), *(token for token, piece in enumerate(pieces) if b'"' in piece)}
    runner, running, waiting = Runner(processor, tokenizer, slots=4), {}, []
    penalised = resumed = 0
    for _ in range(80):
        if running and draws.random() < 0.15:
            runner.remove(slot := draws.choice(list(running)))
            waiting.append(running.pop(slot))
        while runner.free and (not running or draws.random() < 0.6):
            request = waiting.pop() if waiting and draws.random() < 0.7 else new_request(draws, tokenizer)
            running[runner.add(request.params, request.prompt, request.output)] = request
            resumed += bool(request.output)

        drafts, ways, rows = {}, {}, []
        for slot in draws.sample(list(running), draws.randint(1, len(running))):
            follower, ways[slot] = running[slot].follower, []
            for _ in range(draws.randint(1, 4)):
                rows.append(reference(follower, 3 * torch.randn(len(tokenizer), generator=noise)))
                token, follower = go_on(follower, rows[-1][0], draws, liked)
                ways[slot].append((token, follower))
                if follower.is_over:
                    break
            drafts[slot] = [token for token, _ in ways[slot][:-1]]
        masked, expected = map(torch.stack, zip(*rows, strict=True))
        found = runner.step(drafts, masked)
        torch.testing.assert_close(found.log_softmax(1), expected, atol=1e-4, rtol=1e-4)
        penalised += int((found != masked).any(1).sum())

        for slot, way in ways.items():
            # Some drafts are rejected, and a row in the middle of a long prompt gives no token at all.
            request, taken = running[slot], way[: draws.randint(0, len(way))]
            for token, request.follower in taken:
                request.output.append(token)
            runner.commit(slot, [token for token, _ in taken])
            if request.follower.is_over or len(request.output) > 80:
                runner.remove(slot)
                del running[slot]
    assert penalised > 30
    assert resumed > 2


@pytest.fixture
def lowered(processor, tokenizer):
    """The text of each token that is penalised after an output."""

    def after(params, output, draft=(), prompt="Hello"):
        runner = Runner(processor, tokenizer)
        slot = runner.add(params, tokenizer.encode(prompt), tokenizer.encode(output))
        row = runner.step({slot: draft}, torch.zeros(1 + len(draft), len(tokenizer)))[-1]
        return {tokenizer.decode([token]) for token in np.flatnonzero(row < 0)}

    return after


@pytest.mark.parametrize(
    "layout", [{}, {"separators": (",", ":")}, {"indent": 2}, {"separators": (" , ", "\t: ")}]
)
def test_structure_is_spared_in_any_layout_and_key_order(lowered, layout):
    text = json.dumps({"tags": ["x,z", "q"], "kind": "the cat", "name": "@"}, **layout)
    params = asking(schema=NOTE)
    assert lowered(params, " " + text.partition("@")[0]) == set("x,zq")
    assert lowered(params, text.partition("cat")[0]) == set()
    assert lowered(params, text.partition('q"')[0] + 'q"') == set()
    assert lowered(params, text) == set()


def test_json_object_spares_structure_too(lowered):
    params = SamplingParams({"schemadecode_penalty": 1.3}, StructuredOutputs(json_object=True))
    assert lowered(params, '{"": [1, 1, "z') == {"z"}


@pytest.mark.parametrize(("schema", "output"), [(NOTE, '{"name": "qxz", "tags": ["q'), (None, "xzq")])
def test_a_copy_of_the_source_is_spared(lowered, schema, output):
    assert lowered(asking(schema=schema), output) == {"q", "x", "z"}
    assert lowered(asking(schema=schema, source="xz qxz"), output) == {"q", "z"}


def test_a_text_that_leaves_the_schema_is_left_alone(lowered):
    assert lowered(asking(schema=NOTE), '{"name": "z", "other": "z') == set()


def test_a_step_reads_from_the_device_once(lowered, monkeypatch):
    reads, read = [], torch.Tensor.cpu
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: reads.append(tensor.shape) or read(tensor))
    assert lowered(asking(), "z" * 200, [-1]) == {"z"}
    assert len(reads) == 1


def test_a_missing_draft_changes_nothing(lowered):
    assert lowered(asking(), "z", [-1, -1]) == {"z"}


def test_reasoning_and_answer_have_a_history_each(lowered):
    params = asking(schema=NOTE, reasoning_end="<|stop|>")
    assert lowered(params, "q{") == {"q", "{"}
    assert lowered(params, 'q{<|stop|>\n{"name": "z') == {"z"}


def test_a_prompt_that_has_ended_its_reasoning_leads_straight_to_the_answer(lowered):
    params = asking(schema=NOTE, reasoning_end="<|stop|>")
    assert lowered(params, '{"name": "z', prompt="Hello<|stop|>\n\n") == {"z"}


def test_a_window_past_any_length_counts_everything(lowered):
    assert lowered(asking({"repetition": 1.3, "window": 10**20}), "zq") == {"z", "q"}


def test_a_fault_in_one_request_stays_out_of_the_shared_step(processor, tokenizer, caplog):
    runner = Runner(processor, tokenizer, slots=2)
    broken = runner.add(asking(schema=NOTE), tokenizer.encode("Hello"), [10**6])
    sound = runner.add(asking(), tokenizer.encode("Hello"), tokenizer.encode("z"))
    rows = runner.step({broken: (), sound: ()}, torch.zeros(2, len(tokenizer)))
    assert (rows < 0).sum(1).tolist() == [0, 1]
    assert "failed for one request" in caplog.text


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        (asking("{"), "JSON object"),
        (asking(-1), "repetition"),
        (asking({"frequncy": 1}), "frequncy"),
        (asking({"logit_bias": {"1": 1}}), "vLLM's own"),
        (asking(penality=1), "schemadecode_penality"),
        (asking(None, reasoning_end="x"), "needs schemadecode_penalty"),
        (asking(source=3), "schemadecode_source"),
        (asking(source="\ud800"), "surrogate"),
        (asking(schema={"type": "strng"}), "/type"),
        (asking(schema=str(ROOT / "grammars" / "schemas" / "review.json")), "JSON"),
        (SamplingParams({"schemadecode_penalty": 1.3}, StructuredOutputs(regex="a+")), "JSON schema"),
        (SamplingParams({"schemadecode_penalty": 1.3}, repetition_penalty=1.05), "generation config"),
    ],
)
def test_a_bad_request_fails_alone_at_admission(processor, params, cause):
    with pytest.raises(ValueError, match=cause):
        processor.validate_params(params)


def test_installing_adds_no_entry_point_to_vllm():
    assert "vllm.logits_processors" not in (ROOT / "pyproject.toml").read_text("utf-8")
