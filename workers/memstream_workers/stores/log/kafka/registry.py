"""Schema Registry records, in JSON Schema, Avro or Protobuf, as JSON."""

import base64
import io
import time
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from typing import Any

import httpx
import orjson
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from memstream.errors import InvalidInput, Unavailable
from memstream_workers.support import metrics

_TIMEOUT_S = 3
_RETRY_S = 3
_NO_SUCH = (40401, 40402, 40403)
"""The registry's codes for a subject, a version and a schema that it does not have."""
_BUILT_IN = ("google/", "confluent/")


class Registry:
    def __init__(self, url: str, credentials: str | None, ca_file: str | None) -> None:
        options: dict[str, Any] = {"url": url, "timeout": _TIMEOUT_S, "max.retries": 0}
        options |= {"basic.auth.user.info": credentials} if credentials else {}
        options |= {"ssl.ca.location": ca_file} if ca_file else {}
        self._client = SchemaRegistryClient(options)
        # Only Protobuf may be asked for as `serialized`: the registry answers 500 for other types.
        # A client's cache ignores the format, so that format has a client of its own.
        self._descriptors = SchemaRegistryClient(options)
        self._avro = AvroDeserializer(self._client)
        self._file = lru_cache(1000)(self._read_file)
        self._outage: tuple[float, str] = 0, ""

    def as_json(self, value: bytes) -> bytes:
        """Blocks. Raises InvalidInput, or Unavailable if the record is not at fault."""
        number = int.from_bytes(value[1:5])
        if time.monotonic() < self._outage[0]:
            raise Unavailable(self._outage[1])
        try:
            return self._decoded(value, number)
        except (SchemaRegistryError, httpx.HTTPError, OSError) as error:
            if not isinstance(error, SchemaRegistryError):
                cause = f"does not answer ({type(error).__name__})"
            elif error.error_code in _NO_SUCH:
                raise InvalidInput(f"the registry lacks schema {number}, or part of it") from None
            else:
                cause = f"answers {error.http_status_code}"
        metrics.ERRORS.labels("registry").inc()
        self._outage = time.monotonic() + _RETRY_S, f"MEMSTREAM_SCHEMA_REGISTRY {cause}"
        raise Unavailable(self._outage[1])

    def _decoded(self, value: bytes, number: int) -> bytes:
        try:
            kind = self._client.get_schema(number).schema_type or "AVRO"
        except (ValueError, TypeError):  # Such as a proxy's page.
            raise httpx.DecodingError("no schema") from None
        try:
            if kind == "JSON":
                return value[5:]
            found = self._avro(value) if kind == "AVRO" else self._protobuf(value, number)
            return orjson.dumps(found, default=_as_text)
        except (SchemaRegistryError, httpx.HTTPError):
            raise
        except Exception as error:  # Its text may quote the record.
            cause = f"it does not fit its {kind} schema {number}: {type(error).__name__}"
            raise InvalidInput(cause) from None

    def _protobuf(self, value: bytes, number: int) -> object:
        """The library's own reader needs a class for the message, which we cannot have."""
        frame = SchemaId("PROTOBUF")
        payload = frame.from_bytes(io.BytesIO(value)).read()
        first, *inner = frame.message_indexes or [0]
        pool, file = self._file(number)
        name = ".".join(filter(None, [file.package, file.message_type[first].name]))
        described = pool.FindMessageTypeByName(name)
        for index in inner:
            described = described.nested_types[index]
        message = message_factory.GetMessageClass(described).FromString(payload)
        return json_format.MessageToDict(
            message,
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=pool,
        )

    def _read_file(self, number: int) -> tuple[Any, Any]:
        pool = descriptor_pool.DescriptorPool()
        schema = self._descriptors.get_schema(number, fmt="serialized")
        return pool, self._add(pool, f"{number}.proto", schema)

    def _add(self, pool: Any, name: str, schema: Schema) -> Any:
        file = descriptor_pb2.FileDescriptorProto.FromString(
            base64.b64decode(schema.schema_str or "")
        )
        file.name = name
        for part in schema.references or ():
            if part.name and part.subject and part.version and not part.name.startswith(_BUILT_IN):
                used = self._descriptors.get_version(part.subject, part.version, True, "serialized")
                self._add(pool, part.name, used.schema)
        for needed in file.dependency:
            if needed.startswith(_BUILT_IN):
                _add_built_in(pool, _module_of(needed).DESCRIPTOR)
        pool.Add(file)
        return file


def _module_of(path: str) -> Any:
    """Only names of Google's and Confluent's generated modules come out of this."""
    name = path.removesuffix(".proto").replace("/", ".") + "_pb2"
    is_googles = name.startswith("google.")
    return import_module(name if is_googles else f"confluent_kafka.schema_registry.{name}")


def _add_built_in(pool: Any, file: Any) -> None:
    for needed in file.dependencies:
        _add_built_in(pool, needed)
    pool.AddSerializedFile(file.serialized_pb)


def _as_text(value: object) -> str:
    """Avro's decimals and bytes."""
    if not isinstance(value, bytes):
        return str(value)
    with suppress(UnicodeDecodeError):
        return value.decode()
    return base64.b64encode(value).decode()
