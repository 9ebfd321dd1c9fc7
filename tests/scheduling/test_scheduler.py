"""The scheduler against a runner whose logits are a hash of the tokens that it finds in its blocks."""

import copy
import random
import zlib
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from schemadecode.models.protocol import Traits
from schemadecode.sampling.reference import choose
from schemadecode.sampling.row import Pick, Row
from schemadecode.scheduling import scheduler as scheduling
from schemadecode.scheduling.scheduler import Scheduler
from schemadecode.scheduling.sequence import Sequence
from schemadecode.scheduling.speculation import Drafter

WIDTH, POISON = 32, 99


def next_token(tokens, is_long):
    return zlib.crc32(bytes([*tokens, is_long])) % 3


class FakeRunner:
    def __init__(self, traits, passes, most_rows=1000):
        self.traits, self.passes, self.most_rows = traits, passes, most_rows
        self.slots = {}

    def forward(self, feeds):
        size = self.traits.block_size
        if len(feeds) > self.most_rows:
            raise MemoryError
        if any(POISON in feed.tokens[feed.start : feed.stop] for feed in feeds):
            raise IndexError("no such token")
        self.passes.append({feed.sequence: feed.stop - feed.start for feed in feeds})
        self.slots |= {
            (feed.blocks[feed.start // size], offset): self.slots[feed.borrowed, offset]
            for feed in feeds
            if feed.borrowed is not None
            for offset in range(feed.start % size)
        }
        for feed in feeds:
            is_long = len(feed.tokens) > self.traits.short_length
            for at in range(feed.start, feed.stop):
                self.slots[feed.blocks[at // size], at % size] = feed.tokens[at], is_long
        chosen = []
        for feed, last in ((each, at) for each in feeds for at in each.logits):
            tokens, kinds = zip(
                *(self.slots[feed.blocks[at // size], at % size] for at in range(last + 1)), strict=True
            )
            chosen.append(next_token(tokens, kinds[0]) if len(set(kinds)) == 1 else 7)
        return 20 * torch.eye(WIDTH)[chosen]

    def release(self, sequence, keep=0):
        pass


class FakeDecoder:
    """Token 1 forces a run of others, and token 2 takes some back."""

    def __init__(self, picks, fails_at=None):
        self.stream, self.taken, self.text, self.is_done = [], [], b"", False
        self.picks, self.fails_at = picks, fails_at
        self.unchecked, self.tops = [], []

    def check(self, index, pick):
        self.unchecked.remove(index)
        self.tops.append(pick.unmasked_top)

    def mask(self):
        if len(self.taken) == self.fails_at:
            raise ValueError("a bad mask")
        return np.full(WIDTH // 8, 255, np.uint8)

    def row(self):
        return Row()

    def offer(self, pick):
        self.take(pick.token)
        return True

    def copy(self):
        return copy.deepcopy(self)

    def take(self, token):
        self.taken.append(token)
        self.stream = self.stream[:-2] if token == 2 else self.stream + [token, 4, 5][: 1 + 2 * token]
        self.unchecked = [len(self.stream) - 2] if token == 1 else []
        self.is_done = len(self.taken) == self.picks


def alone(sequence, short_length):
    decoder = FakeDecoder(sequence.decoder.picks)
    while not decoder.is_done:
        tokens = sequence.prompt + decoder.stream
        for index in decoder.unchecked:
            decoder.check(
                index,
                Pick(
                    tokens[index],
                    unmasked_top=next_token(
                        tokens[: len(sequence.prompt) + index], len(tokens) > short_length
                    ),
                ),
            )
        decoder.take(next_token(tokens, len(tokens) > short_length))
    return decoder.taken, decoder.tops


class FakeDrafter(Drafter):
    """It guesses at random, and so is right often enough."""

    def __init__(self, rng):
        super().__init__(SimpleNamespace(pieces=[b"x"] * WIDTH))
        self.rng = rng

    def _guesses(self, stream, prompt):
        yield self.rng.randrange(3)


def scheduler_of(traits, cache_tokens, most_idle=None, drafter=None, kernel=choose, **runner):
    passes = []
    return Scheduler(
        lambda: FakeRunner(traits, passes, **runner), kernel, WIDTH, cache_tokens, most_idle, drafter
    ), passes


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(90))
def test_every_sequence_ends_once_with_the_tokens_that_it_gets_alone(seed, monkeypatch):
    rng = random.Random(seed)
    short_length = rng.choice([1000, 30])
    traits = Traits(rng.choice([1, 4, 16]), rng.choice([8, 64]), rng.random() < 0.2, short_length)
    if seed >= 60:  # in and out of halves, by a clock that runs at random
        traits = traits._replace(is_lockstep=False, is_queued=True)
        monkeypatch.setattr(scheduling, "_LEAST_TO_HALVE", 2)
        monkeypatch.setattr(scheduling, "time", SimpleNamespace(monotonic=float, perf_counter=rng.random))
    scheduler, _ = scheduler_of(
        traits,
        rng.choice([80, 80, 400]),
        rng.choice([None, 2]),
        FakeDrafter(rng) if seed % 2 else None,
        most_rows=rng.choice([3, 99]),
    )
    prefixes = [rng.choices(range(3), k=40) for _ in range(2)]
    waiting = []
    for _ in range(30):
        prompt = rng.choice(prefixes)[: rng.randrange(41)] + rng.choices(range(3), k=rng.randint(1, 9))
        prompt += [POISON] * (rng.random() < 0.05)
        decoder = FakeDecoder(rng.randint(1, 10), 0 if rng.random() < 0.1 else None)
        waiting.append(Sequence(prompt, decoder, caller=rng.randrange(4)))
    added, ended = [], Counter()
    for _ in range(5000):
        for _ in range(min(len(waiting), rng.choice([0, 0, 1, 6]))):
            added.append(waiting.pop())
            scheduler.add(added[-1])
        unfinished = [each for each in added if each not in ended]
        if unfinished and rng.random() < 0.03:
            victim = rng.choice(unfinished)
            victim.is_abandoned = True
            scheduler.abort(victim)
            ended[victim] += 1
        ended.update(each for each in scheduler.step() if each.is_over or each.is_abandoned)
        assert scheduler.cache.held <= scheduler.cache.capacity
        if not waiting and scheduler.is_idle:
            break
    assert [ended[each] for each in added] == [1] * 30
    for sequence in (each for each in added if not each.is_abandoned):
        if POISON in sequence.prompt or sequence.decoder.fails_at is not None:
            assert isinstance(sequence.error, IndexError | ValueError)
        else:
            assert sequence.error is None
            assert (sequence.decoder.taken, sequence.decoder.tops) == alone(sequence, short_length)
    cache = scheduler.cache
    whole = cache.match([8] * cache.capacity * cache.block_size)
    assert cache.held == 0
    assert cache.reserve(whole, cache.capacity * cache.block_size)
    assert sorted(block.id for block in whole.blocks) == list(range(cache.capacity))


def test_a_short_request_is_not_starved_and_long_prompts_go_in_pieces():
    scheduler, passes = scheduler_of(Traits(step_tokens=64), 100_000)
    for row in range(20):
        scheduler.add(Sequence([10 + row] * 500, FakeDecoder(50), caller="job"))
    scheduler.step()
    short = Sequence([3] * 10, FakeDecoder(3), caller="other")
    scheduler.add(short)
    for _ in range(4):
        scheduler.step()
    assert short.is_over
    assert max(sum(each.values()) for each in passes) == 64


def test_a_long_request_is_not_passed_for_ever_by_short_ones():
    scheduler, _ = scheduler_of(Traits(block_size=4), 100)
    long = Sequence([9] * 90, FakeDecoder(2), caller="long")
    for step in range(30):
        scheduler.add(Sequence([10 + step] * 8, FakeDecoder(5), caller=step))
        if step == 5:
            scheduler.add(long)
        scheduler.step()
    assert long.is_over


def test_the_least_recently_used_prefix_is_evicted():
    scheduler, passes = scheduler_of(Traits(block_size=4), 100)

    def fed(token):
        scheduler.add(Sequence([token] * 40, FakeDecoder(1)))
        scheduler.step()
        return sum(passes[-1].values())

    assert [fed(token) for token in (5, 6, 5, 7, 5)] == [40, 40, 1, 40, 1]
    assert fed(6) > 10


@pytest.mark.parametrize(
    ("is_queued", "rows", "wait", "fed"),
    [(True, 64, 0.4, 32), (True, 64, 4, 64), (True, 8, 0, 8), (False, 64, 0, 64)],
)
def test_one_half_runs_while_the_other_is_picked_if_the_host_is_the_slower(
    monkeypatch, is_queued, rows, wait, fed
):
    clock, launched = SimpleNamespace(now=0.0, monotonic=float), []
    clock.perf_counter = lambda: clock.now
    monkeypatch.setattr(scheduling, "time", clock)

    class Slow(FakeDecoder):
        def take(self, token):
            clock.now += 1 / rows
            super().take(0)

    def kernel(logits, step):
        clock.now += wait
        launched.append(len(passes))
        return choose(logits, step)

    scheduler, passes = scheduler_of(Traits(is_queued=is_queued), 10_000, kernel=kernel)
    for row in range(rows):
        scheduler.add(Sequence([10 + row], Slow(50)))
    for _ in range(10):
        scheduler.step()
    assert [len(each) for each in passes[1:]] == [fed] * 9
    assert len(passes[-1] | passes[-2]) == rows
    assert launched[-1] - len(launched) == (fed < rows)  # passes that had begun, beyond the one picked from


def test_a_prefix_that_a_launched_pass_computes_is_waited_for(monkeypatch):
    monkeypatch.setattr(scheduling, "_LEAST_TO_HALVE", 0)
    scheduler, passes = scheduler_of(Traits(is_queued=True), 10_000)
    scheduler.step()  # so far the host has waited for nothing
    for row in range(3):
        scheduler.add(Sequence([3] * 96 + [10 + row], FakeDecoder(1)))
    while not scheduler.is_idle:
        scheduler.step()
    assert [sum(each.values()) for each in passes] == [97, 2]
