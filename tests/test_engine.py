"""One engine's life, with many callers."""

import asyncio
import copy
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from pydantic import AfterValidator

from schemadecode import (
    AsyncEngine,
    BudgetError,
    Engine,
    GenerationError,
    InputError,
    ModelError,
    SettingsError,
)
from schemadecode.engine import runtime_of
from schemadecode.models.transformers.paths import path_for
from schemadecode.scheduling.scheduler import Scheduler
from tests.samples import COUNTS, PARCEL, TEXT

ENDLESS = {"schema": {"type": "string", "pattern": "^[xyz]{1500}$"}, "max_tokens": 1600}


@pytest.fixture
def slow(model, tokenizer):
    """An engine whose passes take a while, and the number of rows that got logits in each."""
    twin, rows = copy.deepcopy(model), []
    path_for(twin)
    twin.lm_head.register_forward_hook(
        lambda _, __, logits: (rows.append(logits.shape[1]), time.sleep(0.005))[1]
    )
    with Engine((twin, tokenizer)) as engine:
        yield engine, rows


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_until_idle(engine):
    wait_until(lambda: runtime_of(engine).loop._thread is None)
    assert runtime_of(engine).loop.scheduler.cache.held == 0


@pytest.mark.slow
def test_calls_from_many_threads_join_one_batch(slow, engine):
    def write(engine, seed):
        schema = [PARCEL, COUNTS, {"type": "string", "minLength": 30}][seed % 3]
        return engine.generate(schema, f"prompt {seed}", temperature=1, seed=seed, penalty=1.3, max_tokens=40)

    shared, rows = slow
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(write, [shared] * 12, range(12))) == [write(engine, seed) for seed in range(12)]
    assert max(rows) >= 4
    wait_until_idle(shared)


def test_a_stream_or_a_batch_that_is_left_frees_its_rows(slow):
    engine, rows = slow
    stream = engine.stream(**ENDLESS)
    next(stream)
    many = engine.generate_many(ENDLESS["schema"], [5, "a", "b"], max_tokens=1600, return_errors=True)
    next(many)
    del stream, many
    wait_until_idle(engine)
    assert len(rows) < 500


def test_a_timeout_fails_its_request_alone(slow):
    engine, _ = slow
    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(engine.generate, timeout=0.2, **ENDLESS)
        assert engine.generate(COUNTS, max_tokens=30, timeout=60).value
        with pytest.raises(GenerationError, match=r"timeout=0\.2 s") as caught:
            late.result()
    assert isinstance(caught.value, TimeoutError)
    with pytest.raises(SettingsError, match="timeout"):
        engine.generate(TEXT, timeout=0)


def test_a_users_iterator_or_validator_that_raises_fails_that_call_alone(slow, engine):
    def prompts():
        yield "a"
        raise KeyError("mine")

    def refuse(_):
        threads.append(threading.current_thread())
        raise ZeroDivisionError

    (shared, _), threads = slow, []
    with ThreadPoolExecutor(1) as pool:
        bystander = pool.submit(shared.generate, PARCEL, max_tokens=60)
        results = shared.generate_many(TEXT, prompts(), max_tokens=5)
        assert next(results).text
        with pytest.raises(KeyError, match="mine"):
            next(results)
        with pytest.raises((ZeroDivisionError, GenerationError)):
            shared.generate(Annotated[bool, AfterValidator(refuse)])
    assert threads == [threading.current_thread()]
    assert bystander.result() == engine.generate(PARCEL, max_tokens=60)


def test_a_request_that_cannot_fit_the_cache_is_refused_with_the_numbers(model, tokenizer):
    engine = Engine((model, tokenizer), cache_tokens=64)
    with pytest.raises(InputError, match=r"it has 1\d\d tokens, and the cache holds 64"):
        engine.generate(TEXT, "z" * 100, show_schema=False)
    with pytest.raises(BudgetError, match=r"cache_tokens=64 \(\d+ tokens\) is too small"):
        engine.generate({"const": "z" * 60}, "a", show_schema=False)
    with pytest.raises(SettingsError, match="cache_tokens"):
        Engine((model, tokenizer), cache_tokens=0)


