"""Reaching Kafka and writing to it, shared by the producer and the workers."""

import asyncio
import contextlib
import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from memstream import topics
from memstream.errors import InvalidInput, MemstreamError, SetupError, Unavailable, needs_extra
from memstream.times import Duration

if not find_spec("aiokafka"):
    raise ImportError(needs_extra("kafka"))

from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

if TYPE_CHECKING:
    from memstream._oauth import Tokens

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
KafkaName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]
_BROKER = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?")


def _check_brokers(text: str) -> str:
    brokers = [broker.strip() for broker in text.split(",")]
    for broker in brokers:
        match = _BROKER.fullmatch(broker)
        if not match or int(match[1] or 0) > 65535:
            raise ValueError("expected brokers as host:port, with commas between and no scheme")
    return ",".join(brokers)


def _read_extensions(given: object) -> dict[str, str]:
    """A mapping, or text as librdkafka takes it. A value may be a list with commas of its own."""
    if isinstance(given, str):
        entries = re.split(r",(?=[^,=]*=)", given)
        given = {
            name.strip(): text.strip() for name, _, text in (e.partition("=") for e in entries)
        }
    # RFC 7628 allows no more, and keeps `auth` for the token.
    if not isinstance(given, Mapping) or not all(
        name != "auth" and re.fullmatch(r"[A-Za-z]+=[ -~]+", f"{name}={text}")
        for name, text in given.items()
    ):
        raise ValueError("expected name=value, with commas between and only letters in a name")
    return dict(given)


Extensions = Annotated[dict[str, str], BeforeValidator(_read_extensions)]


