"""The routes that every process serves: metrics, liveness and readiness."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from memstream.owner import CHALLENGE_HEADER, PROOF_HEADER
from memstream_workers.api.auth.owner import proof_for

router = APIRouter()


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics() -> Response:
    """Prometheus metrics of this process."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@router.get("/healthz")
async def healthz(request: Request, response: Response) -> dict[str, str]:
    """The process is running."""
    challenge = request.headers.get(CHALLENGE_HEADER)
    if challenge and (proof := proof_for(request.scope, challenge)):
        response.headers[PROOF_HEADER] = proof
    return {"status": "ok"}


@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """The log takes writes, Milvus answers, the data folder has room, and no role is stalled."""
    await request.app.state.check_ready()
    return {"status": "ready"}
