"""Read whole scopes back through the API, and check them."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

from benchmarks.chaos.checker import Expected, Violation
from memstream import Client, wire
from memstream.errors import MemstreamError, Unavailable

R = TypeVar("R", bound=wire.Read)

_STUCK_S = 120


def drain(client: Client, scopes: Iterable[Expected]) -> None:
    """Wait for each scope's last event, which follows all others, for as long as any arrive."""
    waiting = [expected.scope for expected in scopes]
    stored, deadline = -1, time.monotonic() + _STUCK_S
    while waiting and time.monotonic() < deadline:
        with suppress(Unavailable):
            while waiting and client.session(waiting[-1], "last").memories:
                waiting.pop()
                deadline = time.monotonic() + _STUCK_S
            stats = client.stats()
            if stats.hot + stats.cold != stored:
                stored, deadline = stats.hot + stats.cold, time.monotonic() + _STUCK_S
        time.sleep(0.5)


def check(client: Client, expected: Expected, written: Expected) -> list[Violation]:
    """`written` are the scope's notes, but for the dreamt ones."""
    try:
        notes = client.notes(expected.scope).notes
        texts = _texts(client, expected.scope)
        hits = _whole(client.search(expected.scope, "last event")).hits
        stats = client.stats(expected.scope)
    except MemstreamError as error:
        return [Violation("unreadable", expected.scope, str(error))]
    violations = expected.compare(texts)
    violations += written.compare(note.text for note in notes if note.origin == "explicit")
    violations += expected.compare_dreamt(note for note in notes if note.origin == "dreamt")
    if not hits:
        violations.append(Violation("unreadable", expected.scope, "a search found nothing"))
    if stats.hot + stats.cold != len(texts):
        counted = f"stats say {stats.hot + stats.cold}, and {len(texts)} were read"
        violations.append(Violation("miscounted", expected.scope, counted))
    return violations


def _texts(client: Client, scope: str) -> list[str]:
    """Sessions hold whatever the scope does, asked for or not, and reading them promotes none."""
    texts, page = [], None
    while True:
        listed = _whole(client.sessions(scope, limit=wire.MAX_HITS, page=page))
        for session in listed.sessions:
            read = _whole(client.session(scope, session.session, limit=wire.MAX_HITS))
            texts += [memory.text for memory in read.memories]
        if (page := listed.next) is None:
            return texts


def _whole(reply: R) -> R:
    if reply.partial:
        raise Unavailable("; ".join(reply.warnings))
    return reply
