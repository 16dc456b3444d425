"""OTLP's spans, from protobuf or JSON, with their attributes as plain values."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memstream.importers.base import Skip, first_of
from memstream.times import from_epoch

_SCOPE_SPANS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_MALFORMED = (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Span:
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: datetime | None
    end: datetime | None
    failed: bool
    attributes: dict[str, Any]
    """The resource's, overlaid with its own."""
    events: list[tuple[str, dict[str, Any]]]
    line: int


def is_resource_spans(value: dict[str, Any]) -> bool:
    return any(key in value for key in _SCOPE_SPANS)


def read_resource_spans(group: Any, line: int = 0) -> Iterator[Span | Skip]:
    """The spans in one element of `resourceSpans`."""
    try:
        resource = _attributes((group.get("resource") or {}).get("attributes"))
        raw = [
            s for scope in first_of(group, *_SCOPE_SPANS) or () for s in scope.get("spans") or ()
        ]
    except _MALFORMED:
        yield Skip("not a valid group of OTLP spans", damaged=True)
        return
    for span in raw:
        try:
            yield _span(span, resource, line)
        except _MALFORMED:
            yield Skip("not a valid OTLP span", damaged=True)


def _span(span: dict[str, Any], resource: dict[str, Any], line: int) -> Span:
    start = _time(span.get("startTimeUnixNano"))
    return Span(
        trace_id=_hex(span["traceId"]),
        span_id=_hex(span["spanId"]),
        parent_id=_hex(span.get("parentSpanId") or ""),
        name=span.get("name") or "",
        start=start,
        end=_time(span.get("endTimeUnixNano")) or start,
        failed=(span.get("status") or {}).get("code") in (2, "STATUS_CODE_ERROR"),
        attributes=resource | _attributes(span.get("attributes")),
        events=[
            (event.get("name") or "", _attributes(event.get("attributes")))
            for event in span.get("events") or ()
        ],
        line=line,
    )


def _hex(id_: str) -> str:
    """OTLP/JSON writes ids in hex, protobuf's own JSON in base64, whose padding gives it away."""
    return base64.b64decode(id_).hex() if id_.endswith("=") else id_.lower()


def _time(nanoseconds: Any) -> datetime | None:
    return from_epoch(int(nanoseconds) // 1000 / 1e6) if nanoseconds else None


def _attributes(pairs: Any) -> dict[str, Any]:
    return {str(pair["key"]): _value(pair.get("value")) for pair in pairs or ()}


def _value(wrapped: Any) -> Any:
    if not wrapped:
        return None
    kind, value = next(iter(wrapped.items()))
    if kind == "arrayValue":
        return [_value(element) for element in value.get("values") or ()]
    if kind == "kvlistValue":
        return _attributes(value.get("values"))
    return int(value) if kind == "intValue" else value
