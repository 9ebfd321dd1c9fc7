import json

import numpy as np
import pytest
import torch

from schemadecode import Penalty, SettingsError, apply_penalty, compile_schema
from schemadecode.decoding.roles import is_text
from schemadecode.engine import runtime_of
from schemadecode.models.prompts import encode
from schemadecode.requests.request import parse_request
from schemadecode.sampling.reference import score
from schemadecode.sampling.row import Pick
from schemadecode.sampling.step import pack_rows
from schemadecode.settings.model import Settings
from schemadecode.text.vocabulary import vocabulary_of
from tests.samples import PARCEL, TEXT

HARSH = Penalty(50, presence=50, frequency=50, dry_multiplier=50)


@pytest.fixture
def moved(engine):
    """Writes a text byte by byte, and gives the pieces whose score the penalty then changes."""
    runtime = runtime_of(engine)
    vocabulary = runtime.vocabulary

    def after(schema, text, penalty=HARSH):
        request = parse_request(schema, {"penalty": penalty, "loop_guard": False})
        decoder = runtime.sequence(runtime.prepare(request), "").decoder
        while len(decoder.cursor.text) < len(text):
            assert decoder.offer(Pick(vocabulary.ids[text[len(decoder.cursor.text)].encode()]))
        logits = torch.randn(1, vocabulary.size, generator=torch.Generator().manual_seed(0))
        before, scores = score(logits, pack_rows([decoder]))
        return {vocabulary.pieces[token].decode() for token in (before != scores)[0].nonzero()[:, 0]}

    return after


def test_exemption_goes_by_position_and_not_by_token(moved):
    strings = {"type": "array", "items": TEXT}
    assert moved(strings, '["x,7]", "') == {"x", ",", "]"}
    assert moved(strings, '["x,7]"') == set()
    assert moved(strings, '["x", "y", "') == {"x", "y"}


@pytest.mark.parametrize(
    ("second", "start"),
    [
        ({"enum": ["xx", "xy"]}, '"x'),
        ({"type": "string", "pattern": "^[xy]+$"}, '"x'),
        ({"type": "string", "format": "email"}, '"x'),
        ({"type": "number"}, "1"),
        ({"type": ["boolean", "null"]}, ""),
        ({"properties": {"xx": {}, "xy": {}}, "additionalProperties": False}, '{"x'),
    ],
)
def test_what_the_grammar_requires_does_not_move(moved, second, start):
    assert moved({"type": "array", "prefixItems": [TEXT, second]}, f'["xy.tfn1", {start}') == set()


def test_a_token_that_opens_a_list_and_its_string_is_text(tokenizer):
    vocabulary = vocabulary_of(tokenizer)
    position = compile_schema({"type": "object"}, tokenizer)._compiled.start().feed(b'{"a":')
    for piece in (b' "The', b' ["The'):
        assert is_text(position, position.feed(piece), vocabulary.ids[piece], vocabulary)


def test_free_keys_are_text_and_declared_ones_are_not_counted(moved):
    schema = {"properties": {"q": TEXT}, "required": ["q"]}
    assert moved(schema, '{"q": "", "xy": "z') == {"x", "y", "z"}


def test_structure_does_not_hide_a_repeat_from_dry(moved):
    schema = {
        "type": "array",
        "items": {"properties": {"q": TEXT}, "required": ["q"], "additionalProperties": False},
    }
    assert moved(
        schema, '[{"q": "x"}, {"q": "y"}, {"q": "z"}, {"q": "x"}, {"q": "y', Penalty(dry_multiplier=1)
    ) == {"z"}


@pytest.mark.parametrize(
    ("history", "settings", "expected"),
    [
        ([0, 1, 2, 0, 1], {}, [0, 0, 0.8, 0, 0]),
        ([0, 1, 2, 3, 0, 1, 2], {}, [0, 0, 0, 0.8 * 1.75, 0]),
        ([0, 1, 2, 3, 0, 1, 2], {"dry_allowed_length": 4}, [0] * 5),
        ([0, 1, 2, 3, 0, 1, 2], {"dry_base": 3, "dry_allowed_length": 1}, [0, 0, 0, 0.8 * 9, 0]),
        ([0, 1, 2, 3, 0, 1, 2], {"dry_penalty_last_n": 6}, [0, 0, 0, 0.8, 0]),
        ([0, 1, 2, 3, 0, 1, 2], {"dry_sequence_breakers": [1]}, [0] * 5),
    ],
)
def test_dry_against_a_table(history, settings, expected):
    scores = apply_penalty(torch.zeros(5), history, Penalty(dry_multiplier=0.8, **settings))
    assert (-np.log(5) - scores).tolist() == pytest.approx(expected, abs=1e-5)


def test_dry_settings_are_checked():
    with pytest.raises(SettingsError, match="dry_base"):
        Penalty(dry_base=0.5)


def test_a_list_of_objects_survives_a_harsh_penalty(wanting):
    parcels = [{"name": name, "kind": "crate", "weight": 11, "tags": []} for name in "xyz"]
    engine, schema = wanting(json.dumps(parcels)), {"type": "array", "items": PARCEL}
    assert engine.generate(schema, penalty=HARSH).value == parcels
    assert (
        engine.generate(schema, penalty=Penalty(frequency=50, exempt="none"), max_tokens=150).value != parcels
    )


def test_the_prompt_is_counted_only_on_request_and_never_its_template(wanting, tokenizer):
    engine, prompt = wanting('"zq"'), [{"role": "user", "content": "zq"}]
    assert engine.generate(TEXT, prompt, penalty=HARSH).value == "zq"
    counting = Penalty(presence=50, count_prompt=True)
    assert "z" not in engine.generate(TEXT, prompt, penalty=counting, max_tokens=5).value
    assert encode(
        runtime_of(engine).model, prompt, "", Settings(penalty=counting)
    ).counted == tokenizer.encode("zq")


def test_the_end_token_is_never_penalised(wanting):
    # The chat template has already used it, and a number ends only by it.
    assert (
        wanting("7").generate({"type": "integer"}, penalty=Penalty(presence=50, count_prompt=True)).value == 7
    )
