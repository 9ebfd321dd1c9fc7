"""The life of one request, to either API: admission, preparing, the reply, and a client that goes away."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager
from functools import partial
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from ..documents.pool import Pool
from ..errors import DeadlineError
from ..scheduling.runtime import Runtime
from .config import Config
from .errors import ApiError, as_api_error
from .metrics import Metrics
from .replies.reply import Reply
from .replies.responses import ResponseReply
from .requests.parsing import fields_of, parse_fields
from .requests.planning import Plan, plan_for
from .requests.responses import in_own_terms, parse_response_body
from .requests.shapes import ChatRequest

_log = logging.getLogger(__name__)

PAUSE_SECONDS = 30  # for which a client may send none of its body, or read none of its reply
_BYTES, _BYTES_WITH_IMAGES = 2_000_000, 20_000_000  # of a body, by default
_CLIENT_LEFT = 499  # nginx's status for it; only the metrics see it
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"x-should-retry": "false"}, 429: {"Retry-After": "1"}}
_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}

Shaping = Callable[[Reply], Reply | ResponseReply]


def error_response(error: ApiError) -> Response:
    return JSONResponse(error.body, error.status, _HEADERS.get(error.status))


class Completions:
    """An ASGI app, since a request holds its place in the queue until the last byte of its stream."""

    def __init__(self, runtime: Runtime, config: Config, metrics: Metrics) -> None:
        self._runtime, self._config, self._metrics = runtime, config, metrics
        self._active, self._readers = 0, Pool()
        self._most_bytes = config.max_body_bytes or (_BYTES_WITH_IMAGES if runtime.model.sight else _BYTES)
        # Threads start on demand. With one for each request, no slow schema keeps another waiting.
        self._planners = ThreadPoolExecutor(config.max_requests, "schemadecode-plan")
        metrics.active.set_function(lambda: self._active)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_response = scope["path"].endswith("/responses")
        try:
            body = await self._read(Request(scope, receive))
            with self._admitted():
                started = time.monotonic()
                # A thread cannot be stopped, so the request keeps its place even if its client has left.
                request, shaped = await self._in_thread(_parsed, body, is_response)
                plan = await self._in_thread(
                    plan_for,
                    request,
                    self._runtime,
                    self._config,
                    self._readers,
                    started,
                    timeout=request.timeout,
                )
                replying = self._reply(plan, shaped, started, scope, receive, partial(_send_promptly, send))
                status = await _while_connected(replying, receive)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except Exception as error:
            failure = in_own_terms(_logged(error)) if is_response else _logged(error)
            status = failure.status
            await error_response(failure)(scope, receive, send)
        self._metrics.requests.labels(status).inc()

    async def _read(self, request: Request) -> bytes:
        limit = self._most_bytes
        too_large = ApiError(
            f"the body is over the limit of {limit:,} bytes, which --max-body-bytes sets",
            None,
            "body_too_large",
            413,
        )
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        body = bytearray()
        pieces = request.stream()
        while piece := await _promptly(anext(pieces)):  # the last piece is empty
            body += piece
            if len(body) > limit:
                raise too_large
        return bytes(body)

    @contextmanager
    def _admitted(self) -> Iterator[None]:
        if self._active >= self._config.max_requests:
            message = f"the queue is full, with {self._active} requests: try again shortly"
            raise ApiError(message, None, "queue_full", 429)
        self._active += 1
        try:
            yield
        finally:
            self._active -= 1

    async def _in_thread(
        self, work: Callable[..., Any], *arguments: Any, timeout: float | None = None
    ) -> Any:
        future = asyncio.wrap_future(self._planners.submit(work, *arguments))
        if not (await asyncio.wait([future], timeout=timeout))[0]:
            future.cancel()
            raise DeadlineError(f"no answer within timeout={timeout:g} s")
        return future.result()

    async def _reply(
        self, plan: Plan, shaped: Shaping, started: float, scope: Scope, receive: Receive, send: Send
    ) -> int:
        reply = Reply(plan, self._runtime)
        failures: list[ApiError] = []
        if plan.request.stream:
            async with aclosing(_events(shaped(reply), failures)) as events:
                response = StreamingResponse(events, 200, _STREAM_HEADERS, "text/event-stream")
                await response.stream_response(send)
        else:
            await JSONResponse(await shaped(reply).whole())(scope, receive, send)
        if failures:
            return failures[0].status
        self._metrics.seconds.observe(time.monotonic() - started)
        self._metrics.prompt_tokens.inc(reply.usage["prompt_tokens"])
        self._metrics.completion_tokens.inc(reply.usage["completion_tokens"])
        self._metrics.closed.inc(sum(choice.is_closed for choice in reply.choices))
        return 200


def _parsed(body: bytes, is_response: bool) -> tuple[ChatRequest, Shaping]:
    if not is_response:
        return parse_fields(fields_of(body)), lambda reply: reply
    request, repeated, origins = parse_response_body(body)
    return request, lambda reply: ResponseReply(reply, repeated, origins)


async def _send_promptly(send: Send, message: Message) -> None:
    """A client that has stopped reading would otherwise keep its place for ever."""
    try:
        await asyncio.wait_for(send(message), PAUSE_SECONDS)
    except asyncio.TimeoutError:
        raise ClientDisconnect from None


async def _promptly(piece: Awaitable[bytes]) -> bytes:
    """A client that stalls in mid-body would otherwise keep the server from stopping."""
    try:
        return await asyncio.wait_for(piece, PAUSE_SECONDS)
    except asyncio.TimeoutError:
        message = f"no more of the body came for {PAUSE_SECONDS:g} seconds"
        raise ApiError(message, None, "body_timeout", 408) from None


def _logged(error: Exception) -> ApiError:
    failure = as_api_error(error)
    if failure.status >= 500:
        _log.error("A request failed", exc_info=error)
    return failure


async def _events(reply: Reply | ResponseReply, failures: list[ApiError]) -> AsyncGenerator[str]:
    """Once a stream has begun, its status has gone out. An error is then an event, on which clients raise."""
    try:
        async with aclosing(reply.chunks()) as chunks:
            async for chunk in chunks:
                yield _event(chunk)
    except Exception as error:
        failures.append(_logged(error))
        yield _event(reply.failure(failures[0]))
    if isinstance(reply, Reply):
        yield "data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> str:
    # In ASCII, since some clients split lines at U+2028 and its kin.
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data, separators=(',', ':'))}\n\n"


async def _while_connected(work: Coroutine[Any, Any, int], receive: Receive) -> int:
    """The body has been read, so the only message still to come is the one that says the client has gone."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