def test_if_the_loop_dies_every_caller_hears_of_it_and_the_engine_lives_on(slow, monkeypatch):
    engine, rows = slow
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(engine.generate, **ENDLESS) for _ in range(3)]
        wait_until(lambda: 3 in rows)
        monkeypatch.setattr(Scheduler, "step", lambda _: sys.exit("died"))
        assert [str(call.exception(30)) for call in calls] == ["died"] * 3
    monkeypatch.undo()
    assert engine.generate({"const": 1}).value == 1


def test_a_closed_engine_says_so(slow):
    engine, rows = slow
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(engine.generate, **ENDLESS)
        wait_until(lambda: rows)
        engine.close()
        assert "closed" in str(running.exception(30))
    for call in (engine.generate, engine.stream, lambda schema: engine.generate_many(schema, ["a"])):
        with pytest.raises(ModelError, match="the engine is closed"):
            call(TEXT)


def test_a_dropped_engine_frees_its_model(model, tokenizer):
    twin = copy.deepcopy(model)
    engine, weights = Engine((twin, tokenizer)), weakref.ref(twin.lm_head.weight)
    engine.generate(TEXT, max_tokens=5)
    del engine, twin
    wait_until(lambda: weights() is None)


def test_the_async_engine_gives_the_same_and_a_cancelled_call_frees_its_row(slow, engine):
    shared, rows = slow

    async def main():
        both = AsyncEngine(shared)
        results = await asyncio.gather(
            *(both.generate(PARCEL, str(each), max_tokens=40) for each in range(4))
        )
        updates = [update async for update in both.stream(PARCEL, "0", max_tokens=40)]
        with pytest.raises(InputError):
            await both.generate(TEXT, 5)
        rows.clear()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(both.generate(**ENDLESS), 0.2)
        async for _ in both.stream(**ENDLESS):
            break
        return results, updates

    results, updates = asyncio.run(main())
    assert results == list(engine.generate_many(PARCEL, list("0123"), max_tokens=40))
    assert "".join(update.text for update in updates) == updates[-1].result.text == results[0].text
    wait_until_idle(shared)
    assert len(rows) < 500


def test_the_async_engine_closes(model, tokenizer):
    async def main():
        async with AsyncEngine((model, tokenizer), cache_tokens=999) as engine:
            assert (await engine.generate({"type": "null"})).value is None
        with pytest.raises(ModelError, match="closed"):
            await engine.generate(TEXT)

    asyncio.run(main())


def test_an_async_engine_leaves_a_borrowed_engine_open(model, tokenizer):
    async def borrow(engine):
        async with AsyncEngine(engine) as borrower:
            await borrower.generate({"type": "null"})

    with Engine((model, tokenizer)) as engine:
        asyncio.run(borrow(engine))
        AsyncEngine(engine).close()
        assert engine.generate({"type": "null"}).text == "null"


_LIFE = """
import os, signal, sys, threading, torch
from schemadecode import Engine
torch.set_num_threads(2)
engine = Engine(sys.argv[1])
def texts(): return [each.text for each in engine.generate_many({"type": "string"}, ["a", "b"], max_tokens=9)]
expected = texts()
if not os.fork():
    signal.alarm(60)
    os._exit(0 if texts() == expected else 3)
print("child", os.wait()[1])

endless = {"schema": {"type": "string", "pattern": "^[xyz]{1500}$"}, "max_tokens": 1600}
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    while True: engine.generate(**endless)
except KeyboardInterrupt:
    print("interrupted", texts() == expected)
stream = engine.stream(**endless)
next(stream)
"""


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_fork_then_ctrl_c_then_an_exit_in_the_middle_of_a_stream(model_folder):
    run = subprocess.run(
        [sys.executable, "-c", _LIFE, model_folder],
        capture_output=True,
        text=True,
        timeout=200,
        env=os.environ | {"OMP_NUM_THREADS": "2"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (run.returncode, run.stdout.splitlines()) == (0, ["child 0", "interrupted True"]), run.stderr
