"""Errors as HTTP replies: always `{"error": "…"}`."""

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException as RoutingError

from memstream.errors import (
    Conflict,
    CursorExpired,
    Denied,
    InvalidInput,
    MemstreamError,
    NotFound,
    Unavailable,
)
from memstream.events import explain
from memstream.wire import MAX_BODY_BYTES
from memstream_workers.api.auth import nesting

_STATUS = {
    InvalidInput: 422,
    Denied: 403,
    NotFound: 404,
    Conflict: 409,
    CursorExpired: 410,
    Unavailable: 503,
}


class TooLarge(HTTPException):
    def __init__(self, message: str = f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB"):
        super().__init__(413, message)


def check_values(body: bytes) -> bytes:
    if nesting.too_many(body):
        raise TooLarge(f"the body holds over {nesting.MAX_VALUES:,} JSON values; send it in parts")
    return body


def refusal(error: Exception) -> JSONResponse:
    if isinstance(error, RoutingError):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        return JSONResponse({"error": _invalid(error)}, 422)
    if not isinstance(error, MemstreamError):
        # Its text may quote anything, another tenant's memories included.
        return JSONResponse({"error": f"the server failed with {type(error).__name__}"}, 500)
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    return JSONResponse(
        {"error": str(error)}, status, {"retry-after": "1"} if status == 503 else None
    )


def _invalid(error: RequestValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "json_invalid" and isinstance(first["loc"][-1], int):
        cause = first.get("ctx", {}).get("error", "")
        return f"the body is not valid JSON at character {first['loc'][-1]}: {cause}"
    if first["loc"] == ("body",) and isinstance(first.get("input"), bytes):
        return "the body must be JSON, sent as Content-Type: application/json"
    return explain(error.errors())


def handle_errors(app: FastAPI) -> None:
    async def handler(_: Request, error: Exception) -> JSONResponse:
        return refusal(error)

    for kind in (MemstreamError, RoutingError, RequestValidationError, Exception):
        app.add_exception_handler(kind, handler)
