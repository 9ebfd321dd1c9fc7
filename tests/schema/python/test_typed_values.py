"""Each type's grammar against the type itself, in both directions. SCHEMADECODE_VALUES=N tries more."""

import os
import random

import pytest
from pydantic import TypeAdapter

from tests.schema.python.typed_values import TYPES

COUNT = int(os.environ.get("SCHEMADECODE_VALUES", 3))

pytestmark = pytest.mark.filterwarnings("error::schemadecode.SchemaWarning")


@pytest.mark.slow
@pytest.mark.parametrize("name", TYPES)
def test_the_value_that_a_model_wants_is_the_value_that_comes_back(wanting, name):
    (kind, make), rng = TYPES[name], random.Random(name)
    for value in (make(rng) for _ in range(COUNT)):
        text = TypeAdapter(kind).dump_json(value, indent=1).decode()
        result = wanting(text).generate(kind, "x", indent=1, show_schema=False)
        assert (result.value, result.text, result.finish, result.overruled) == (value, text, "complete", ())


@pytest.mark.slow
@pytest.mark.parametrize("name", TYPES)
def test_the_type_takes_whatever_its_grammar_does(engine, name):
    kind, seeds = TYPES[name][0], range(2 * COUNT)
    for result in engine.generate_many(
        kind, ["x" for _ in seeds], temperature=3, seed=seeds, max_tokens=48, show_schema=False
    ):
        TypeAdapter(kind).validate_json(result.text)
        assert result.value is not None
