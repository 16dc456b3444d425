"""Write events straight to Kafka."""

import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import orjson
from pydantic import ValidationError

from memstream.errors import InvalidInput, SetupError, Unavailable
from memstream.events import Event, explain, parse_event
from memstream.kafka import BoundedProducer, Connection, KafkaAccess, Mechanism, Outgoing
from memstream.redaction import redact_event


class Producer:
    """Sends events to the events topic. Use it with `async with`.

    An argument left out is read from its `MEMSTREAM_KAFKA*` variable, as the workers read it.
    """

    def __init__(
        self,
        brokers: str | None = None,
        *,
        topic: str | None = None,
        redact: bool = True,
        timeout_s: float | None = None,
        tls: bool | None = None,
        ca: str | Path | None = None,
        cert: str | Path | None = None,
        key: str | Path | None = None,
        sasl: Mechanism | None = None,
        username: str | None = None,
        password: str | None = None,
        token_url: str | None = None,
        token_scope: str | None = None,
        token_file: str | Path | None = None,
        aws_region: str | None = None,
        sasl_extensions: Mapping[str, str] | str | None = None,
    ) -> None:
        given: dict[str, Any] = {
            "kafka": brokers,
            "kafka_events_topic": topic,
            "kafka_timeout": timeout_s,
            "kafka_tls": tls,
            "kafka_ca": ca,
            "kafka_cert": cert,
            "kafka_key": key,
            "kafka_sasl": sasl,
            "kafka_username": username,
            "kafka_password": password,
            "kafka_token_url": token_url,
            "kafka_token_scope": token_scope,
            "kafka_token_file": token_file,
            "kafka_aws_region": aws_region,
            "kafka_sasl_extensions": sasl_extensions,
        }
        try:
            access = KafkaAccess(**{k: value for k, value in given.items() if value is not None})
        except ValidationError as error:
            raise SetupError(explain(error.errors(include_input=False))) from None
        self._topic = access.events_topic
        self._redact = redact
        self._connection = Connection(access)
        self._writer = BoundedProducer(self._connection, compression="lz4")

    async def __aenter__(self) -> Self:
        """Connect. Raises Unavailable, or SetupError if the topic or our access is wrong."""
        try:
            await self._check_topic()
        except BaseException:
            await self._writer.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._writer.close()

    async def send(self, event: Event | Mapping[str, Any]) -> str:
        """Return the event's id once Kafka holds it durably. Raises as `send_many` does."""
        return (await self._send([parse_event(event)]))[0]

    async def send_many(self, events: Iterable[Event | Mapping[str, Any]]) -> list[str]:
        """Return the events' ids once Kafka holds them all durably, in order within each scope.

        Raises InvalidInput, having sent nothing, if one is invalid. After Unavailable some may
        have been stored: sending them again is harmless if you gave them ids.
        """
        valid = []
        for index, event in enumerate(events):
            try:
                valid.append(parse_event(event))
            except InvalidInput as error:
                raise InvalidInput(f"event {index}: {error}") from None
        return await self._send(valid)

    async def _send(self, events: list[Event]) -> list[str]:
        ids = [event.id or uuid.uuid4().hex for event in events]
        messages = []
        for event, event_id in zip(events, ids, strict=True):
            fields = redact_event(event, secrets=self._redact)[0].to_json()
            value = orjson.dumps(fields | {"id": event_id})
            messages.append(Outgoing(self._topic, value, key=event.scope.encode()))
        await self._writer.write(messages)
        return ids

    async def _check_topic(self) -> None:
        try:
            exists = await self._writer.has_topic(self._topic)
        except Unavailable:
            await self._connection.explain_refusal()
            raise
        if not exists:
            raise SetupError(
                f"Kafka has no topic {self._topic}; start memstream first, which creates it"
            )
