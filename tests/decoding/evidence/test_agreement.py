"""Whatever the search did, its notes are about the document that it gives. SCHEMADECODE_SEEDS runs others."""

import json
import os
import random

import pytest

from schemadecode import Engine
from schemadecode.readings.source import Readings
from schemadecode.schema.pointers import existing_part, scalars_in
from tests.samples import TEXT, record
from tests.tiny import Undecided

SOURCE = 'The night train to Oslo left on 14 March 2025, with 1,500 crates of "tin lids" at 2.50 each.'
WORDS = [
    "Oslo",
    "night",
    "night train",
    "night_train",
    "trains",
    "oslo",
    "tin lids",
    "It was a long ride north",
]
NUMBERS, DAYS = [14, 1500, 2.5, 7, "1,500"], ["2025-03-14", "14 March 2025", "2024-01-01"]
FIELDS = [
    (TEXT, WORDS),
    ({"type": ["string", "null"]}, [*WORDS, None]),
    ({"type": ["number", "null"]}, [*NUMBERS, None]),
    ({"type": ["string", "null"], "format": "date"}, [*DAYS, None]),
    ({"enum": ["night train", "night bus", None]}, ["night train", "night bus", "Night", None]),
    ({"type": "array", "items": TEXT}, [[], ["Oslo"], ["Oslo", "Oslo"], ["night", "trains", "Oslo"]]),
    ({"type": "array", "items": record(n={"type": "integer"})}, [[], [{"n": 14}], [{"n": 7}, {"n": 1500}]]),
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("SCHEMADECODE_SEEDS", "0:12").split(":"))))
def test_confidences_and_spans_belong_to_the_values_that_were_written(real_tokenizer, seed):
    rng = random.Random(seed)
    fields = dict(zip("abcd", rng.choices(FIELDS, k=4), strict=True))
    schema = record(**{name: field for name, (field, _) in fields.items()})
    schema["required"] = rng.sample(list(fields), rng.choice([1, 4]))
    mind, answer = {}, {name: rng.choice(values) for name, (_, values) in fields.items()}
    for name in rng.choices(list(fields), k=14):
        answer = answer | {name: rng.choice(fields[name][1])}
        mind[json.dumps(answer)] = rng.random() ** 3
    settings = {"grounded": rng.choice([None, None, True, False]), "penalty": rng.choice([None, 1.3])}
    engine = Engine((Undecided(real_tokenizer, mind), real_tokenizer))
    result = engine.generate(schema, SOURCE, confidence=True, max_tokens=70, show_schema=False, **settings)
    values = dict(scalars_in(result.value))
    assert values.keys() <= result.confidence.keys()
    noted = (*result.confidence, *result.overruled, *result.ungrounded, *result.ambiguous)
    assert [at for at in noted if existing_part(at, result.value) != at] == []
    for at, (start, end) in result.spans.items():
        read = [each.span for each in Readings(SOURCE).of(str(values[at]))]
        assert SOURCE[start:end] == values[at] or (start, end) in read, (at, result)
