"""Full queues, slow schemas, clients that leave, and the command itself."""

import json
import os
import re
import runpy
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import openai
import pytest
import torch

from schemadecode import Engine
from schemadecode.engine import runtime_of
from schemadecode.scheduling import runtime
from schemadecode.server import completions
from tests.conftest import ROOT
from tests.server.live import HELLO, PET, Live, as_format, eventually
from tests.tiny import Scripted

LONG_TEXT = "1 2 3 4 5 " * 150


@dataclass
class Controls:
    """While the gate is closed, the model stands still inside a step."""

    gate: threading.Event = field(default_factory=threading.Event)
    steps: int = 0
    is_broken: bool = False


@pytest.fixture
def gated(tokenizer):
    controls = Controls()

    class Gated(Scripted):
        def forward(self, input_ids, attention_mask=None, use_cache=None):
            controls.steps += 1
            assert controls.gate.wait(60)
            output = super().forward(input_ids)
            if controls.is_broken:
                output.logits.fill_(torch.nan)
            return output

    controls.gate.set()
    yield controls, Engine((Gated(tokenizer, LONG_TEXT), tokenizer))
    controls.gate.set()


def test_a_full_queue_gets_429(serve, gated):
    model, engine = gated
    server = serve(engine, max_requests=2)
    model.gate.clear()
    streams = [server.create(stream=True, max_tokens=3) for _ in range(2)]
    with pytest.raises(openai.RateLimitError) as caught:
        server.create()
    assert caught.value.response.headers["Retry-After"] == "1"
    assert server.metric("active_requests") == 2
    model.gate.set()
    assert [list(stream)[-1].choices[0].finish_reason for stream in streams] == ["length"] * 2
    eventually(lambda: server.metric("requests_total", status="200") == 2)
    assert server.metric("requests_total", status="429") == 1
    assert server.metric("completion_tokens_total") == 6
    assert server.create(max_tokens=1).choices


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_rows(serve, gated, stream):
    model, engine = gated
    server = serve(engine)
    model.gate.clear()
    before = model.steps
    body = json.dumps({"model": "tiny", "messages": HELLO, "temperature": 0, "n": 2, "stream": stream})
    with socket.create_connection(("127.0.0.1", server.client.base_url.port)) as connection:
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        eventually(lambda: model.steps > before)
    eventually(lambda: server.metric("requests_total", status="499") == 1)
    eventually(lambda: all(each.is_abandoned for each in runtime_of(engine).loop._listeners))
    model.gate.set()
    eventually(lambda: runtime_of(engine).loop.scheduler.is_idle)
    assert model.steps - before <= 2
    assert server.metric("active_requests") == 0


def test_a_slow_schema_keeps_nobody_waiting(live, monkeypatch):
    entered, released = threading.Semaphore(0), threading.Event()
    compile_now = runtime.compile_for_writing

    def compile_slowly(source, *rest):
        if "slow" in source.text:
            entered.release()
            assert released.wait(60)
        return compile_now(source, *rest)

    monkeypatch.setattr(runtime, "compile_for_writing", compile_slowly)
    with ThreadPoolExecutor(40) as pool:  # more than asyncio's own pool has threads
        slow = [pool.submit(live.choice, response_format=as_format({"const": "slow"})) for _ in range(40)]
        try:
            assert all(entered.acquire(timeout=60) for _ in slow)
            assert list(live.create(response_format=as_format(PET), stream=True))[-1].choices[0].finish_reason
            assert not any(future.done() for future in slow)
        finally:
            released.set()
        assert {future.result().message.content for future in slow} == {'"slow"'}