class KafkaAccess(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MEMSTREAM_", env_ignore_empty=True, frozen=True)

    kafka: Annotated[str, AfterValidator(_check_brokers)] | None = Field(
        None, description="Brokers, as `host:port,…`. Unset: a SQLite log in the data folder."
    )
    kafka_prefix: KafkaName = Field(
        topics.DEFAULT_PREFIX, description="Starts the name of each topic and group."
    )
    kafka_events_topic: KafkaName | None = Field(
        None, description="The topic that producers write. Unset: `PREFIX.events`."
    )
    kafka_timeout: Duration = Field(
        timedelta(seconds=10), description="Kafka counts as unreachable after this long."
    )
    kafka_tls: bool = Field(False, description="Use TLS. A CA or a certificate implies it.")
    kafka_ca: Path | None = Field(None, description="The brokers' CA file. Unset: the system's.")
    kafka_cert: Path | None = Field(None, description="A client certificate, as PEM.")
    kafka_key: Path | None = Field(None, description="Its key, if that is a file of its own.")
    kafka_sasl: Mechanism | None = Field(
        None, description="`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`."
    )
    kafka_username: str | None = Field(None, description="For SASL, or OAuth's client id.")
    kafka_password: SecretStr | None = Field(None, description="For SASL, or OAuth's secret.")
    kafka_token_url: str | None = Field(
        None, pattern=r"^https?://\S+$", description="For `OAUTHBEARER`: OAuth's token endpoint."
    )
    kafka_token_scope: str | None = Field(None, description="The scope to ask it for.")
    kafka_token_file: Path | None = Field(None, description="Or a file that holds the token.")
    kafka_aws_region: str | None = Field(
        None, description="Or MSK's region, for IAM. It implies TLS, and needs the `msk` extra."
    )
    kafka_sasl_extensions: Annotated[Extensions | None, NoDecode] = Field(
        None, description="For `OAUTHBEARER`: what to send with the token, as `name=value,…`."
    )

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        sasl = (self.kafka_sasl, self.kafka_username, self.kafka_password)
        ready_made = self.kafka_token_file or self.kafka_aws_region
        sources = (self.kafka_token_url, self.kafka_token_file, self.kafka_aws_region)
        if sum(map(bool, sources)) != (self.kafka_sasl == "OAUTHBEARER"):
            raise ValueError(
                "MEMSTREAM_KAFKA_SASL=OAUTHBEARER goes with one of MEMSTREAM_KAFKA_TOKEN_URL, "
                "MEMSTREAM_KAFKA_TOKEN_FILE and MEMSTREAM_KAFKA_AWS_REGION"
            )
        if any(sasl) and not all(sasl) and not ready_made:
            raise ValueError(
                "SASL needs all of MEMSTREAM_KAFKA_SASL, MEMSTREAM_KAFKA_USERNAME and "
                "MEMSTREAM_KAFKA_PASSWORD"
            )
        if self.kafka_sasl_extensions and self.kafka_sasl != "OAUTHBEARER":
            raise ValueError("MEMSTREAM_KAFKA_SASL_EXTENSIONS needs the mechanism OAUTHBEARER")
        if self.kafka_key and not self.kafka_cert:
            raise ValueError("MEMSTREAM_KAFKA_KEY needs MEMSTREAM_KAFKA_CERT")
        if not self.kafka_timeout:
            raise ValueError("MEMSTREAM_KAFKA_TIMEOUT must be above zero")
        return self

    @property
    def events_topic(self) -> str:
        return self.kafka_events_topic or topics.events_topic(self.kafka_prefix)


class Connection:
    """The options of every aiokafka client, and the one place that translates its errors."""

    def __init__(self, access: KafkaAccess) -> None:
        if not access.kafka:
            raise SetupError("no Kafka brokers are named; set MEMSTREAM_KAFKA to host:port")
        self.brokers = access.kafka
        self.timeout_s = access.kafka_timeout.total_seconds()
        tls = _tls_context(access)
        self._security: dict[str, Any] = {
            "security_protocol": "SSL" if tls else "PLAINTEXT",
            "ssl_context": tls,
        }
        self._tokens = _tokens(access)
        if access.kafka_sasl:
            self._security |= {
                "security_protocol": "SASL_SSL" if tls else "SASL_PLAINTEXT",
                "sasl_mechanism": access.kafka_sasl,
                "sasl_plain_username": access.kafka_username,
                "sasl_plain_password": _password(access),
                "sasl_oauth_token_provider": self._tokens,
            }
        self.options: dict[str, Any] = {
            "bootstrap_servers": self.brokers,
            "client_id": "memstream",
            "request_timeout_ms": int(self.timeout_s * 1000),
            **self._security,
        }

    @contextlib.contextmanager
    def translated(self) -> Iterator[None]:
        from aiokafka import errors

        try:
            yield
        except (
            errors.TopicAuthorizationFailedError,
            errors.GroupAuthorizationFailedError,
            errors.ClusterAuthorizationFailedError,
        ) as error:
            raise SetupError(
                f"Kafka denied access ({error}); `memstream topics` prints the ACLs to ask for"
            ) from None
        except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError):
            raise InvalidInput("a record is larger than its topic's max.message.bytes") from None
        except (errors.KafkaError, OSError) as error:
            cause = str(error) or f"no answer in {self.timeout_s:g} s"
            raise Unavailable(f"Kafka at {self.brokers} is unavailable: {cause}") from None
        except RuntimeError as error:
            # uvloop raises this for a write to a connection that has just been lost.
            if "the handler is closed" not in str(error):
                raise
            raise Unavailable(f"Kafka at {self.brokers} closed the connection") from None

    async def explain_refusal(self) -> None:
        """Raise SetupError if a broker turns down our TLS or SASL, which aiokafka only logs."""
        from aiokafka import conn, errors
        from aiokafka.protocol.metadata import MetadataRequest

        if self._tokens:
            await self._tokens.current()
        refusals = (
            ssl.SSLError,
            errors.AuthenticationFailedError,
            errors.SaslAuthenticationFailed,
            errors.UnsupportedSaslMechanismError,
            errors.IllegalSaslStateError,
        )
        host, port, _ = conn.collect_hosts(self.brokers)[0]
        try:
            async with asyncio.timeout(min(self.timeout_s, 2)):
                connection = await conn.create_conn(host, port, **self._security)
                try:
                    # aiokafka takes a refused token for a good one, and then gets no real answer.
                    if self._tokens and not (await connection.send(MetadataRequest([]))).brokers:
                        raise errors.KafkaConnectionError
                except errors.KafkaConnectionError:
                    raise errors.AuthenticationFailedError("it refuses the token") from None
                finally:
                    connection.close()
        except refusals as error:
            raise SetupError(
                f"Kafka at {host}:{port} does not accept the TLS or SASL settings: {error}"
            ) from None
        except (errors.KafkaError, OSError):
            return


def _password(access: KafkaAccess) -> str:
    return access.kafka_password.get_secret_value() if access.kafka_password else ""


def _tokens(access: KafkaAccess) -> "Tokens | None":
    if access.kafka_sasl != "OAUTHBEARER":
        return None
    from memstream import _oauth

    if access.kafka_token_url:
        client = access.kafka_username or "", _password(access), access.kafka_token_scope
        source = partial(_oauth.from_endpoint, access.kafka_token_url, *client)
    elif access.kafka_token_file:
        source = partial(_oauth.from_file, access.kafka_token_file)
    else:
        source = partial(_oauth.from_aws, access.kafka_aws_region or "")
    return _oauth.Tokens(source, access.kafka_sasl_extensions or {})


