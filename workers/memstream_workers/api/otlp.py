"""The OTLP/HTTP receiver: GenAI spans become events."""

import asyncio
import logging
import zlib
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from google.protobuf.json_format import MessageToDict, MessageToJson
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from more_itertools import chunked
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from memstream import wire
from memstream.errors import InvalidInput
from memstream.events import Name
from memstream.importers.base import Fields, Skip, first_of, split_long
from memstream.jsonio import loads
from memstream.otlp.conversation import NOT_CAPTURED, SCOPE_ATTRIBUTE, to_events
from memstream.otlp.spans import Span, read_resource_spans
from memstream_workers.api.dependencies import Api, Who
from memstream_workers.api.errors import TooLarge, check_values

logger = logging.getLogger(__name__)
router = APIRouter(prefix="/v1")

_PROTOBUF = "application/x-protobuf"
_NO_SCOPE = f"no scope: add ?scope= to the endpoint, or set {SCOPE_ATTRIBUTE} or user.id on spans"
_INVALID_ARGUMENT = 3
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_CONTENT: dict[str, Any] = {_PROTOBUF: {}, "application/json": {}}
_BODY = {"required": True, "content": _CONTENT}
_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"description": "OTLP's ExportTraceServiceResponse.", "content": _CONTENT},
    400: {"description": "A google.rpc.Status: no span was accepted.", "content": _CONTENT},
}

# Why each span was refused, by the span's identity.
_Refused = dict[object, str]


@router.post("/traces", openapi_extra={"requestBody": _BODY}, responses=_REPLIES)
async def traces(
    request: Request,
    api: Api,
    caller: Who,
    scope: Annotated[Name | None, Query(description="For spans without `memstream.scope`.")] = None,
) -> Response:
    """Accept OpenTelemetry spans, and keep the messages and tool calls in them."""
    caller.require("write")
    is_protobuf = "protobuf" in request.headers.get("content-type", "").lower()
    encoding = request.headers.get("content-encoding", "identity").lower()
    try:
        events, refused = await asyncio.to_thread(
            _convert, await request.body(), encoding, is_protobuf, scope
        )
    except InvalidInput as error:
        return _answer(Status(code=_INVALID_ARGUMENT, message=str(error)), is_protobuf, 400)
    accepted = 0
    for batch in chunked(events, wire.MAX_EVENTS):
        # A later span may repeat what was forgotten since, and must not bring it back.
        result = await api.writing.send(caller, [fields for _, fields in batch], revive=False)
        accepted += result.accepted
        refused |= {batch[each.index][0].span_id: each.error for each in result.rejected}
    reply = ExportTraceServiceResponse()
    if refused:
        cause = next(iter(refused.values()))
        # Python's exporter does not show the cause. Other causes may quote what was sent.
        if cause in (NOT_CAPTURED.reason, _NO_SCOPE):
            logger.warning("Refused %d spans: %s", len(refused), cause)
        if not accepted:  # Exporters log a failure, but most ignore a partial success.
            return _answer(Status(code=_INVALID_ARGUMENT, message=cause), is_protobuf, 400)
        reply.partial_success.rejected_spans = len(refused)
        reply.partial_success.error_message = cause
    return _answer(reply, is_protobuf)


def _convert(
    body: bytes, encoding: str, is_protobuf: bool, scope: str | None
) -> tuple[list[tuple[Span, Fields]], _Refused]:
    spans: list[Span] = []
    refused: _Refused = {}
    plain = _inflate(body, encoding)
    for group in _decode(plain if is_protobuf else check_values(plain), is_protobuf):
        for span in read_resource_spans(group):
            if isinstance(span, Skip):
                refused[len(refused)] = span.reason
            else:
                spans.append(span)
    events: list[tuple[Span, Fields]] = []
    for span, outcome in to_events(spans, scope):
        if isinstance(outcome, Skip):
            if outcome.damaged:
                refused[span.span_id] = outcome.reason
        elif outcome["scope"] is None:
            refused[span.span_id] = _NO_SCOPE
        else:
            events += ((span, part) for part in split_long(outcome))
    return events, refused


def _inflate(body: bytes, encoding: str) -> bytes:
    if encoding in ("identity", "none", ""):
        return body
    if encoding not in ("gzip", "deflate"):
        raise InvalidInput("the content encoding must be gzip, deflate or none")
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = inflater.decompress(body, wire.MAX_BODY_BYTES + 1)
    except zlib.error:
        raise InvalidInput(f"the body is not valid {encoding}") from None
    if len(plain) > wire.MAX_BODY_BYTES:
        raise TooLarge
    if not inflater.eof or inflater.unused_data:
        raise InvalidInput(f"the body is not one whole {encoding} stream")
    return plain


def _decode(body: bytes, is_protobuf: bool) -> list[Any]:
    try:
        export = (
            MessageToDict(ExportTraceServiceRequest.FromString(body))
            if is_protobuf
            else loads(body)
        )
    except DecodeError:
        raise InvalidInput("the body is not an OTLP ExportTraceServiceRequest") from None
    if export == {}:
        return []
    groups = first_of(export, "resourceSpans", "batches") if isinstance(export, dict) else None
    if not isinstance(groups, list):
        raise InvalidInput("resourceSpans: must be an array")
    return groups


def _answer(message: Message, is_protobuf: bool, status: int = 200) -> Response:
    if is_protobuf:
        return Response(message.SerializeToString(), status, media_type=_PROTOBUF)
    return Response(MessageToJson(message, indent=None), status, media_type="application/json")