def test_a_failure_of_the_model_is_an_error_and_never_a_short_answer(serve, gated):
    model, engine = gated
    server = serve(engine)
    model.is_broken = True
    with pytest.raises(openai.InternalServerError, match="NaN"):
        server.create()
    with pytest.raises(openai.APIError, match="NaN"):
        list(server.create(stream=True))
    model.is_broken = False
    assert server.create(max_tokens=1).choices


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
def test_the_command_listens_on_loopback_and_sigterm_lets_requests_finish(model_folder):
    command = [sys.executable, "-m", "schemadecode", "serve", "--model", model_folder, "--port", "0"]
    with subprocess.Popen(
        [*command, "--served-name", "tiny"], stderr=subprocess.PIPE, text=True, cwd=ROOT
    ) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Serving"))
            server = Live(re.fullmatch(r"Serving tiny at (http://127\.0\.0\.1:\d+/v1)\n", line)[1])
            schema = {"type": "array", "items": {"type": "boolean"}, "minItems": 300, "maxItems": 300}
            stream = server.create(response_format=as_format(schema), stream=True, max_tokens=None)
            process.send_signal(signal.SIGTERM)
            assert len(json.loads("".join(chunk.choices[0].delta.content or "" for chunk in stream))) == 300
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("package", ["starlette", "uvicorn", "prometheus_client"])
def test_without_the_extra_the_command_names_it(package):
    code = f"import sys; sys.modules[{package!r}] = None; from schemadecode.cli import main; main(['serve'])"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    assert run.returncode == 2
    assert ".[server]" in run.stderr
    assert "Traceback" not in run.stderr


def test_bad_flags_fail_before_a_model_loads(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, cause in [
            (["--port", taken.getsockname()[1]], "cannot listen"),
            (["--port", 70000], "--port"),
            (["--api-key", ""], "--api-key must have at least 1 character"),
            (["--max-requests", 0], "--max-requests"),
            (["--closed-finish-reason", "cut"], "--closed-finish-reason"),
        ]:
            code, _, messages = cli("serve", "--model", "/no/such/model", *flags)
            assert (code, cause in messages) == (2, True), messages


@pytest.mark.slow
def test_good_requests_are_answered_among_bad_ones_and_dropped_connections(live, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "eval")
    soak = runpy.run_path(str(ROOT / "eval" / "check_server.py"))["soak"]
    assert set(soak(live.url, "tiny", range(80), clients=8)) == {"good", "bad", "dropped"}


@pytest.mark.slow
def test_a_client_that_stops_reading_loses_its_place(serve, engine, monkeypatch):
    monkeypatch.setattr(completions, "PAUSE_SECONDS", 1)
    server = serve(engine, max_requests=1, shutdown_seconds=1)
    fields = {"n": 16, "logprobs": True, "top_logprobs": 20, "max_tokens": 300, "logit_bias": {"0": -100}}
    body = json.dumps({"model": "tiny", "messages": HELLO, "stream": True, **fields})
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        connection.connect(("127.0.0.1", server.client.base_url.port))
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        eventually(lambda: server.metric("requests_total", status="499") == 1)
        assert server.create(max_tokens=1).choices


def test_a_prompt_far_past_the_context_is_refused_by_its_start(live, engine, monkeypatch):
    chat, lengths = runtime_of(engine).model.chat, []
    ids = chat._tokenizer.ids
    monkeypatch.setattr(
        chat._tokenizer, "ids", lambda text, *rest: lengths.append(len(text)) or ids(text, *rest)
    )
    response = live.post(messages=[{"role": "user", "content": "cat sat " * 200_000}])
    assert response.json()["error"]["code"] == "context_length_exceeded"
    assert sum(lengths) < 50_000


def test_a_timeout_covers_the_preparing(live, engine, monkeypatch):
    released, compile_now = threading.Event(), runtime.compile_for_writing
    monkeypatch.setattr(
        runtime, "compile_for_writing", lambda *given: released.wait(60) and compile_now(*given)
    )
    try:
        assert live.post(response_format=as_format(PET), timeout=0.05).status_code == 408
        with pytest.raises(TimeoutError):
            engine.generate(PET, timeout=0.05)
    finally:
        released.set()
