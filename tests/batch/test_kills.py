import json
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from schemadecode import GenerationError
from schemadecode.batch import on_ray
from tests.conftest import ROOT

ROWS = 96
SETTINGS = {"keep": "bay", "chunk_tokens": 30, "grounded": True}


def text(number):
    """Now and then a document that is split."""
    return "\n\n".join(f"Crate {number} was late, part {part}." for part in range(1 if number % 16 else 6))


@pytest.fixture
def expected(folder, run, rows, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    lines = [json.dumps({"text": text(number), "bay": number}) + "\n" for number in range(ROWS)]
    (folder / "in.jsonl").write_text("".join(lines))
    run(output="whole.jsonl", **SETTINGS)
    return rows("whole.jsonl")


def saved(folder):
    return (folder / "out.jsonl").read_bytes().count(b"\n") if (folder / "out.jsonl").exists() else 0


def wait_until(is_ready, is_running):
    deadline = time.monotonic() + 300
    while not is_ready():
        assert is_running() and time.monotonic() < deadline
        time.sleep(0.002)


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit it as ignored


@pytest.mark.slow
def test_kills_at_random_points_lose_and_double_nothing(expected, folder, model_folder, run, rows):
    command = [sys.executable, "-m", "schemadecode", "extract", "in.jsonl", "--schema", "schema.json"]
    command += ["--model", model_folder, "--output", "out.jsonl", "--max-tokens", "36", "--batch-size", "3"]
    command += ["--keep", "bay", "--chunk-tokens", "30", "--grounded"]
    rng = random.Random(0)
    for stop, code in [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGKILL, -9)]:
        target = saved(folder) + rng.randrange(1, 25)
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as job:
            wait_until(lambda target=target: saved(folder) >= target, lambda: job.poll() is None)
            time.sleep(rng.random() / 50)
            job.send_signal(stop)
            messages = job.communicate()[1]
        assert job.returncode == code
        assert ("Stopped." in messages) == (stop == signal.SIGINT)
        assert target <= saved(folder) < ROWS
    assert run(**SETTINGS).resumed >= target
    assert rows() == expected


@pytest.mark.slow
def test_a_killed_ray_worker_loses_and_doubles_nothing(expected, folder, run, rows):
    pytest.importorskip("ray")

    if os.cpu_count() < 2:
        pytest.skip("two workers need two CPUs")

    def our_workers():
        found = []
        for process in psutil.Process().children(recursive=True):
            try:
                found += [process] * ("_Actor" in " ".join(process.cmdline()))
            except psutil.Error:
                continue
        return found

    def kill_one():
        wait_until(lambda: saved(folder), lambda: True)
        workers = our_workers()
        workers[0].kill()
        return len(workers), saved(folder)

    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_one)
        summary = run(workers=2, batch_size=1, **SETTINGS)
        workers, saved_before = killing.result()
    assert (workers, summary.rows) == (2, ROWS)
    assert saved_before < ROWS / 2
    assert rows() == expected
    assert run(**SETTINGS).resumed == ROWS


@pytest.mark.slow
def test_ray_gives_up_on_workers_that_keep_dying(folder, run, monkeypatch, recwarn):
    pytest.importorskip("ray")

    class Dying(on_ray._Actor):
        def _load(self):
            os._exit(1)

    monkeypatch.setattr(on_ray, "_Actor", Dying)
    monkeypatch.setattr(on_ray, "_MOST_RESTARTS", 0)
    with pytest.raises(GenerationError, match="keep dying"):
        run(workers=1)
    assert [str(each.message) for each in recwarn if each.category.__name__ == "RayDeprecationWarning"] == []