def _tls_context(access: KafkaAccess) -> ssl.SSLContext | None:
    if not (access.kafka_tls or access.kafka_ca or access.kafka_cert or access.kafka_aws_region):
        return None
    setting = "MEMSTREAM_KAFKA_CA"
    try:
        context = ssl.create_default_context(cafile=access.kafka_ca)
        if access.kafka_cert:
            setting = "MEMSTREAM_KAFKA_CERT or its key"
            # Without a password, OpenSSL would prompt for one if the key is encrypted.
            context.load_cert_chain(access.kafka_cert, access.kafka_key, password="")
    except OSError as error:
        raise SetupError(f"cannot load {setting}: {error}") from None
    return context


class Outgoing(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None = None
    partition: int | None = None
    timestamp_ms: int | None = None
    headers: list[tuple[str, bytes]] | None = None


class BoundedProducer:
    """An idempotent producer that gives up in time. aiokafka's own would retry for ever."""

    def __init__(self, connection: Connection, *, compression: str | None = None) -> None:
        self._connection = connection
        self._compression = compression
        self._producer: Any = None
        self._connecting = asyncio.Lock()
        self._closing: set[asyncio.Task[None]] = set()

    async def write(self, messages: Sequence[Outgoing]) -> list[int]:
        """Return each message's offset once all are durable. After an error, some may be."""
        if not messages:
            return []
        producer, acks = None, []
        try:
            with self._connection.translated():
                async with asyncio.timeout(self._connection.timeout_s) as deadline:
                    producer = await self._connect()
                    for message in messages:
                        acks.append(await producer.send(*message))
                        acks[-1].add_done_callback(_mark_seen)
                        self._extend(deadline)
                    offsets = []
                    for ack in acks:
                        offsets.append((await ack).offset)
                        self._extend(deadline)
                    return offsets
        except MemstreamError:
            # Otherwise what we refused could land long after, and a failed batch would leave a
            # hole in the sequence numbers that stops its partition.
            self._discard(producer)
            raise

    async def has_topic(self, topic: str) -> bool:
        """Ask without making the broker create it, with settings that would not fit."""
        from aiokafka import errors
        from aiokafka.protocol.metadata import MetadataRequest

        with self._connection.translated():
            async with asyncio.timeout(self._connection.timeout_s):
                client = (await self._connect()).client
                request = MetadataRequest([topic], allow_auto_topic_creation=False)
                code = (await client.send(client.get_random_node(), request)).topics[0][0]
            if code == errors.TopicAuthorizationFailedError.errno:
                raise errors.TopicAuthorizationFailedError(topic)
            return bool(code != errors.UnknownTopicOrPartitionError.errno)

    async def close(self) -> None:
        self._discard(self._producer)
        await asyncio.gather(*self._closing, return_exceptions=True)

    def _extend(self, deadline: asyncio.Timeout) -> None:
        """The time-out is for silence: a long write that makes progress may take longer."""
        when = asyncio.get_running_loop().time() + self._connection.timeout_s
        if when - (deadline.when() or 0) > 0.5 and not deadline.expired():
            deadline.reschedule(when)

    async def _connect(self) -> Any:
        from aiokafka import AIOKafkaProducer

        async with self._connecting:
            if self._producer is None:
                producer = AIOKafkaProducer(
                    **self._connection.options,
                    enable_idempotence=True,
                    compression_type=self._compression,
                    max_batch_size=256 * 1024,
                    max_request_size=topics.MAX_EVENT_BYTES,
                )
                try:
                    await producer.start()
                except BaseException:
                    self._close_later(producer)
                    raise
                self._producer = producer
            return self._producer

    def _discard(self, producer: Any) -> None:
        if producer is not None and producer is self._producer:
            self._producer = None
            self._close_later(producer)

    def _close_later(self, producer: Any) -> None:
        task = asyncio.create_task(_abandon(producer))
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)


async def _abandon(producer: Any) -> None:
    from aiokafka import errors

    # `stop` waits until everything queued is delivered, so fail the queue first.
    producer._message_accumulator.fail_all(errors.KafkaError("the connection was given up"))
    try:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(producer.stop(), 1)
    finally:
        await producer.client.close()


def _mark_seen(ack: "asyncio.Future[Any]") -> None:
    """We raise a write's first failure only; asyncio would log each of the others."""
    if not ack.cancelled():
        ack.exception()
