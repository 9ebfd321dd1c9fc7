"""Every call ends: one count pays for each step back. SCHEMADECODE_SEEDS=start:stop runs other seeds."""

import os
import random

import pytest

from schemadecode import Engine, GenerationError, Penalty, SchemaError
from tests import generated
from tests.samples import TEXT, record
from tests.tiny import make_model

pytestmark = pytest.mark.filterwarnings("ignore::schemadecode.SchemaWarning")

SOURCE = "the cat and the hat sat 3 times on 14 March 2025, and paid 2.50"
TOKENS = 96
CODE = TEXT | {"maxLength": 2}
# Lists that a model must fill, with little that is new to fill them.
CROWDED = [
    {"type": "array", "minItems": 20, "items": CODE},
    {"type": "array", "minItems": 6, "items": record(a=CODE, b={"type": ["integer", "null"]})},
    {"type": "array", "minItems": 4, "items": {"type": "array", "minItems": 3, "items": CODE}},
    {"type": "object", "minProperties": 8, "propertyNames": {"maxLength": 2}},
]


def most_passes(tokens):
    """As docs/architecture.md states it."""
    return 10 * (64 + tokens)


@pytest.mark.slow
def test_a_call_ends_within_a_multiple_of_its_tokens(tokenizer):
    model, asked, written, passes = make_model(tokenizer), [], 0, 0

    def count(*_):
        asked.append(1)
        assert len(asked) <= most_passes(TOKENS)

    model.model.rotary_emb.register_forward_pre_hook(count)
    engine = Engine((model, tokenizer), dtype="float32")
    for seed in range(*map(int, os.environ.get("SCHEMADECODE_SEEDS", "96:120").split(":"))):
        rng = random.Random(seed)
        schema = rng.choice(CROWDED) if seed % 3 == 0 else record(x=generated.schema(rng, nested=True))
        penalty = rng.choice([1.01, 1.3, 2.0, Penalty(1.3, dry_multiplier=0.8), Penalty(presence=2)])
        settings = {"penalty": penalty, "max_tokens": TOKENS, "temperature": rng.choice([0, 0, 1])}
        settings |= {name: rng.random() < 0.5 for name in ("grounded", "confidence")}
        asked.clear()
        try:
            result = engine.generate(schema, SOURCE, seed=seed, show_schema=False, **settings)
        except (SchemaError, GenerationError):
            continue
        assert len(asked) <= most_passes(len(result.tokens)), (schema, settings)
        written, passes = written + 1, passes + len(asked)
    assert written >= 12 and passes > 10 * written


def test_going_back_stops_when_its_count_is_spent(undecided, monkeypatch):
    engine = undecided({'["lid", "lid"]': 1.0, '["lid", "box"]': 0.001})
    schema = {"type": "array", "items": TEXT}
    assert engine.generate(schema, "Go.", penalty=1.01).value != ["lid", "lid"]
    monkeypatch.setattr("schemadecode.decoding.search.search.PASSES_FOR_A_TOKEN", 0)
    result = engine.generate(schema, "Go.", penalty=1.01)
    assert (result.value, result.loops) == (["lid", "lid"], ("",))
