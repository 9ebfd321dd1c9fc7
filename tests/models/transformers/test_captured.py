"""The paths for CUDA, with stand-ins for the kernel and for graphs. tests/gpu has the real ones."""

import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

from schemadecode.devices.memory import upload
from schemadecode.models.protocol import Feed
from schemadecode.models.transformers import paths
from schemadecode.models.transformers.attention.interface import Pool
from schemadecode.models.transformers.attention.paged import PagedAttention
from schemadecode.models.transformers.paths import path_for
from schemadecode.models.transformers.runners import captured
from schemadecode.scheduling import scheduler
from tests.interpreter import run_triton_checks
from tests.models.transformers.test_batching import tokens
from tests.models.transformers.test_vision import check_logits, mixed
from tests.tiny import make_model
from tests.tiny_vision import make_vision_model

pytest.importorskip("triton", reason="Triton is not installed; it is built for Linux only")


def attend_by_tiles(self, query, cache, scoring):
    (tiles, blocks, positions), size = self._places, self.block_size
    output = torch.full_like(query, torch.nan)
    for first, count, table in (tile for tile in tiles.tolist() if tile[1]):
        own = slice(first, first + count)
        at = torch.arange(positions[own].max() + 1)
        keys, values = cache[blocks[table + at // size] * size + at % size].transpose(0, 1).chunk(2, -1)
        output[own] = torch.nn.functional.scaled_dot_product_attention(
            query[own].transpose(0, 1), keys, values, positions[own, None] >= at, enable_gqa=True
        ).transpose(0, 1)
    assert output.isfinite().all()
    return output


class Replays:
    """As a graph does, it keeps the first work that it was given under a key, and the shapes."""

    def __init__(self, device):
        self.device, self.known = device, {}

    def run(self, work, arrays, key):
        shapes = [each.shape for each in arrays[: max(len(arrays) - 1, 1)]]
        work, recorded = self.known.setdefault(key, (work, shapes))
        assert shapes == recorded
        return work(upload(arrays, self.device))


@pytest.fixture
def as_on_a_card(monkeypatch):
    def pretend():
        monkeypatch.setattr(paths, "is_card", lambda _: True)
        monkeypatch.setattr(paths, "waits_for_device", lambda _: False)
        monkeypatch.setattr(PagedAttention, "__call__", attend_by_tiles)
        monkeypatch.setattr(captured, "Graphs", Replays)

    return pretend


@pytest.mark.slow
def test_the_kernel_passes_its_checks():
    run_triton_checks(Path(__file__).with_name("triton_checks.py"))


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "window", "cap"), [("bf16", None, None), ("fp32", 512, 50.0)])
def test_the_kernel_compiles_for_sm_90(dtype, window, cap):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from schemadecode.models.transformers.attention.paged_kernel import paged

    constants = {"WINDOW": window, "CAP": cap, "GROUP": 3, "KEY_HEADS": 2, "ROWS": 64, "KEYS": 32}
    constants |= dict.fromkeys(["DIM", "VALUE_DIM", "WIDTH", "BLOCK"], 64) | ({} if cap else {"sinks": None})
    types = {"tiles": "*i32", "blocks": "*i32", "positions": "*i64", "scale": "fp32"}
    types |= dict.fromkeys(constants, "constexpr")
    signature = {argument: types.get(argument, f"*{dtype}") for argument in paged.arg_names}
    compiled = triton.compile(ASTSource(paged, signature, constants), target=GPUTarget("cuda", 90, 32))
    assert ".target sm_90" in compiled.asm["ptx"]
    assert compiled.metadata.shared <= 99 * 1024  # what most cards since sm_86 have


def test_without_triton_a_card_runs_the_portable_path(tokenizer, as_on_a_card, monkeypatch, caplog):
    model = make_model(tokenizer)
    as_on_a_card()
    monkeypatch.setitem(sys.modules, "triton", None)
    assert path_for(model).name == "tiled"
    assert "Triton is not installed" in caplog.text


