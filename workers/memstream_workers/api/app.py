"""The HTTP applications: the API, and the little that a worker serves."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.telemetry import TelemetryConfig

from memstream.events import Event
from memstream_workers.api import (
    backup,
    console,
    mcp,
    memories,
    notes,
    operating,
    otlp,
    probes,
    recall,
    tiering,
)
from memstream_workers.api.errors import handle_errors
from memstream_workers.api.guard import Guard
from memstream_workers.api.reading import Reading
from memstream_workers.api.services import Services
from memstream_workers.api.writing import Writing
from memstream_workers.runtime import Runtime

_NO_TELEMETRY = TelemetryConfig(tracing=False, metrics=False, logs=False, auto_configure=False)

_ROUTES = (memories, otlp, recall, notes, tiering, backup, operating, console, probes)


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """`POST /v1/events` reads its own body, so FastAPI does not know of the event."""
        document = super().openapi()
        document["components"]["schemas"]["Event"] = Event.model_json_schema()
        return document


def routes() -> FastAPI:
    """The API without anything behind it, which is enough to describe it."""
    # The stock documentation pages load scripts from the network.
    app = _Api(
        title="memstream",
        version=version("memstream"),
        docs_url=None,
        redoc_url=None,
        telemetry=_NO_TELEMETRY,
    )
    for module in _ROUTES:
        app.include_router(module.router)
    handle_errors(app)
    return app


def api_app(runtime: Runtime) -> FastAPI:
    app = routes()
    app.state.runtime = runtime
    app.state.services = Services(runtime, Reading(runtime), Writing(runtime))
    mcp.install(app)
    app.add_middleware(Guard, settings=runtime.settings)
    return app


def worker_app(runtime: Runtime) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY)
    app.state.runtime = runtime
    app.include_router(probes.router)
    handle_errors(app)
    return app
