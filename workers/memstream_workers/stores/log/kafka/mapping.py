"""Reading a source topic's record as an event: ours, a CloudEvent, or a company's own JSON."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson

from memstream import cloudevents, jsonio
from memstream.errors import InvalidInput, SetupError
from memstream.events import Event, parse_event
from memstream_workers.domain.log import DeadLetter
from memstream_workers.stores.log.kafka.expressions import RecordFunctions, is_true
from memstream_workers.stores.log.kafka.options import KafkaSettings
from memstream_workers.stores.log.kafka.sources import Constant, Expression, Rule, SourceTopic

AsJson = Callable[[bytes], bytes]
"""For a Schema Registry record. Blocks, and raises InvalidInput or Unavailable."""

KEY_HEADER = "memstream.key"
"""A dead letter keeps its record's key as a last header, so that it is masked and withheld too."""

_NO_KEY_OR_HEADERS = RecordFunctions()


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


def unframed(value: bytes | None, registry: AsJson) -> bytes | None:
    """A registry's record starts with a zero byte and its schema's id. No JSON in UTF-8 does."""
    return registry(value) if value and value[0] == 0 and len(value) >= 5 else value


def unframed_key(source: SourceTopic, key: bytes | None, registry: AsJson) -> bytes | None:
    """A key that no expression reads may be any bytes."""
    try:
        return unframed(key, registry) if source.reads_key else key
    except InvalidInput as error:
        raise InvalidInput(f"its key: {error}") from None


def read_event(
    source: SourceTopic,
    value: bytes | None,
    headers: Sequence[tuple[str, bytes]] = (),
    key: bytes | None = None,
) -> Event | None:
    """None if the source skips the record. Raises InvalidInput."""
    if value is None and source.tombstones == "skip":
        return None
    if source.mapping is None and source.skip is None:
        return _unmapped(value, headers)
    document, functions = _document(value), RecordFunctions(key, headers)
    if source.skip is not None and is_true(functions.search(source.skip, document, "skip")):
        return None
    if source.mapping is None:
        return _unmapped(value, headers)
    return parse_event(apply_mapping(source.mapping, document, functions))


def _unmapped(value: bytes | None, headers: Sequence[tuple[str, bytes]]) -> Event:
    fields = cloudevents.from_kafka(value or b"", headers)
    return parse_event(_document(value) if fields is None else fields)


def _document(value: bytes | None) -> Any:
    if not value:
        raise InvalidInput("the record has no value")
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError:
        return jsonio.loads(value)  # Slower, but it takes more, and says what is wrong.


def read_tombstone(
    source: SourceTopic, headers: Sequence[tuple[str, bytes]], key: bytes | None
) -> Event:
    """An event that has only a scope and the field by which the source forgets.

    The rules are those that read the key's other records, so the names come out the same.
    """
    fields, functions = {"text": ""}, RecordFunctions(key, headers)
    for name, rule in (source.mapping or {}).items():
        if name in ("scope", source.forgets):
            # Not None, of which JMESPath makes no list or object.
            fields[name] = _value_of(name, rule, {}, functions)
            if fields[name] in (None, ""):
                raise InvalidInput(f"{name}: the tombstone has nothing at {_shown(rule)}")
    return parse_event(fields)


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
    key = unframed_key(source, _key_of(letter), registry)
    if (event := read_event(source, unframed(value, registry), letter.headers, key)) is None:
        raise InvalidInput(f"{letter.source} now skips such a record")
    return event


def letter_fields(sources: Sequence[SourceTopic], letter: DeadLetter) -> dict[str, Any]:
    """As many of an event's fields as can be read from a letter. They are not checked."""
    mapping = next((each.mapping for each in sources if each.topic == letter.source), None)
    document: object = {}
    # It may be a letter because reading it raises something unforeseen.
    with suppress(Exception):
        fields = None if mapping else cloudevents.from_kafka(letter.value, letter.headers)
        document = fields or jsonio.loads(letter.value)
    if not mapping:
        return document if isinstance(document, dict) else {}
    functions, values = RecordFunctions(_key_of(letter), letter.headers), {}
    for name, rule in mapping.items():
        with suppress(Exception):
            values[name] = _value_of(name, rule, document, functions)
    return _as_fields(values)


def _key_of(letter: DeadLetter) -> bytes | None:
    return dict(letter.headers).get(KEY_HEADER)


def apply_mapping(
    mapping: Mapping[str, Rule], document: object, functions: RecordFunctions = _NO_KEY_OR_HEADERS
) -> dict[str, Any]:
    """A rule that finds nothing leaves its field out. Raises InvalidInput if that is required."""
    values = {name: _value_of(name, rule, document, functions) for name, rule in mapping.items()}
    fields = _as_fields(values)
    for name in ("scope",) if fields.get("kind") == "session_end" else ("scope", "text"):
        if name not in fields:
            raise InvalidInput(f"{name}: the record has nothing at {_shown(mapping[name])}")
    if not isinstance(fields.get("text", ""), str):
        try:
            fields["text"] = orjson.dumps(fields["text"]).decode()
        except TypeError as error:
            raise InvalidInput(f"text: {error}") from None
    return fields


def _as_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    named: dict[str, Any] = {}
    for name, value in values.items():
        if value is None:
            continue
        if name.startswith("metadata."):
            named[name.removeprefix("metadata.")] = value
        else:
            fields[name] = value
    if named and isinstance(fields.setdefault("metadata", {}), dict):
        fields["metadata"] = fields["metadata"] | named
    return fields


def _value_of(name: str, rule: Rule, document: object, functions: RecordFunctions) -> Any:
    if isinstance(rule, str | list):
        return _follow(rule, document)
    if isinstance(rule, Constant):
        return rule.const
    value = functions.search(rule.expr, document, name)
    if not rule.values or isinstance(value, dict | list):
        return value
    # The table's keys are strings, so `1`, `true` and `null` are looked up as JSON spells them.
    return rule.values.get(value if isinstance(value, str) else json.dumps(value), value)


def _shown(rule: Rule) -> str:
    return repr(rule.expr if isinstance(rule, Expression) else rule)


def _follow(path: str | list[str | int], value: Any) -> Any:
    for step in path.split(".") if isinstance(path, str) else map(str, path):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.removeprefix("-").isdecimal():
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            return None
    return value
