"""JSON and JSON Lines as people save them."""

import codecs
import json
from typing import Any

import orjson

from memstream.errors import InvalidInput


def loads(data: bytes | str) -> Any:
    """Decode one JSON value. Raises InvalidInput."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    # The standard parser takes a BOM, UTF-16 and half a surrogate pair. Validation then refuses
    # the one event that holds such a half, not the whole array around it.
    try:
        return json.loads(data)
    except RecursionError:
        raise InvalidInput("not valid JSON: it is nested too deeply") from None
    except UnicodeDecodeError as error:
        raise InvalidInput(f"not valid UTF-8 at byte {error.start}") from None
    except ValueError as error:
        raise InvalidInput(f"not valid JSON: {error}") from None


def split_values(body: bytes) -> list[Any]:
    """The values in one object, an array or JSON Lines. A bad line's value is its InvalidInput."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = body.decode("utf-16", errors="replace").encode()
    try:
        whole = loads(body)
    except InvalidInput as error:
        values = [_value_or_error(line) for line in body.splitlines() if line.strip()]
        if body.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[") or not any(
            isinstance(value, dict) for value in values
        ):
            return [error]
        return values
    return whole if isinstance(whole, list) else [whole]


def _value_or_error(line: bytes) -> Any:
    try:
        return loads(line)
    except InvalidInput as error:
        return error
