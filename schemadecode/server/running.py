"""Opens the port, and runs the app on uvicorn."""

from __future__ import annotations

import ctypes
import gc
import ipaddress
import logging
import platform
import signal
import socket
import sys
import warnings

import uvicorn

from ..engine import AsyncEngine, runtime_of
from ..errors import SchemaWarning, SettingsError
from ..models.prompts import Encoded
from ..settings.checks import between, check
from ..settings.model import Settings
from .app import create_app
from .completions import PAUSE_SECONDS
from .config import Config

_log = logging.getLogger(__name__)

# Longer than clients keep an idle connection, or they would send on one that we are just closing.
_KEEP_ALIVE_SECONDS = 75
# A forward pass lets go of the GIL at each of its hundreds of operations. Beside a thread that compiles a
# schema, it would wait Python's default of 5 ms to get it back, every time.
_SWITCH_SECONDS = 1e-4


def listen(host: str, port: int) -> socket.socket:
    check("--port", port, between(0, 65535))
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        raise SettingsError(f"cannot listen on {host}, port {port}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on its own sockets
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or a connection whose client never reads would stay open
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 2000 * PAUSE_SECONDS)
    return listener


def base_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"


def create_server(engine: AsyncEngine, config: Config) -> uvicorn.Server:
    app = create_app(engine, config)
    _warm_up(engine)
    settings = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=config.shutdown_seconds,
    )
    return uvicorn.Server(settings)


def run(engine: AsyncEngine, config: Config, listener: socket.socket) -> None:
    """Serves until SIGTERM or Ctrl-C, and returns once the running requests have finished or been cut off."""
    server = create_server(engine, config)
    _tune_interpreter()
    # uvicorn raises the signal again when it has finished, which by default would end the process at once.
    signal.signal(signal.SIGTERM, server.handle_exit)
    if not config.api_key and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        _log.warning("warning: there is no --api-key, so anyone who can reach this port can use the model")
    _log.info("Serving %s at %s", config.served_name, base_url(listener))
    server.run([listener])
    gc.unfreeze()  # or libraries report leaks as the process ends


def _tune_interpreter() -> None:
    """These settings are the whole process's, so only the command makes them."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Python remembers each distinct warning for ever, and these are about clients' schemas.
    warnings.filterwarnings("ignore", category=SchemaWarning)
    # Only a full collection frees a grammar that has left the cache, and those come the more seldom the more
    # objects there are. So the libraries' million are set aside, and the rest are counted afresh.
    gc.freeze()
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        gc.callbacks.append(_give_back_memory)


def _give_back_memory(phase: str, collection: dict[str, int]) -> None:
    """glibc keeps what each thread has freed, so the process would grow though it holds no more."""
    if phase == "stop" and collection["generation"] == 2:
        ctypes.CDLL(None).malloc_trim(0)


def _warm_up(engine: AsyncEngine) -> None:
    """The first step loads the kernel, and shows whether the model runs at all."""
    runtime = runtime_of(engine)
    prompt = Encoded(runtime.model.chat.tokenize("Hello", with_start=True), [])
    for _, sequence in runtime.run([(None, runtime.text_sequence(prompt, Settings(max_tokens=1)))], 1):
        sequence.result()
