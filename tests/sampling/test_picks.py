import math

import numpy as np
import pytest
import torch

from schemadecode.sampling import cpu, reference
from schemadecode.sampling.picks import Ask, picks_for
from schemadecode.sampling.row import Row
from schemadecode.sampling.step import pack_mask
from tests.sampling.cases import seen

both = pytest.mark.parametrize("kernel", [reference.choose, cpu.choose], ids=["torch", "numba"])
CHANCES = {900: 0.6, 3: 0.2, 700: 0.1, 40: 0.06, 41: 0.04}


def logits_of(chances):
    logits = torch.full((2, 1000), -torch.inf)
    logits[1, list(chances)] = torch.tensor(list(chances.values())).log() + 11
    return logits


def allowing(*tokens):
    return pack_mask(np.isin(np.arange(1000), tokens)).view(np.uint8)


@both
def test_one_run_gives_the_pick_its_rivals_and_what_the_model_wanted(kernel):
    row = Row(seen(3, presence=2), watched=np.array([41, 900], np.int32), top=2)
    pick, forced = picks_for(
        [Ask(1, allowing(3, 700, 40, 41), row), Ask.forced(1, 40)], logits_of(CHANCES), kernel
    )
    assert (pick.token, pick.unmasked_top, [token for token, _ in pick.top]) == (700, 900, [900, 3])
    assert np.exp([pick.logprob, pick.raw, pick.allowed]) == pytest.approx([0.25, 0.1, 0.4], 1e-4)
    assert [rival.token for rival in pick.rivals] == [700, 41, 3]
    assert np.exp([pick.rivals[2].score, pick.rivals[2].raw]) == pytest.approx([0.2 / math.e**2, 0.2], 1e-4)
    assert (forced.token, forced.unmasked_top, math.exp(forced.raw)) == (40, 900, pytest.approx(0.06, 1e-4))


@both
def test_allowed_tokens_far_below_a_masked_neighbour_keep_their_shares(kernel):
    logits = logits_of({5: 0.75, 6: 0.25})
    logits[1, 7] = 500
    (pick,) = picks_for([Ask(1, allowing(5, 6), Row())], logits, kernel)
    assert (math.exp(pick.logprob), pick.raw) == (pytest.approx(0.75, 1e-4), pytest.approx(-489.29, abs=0.01))


@both
@pytest.mark.parametrize("broken", [torch.nan, torch.inf])
@pytest.mark.parametrize("token", [0, 21, 37, 999])
def test_beside_a_broken_masked_logit_the_allowed_tokens_stand_for_all(kernel, broken, token):
    logits = logits_of({5: 0.3, 6: 0.1, 21 + 16 * 3: 0.1})
    logits[1, token] = broken
    (pick,) = picks_for([Ask(1, allowing(5, 6), Row())], logits, kernel)
    assert (pick.token, math.exp(pick.raw), pick.unmasked_top) == (5, pytest.approx(0.75, 1e-4), None)
