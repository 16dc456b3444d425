"""The load: writes over HTTP and Kafka, rewrites, notes, forgets and reads.

A scope has one writer, which repeats each request until it is acknowledged. A failed attempt may
still take effect at any later time, so its memories are never changed again. That leaves exactly
one right final state.
"""

import logging
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

import httpx
import orjson
from confluent_kafka import Producer

from benchmarks.chaos.checker import Expected, Violation
from benchmarks.chaos.cluster import Cluster
from benchmarks.chaos.faults import SKEW_S

logger = logging.getLogger(__name__)

Route = Literal["http", "kafka", "kafka without ids"]

_GIVE_UP_S = 600
_SESSION_EVENTS = 60
_SAID_SHARE = 0.03
"""Of events with ids, those in which the user says something for dreaming to keep."""
_WORDS = ("kiln", "dock", "ledger", "crane", "pallet", "valve", "permit", "shift", "fuse", "gate")


class Stopped(Exception):
    pass


class Pace:
    """Lets events through at a given rate, up to a total that the run raises for each fault."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._allowed = 0
        self._gap_s = 0.0
        self._next = 0.0
        self.taken = 0
        self.stopped = threading.Event()

    def allow(self, total: int, over_s: float) -> None:
        with self._lock:
            self._allowed, self._gap_s = total, over_s / max(1, total - self.taken)

    def take(self, wanted: int) -> int:
        """Blocks until it can grant at least one."""
        while not self.stopped.is_set():
            with self._lock:
                now, granted = time.monotonic(), min(wanted, self._allowed - self.taken)
                if granted and now >= self._next:
                    self.taken += granted
                    self._next = now + granted * self._gap_s
                    return granted
            time.sleep(0.05)
        raise Stopped


@dataclass(slots=True)
class _Memory:
    name: str
    route: Route
    session: str
    version: int = 0
    frozen: bool = False


@dataclass
class ScopeLoad:
    expected: Expected
    notes: Expected
    """Those that were written, not dreamt."""
    deletable_notes: dict[str, str] = field(default_factory=dict)
    """Their ids, by name."""
    memories: list[_Memory] = field(default_factory=list)
    ended: set[str] = field(default_factory=set)
    """Sessions that were forgotten. Nothing is written to them again."""
    cursor: str | None = None

    def new(self, route: Route) -> _Memory:
        number = len(self.memories)
        self.memories.append(_Memory(f"m{number}", route, f"s{number // _SESSION_EVENTS}"))
        return self.memories[-1]

    def changeable(self, rng: random.Random, count: int) -> list[_Memory]:
        """Half of the time among the newest, which may still be on their way to Milvus."""
        pool = self.memories[-2 * count :] if rng.random() < 0.5 else self.memories
        return [
            memory
            for memory in rng.sample(pool, min(count, len(pool)))
            if memory.route != "kafka without ids"
            if not memory.frozen and memory.session not in self.ended
        ]


class Writer:
    def __init__(self, cluster: Cluster, env: dict[str, str], scopes: list[str], seed: str) -> None:
        self._cluster = cluster
        self._rng = random.Random(seed)
        self._topic = f"{env['MEMSTREAM_KAFKA_PREFIX']}.events"
        self._producer = Producer(
            {
                "bootstrap.servers": env["MEMSTREAM_KAFKA"],
                "enable.idempotence": True,
                "message.timeout.ms": 0,
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )
        self.scopes = [ScopeLoad(Expected(name), Expected(name)) for name in scopes]
        self.counts: Counter[str] = Counter()
        self.violations: list[Violation] = []

    def run(self, pace: Pace, largest_batch: int) -> None:
        """Until the pace is stopped. It then ends each scope with a last event through Kafka."""
        rng = self._rng
        try:
            while True:
                count, scope = pace.take(rng.randint(1, largest_batch)), rng.choice(self.scopes)
                routes: list[Route] = ["http", "kafka", "kafka without ids"]
                self._write(scope, rng.choices(routes, (5, 4, 1))[0], count)
                actions = {
                    self._forget_ids: 20,
                    self._forget_session: 4,
                    self._read: 20,
                    self._add_note: 6,
                    self._delete_note: 4,
                    lambda _: None: 46,
                }
                rng.choices(list(actions), list(actions.values()))[0](scope)
        except Stopped:
            self._produce([self._last_event(scope.expected) for scope in self.scopes])

    @staticmethod
    def _last_event(expected: Expected) -> dict[str, str]:
        expected.wrote("last event")
        return {"scope": expected.scope, "id": "last", "session": "last", "text": "last event"}

    def _write(self, scope: ScopeLoad, route: Route, count: int) -> None:
        # An id keeps to one route, since nothing orders an HTTP write against one in a topic.
        again = [m for m in scope.changeable(self._rng, count // 3) if m.route == route]
        memories = again + [scope.new(route) for _ in range(count - len(again))]
        events = []
        for memory in memories:
            memory.version += 1
            text = f"{memory.name} v{memory.version} {' '.join(self._rng.choices(_WORDS, k=10))}"
            events.append({"scope": scope.expected.scope, "session": memory.session, "text": text})
            if route != "kafka without ids":
                events[-1]["id"] = memory.name
                if self._rng.random() < _SAID_SHARE:
                    events[-1] |= {"role": "user", "text": self._statement(memory)}
        if route == "http":
            reply = self._post("/v1/events", events, memories)
            assert reply["accepted"] == count, reply
            scope.cursor = reply["cursor"]
        else:
            self._produce(events)
        revived = sum(memory.name in scope.expected.forgotten for memory in again)
        self.counts.update({f"events by {route}": count})
        self.counts.update({"rewrites": len(again) - revived, "writes after a forget": revived})
        for event in events:
            scope.expected.wrote(event["text"])

    def _statement(self, memory: _Memory) -> str:
        name, version, thing = memory.name, memory.version, self._rng.choice(_WORDS)
        return f"{name} v{version} is done. Remember that my {thing} is labelled {name}v{version}."

    def _add_note(self, scope: ScopeLoad) -> None:
        notes = scope.notes
        note = _Memory(f"n{len(notes.texts) + len(notes.forgotten)}", "http", "")
        text = f"{note.name} v1 {' '.join(self._rng.choices(_WORDS, k=6))}"
        body = {"scope": notes.scope, "text": text, "subject": note.name}
        added = self._post("/v1/notes", body, [note])
        notes.wrote(text)
        self.counts["notes written"] += 1
        if not note.frozen:
            scope.deletable_notes[note.name] = added["id"]

    def _delete_note(self, scope: ScopeLoad) -> None:
        if scope.deletable_notes:
            name = self._rng.choice(list(scope.deletable_notes))
            note = _Memory(name, "http", "")
            body = {"scope": scope.notes.scope, "id": scope.deletable_notes.pop(name)}
            try:
                self._post("/v1/notes/delete", body, [note])
            except httpx.HTTPStatusError as error:
                # Only an attempt that seemed to fail can have deleted it already.
                if not (note.frozen and error.response.status_code in (404, 409)):
                    detail = f"deleting {name}: {error.response.text}"
                    self.violations.append(Violation("lost", scope.notes.scope, detail))
            scope.notes.forgot([name])
            self.counts["notes deleted"] += 1

    def _forget_ids(self, scope: ScopeLoad) -> None:
        if memories := scope.changeable(self._rng, 10):
            self._forget(scope, memories, ids=[memory.name for memory in memories])

    def _forget_session(self, scope: ScopeLoad) -> None:
        session = self._rng.choice(scope.memories).session
        memories = [memory for memory in scope.memories if memory.session == session]
        if len(memories) == _SESSION_EVENTS and not any(memory.frozen for memory in memories):
            scope.ended.add(session)
            self._forget(scope, memories, session=session)

    def _forget(self, scope: ScopeLoad, memories: list[_Memory], **selection: Any) -> None:
        reply = self._post("/v1/forget", {"scope": scope.expected.scope, **selection}, memories)
        scope.cursor = reply["cursor"]
        gone = [memory.name for memory in memories if memory.name in scope.expected.texts]
        self.counts.update({"forgets": 1, "memories forgotten": len(gone)})
        scope.expected.forgot(gone)

    def _read(self, scope: ScopeLoad) -> None:
        """A read after the last cursor must already be right. It also makes cold memories hot."""
        expected = scope.expected
        names = [
            memory.name
            for memory in scope.changeable(self._rng, 20)
            if memory.route == "http" or memory.name in expected.forgotten
        ]
        body = {"scope": expected.scope, "ids": names, "after": scope.cursor}
        if names and (reply := self._try("/v1/fetch", body)) and not reply["partial"]:
            self.counts["reads checked"] += 1
            for violation in expected.compare((m["text"] for m in reply["memories"]), names):
                logger.warning("%s", violation)
                self.violations.append(violation)

    def _try(self, path: str, body: object) -> Any:
        try:
            response = self._cluster.http.post(self._cluster.any_api() + path, json=body)
        except httpx.TransportError:
            return None
        if response.status_code in (429, 503):
            return None
        if response.is_server_error:
            self.counts["server errors"] += 1
            logger.warning("%s answered %d: %s", path, response.status_code, response.text[:200])
            return None
        return response.raise_for_status().json()

    def _post(self, path: str, body: object, memories: list[_Memory]) -> Any:
        deadline = time.monotonic() + _GIVE_UP_S
        while (reply := self._try(path, body)) is None:
            assert time.monotonic() < deadline, f"{path} has failed for {_GIVE_UP_S} s"
            self.counts["requests repeated"] += 1
            for memory in memories:
                memory.frozen = True
            time.sleep(0.3)
        return reply

    def _produce(self, events: list[dict[str, str]]) -> None:
        """The producer is idempotent and never gives up, so each event is in the topic once."""
        errors: list[object] = []
        stamp_ms = int(1000 * (time.time() + self._rng.choice((-SKEW_S, 0, SKEW_S))))
        for event in events:
            self._producer.produce(
                self._topic,
                orjson.dumps(event),
                event["scope"].encode(),
                timestamp=stamp_ms,
                on_delivery=lambda error, _: errors.append(error),
            )
        assert not self._producer.flush(_GIVE_UP_S), "Kafka did not come back"
        assert errors == [None] * len(events), errors