def test_padded_passes_give_the_same_tokens(model, tokenizer, as_on_a_card):
    expected = tokens(model, tokenizer)
    as_on_a_card()
    twin = make_model(tokenizer)
    assert path_for(twin).name == "captured"
    assert tokens(twin, tokenizer, batch_size=4) == expected


def test_halves_give_the_same_tokens(model, tokenizer, as_on_a_card, monkeypatch):
    expected, overlaps = tokens(model, tokenizer), []
    as_on_a_card()
    monkeypatch.setattr(scheduler, "_LEAST_TO_HALVE", 2)
    monkeypatch.setattr(scheduler.Scheduler, "_choose", lambda self, *given: self._kernel(*given))  # no waits
    monkeypatch.setattr(scheduler, "ahead_of_later_work", lambda _: overlaps.append(1) or nullcontext())
    assert tokens(make_model(tokenizer), tokenizer) == expected
    assert len(overlaps) > 10


def test_a_prompt_or_a_forced_run_leaves_the_single_tokens_of_its_pass_their_own_tiles():
    feeds = [Feed(0, [], 70, 71, [0, 1], ()), Feed(1, [], 0, 100, [2, 3], ()), Feed(2, [], 5, 8, [4], ())]
    tiles, _ = PagedAttention(feeds, [0, 1, 101, 104], torch.device("cpu")).arrays
    assert tiles.tolist() == [[0, 1, 0], [1, 64, 2], [65, 36, 2], [101, 3, 4]]


def test_passes_have_few_shapes_and_little_padding():
    sizes = {count: captured._rounded(count) for count in range(16, 2049)}
    assert len(set(sizes.values())) == 11
    assert all(count <= size < (1.5 if count > 256 else 2) * count for count, size in sizes.items())


def stale(self, work, arrays, key):
    """A graph that does not read its inputs."""
    return self.known.setdefault(key, work(upload(arrays, self.device)))


@pytest.mark.parametrize(
    ("owner", "name", "broken", "path", "is_mismatch", "cause"),
    [
        (PagedAttention, "__call__", lambda _, query, *__: query, "tiled", True, "the attention in Triton"),
        (PagedAttention, "__call__", None, "tiled", False, "the attention in Triton"),
        (Replays, "run", stale, "triton", True, "CUDA graphs cannot be used: its logits differ"),
        (paths, "waits_for_device", lambda _: True, "triton", False, "wait for the device"),
    ],
)
def test_a_fast_path_that_fails_its_check_is_dropped(
    tokenizer, as_on_a_card, monkeypatch, caplog, owner, name, broken, path, is_mismatch, cause
):
    as_on_a_card()
    monkeypatch.setattr(owner, name, broken)
    found = path_for(make_model(tokenizer))
    assert (found.name, found.is_mismatch) == (path, is_mismatch)
    assert cause in caplog.text


def test_a_hook_that_is_added_later_ends_the_graphs_which_would_skip_it(tokenizer, as_on_a_card):
    as_on_a_card()
    model = make_model(tokenizer)
    assert path_for(model).name == "captured"
    model.lm_head.register_forward_hook(lambda *_: None)
    assert path_for(model).name == "triton"


@pytest.mark.parametrize(("fitting", "moves"), [(5000, [1]), (1000, [1, 1001, 2001])])
def test_a_pool_for_a_card_is_allocated_once_and_doubles_if_not_all_of_it_fitted(fitting, moves):
    pool = Pool(4, most_blocks=3000, least_blocks=fitting)
    assert [blocks for blocks in range(1, 3001) if pool.hold(blocks)] == moves
    assert pool.spare == 3000


@pytest.mark.parametrize(
    ("family", "settings"),
    [("gemma3", {"sliding_window": 2048, "query_pre_attn_scalar": 32}), ("qwen3_vl", {})],
)
def test_images_give_the_same_logits(as_on_a_card, family, settings):
    as_on_a_card()
    runtime = check_logits(make_vision_model(family, **settings), mixed(), 40)
    assert runtime.model.paths()["Attention"].name == "captured"
