import threading

import pytest

from schemadecode import SchemaError, compile_schema
from schemadecode.grammar.backends import fsm_race, fsm_states
from schemadecode.grammar.backends.fsm import FsmEngine
from schemadecode.grammar.backends.guidance import GuidanceEngine

LABEL = {"type": "object", "properties": {"name": {"type": "string"}, "n": {"type": "integer"}}}
LABEL |= {"required": ["name", "n"]}
TREE = {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#"}]}, "maxItems": 2}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (TREE, "[1, [[], [20]]]", ["[1, [[], [20]]", "[[1, 2, 3]]", "[[1.5]]"]),
        ({"type": "object"}, '{"a": [{"b": null}, -1e5], "é": "\\n"}', ['{"a": 1, "a": 2}', '{"a": 01}']),
        ({"type": "integer"}, "9" * 24, ["9" * 25, "-"]),
        ({"properties": {"ab": {"type": "null"}}}, '{"ab": null, "a": 1, "abc": 2}', ['{"a": 1, "ab": 1}']),
        ({"type": "string", "pattern": "^.*$", "maxLength": 3}, '"a\\"b"', ['"a"b"', '"abcd"']),
    ],
)
def test_it_takes_any_depth_and_stays_exact(accepts, schema, valid, invalid):
    assert accepts(schema, valid, backend="fsm")
    assert not any(accepts(schema, text, backend="fsm") for text in invalid)


def test_forgetting_states_changes_nothing(accepts, monkeypatch):
    monkeypatch.setattr(fsm_states, "_MOST_STATES", 10)
    assert accepts(TREE | {"title": "deep"}, "[" * 60 + "]" * 60, backend="fsm")
    assert not accepts(TREE | {"title": "deep"}, "[" * 60 + "]" * 61, backend="fsm")


def test_it_refuses_past_its_limits(tokenizer):
    schema = {"properties": {"note": {"type": "string", "maxLength": 900_000}}}
    with pytest.raises(SchemaError, match=r"backend='fsm' cannot take .* takes over fsm_"):
        compile_schema(schema, tokenizer, backend="fsm", limits={"fsm_seconds": 2, "fsm_megabytes": 200})


@pytest.fixture
def race(engine, monkeypatch):
    """Writes documents on a made-up clock. Gives whether the last came from the FSM."""
    now, used = [0.0], []
    monkeypatch.setattr(fsm_race, "perf_counter", lambda: now[0])
    monkeypatch.setattr("schemadecode.grammar.backends.choose._UNASKED_FSM_SECONDS", 60)

    def charge(kind, seconds):
        def fill(self, *arguments, fill=kind.fill):
            now[0] += seconds
            used.append(kind)
            fill(self, *arguments)

        monkeypatch.setattr(kind, "fill", fill)

    def run(schema, guidance_seconds, fsm_seconds, **options):
        charge(GuidanceEngine, guidance_seconds)
        charge(FsmEngine, fsm_seconds)
        schema = schema | {"title": f"race {guidance_seconds} {fsm_seconds}"}
        written = set()
        for _ in range(8):
            written.add(engine.generate(schema, "crate", max_tokens=40, **options).text)
            for thread in threading.enumerate():
                if thread.name == "schemadecode-fsm":
                    thread.join()
        assert len(written) == 1
        return FsmEngine in used, used[-1]

    return run


@pytest.mark.parametrize(
    ("guidance_seconds", "fsm_seconds", "outcome"),
    [(0.5, 0.1, (True, FsmEngine)), (0.5, 2, (True, GuidanceEngine)), (1e-6, 0, (False, GuidanceEngine))],
    ids=["faster", "slower", "not worth building"],
)
def test_auto_takes_the_backend_that_measures_faster(race, guidance_seconds, fsm_seconds, outcome):
    assert race(LABEL, guidance_seconds, fsm_seconds) == outcome


def test_auto_keeps_llguidance_where_the_masks_would_differ(race):
    assert race(LABEL, 0.5, 0.1, key_order="any") == (False, GuidanceEngine)


def test_auto_keeps_llguidance_where_the_fsm_refuses(race):
    schema = {"type": "string", "maxLength": 900_000}
    assert race(schema, 0.5, 0.1, limits={"fsm_megabytes": 200}) == (False, GuidanceEngine)
