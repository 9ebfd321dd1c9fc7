"""The command that serves a model to OpenAI's clients."""

from __future__ import annotations

from dataclasses import fields
from typing import Annotated

from typer import Option

from ..server.config import Config
from ..settings.defaults import DEFAULT_MODEL
from ..settings.extras import require
from . import options


def serve(
    model: options.Model = DEFAULT_MODEL,
    host: Annotated[str, Option(help="0.0.0.0 opens it to other machines.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes a free one.")] = 8000,
    api_key: Annotated[
        str | None, Option(envvar="SCHEMADECODE_API_KEY", help="The key that clients must send.")
    ] = None,
    served_name: Annotated[
        str | None, Option(help="What clients call the model.  [default: --model]")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(help="For requests that set no limit.  [default: all that the context leaves]")
    ] = None,
    max_requests: Annotated[int, Option(help="Running or waiting; more get 429.")] = Config.max_requests,
    max_body_bytes: Annotated[
        int | None, Option(help="A larger request gets 413.  [default: 2 MB; 20 with a vision model]")
    ] = None,
    reasoning_end: Annotated[str | None, Option(help="Let the model reason up to this marker.")] = None,
    closed_finish_reason: Annotated[
        str, Option(help="stop or length, for a document that was closed to fit its budget.")
    ] = Config.closed_finish_reason,
    shutdown_seconds: Annotated[
        int, Option(help="How long running requests may go on after SIGTERM.")
    ] = Config.shutdown_seconds,
    cache_tokens: Annotated[int | None, Option(help="The KV cache's size.  [default: by the memory]")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
) -> None:
    """Serve a model over OpenAI's chat completions and Responses APIs."""
    require("server", "serve")
    served_name = model if served_name is None else served_name
    given = locals()
    config = Config(**{each.name: given[each.name] for each in fields(Config)})
    from ..engine import AsyncEngine
    from ..server.running import listen, run

    # The port comes first, so that one in use does not cost the loading of a model.
    with (
        listen(host, port) as listener,
        AsyncEngine(model, device=device, dtype=dtype, cache_tokens=cache_tokens) as engine,
    ):
        run(engine, config, listener)
