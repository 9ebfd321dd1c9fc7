import pytest

from schemadecode import Penalty, PenaltyWarning, SettingsError

SUBTRACTIVE = {"presence_penalty": 0.5, "frequency_penalty": -0.25}
DRY = {"dry_multiplier": 0.8, "dry_base": 2.0, "dry_allowed_length": 3, "dry_penalty_last_n": 2**20}
STOCK = {"form": "ctrl", "count_prompt": True}
OUR_DRY = DRY | {"dry_penalty_last_n": None}


@pytest.mark.parametrize(
    ("dialect", "params", "penalty"),
    [
        ("openai", SUBTRACTIVE | {"logit_bias": {"7": -100}}, Penalty(1, 0.5, -0.25, logit_bias={7: -100})),
        ("gemini", SUBTRACTIVE, Penalty(1, 0.5, -0.25)),
        ("anthropic", {}, Penalty()),
        (
            "vllm",
            SUBTRACTIVE | {"repetition_penalty": 1.2},
            Penalty(1.2, 0.5, -0.25, form="ctrl", count_prompt="repetition"),
        ),
        ("vllm", {"repetition_penalty": 1.2, "logit_bias": {7: 1}}, Penalty(1.2, logit_bias={7: 1}, **STOCK)),
        (
            "llama.cpp",
            DRY | {"penalty_repeat": 1.1, "penalty_last_n": 32},
            Penalty(1.1, window=32, **STOCK, **OUR_DRY),
        ),
        ("llama.cpp-server", {"repeat_penalty": 1.1, "repeat_last_n": 2**20}, Penalty(1.1, **STOCK)),
        (
            "transformers",
            {"repetition_penalty": 1.3, "sequence_bias": [[[7], 2.0]]},
            Penalty(1.3, logit_bias={7: 2}, **STOCK),
        ),
    ],
)
def test_round_trip(dialect, params, penalty):
    assert Penalty.from_params(dialect, params) == penalty
    assert penalty.to_params(dialect) == params


def test_llama_cpps_window():
    assert Penalty.from_params("llama.cpp", {"penalty_freq": 0.1}).window == 64
    assert Penalty.from_params("llama.cpp", {"penalty_freq": 0.1, "penalty_last_n": 0}) == Penalty()
    whole = Penalty.from_params("llama.cpp", {"penalty_freq": 0.1, "penalty_last_n": -1})
    assert whole.window is None
    assert whole.to_params("llama.cpp")["penalty_last_n"] > 1_000_000


def test_a_banned_token_is_read():
    assert Penalty.from_params("llama.cpp-server", {"logit_bias": [[7, False]]}).logit_bias == {7: -1e6}


@pytest.mark.parametrize(
    ("dialect", "penalty", "lost", "kept"),
    [
        ("anthropic", Penalty(frequency=0.5), "frequency=0.5", {}),
        ("gemini", Penalty(presence=1, logit_bias={1: 1}), "logit_bias", {"presence_penalty": 1}),
        ("gemini", Penalty(presence=2, frequency=-2), "presence=2", {"frequency_penalty": -2}),
        (
            "llama.cpp-server",
            Penalty(count_prompt=True, dry_sequence_breakers=[], **OUR_DRY),
            "dry_sequence_breakers",
            DRY,
        ),
        ("openai", Penalty(presence=3, frequency=1), "presence=3", {"frequency_penalty": 1}),
        ("openai", Penalty(presence=1, window=8), "window=8", {"presence_penalty": 1}),
        ("vllm", Penalty(1.3), "on log-probabilities", {}),
        ("vllm", Penalty(dry_multiplier=1), "dry_multiplier", {}),
        ("transformers", Penalty(1.3, form="ctrl"), "count_prompt", {"repetition_penalty": 1.3}),
    ],
)
def test_what_has_no_equal_raises_or_is_reported(dialect, penalty, lost, kept):
    with pytest.raises(SettingsError, match=lost):
        penalty.to_params(dialect)
    with pytest.warns(PenaltyWarning, match=lost):
        assert penalty.to_params(dialect, drop=True) == kept


def test_their_parameters_are_checked():
    with pytest.raises(SettingsError, match="presence_penalty must be at most 2"):
        Penalty.from_params("openai", {"presence_penalty": 3})
    with pytest.raises(SettingsError, match="frequency_penalty must be below 2 for gemini"):
        Penalty.from_params("gemini", {"frequency_penalty": 2})
    with pytest.raises(SettingsError, match="no_repeat_ngram_size=3"):
        Penalty.from_params("transformers", {"no_repeat_ngram_size": 3})
    with pytest.warns(PenaltyWarning, match="not one token id"):
        assert (
            Penalty.from_params("transformers", {"sequence_bias": {(1, 2): 1.0}}, drop=True).logit_bias == {}
        )
