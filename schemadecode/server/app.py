"""The routes, and the key that guards them."""

from __future__ import annotations

import hmac
import time
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ..devices.facts import fault_of
from ..engine import AsyncEngine, runtime_of
from .completions import Completions, error_response
from .config import Config
from .errors import ApiError, unknown_model
from .metrics import Metrics


def create_app(engine: AsyncEngine, config: Config) -> Starlette:
    metrics, device = Metrics(), runtime_of(engine).model.device
    card = {
        "id": config.served_name,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "schemadecode",
    }

    async def models(request: Request) -> Response:
        return JSONResponse({"object": "list", "data": [card]})

    async def model(request: Request) -> Response:
        name = request.path_params["name"]
        if name != config.served_name:
            return error_response(unknown_model(name, config.served_name))
        return JSONResponse(card)

    async def health(request: Request) -> Response:
        if fault := fault_of(device):
            message = f"the GPU has failed, so restart the server: {fault}"
            return JSONResponse({"status": "failed", "message": message}, 503)
        return JSONResponse({"status": "ok"})

    async def report(request: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    completions = Completions(runtime_of(engine), config, metrics)
    routes = [
        Route("/v1/chat/completions", completions, methods=["POST"]),
        Route("/v1/responses", completions, methods=["POST"]),
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", model),
        Route("/health", health),
        Route("/metrics", report),
    ]
    guards = [Middleware(_KeyCheck, config.api_key)] if config.api_key else []
    app = Starlette(routes=routes, middleware=guards, exception_handlers={HTTPException: _no_route})
    app.router.redirect_slashes = False  # a redirect would repeat the client's own Host header
    return app


async def _no_route(request: Request, error: Any) -> Response:
    asked = f"{request.method} {request.scope['path'][:200]}"
    message = f"there is no route {asked}: chats go to POST /v1/chat/completions or /v1/responses"
    response = error_response(ApiError(message, status=error.status_code))
    response.headers.update(error.headers or {})
    return response


class _KeyCheck:
    """Guards everything but `/health`, which probes call without a key."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app, self._key = app, key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/health" or self._has_key(scope):
            await self._app(scope, receive, send)
            return
        message = "the API key is missing or wrong: send the header 'Authorization: Bearer KEY'"
        await error_response(ApiError(message, None, "invalid_api_key", 401))(scope, receive, send)

    def _has_key(self, scope: Scope) -> bool:
        scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(key.strip().encode("latin-1"), self._key)
