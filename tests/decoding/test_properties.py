"""Generated schemas, judged by jsonschema. SCHEMADECODE_SEEDS=start:stop runs other seeds."""

import json
import os
import random
from decimal import Decimal, localcontext

import numpy as np
import pytest
from jsonschema import Draft202012Validator, validators

from schemadecode import SchemaError, compile_schema
from schemadecode.evaluation.masks import accepts, tokens_of
from tests import generated

pytestmark = pytest.mark.filterwarnings("ignore::schemadecode.SchemaWarning")

SEEDS = range(*map(int, os.environ.get("SCHEMADECODE_SEEDS", "0:400").split(":")))
Judge = validators.extend(
    Draft202012Validator,
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda _, value: type(value) is int or (type(value) is Decimal and value == int(value))
    ),
)


def is_valid(schema, text):
    """With the decimals that the floats stand for, so that multipleOf is exact."""
    schema, value = (
        json.loads(each, parse_float=lambda text: Decimal(repr(float(text))))
        for each in (json.dumps(schema), text)
    )
    with localcontext() as context:
        context.prec = 700
        return Judge(schema).is_valid(value)


def compiled(seeds, make, tokenizer, **options):
    for seed in seeds:
        rng = random.Random(seed)
        schema = make(rng)
        settings = {
            "key_order": rng.choice(["schema", "any"]),
            "indent": rng.choice([None, None, 1]),
            **options,
        }
        try:
            yield rng, schema, settings, compile_schema(schema, tokenizer, **settings)
        except SchemaError as error:
            yield rng, schema, settings, error


def walk(rng, matchers, pieces, steps):
    """Random tokens, with a taste for punctuation and repeats. Yields the text after each one."""
    text, used = b"", set()
    taste = np.array([40.0 if piece and piece[-1:] in b'"[]{},' else 1.0 for piece in pieces])
    for _ in range(steps):
        yield text
        allowed = np.flatnonzero(matchers[0].allowed())
        keys = np.random.default_rng(rng.getrandbits(32)).exponential(size=len(allowed))
        order = allowed[
            np.argsort(keys / (taste[allowed] * np.where(np.isin(allowed, list(used)), 20, 1)))
        ].tolist()
        for token in filter(pieces.__getitem__, order):
            verdicts = {matcher.advance(token) for matcher in matchers}
            assert len(verdicts) == 1, (text, pieces[token])
            if verdicts == {True}:
                text += pieces[token]
                used.add(token)
                break
        else:
            assert matchers[0].complete, ("dead end", text)
            return


@pytest.mark.slow
def test_instances_are_judged_as_jsonschema_judges_them(tokenizer):
    verdicts, refused = [], 0
    for rng, schema, _, grammar in compiled(SEEDS, generated.schema, tokenizer, key_order="any", indent=None):
        if (
            isinstance(grammar, SchemaError)
            and "no value fits" not in str(grammar)
            and "without end" not in str(grammar)
        ):
            refused += 1
            continue
        for value in (generated.instance(rng) for _ in range(60)):
            verdicts.append(
                not isinstance(grammar, SchemaError) and accepts(grammar, tokens_of(value, tokenizer))
            )
            assert verdicts[-1] == is_valid(schema, json.dumps(value)), (schema, value)
    assert 0.1 < np.mean(verdicts) < 0.9
    assert refused <= 0.05 * len(SEEDS)


@pytest.mark.slow
def test_random_walks_meet_no_dead_end_and_always_have_a_valid_ending(tokenizer):
    documents = 0
    for rng, schema, settings, grammar in compiled(SEEDS, generated.schema, tokenizer):
        if isinstance(grammar, SchemaError):
            continue
        inside = grammar._compiled
        for _ in range(3):
            matcher = grammar.matcher()
            for text in walk(rng, [matcher], inside.vocabulary.pieces, 40):
                position = inside.start().feed(text)
                assert position is not None, (schema, settings, text)
                assert position.is_complete == matcher.complete, (schema, settings, text)
                if matcher.complete or rng.random() < 0.2:
                    ending = inside.endings.ending(position)
                    assert ending is not None, (schema, settings, text)
                    whole = (text + ending).decode()
                    generated.parse_strictly(whole)
                    assert is_valid(schema, whole), (schema, settings, whole)
                    assert accepts(grammar, tokenizer.encode(whole)), (schema, settings, whole)
                    documents += 1
    assert documents > 3 * len(SEEDS)


@pytest.mark.slow
@pytest.mark.parametrize("make", [generated.schema, generated.bounded_schema])
def test_the_two_backends_agree(tokenizer, make):
    compared = refused = 0
    for rng, schema, settings, other in compiled(SEEDS[::10], make, tokenizer, backend="llguidance"):
        if isinstance(other, SchemaError):
            continue
        try:
            grammar = compile_schema(schema, tokenizer, **settings | {"backend": "fsm"})
        except SchemaError:
            refused += 1
            continue
        # Where neither leaves anything to a guard, `auto` may change between them.
        are_exact = not (grammar._compiled.writer.is_loose or other._compiled.writer.is_loose)
        for _ in range(3):
            matchers = [grammar.matcher(), other.matcher()]
            for text in walk(rng, matchers, grammar._compiled.vocabulary.pieces, 40):
                first, second = (matcher.allowed() for matcher in matchers)
                differing = np.flatnonzero(first != second if are_exact else first < second)
                assert not tokenizer.convert_ids_to_tokens(differing), (json.dumps(schema), settings, text)
                forced = {matcher._acceptor.forced() for matcher in matchers}
                assert len(forced) == 1 or not are_exact, (json.dumps(schema), settings, text)
                assert matchers[0].complete == matchers[1].complete, (schema, settings, text)
                compared += 1
    assert compared > len(SEEDS)
    assert refused <= 0.01 * len(SEEDS)
