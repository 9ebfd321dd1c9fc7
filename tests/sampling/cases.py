"""Seeded random steps, and the checks that hold a kernel to the reference."""

import numpy as np
import torch

from schemadecode.sampling import reference
from schemadecode.sampling.penalty import History
from schemadecode.sampling.row import Row
from schemadecode.sampling.step import DRAW, INVERSE_TEMPERATURE, NO_TOKEN, pack, pack_mask
from schemadecode.settings.parts import Sampling
from schemadecode.settings.penalty import Penalty

DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def seen(token, repetition=1.0, presence=0.0):
    return History(Penalty(repetition, presence), [token]).adjustments()


def random_step(seed, rows, width, dtype):
    rng = np.random.default_rng(seed)

    def one_of(*values):
        return values[rng.integers(len(values))]

    logits = rng.normal(size=(rows, width)) * rng.choice([0.5, 3, 8], (rows, 1)) + rng.normal(
        0, 20, (rows, 1)
    )
    logits[rng.random((rows, width)) < 0.02] = -np.inf
    allowed = rng.random((rows, width)) < rng.choice([0.002, 0.3, 0.95, 1], (rows, 1))
    settings = []
    for row in range(rows):
        anchor = rng.integers(width)
        allowed[row, anchor], logits[row, anchor] = True, 0.5
        leaders = np.argsort(-np.where(allowed[row], logits[row], -np.inf))[: one_of(0, 1, 5)]
        history = [*rng.integers(width, size=one_of(0, 3, 40, 300)), *leaders, *leaders]
        biased = [*rng.integers(width, size=one_of(0, 4)), *leaders[: one_of(0, 1)]]
        penalty = Penalty(
            repetition=one_of(1.0, 0.7, 1.3, 4.0),
            presence=one_of(0.0, 1.5, -1.0),
            frequency=one_of(0.0, 0.4, -0.05),
            logit_bias={int(token): rng.normal(0, 5) for token in biased},
        )
        sampling = Sampling(
            one_of(0.0, 1e-30, 0.6, 1.0, 2.0),
            one_of(None, None, 1, 7, 50, 10**9),
            one_of(None, None, 1e-9, 0.5, 0.95),
            one_of(None, None, 0.05, 1.0),
        )
        adjustments = History(penalty, map(int, history)).adjustments()
        settings.append(Row(adjustments, sampling, rng.random(), ctrl=rng.random() < 0.25))
    order = rng.permutation(rows)  # the step reads the rows that it is told to
    return torch.tensor(logits[order]).to(dtype), pack(pack_mask(allowed), settings, indices=order.argsort())


def assert_agrees(choice, logits, step):
    """Each token is the reference's, or its neighbour where rounding decides between the two."""
    expected = reference.choose(logits, step)
    logprobs, scores = reference.score(logits[step.rows], step)
    weights = reference.weights(scores, step).double()
    for row, token in enumerate(choice.tokens.tolist()):
        assert 0 <= token < logits.shape[1], row
        torch.testing.assert_close(choice.logprobs[row].cpu(), logprobs[row, token], atol=1e-4, rtol=1e-5)
        if step.settings[row, INVERSE_TEMPERATURE] == 0:
            assert scores[row, token] >= scores[row].max() - 1e-4, row
        else:
            shares = weights[row] / weights[row].sum()
            before = shares[:token].sum()
            assert shares[token] > 0, row
            assert before - 2e-4 <= step.settings[row, DRAW] <= before + shares[token] + 2e-4, row
    same = choice.tokens.cpu() == expected.tokens
    assert same.float().mean() >= 0.9
    torch.testing.assert_close(choice.rows.cpu()[same], expected.rows[same], atol=2e-4, rtol=1e-5)
    torch.testing.assert_close(choice.listed.cpu(), expected.listed, atol=5e-4, rtol=1e-5)


def broken_rows(width):
    """Rows with no answer, then one whose only NaN is masked out; and the tokens that they should give."""
    logits, allowed = torch.zeros(7, width), np.ones((7, width), bool)
    logits[0, 3] = logits[1, width - 1] = logits[2, 5] = logits[6, 3] = torch.nan
    logits[3, 3], logits[4], logits[6, 9] = torch.inf, -torch.inf, 50
    allowed[5] = allowed[6, 3] = False
    rows = [Row(seen(5, 1.3), Sampling(row % 2, top_p=0.9), 0.5) for row in range(7)]
    return logits, pack(pack_mask(allowed), rows), [NO_TOKEN] * 6 + [9]


# Tokens 3, 40, 77, 600 and 1030 have probabilities .4, .25, .2, .1 and .05, and the first is penalised.
# Its factor of 2 squares .4 to .16. Temperature .5 then squares every weight.
DISTRIBUTIONS = [
    (Sampling(1.0), [0.16, 0.25, 0.2, 0.1, 0.05]),
    (Sampling(0.5), [0.0256, 0.0625, 0.04, 0.01, 0.0025]),
    (Sampling(1.0, top_k=2), [0, 0.25, 0.2, 0, 0]),
    (Sampling(1.0, top_p=0.7), [0.16, 0.25, 0.2, 0, 0]),
    (Sampling(1.0, min_p=0.3), [0.16, 0.25, 0.2, 0.1, 0]),
    (Sampling(1.0, top_k=3, top_p=0.7), [0, 0.25, 0.2, 0, 0]),
]


def assert_samples_from(choose, sampling, weights, draws):
    """Evenly spaced draws must land on each token in proportion to its weight, to within one draw."""
    tokens = [3, 40, 77, 600, 1030]
    logits, allowed = torch.full((1031,), 9.0), np.zeros((draws, 1031), bool)
    logits[tokens], allowed[:, tokens] = torch.tensor([0.4, 0.25, 0.2, 0.1, 0.05]).log() + 7, True
    rows = [Row(seen(3, 2.0), sampling, (draw + 0.5) / draws) for draw in range(draws)]
    chosen = choose(logits.expand(draws, -1), pack(pack_mask(allowed), rows)).tokens.cpu()
    counts = np.bincount(chosen, minlength=1031)[tokens]
    assert counts.sum() == draws
    np.testing.assert_allclose(counts, draws * np.array(weights) / sum(weights), atol=1)
    assert not counts[np.array(weights) == 0].any()
