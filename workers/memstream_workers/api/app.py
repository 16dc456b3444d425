"""The HTTP applications: the API, and the little that a worker serves."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI
from fastapi.telemetry import TelemetryConfig

import memstream
from memstream_workers.api import (
    backup,
    categories,
    changes,
    curating,
    hidden,
    mcp,
    memories,
    notes,
    operating,
    otlp,
    probes,
    recall,
    tiering,
    work,
)
from memstream_workers.api.auth.access import Access
from memstream_workers.api.console import routes as console
from memstream_workers.api.dependencies import Services
from memstream_workers.api.errors import handle_errors
from memstream_workers.api.guard import Guard
from memstream_workers.api.mem0.app import mount_mem0
from memstream_workers.api.openapi import correct

_NO_TELEMETRY = TelemetryConfig(tracing=False, metrics=False, logs=False, auto_configure=False)

_ROUTES = (
    memories,
    otlp,
    recall,
    curating,
    hidden,
    notes,
    categories,
    work,
    tiering,
    backup,
    changes,
    operating,
    console,
    probes,
)


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return correct(super().openapi())


def routes() -> FastAPI:
    """The API without anything behind it, which is enough to describe it."""
    # The stock documentation pages load scripts from the network.
    app = _Api(
        title="memstream",
        version=memstream.__version__,
        docs_url=None,
        redoc_url=None,
        telemetry=_NO_TELEMETRY,
    )
    for module in _ROUTES:
        app.include_router(module.router)
    handle_errors(app)
    return app


def api_app(
    services: Services, access: Access, check_ready: Callable[[], Awaitable[None]]
) -> FastAPI:
    app = routes()
    app.state.services, app.state.check_ready = services, check_ready
    mcp.install(app)
    mount_mem0(app, FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY))
    app.add_middleware(Guard, access=access)
    return app


def worker_app(check_ready: Callable[[], Awaitable[None]]) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY)
    app.state.check_ready = check_ready
    app.include_router(probes.router)
    handle_errors(app)
    return app
