"""One conversation of an agent written in Python."""

import os
import threading
import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any, Self, Unpack

from pydantic import BaseModel

from memstream._outbox import Outbox, logger, outbox_for
from memstream.client import Client, ContextOptions
from memstream.errors import InvalidInput, MemstreamError
from memstream.events import Event, parse_event
from memstream.importers.base import Skip, split_long
from memstream.importers.messages import Part, call_part, parts_of, result_part, text_part
from memstream.importers.transcript import Transcript
from memstream.owner import local_url
from memstream.plugin._requests import START
from memstream.tools._binding import Binding

_TICK = timedelta(microseconds=1)
_READ_TIMEOUT_S = 5


@cache
def _reader_for(url: str, api_key: str | None) -> Client:
    """A process's sessions with one server share its connections."""
    return Client(url, api_key=api_key, timeout_s=_READ_TIMEOUT_S, retries=0)


if hasattr(os, "register_at_fork"):
    # A forked worker has no right to its parent's sockets.
    os.register_at_fork(after_in_child=_reader_for.cache_clear)


class Session:
    """Records a conversation in the background, and reads memory for it.

    No method raises because the server is down: steps are then kept on disk, reads give "", and
    the `memstream.plugin` logger says so. Only `start`, `context`, `flush` and `close` wait.
    """

    def __init__(
        self,
        scope: str,
        *,
        read: Sequence[str] = (),
        id: str | None = None,
        actor: str | None = None,
        agent: str | None = None,
        url: str | None = None,
        api_key: str | None = None,
        spool: str | Path | None = None,
    ) -> None:
        """`read` names read-only scopes. `actor` is the user's name, and `agent` the agent's."""
        self.id = id or uuid.uuid4().hex
        self._scope, self._actor, self._agent = scope, actor, agent
        parse_event({"scope": scope, "text": "", "session": id, "actor": actor, "agent": agent})
        self._scopes = Binding(scope, read).scopes
        self._destination = (
            url or os.environ.get("MEMSTREAM_URL") or local_url(),
            api_key or os.environ.get("MEMSTREAM_API_KEY"),
            None if spool is None else Path(spool).absolute(),
        )
        self._lock = threading.Lock()
        self._transcript = Transcript(self.id)
        self._clock = datetime.now(UTC)
        self._unended = False
        # This also sends what an earlier run left in the spool.
        self._losses = self._outbox.put([])

    @property
    def _outbox(self) -> Outbox:
        return outbox_for(*self._destination)

    @property
    def _reader(self) -> Client:
        return _reader_for(*self._destination[:2])

    def start(self) -> str:
        """The standing notes, for the system prompt."""
        return self.context(**START)

    def context(self, query: str = "", **options: Unpack[ContextOptions]) -> str:
        """The notes and history that bear on `query`, to put before the user's message."""
        options.setdefault("session", self.id)
        options.setdefault("user", self._actor)
        try:
            return self._reader.context(self._scopes, query, **options).text
        except MemstreamError as error:
            logger.warning("memstream: going on without context: %s", error)
            return ""

    def user(self, text: str, **fields: Any) -> list[str]:
        """Record what the user said. `fields` are an event's. Returns the events' ids."""
        return self._add([text_part("user", text)], fields)

    def assistant(self, text: str, **fields: Any) -> list[str]:
        return self._add([text_part("assistant", text)], fields)

    def tool(
        self, name: str, arguments: object, result: object, *, failed: bool = False, **fields: Any
    ) -> list[str]:
        """Record a tool's call and its result."""
        call_id = uuid.uuid4().hex
        result = str(result) if isinstance(result, BaseException) else result
        parts = call_part(name, arguments, call_id), result_part(name, result, call_id, failed)
        return self._add(parts, fields)

    def record(self, message: Mapping[str, Any] | BaseModel, **fields: Any) -> list[str]:
        """Record a message as OpenAI's or Anthropic's API takes or returns it."""
        plain = message.model_dump(mode="json") if isinstance(message, BaseModel) else message
        try:
            parts = parts_of(dict(plain) if isinstance(plain, Mapping) else plain)
        except (KeyError, TypeError, AttributeError):
            raise InvalidInput("a field of the message has an unexpected type") from None
        return self._add(parts, fields)

    def flush(self, timeout_s: float = 10) -> bool:
        """Wait for the server to accept every step so far. False if it has not."""
        return self._outbox.flush(timeout_s, self._losses)

    def close(self, timeout_s: float = 2, *, outcome: float | None = None) -> None:
        """End the session, which starts dreaming. Every step is then sent, or on disk.

        `outcome` says how it went, from 0 for a failure to 1.
        """
        with self._lock:
            if self._unended or outcome is not None:
                end = {"id": uuid.uuid4().hex, "kind": "session_end", "time": self._now()}
                about = {"scope": self._scope, "session": self.id, "outcome": outcome}
                self._outbox.put([parse_event(end | about)])
            self._unended = False
        if not self.flush(timeout_s):
            self._outbox.save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add(self, parts: Iterable[Part | Skip], fields: dict[str, Any]) -> list[str]:
        """Ids and times are set here, so that an event that is sent twice is the same event."""
        if "scope" in fields or "session" in fields:
            raise InvalidInput("a step's scope and session are those of its Session")
        id_ = str(fields.pop("id", None) or uuid.uuid4().hex)
        metadata = fields.pop("metadata", None) or {}
        events: list[Event] = []
        with self._lock:
            for step in self._transcript.add(id_, parts, self._now(), agent=self._agent):
                if isinstance(step, Skip):
                    continue
                step["scope"], step["metadata"] = self._scope, {**step["metadata"], **metadata}
                step["actor"] = self._actor if step["role"] == "user" else None
                events += map(parse_event, split_long(step | fields))
            self._unended |= bool(events)
            self._outbox.put(events)
        return [event.id for event in events if event.id]

    def _now(self) -> datetime:
        """Sessions are read by time, so it must rise even if the clock is set back."""
        self._clock = max(datetime.now(UTC), self._clock + _TICK)
        return self._clock
