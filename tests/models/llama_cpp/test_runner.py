import itertools
import random

import pytest
import torch

from schemadecode import Engine, InputError, Penalty
from schemadecode.models.loading import load_model
from schemadecode.models.protocol import Feed
from tests.samples import PARCEL

PROMPTS = [f"{'the cat sat on the mat, ' * (number % 4)}crate {number}" for number in range(12)]
SETTINGS = {"penalty": Penalty(1.3, frequency=0.2, count_prompt=True), "max_tokens": 44}
ARCHITECTURES = ["llama", "gemma2", "lfm2"]  # plain, with a sliding window, and part recurrent


def tokens(engine, prompts=PROMPTS, **settings):
    return [result.tokens for result in engine.generate_many(PARCEL, prompts, **SETTINGS | settings)]


def mostly_equal(first, second):
    """llama.cpp's cache is float16, which may tip a close choice."""
    return sum(one == other for one, other in zip(first, second, strict=True)) >= 0.8 * len(first)


@pytest.fixture
def batches(monkeypatch):
    """The list to which each call of llama.cpp adds its entries."""
    from schemadecode.models.llama_cpp.context import Context

    seen, decode = [], Context.decode

    def watched(context, entries):
        logits = decode(context, entries)
        if logits is not None:
            seen.append(entries)
        return logits

    monkeypatch.setattr(Context, "decode", watched)
    return seen


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0.05 * float(expected.std()))


def test_the_logits_are_those_of_transformers(gguf_file, model):
    first, second = (
        [rng.randrange(400) for _ in range(size)]
        for rng, size in [(random.Random(0), 700), (random.Random(1), 9)]
    )
    feeds = [Feed(7, second, 0, 9, [], (3, 8)), Feed(2, first, 0, 700, [], (0, 502, 503, 699))]
    found = load_model(gguf_file).runner(1024).forward(feeds)
    with torch.inference_mode():
        expected = [model(torch.tensor([feed.tokens])).logits[0, list(feed.logits)] for feed in feeds]
    assert_close(found, torch.cat(expected))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{}, {"max_tokens": 36}, {"grounded": True}], ids=["plain", "closed", "grounded"]
)
def test_the_records_are_those_of_transformers(gguf_file, model, twin_tokenizer, settings):
    expected = tokens(Engine((model, twin_tokenizer)), **settings)
    assert len(set(map(tuple, expected))) > 3
    assert mostly_equal(tokens(Engine(gguf_file), batch_size=5, **settings), expected)


@pytest.mark.slow
def test_drafts_are_checked_and_taken_back(gguf_file, batches):
    engine = Engine(gguf_file)
    together = tokens(engine, PROMPTS[:8])
    batches.clear()
    assert mostly_equal(tokens(engine, PROMPTS[:8], batch_size=1), together)
    assert any(
        later[0].position <= batch[-1].position
        for batch, later in itertools.pairwise(batches)
        if 0 < later[0].position - batch[0].position < 8
    )


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_logits_do_not_depend_on_what_was_kept(write, architecture, monkeypatch):
    """Sequences fork, grow, go back and leave at random, while the cache grows and slots run out."""
    from schemadecode.models.llama_cpp import model

    monkeypatch.setattr(model, "_FIRST_CELLS", 512)
    monkeypatch.setattr(model, "_MOST_ROWS", 3)
    loaded, rng, ids = load_model(write(architecture=architecture)), random.Random(0), itertools.count()
    tested, plain = loaded.runner(4096), loaded.runner(4096)
    live, texts = {}, [[]]
    for _ in range(30):
        for sequence in list(live):
            if rng.random() < 0.2:
                tested.release(sequence)
                del live[sequence]
            elif rng.random() < 0.3:
                keep = max(1, len(live[sequence]) - rng.choice([1, 3, 30]))
                tested.release(sequence, keep)
                live[sequence] = live[sequence][:keep]
        while len(live) < 5:
            text = rng.choice(texts)
            live[next(ids)] = text[: rng.randint(0, len(text))]
        feeds = []
        for sequence, known in live.items():
            text = known + [rng.randrange(400) for _ in range(rng.choice([1, 1, 2, 5, 70]))]
            wanted = tuple(at for at in range(len(known), len(text))[-3:] if rng.random() < 0.6)
            feeds.append(Feed(sequence, text, len(known), len(text), [], wanted))
        found = tested.forward(feeds).split([len(feed.logits) for feed in feeds])
        live = {feed.sequence: feed.tokens for feed in feeds}
        texts += live.values()
        checked = rng.randrange(len(feeds))
        if feeds[checked].logits:
            assert_close(found[checked], plain.forward([feeds[checked]._replace(sequence=0, start=0)]))
    assert tested._context.cells > 512


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_row_is_the_same_alone_batched_and_in_a_full_cache(write, architecture):
    path, settings = write(architecture=architecture), {"show_schema": False}
    alone = tokens(Engine(path), batch_size=1, **settings)
    assert len(set(map(tuple, alone))) > 1
    assert mostly_equal(tokens(Engine(path), **settings), alone)
    assert mostly_equal(tokens(Engine(path, cache_tokens=128), **settings), alone)


@pytest.mark.slow
def test_a_prefix_is_computed_once_and_rows_join_a_running_batch(gguf_file, batches):
    engine = Engine(gguf_file)
    for _ in range(2):
        tokens(engine, batch_size=4)
    assert sum(entry.position == 100 for batch in batches for entry in batch) == 1
    assert max(len({entry.slot for entry in batch}) for batch in batches) == 4


def test_a_forgotten_prefix_is_computed_once_for_all_who_need_it(gguf_file, batches):
    prefix = list(range(3, 103))
    feeds = [Feed(row, [*prefix, 200 + row], 100, 101, [], (100,)) for row in range(6)]
    load_model(gguf_file).runner(512).forward(feeds)
    assert sum(map(len, batches)) == 106


@pytest.mark.slow
def test_idle_rows_give_way_in_a_full_cache(gguf_file):
    runner = load_model(gguf_file).runner(512)
    for row in range(4):
        assert len(runner.forward([Feed(row, [row + 5] * 400, 0, 400, [], (399,))])) == 1
        runner.release(row)
    with pytest.raises(MemoryError, match="cache of 512 tokens is full"):
        runner.forward([Feed(row, [row + 5] * 400, 0, 400, [], ()) for row in (8, 9)])


@pytest.mark.slow
def test_more_rows_than_llama_cpp_has_sequences(gguf_file):
    results = Engine(gguf_file).generate_many({"type": "boolean"}, map(str, range(300)), batch_size=300)
    assert [type(result.value) for result in results] == [bool] * 300


@pytest.mark.slow
def test_a_prompt_may_be_longer_than_a_batch_but_not_than_the_context(gguf_file):
    engine = Engine(gguf_file)
    assert engine.generate({"type": "boolean"}, "q" * 1200).value in (True, False)
    with pytest.raises(InputError, match="the model takes 2,048"):
        engine.generate({"type": "boolean"}, "q" * 2100)


def test_long_rope_keeps_its_frequencies_as_the_cache_grows(write):
    loaded = load_model(
        write(settings={"context_length": 9000, "rope.scaling.original_context_length": 4096})
    )
    runner = loaded.runner(9000)
    runner.forward([Feed(0, [5], 0, 1, [], (0,))])
    assert runner._context.cells > 4096
