"""The attention kernel's tests. test_captured.py runs them, in the interpreter if there is no GPU."""

from itertools import accumulate

import pytest
import torch

from schemadecode.devices.memory import upload
from schemadecode.models.protocol import Feed
from schemadecode.models.transformers.attention.interface import Scoring
from schemadecode.models.transformers.attention.paged import PagedAttention
from schemadecode.models.transformers.runners.layout import lay_out

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
# Each feed's start and stop: single tokens, forced runs and prompts, on both sides of a block's edge.
SPANS = [(0, 1), (63, 64), (62, 67), (70, 140), *[(0, 700), (1500, 1501), (64, 128)] * ON_GPU]
# Heads, key heads, the keys' size and the values', and how they are scored.
CASES = {
    "grouped": (3, 1, 32, 32, {}),
    "a window, a cap and sinks": (2, 2, 24, 8, {"window": 40, "cap": 2.0, "sinks": torch.tensor([1.0, -2])}),
}
if ON_GPU:
    CASES |= {
        "64": (9, 3, 64, 64, {}),
        "128": (28, 4, 128, 128, {}),
        "256": (4, 1, 256, 256, {"window": 512}),
    }
TOLERANCES = {torch.float32: 2e-5} | ({torch.float16: 3e-3, torch.bfloat16: 2e-2} if ON_GPU else {})


def plainly(query, keys, values, scoring):
    """In float64, for queries that are the last of their sequence."""
    group = query.shape[1] // keys.shape[1]
    keys, values = (each.double().repeat_interleave(group, 1) for each in (keys, values))
    scores = torch.einsum("qhd,khd->hqk", query.double(), keys) * scoring.scale
    scores = (scores / scoring.cap).tanh() * scoring.cap if scoring.cap else scores
    distance = torch.arange(len(keys) - len(query), len(keys))[:, None] - torch.arange(len(keys))
    weights = scores.exp() * ((distance >= 0) & (distance < (scoring.window or len(keys))))
    sunk = 0 if scoring.sinks is None else scoring.sinks.exp()[:, None, None]
    return torch.einsum("hqk,khd->qhd", weights / (weights.sum(-1, keepdim=True) + sunk), values)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("case", CASES)
def test_it_agrees_with_plain_attention_and_reads_no_unwritten_slot(case, dtype):
    heads, key_heads, dim, value_dim, settings = CASES[case]
    size, scoring = PagedAttention.block_size, Scoring(dim**-0.5, **settings)
    torch.manual_seed(0)
    ends = [0, *accumulate(-(-stop // size) for _, stop in SPANS)]
    order = torch.randperm(ends[-1]).tolist()
    cache = torch.full((ends[-1] * size, key_heads, dim + value_dim), torch.nan, dtype=dtype)
    feeds, queries, expected = [], [], []
    for row, (start, stop) in enumerate(SPANS):
        feeds.append(Feed(row, [0] * stop, start, stop, order[ends[row] : ends[row + 1]], ()))
        own = torch.randn(stop, *cache.shape[1:]).to(dtype)
        cache[lay_out([feeds[-1]._replace(start=0)], size).slots] = own
        queries.append(torch.randn(stop - start, heads, dim).to(dtype))
        expected.append(plainly(queries[-1], own[..., :dim], own[..., dim:], scoring))

    layout = lay_out(feeds, size)
    attend = PagedAttention(feeds, layout.starts, DEVICE)
    positions, *sent = upload([layout.positions, *attend.arrays], DEVICE)
    attend.bind(sent, positions)
    sinks = None if scoring.sinks is None else scoring.sinks.to(DEVICE)
    found = attend(torch.cat(queries).to(DEVICE), cache.to(DEVICE), scoring._replace(sinks=sinks))
    torch.testing.assert_close(found.cpu().double(), torch.cat(expected), atol=TOLERANCES[dtype], rtol=0)
