"""The routes that every process serves: metrics, liveness and readiness."""

import asyncio

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from memstream.errors import Unavailable
from memstream_workers.runtime import Runtime

router = APIRouter()

_READY_TIMEOUT_S = 3


@router.get("/metrics", response_class=Response)
async def metrics() -> Response:
    """Prometheus metrics of this process."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is running."""
    return {"status": "ok"}


@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """The log and Milvus both answer."""
    runtime: Runtime = request.app.state.runtime
    waiting_for = "the log"
    try:
        async with asyncio.timeout(_READY_TIMEOUT_S):
            await runtime.news.subscribed()
            await runtime.log.ends()
            waiting_for = "Milvus"
            await asyncio.to_thread(runtime.store.hot.heads, ["0"])
    except TimeoutError:
        raise Unavailable(f"{waiting_for} does not answer") from None
    return {"status": "ready"}
