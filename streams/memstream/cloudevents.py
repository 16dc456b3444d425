"""CloudEvents 1.0 as our events: structured, batched and binary, on HTTP and on Kafka.

The results are plain fields, not yet validated: pass each to `parse_event`.
"""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from email.message import Message
from typing import Any
from urllib.parse import unquote

from memstream.errors import InvalidInput
from memstream.events import IMPORTED_FIELDS, MAX_NAME_BYTES
from memstream.jsonio import loads, split_values
from memstream.wire import MAX_EVENTS

_STRUCTURED = "application/cloudevents"
_MARKER = b'"specversion"'
_FIELDS = frozenset(IMPORTED_FIELDS)
_FIELDS_FROM_EXTENSIONS = ("session", "kind", "role", "actor", "agent", "tool")


class NoData(InvalidInput):
    """A sound CloudEvent that says nothing."""


def from_kafka(
    value: bytes | None, headers: Sequence[tuple[str, bytes]], scope: str | None = None
) -> dict[str, Any] | None:
    """The fields of a Kafka record, or None if it is no CloudEvent. Raises InvalidInput."""
    if not headers and _MARKER not in (value or b""):
        return None
    # A bad byte is kept, so that validation refuses it, but only in a header that we use.
    named = {k.lower(): (v or b"").decode(errors="surrogateescape") for k, v in headers or ()}
    content_type = named.get("content-type", "")
    if _is_structured(content_type):
        return to_fields(loads(value or b""), scope)
    if "ce_specversion" in named:
        attributes = {name[3:]: text for name, text in named.items() if name.startswith("ce_")}
        return _convert(attributes, _decode(value or b"", content_type), scope)
    if value is None or _MARKER not in value:
        return None
    try:
        envelope = loads(value)
    except InvalidInput:
        return None
    return to_fields(envelope, scope) if is_cloudevent(envelope) else None


def from_http(
    body: bytes, headers: Mapping[str, str], scope: str | None = None
) -> list[dict[str, Any] | InvalidInput] | None:
    """The fields of each CloudEvent in a request, or its error. None if it holds no CloudEvent.

    `scope` serves where neither the data, a `scope` extension nor the subject names one.
    """
    named = {name.lower(): text for name, text in headers.items()}
    content_type = named.get("content-type", "")
    try:
        declared = _is_structured(content_type)
        if not declared and "ce-specversion" in named:
            attributes = {
                name[3:]: unquote(text) for name, text in named.items() if name.startswith("ce-")
            }
            return [_convert(attributes, _decode(body, content_type), scope)]
    except InvalidInput as error:
        return [error]
    if not declared and _MARKER not in body:
        return None
    values = split_values(body, MAX_EVENTS + 1)
    if not declared and not any(map(is_cloudevent, values)):
        return None
    return [_fields_or_error(value, declared, scope) for value in values]


def is_cloudevent(value: object) -> bool:
    return isinstance(value, dict) and "specversion" in value


def to_fields(envelope: object, scope: str | None = None) -> dict[str, Any]:
    """The fields of one decoded CloudEvent in the JSON format. Raises InvalidInput."""
    if not isinstance(envelope, dict):
        raise InvalidInput(f"a CloudEvent must be a JSON object, not {type(envelope).__name__}")
    data = envelope.get("data")
    if envelope.get("data_base64") is not None:
        try:
            raw = base64.b64decode(envelope["data_base64"], validate=True)
        except (ValueError, TypeError):
            raise InvalidInput("data_base64: is not base64") from None
        data = _decode(raw, str(envelope.get("datacontenttype") or ""))
    return _convert(envelope, data, scope)


def _fields_or_error(
    value: object, declared: bool, scope: str | None
) -> dict[str, Any] | InvalidInput:
    if isinstance(value, InvalidInput):
        return value
    if not declared and isinstance(value, dict) and not is_cloudevent(value):
        return {"scope": scope, **value} if scope else value
    try:
        return to_fields(value, scope)
    except InvalidInput as error:
        return error


def _is_structured(content_type: str) -> bool:
    media_type = content_type.partition(";")[0].strip().lower()
    if not media_type.startswith(_STRUCTURED):
        return False
    if "+" in media_type and not media_type.endswith("+json"):
        raise InvalidInput("only the JSON format of CloudEvents is read")
    return True


def _decode(raw: bytes, content_type: str) -> object:
    if not raw:
        return None
    header = Message()
    header["content-type"] = "".join(content_type.encode("ascii", "replace").decode().splitlines())
    if header.get_content_type().endswith(("/json", "+json")):
        return loads(raw)
    try:
        text = raw.decode(header.get_content_charset() or "utf-8-sig")
    except (ValueError, LookupError):
        raise InvalidInput("the CloudEvent's data is neither text nor JSON") from None
    if not content_type and text.lstrip().startswith(("{", "[")):
        try:
            return loads(text)
        except InvalidInput:
            pass
    return text


def _convert(attributes: Mapping[str, Any], data: object, scope: str | None) -> dict[str, Any]:
    if str(attributes.get("specversion")) != "1.0":
        raise InvalidInput("specversion: only CloudEvents 1.0 is read")
    for name in ("id", "source", "type"):
        if not isinstance(attributes.get(name), str | int) or attributes[name] == "":
            raise InvalidInput(f"{name}: a CloudEvent must have one")
    fields = {name: attributes[name] for name in _FIELDS_FROM_EXTENSIONS if attributes.get(name)}
    fields["id"] = _identity(str(attributes["source"]), str(attributes["id"]))
    if attributes.get("time"):
        fields["time"] = attributes["time"]
    metadata = {"ce_source": attributes["source"], "ce_type": attributes["type"]}
    if isinstance(data, dict) and (
        isinstance(data.get("text"), str) or data.get("kind") == "session_end"
    ):
        fields |= {name: data[name] for name in _FIELDS if data.get(name) is not None}
        metadata |= {name: value for name, value in data.items() if name not in _FIELDS}
        if not isinstance(data.get("metadata") or {}, dict):
            raise InvalidInput("metadata: must be a JSON object")
        metadata |= data.get("metadata") or {}
    elif data in (None, "", {}, []):
        raise NoData("the CloudEvent has no data to remember")
    else:
        fields["text"] = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        fields.setdefault("kind", "message" if "role" in fields else "observation")
    in_data = data.get("scope") if isinstance(data, dict) else None
    fields["scope"] = in_data or attributes.get("scope") or attributes.get("subject") or scope
    if not fields["scope"]:
        raise InvalidInput("scope: name one in the data, a `scope` extension or the subject")
    return fields | {"metadata": metadata}


def _identity(source: str, id_: str) -> str:
    """An id is unique only within its source."""
    joined = f"{source.replace('#', '%23')}#{id_}"
    encoded = joined.encode(errors="surrogatepass")
    return joined if len(encoded) <= MAX_NAME_BYTES else hashlib.sha256(encoded).hexdigest()
