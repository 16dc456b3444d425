"""Errors as HTTP replies: always `{"error": "…"}`."""

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException as RoutingError

from memstream.errors import Conflict, Denied, InvalidInput, MemstreamError, NotFound, Unavailable
from memstream.events import explain
from memstream.wire import MAX_BODY_BYTES

_STATUS = {InvalidInput: 422, Denied: 403, NotFound: 404, Conflict: 409, Unavailable: 503}


class TooLarge(HTTPException):
    def __init__(self, message: str = f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB"):
        super().__init__(413, message)


def refusal(error: Exception) -> JSONResponse:
    if isinstance(error, RoutingError):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        return JSONResponse({"error": explain(error.errors())}, 422)
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    return JSONResponse(
        {"error": str(error)}, status, {"retry-after": "1"} if status == 503 else None
    )


def handle_errors(app: FastAPI) -> None:
    async def handler(_: Request, error: Exception) -> JSONResponse:
        return refusal(error)

    for kind in (MemstreamError, RoutingError, RequestValidationError):
        app.add_exception_handler(kind, handler)
