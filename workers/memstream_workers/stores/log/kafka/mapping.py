"""Reading a source topic's record as an event: ours, a CloudEvent, or a company's own JSON."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson

from memstream import cloudevents, jsonio
from memstream.errors import InvalidInput, SetupError
from memstream.events import Event, parse_event
from memstream_workers.domain.log import DeadLetter
from memstream_workers.stores.log.kafka.options import Constant, KafkaSettings, Rule, SourceTopic

AsJson = Callable[[bytes], bytes]
"""For a Schema Registry record. Blocks, and raises InvalidInput or Unavailable."""


def _no_registry(value: bytes) -> bytes:
    raise InvalidInput("it looks like a Schema Registry record: set MEMSTREAM_SCHEMA_REGISTRY")


def registry_of(settings: KafkaSettings) -> AsJson:
    if (url := settings.schema_registry) is None:
        return _no_registry
    try:
        from memstream_workers.stores.log.kafka.registry import Registry
    except ImportError:
        raise SetupError(
            "MEMSTREAM_SCHEMA_REGISTRY needs an extra; in memstream's checkout, run "
            "pip install '.[schema-registry]'"
        ) from None
    auth, ca = settings.schema_registry_auth, settings.schema_registry_ca
    return Registry(url, auth.get_secret_value() if auth else None, str(ca) if ca else None).as_json


def unframed(value: bytes | None, registry: AsJson) -> bytes:
    """A registry's record starts with a zero byte and its schema's id. No JSON in UTF-8 does."""
    return registry(value) if value and value[0] == 0 and len(value) >= 5 else value or b""


def read_event(
    source: SourceTopic, value: bytes | None, headers: Sequence[tuple[str, bytes]] = ()
) -> Event:
    if source.mapping is None:
        fields = cloudevents.from_kafka(value, headers)
        if fields is not None:
            return parse_event(fields)
    if not value:
        raise InvalidInput("the record has no value")
    try:
        document = orjson.loads(value)
    except orjson.JSONDecodeError:
        document = jsonio.loads(value)  # Slower, but it takes more, and says what is wrong.
    return parse_event(apply_mapping(source.mapping, document) if source.mapping else document)


def read_letter(
    sources: Sequence[SourceTopic],
    letter: DeadLetter,
    value: bytes,
    registry: AsJson = _no_registry,
) -> Event:
    """As intake would today. Raises InvalidInput or Unavailable."""
    if letter.source == "log":
        return parse_event(jsonio.loads(value))
    source = next((each for each in sources if each.topic == letter.source), None)
    if source is None or source.tenant != letter.tenant:
        raise InvalidInput(f"{letter.source} is no longer one of this tenant's source topics")
    return read_event(source, unframed(value, registry), letter.headers)


def letter_fields(sources: Sequence[SourceTopic], letter: DeadLetter) -> dict[str, Any]:
    """As many of an event's fields as can be read from a letter. They are not checked."""
    mapping = next((each.mapping for each in sources if each.topic == letter.source), None)
    # It may be a letter because reading it raises something unforeseen.
    with suppress(Exception):
        if mapping:
            return _mapped(mapping, jsonio.loads(letter.value))
        fields = cloudevents.from_kafka(letter.value, letter.headers) or jsonio.loads(letter.value)
        if isinstance(fields, dict):
            return fields
    return {}


def _mapped(mapping: Mapping[str, Rule], document: object) -> dict[str, Any]:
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
    if named and isinstance(fields.setdefault("metadata", {}), dict):
        fields["metadata"] = fields["metadata"] | named
    return fields


def apply_mapping(mapping: Mapping[str, Rule], document: object) -> dict[str, Any]:
    """A path that leads nowhere leaves its field out. Raises InvalidInput if that is required."""
    fields = _mapped(mapping, document)
    for name in ("scope",) if fields.get("kind") == "session_end" else ("scope", "text"):
        if name not in fields:
            raise InvalidInput(f"{name}: the record has nothing at {mapping[name]!r}")
    if not isinstance(fields.get("text", ""), str):
        try:
            fields["text"] = orjson.dumps(fields["text"]).decode()
        except TypeError as error:
            raise InvalidInput(f"text: {error}") from None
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
