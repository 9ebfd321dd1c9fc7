"""`doctor`, a job, `fit` and the server, with the settings that a user has by default."""

import json
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection

import pytest
import torch

from schemadecode import AsyncEngine, extract
from tests.conftest import ROOT
from tests.samples import PARCEL, parse_valid


def test_doctor_finds_the_fast_paths(cli):
    code, out, _ = cli("doctor")
    assert code == 0, out
    for words in (torch.cuda.get_device_name(), "triton, since", "captured, since"):
        assert words in out


@pytest.mark.parametrize("grounded", [False, True])
def test_a_job(model_folder, grounded):
    rows, schema = (ROOT / "examples" / name for name in ("bookings.jsonl", "booking.schema.json"))
    summary = extract(rows, schema=schema, model=model_folder, grounded=grounded, max_tokens=80)
    assert (summary.rows, summary.errors) == (6, 0)


def test_a_fit_teaches_the_task_without_cudnns_attention(model_folder, tmp_path, monkeypatch):
    pytest.importorskip("peft", reason="it needs the extra `fit`")
    from tests.fitting.conftest import fit_quickly, pets

    attend, allowed = torch.nn.functional.scaled_dot_product_attention, set()

    def watched(*arguments, **settings):
        allowed.add(torch.backends.cuda.cudnn_sdp_enabled())
        return attend(*arguments, **settings)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    fit_quickly(pets(100), model=model_folder, output=tmp_path / "pets", steps=150)
    texts = [row["text"] for row in pets(12, seed=1)]
    rows = extract(texts, model=tmp_path / "pets", progress=False).to_rows()
    assert sum(row["value"]["name"] == text.split()[1] for row, text in zip(rows, texts, strict=True)) >= 9
    assert allowed == {False}


def replies_before_and_after_a_fault(folder):
    from schemadecode.server.config import Config
    from schemadecode.server.running import create_server, listen

    listener = listen("127.0.0.1", 0)
    server = create_server(AsyncEngine(folder), Config("tiny"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()

    def ask(path, body=None):
        connection = HTTPConnection(*listener.getsockname(), timeout=120)
        connection.request("POST" if body else "GET", path, body and json.dumps(body))
        reply = connection.getresponse()
        return reply.status, json.load(reply)

    def chat(number):
        form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": PARCEL}}
        body = {"model": "tiny", "messages": [{"role": "user", "content": f"crate {number}"}]}
        return ask("/v1/chat/completions", body | {"response_format": form, "max_tokens": 60})

    with ThreadPoolExecutor(8) as clients:
        chats, healths = clients.map(chat, range(16)), [ask("/health") for _ in range(200)]
    with suppress(RuntimeError):  # an index out of range fails a kernel's assertion
        torch.zeros(2, device="cuda")[torch.tensor([5], device="cuda")].cpu()
    return list(chats), healths, chat(0), ask("/health")


def test_the_server_answers_and_says_when_the_card_has_failed(model_folder):
    pytest.importorskip("uvicorn", reason="it needs the extra `server`")
    # The fault lasts as long as its process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        chats, healths, chat, health = process.submit(replies_before_and_after_a_fault, model_folder).result()
    assert {status for status, _ in chats + healths} == {200}
    for _, reply in chats:
        parse_valid(PARCEL, reply["choices"][0]["message"]["content"])
    assert (chat[0], health[0]) == (500, 503)
    assert "restart the server: CUDA error" in health[1]["message"]
