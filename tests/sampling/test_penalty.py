import math

import numpy as np
import pytest
import torch
from transformers import RepetitionPenaltyLogitsProcessor

from schemadecode import InputError, Penalty, SettingsError, apply_penalty
from schemadecode.sampling.penalty import History

# Probabilities 1/2, 1/4, 1/8, 1/8, on logits whose zero point is arbitrary. L is ln 2.
L = math.log(2)
LOGITS = torch.tensor([1.0 - L, 1.0 - 2 * L, 1.0 - 3 * L, 1.0 - 3 * L])
HISTORY = [0, 2, 0, 0, 1]


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        (None, [-L, -2 * L, -3 * L, -3 * L]),
        (1.0, [-L, -2 * L, -3 * L, -3 * L]),
        (2.0, [-2 * L, -4 * L, -6 * L, -3 * L]),
        (0.5, [-0.5 * L, -L, -1.5 * L, -3 * L]),
        (Penalty(presence=0.5), [-L - 0.5, -2 * L - 0.5, -3 * L - 0.5, -3 * L]),
        (Penalty(presence=-0.5), [-L + 0.5, -2 * L + 0.5, -3 * L + 0.5, -3 * L]),
        (Penalty(frequency=0.25), [-L - 0.75, -2 * L - 0.25, -3 * L - 0.25, -3 * L]),
        (Penalty(frequency=-1), [-L + 3, -2 * L + 1, -3 * L + 1, -3 * L]),
        (Penalty(frequency=1, window=2), [-L - 1, -2 * L - 1, -3 * L, -3 * L]),
        (Penalty(2, 0.5, 0.25), [-2 * L - 1.25, -4 * L - 0.75, -6 * L - 0.75, -3 * L]),
        # The bias turns the weights 4:2:1:1 into 4:2:1:9, and 4:2:9:1.
        (Penalty(logit_bias={3: math.log(9)}), [-2 * L, -3 * L, -4 * L, math.log(9 / 16)]),
        (Penalty(2, logit_bias={2: math.log(9)}), [-4 * L, -6 * L, 2 * math.log(9 / 16), -4 * L]),
        (Penalty(2, form="ctrl"), [(1 - L) / 2, 2 - 4 * L, 2 - 6 * L, 1 - 3 * L]),
        (Penalty(2, presence=1, form="ctrl"), [(1 - L) / 2 - 1, 1 - 4 * L, 1 - 6 * L, 1 - 3 * L]),
    ],
)
def test_each_term_against_a_table(penalty, expected):
    torch.testing.assert_close(apply_penalty(LOGITS, HISTORY, penalty), torch.tensor(expected))


@pytest.mark.parametrize("as_mask", [np.array, torch.tensor])
def test_probabilities_are_normalised_over_the_allowed_tokens(as_mask):
    scores = apply_penalty(LOGITS, HISTORY, 2.0, as_mask([False, True, True, True]))
    torch.testing.assert_close(scores, torch.tensor([-math.inf, -2 * L, -4 * L, -2 * L]))


def test_a_shift_changes_only_the_ctrl_form():
    generator = torch.Generator().manual_seed(0)
    logits, history = torch.randn(300, generator=generator) * 3, list(range(0, 300, 2))
    ours, ctrl = Penalty(1.3, 0.2, 0.1), Penalty(1.3, form="ctrl")
    for shift in (-50, 5):
        torch.testing.assert_close(
            apply_penalty(logits + shift, history, ours), apply_penalty(logits, history, ours)
        )
        moved, still = (apply_penalty(row, history, ctrl).softmax(0) for row in (logits + shift, logits))
        assert (moved - still).abs().max() > 0.01


def test_the_ctrl_form_is_the_stock_penalty():
    stock = RepetitionPenaltyLogitsProcessor(1.3)(torch.tensor([HISTORY]), LOGITS[None].clone())[0]
    torch.testing.assert_close(apply_penalty(LOGITS, torch.tensor(HISTORY), Penalty(1.3, form="ctrl")), stock)


@pytest.mark.parametrize("window", [None, 1, 5])
def test_a_history_kept_step_by_step_equals_one_made_at_once(window):
    penalty = Penalty(1.3, 0.2, 0.1, window, {3: 2.0, 50: -1.0})
    tokens, kept = np.random.default_rng(0).integers(12, size=40).tolist(), History(penalty)

    def changes(history):
        pairs = zip(*(column.tolist() for column in history.adjustments()), strict=True)
        return [pair for pair in pairs if pair[1] != [0, 1, 0]]

    for length, token in enumerate(tokens, 1):
        kept = kept.plus(token)
        assert changes(kept) == changes(History(penalty, tokens[:length]))


def test_an_exempt_token_keeps_its_bias_and_nothing_else():
    history = History(Penalty(2.0, 1.0, logit_bias={1: 3.0}), [0, 1, 2])
    tokens, terms = history.adjustments(lambda ids: ids == 2)
    assert tokens.tolist() == [1, 2]
    assert terms.tolist() == [[3, 1, 0], [0, 2, 1]]


def test_the_logits_are_left_unchanged():
    logits = LOGITS.clone()
    apply_penalty(logits, HISTORY, Penalty(2, logit_bias={0: 1}, form="ctrl"))
    assert torch.equal(logits, LOGITS)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((LOGITS[None], [], 1.3), InputError, "one row"),
        ((LOGITS, [4], 1.3), InputError, "token 4"),
        ((LOGITS, [-1], 1.3), InputError, "token -1"),
        ((LOGITS, [0.5], 1.3), InputError, "token ids"),
        ((LOGITS, [], 1.3, np.ones(3, bool)), InputError, r"shape \[4\]"),
        ((LOGITS, [], 1.3, np.ones(4, int)), InputError, "bool"),
        ((LOGITS, [], 1.3, np.zeros(4, bool)), InputError, "no token"),
        ((LOGITS * math.nan, [], 1.3), InputError, "NaN"),
        ((LOGITS, [], Penalty(logit_bias={4: 1})), SettingsError, "token 4"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        apply_penalty(*arguments)
