"""Turn a company's own JSON into the fields of an event."""

from collections.abc import Mapping
from typing import Any

import orjson

from memstream.errors import InvalidInput
from memstream_workers.settings.kafka import Constant, Rule


def apply_mapping(mapping: Mapping[str, Rule], document: object) -> dict[str, Any]:
    """A path that leads nowhere leaves its field out. Raises InvalidInput if that is required."""
    fields: dict[str, Any] = {}
    named: dict[str, Any] = {}
    for name, rule in mapping.items():
        value = rule.const if isinstance(rule, Constant) else _follow(rule, document)
        if value is None:
            continue
        if name.startswith("metadata."):
            named[name.removeprefix("metadata.")] = value
        else:
            fields[name] = value
    for name in ("scope",) if fields.get("kind") == "session_end" else ("scope", "text"):
        if name not in fields:
            raise InvalidInput(f"{name}: the record has nothing at {mapping[name]!r}")
    if not isinstance(fields.get("text", ""), str):
        try:
            fields["text"] = orjson.dumps(fields["text"]).decode()
        except TypeError as error:
            raise InvalidInput(f"text: {error}") from None
    if named and isinstance(fields.setdefault("metadata", {}), dict):
        fields["metadata"] = fields["metadata"] | named
    return fields


def _follow(path: str | list[str | int], value: Any) -> Any:
    for step in path.split(".") if isinstance(path, str) else map(str, path):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.removeprefix("-").isdecimal():
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            return None
    return value
