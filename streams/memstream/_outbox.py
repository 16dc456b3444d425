"""Sending in the background: a bounded queue and a thread, with the spool behind them."""

import atexit
import logging
import os
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from memstream import owner
from memstream._spool import OWN_SERVER, Spool, send
from memstream._transport import SyncTransport
from memstream.errors import Denied, InvalidInput, MemstreamError, Unavailable
from memstream.events import Event
from memstream.redaction import redact_event

logger = logging.getLogger("memstream.plugin")

MAX_QUEUED_EVENTS = 10_000
MAX_QUEUED_CHARS = 32 << 20
_BATCH_EVENTS = 500
_SEND_TIMEOUT_S = 10
_EXIT_WAIT_S = 2
_FIRST_RETRY_S = 0.5
_LAST_RETRY_S = 15


class Outbox:
    """What all of a process's sessions with one server share. Its thread ends when idle."""

    def __init__(self, url: str, api_key: str | None, spool: Path | None) -> None:
        self._client = SyncTransport(url, api_key=api_key, timeout_s=_SEND_TIMEOUT_S, retries=0)
        self._spool = Spool(self._client.url, api_key, spool)
        self._changed = threading.Condition()
        self._saving = threading.Lock()
        self._queue: deque[Event] = deque()
        self._chars = 0
        self._sending: list[Event] = []
        self._running = False
        self._asked = self._answered = 0
        """Each `put` and `flush` asks for a round, and a round answers all who asked before it."""
        self._losses = 0
        self._failing = False

    def put(self, events: Sequence[Event]) -> int:
        """Never waits for the network. Returns how many losses there have been, for `flush`."""
        with self._changed:
            losses = self._losses
            self._queue += events
            self._chars += sum(len(event.text) for event in events)
            overflow = []
            while len(self._queue) > MAX_QUEUED_EVENTS or self._chars > MAX_QUEUED_CHARS:
                overflow += self._take()
            # Only an agent that outruns the queue pays for a write to disk.
            self._keep(overflow)
            self._ask()
        return losses

    def flush(self, timeout_s: float, losses: int) -> bool:
        """Whether the server has everything, and nothing was lost since `put` gave `losses`."""
        with self._changed:
            asked = self._ask()
            done = self._changed.wait_for(lambda: self._answered >= asked, timeout_s)
        with self._saving:
            return done and self._losses == losses and self._spool.is_empty()

    def save(self) -> None:
        """Put on disk what the server has not confirmed, since the process may be about to end."""
        # Whoever finds nothing left to save must not return while another is still writing it.
        with self._saving:
            with self._changed:
                unsent = [*self._sending, *self._queue]
                self._sending, self._queue, self._chars = [], deque(), 0
            self._keep(unsent)

    def _ask(self) -> int:
        self._asked += 1
        self._changed.notify_all()
        if not self._running:
            threading.Thread(target=self._run, name="memstream-outbox", daemon=True).start()
            self._running = True
        return self._asked

    def _take(self) -> list[Event]:
        batch = [self._queue.popleft() for _ in range(min(len(self._queue), _BATCH_EVENTS))]
        self._chars -= sum(len(event.text) for event in batch)
        return batch

    def _run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while True:
            with self._changed:
                asked, queued = self._asked, len(self._queue)
            try:
                self._round(queued)
            except Exception:
                logger.exception("memstream could not send events")
                self.save()
            with self._changed:
                self._answered = asked
                self._changed.notify_all()
                if self._asked > asked:
                    continue
                if self._spool.is_empty():
                    self._running = False
                    return
                self._changed.wait(retry_s)
            retry_s = min(retry_s * 2, _LAST_RETRY_S)

    def _round(self, queued: int) -> None:
        """The spool goes first, so that the last version of an id is the one that stays."""
        try:
            live = True
            for _ in range(0, max(queued, 1), _BATCH_EVENTS):
                live &= self._spool.is_empty()
                self._drain()
                with self._changed:
                    batch = self._sending = self._take()
                masked = [redact_event(event)[0] for event in batch]
                try:
                    send(self._client, masked, self._lose, live=live)
                except (Denied, InvalidInput) as error:
                    self._lose(f"the server refused {len(batch)} event(s): {error}")
                self._sending = []
        except MemstreamError as error:
            if not self._failing:
                logger.warning("memstream is keeping events in %s: %s", self._spool.folder, error)
            self._failing = True
            self.save()
        else:
            self._failing = False

    def _drain(self) -> None:
        try:
            self._spool.drain(self._client, self._lose)
        except Unavailable:
            raise
        except (MemstreamError, OSError) as error:
            # What is stuck there stays, and does not hold up new events.
            logger.warning("memstream cannot send what is in %s: %s", self._spool.folder, error)

    def _keep(self, events: list[Event]) -> None:
        for start in range(0, len(events), _BATCH_EVENTS):
            try:
                self._spool.add(events[start : start + _BATCH_EVENTS])
            except OSError as error:
                self._lose(f"dropped {len(events) - start} event(s): {error}")
                return

    def _lose(self, why: str) -> None:
        with self._changed:
            self._losses += 1
        logger.error("memstream: %s", why)

    def finish(self, wait_s: float = _EXIT_WAIT_S) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not (self._queue or self._sending), wait_s)
        self.save()


_outboxes: dict[tuple[str, str | None, Path | None], Outbox] = {}


def outbox_for(url: str, api_key: str | None, spool: Path | None) -> Outbox:
    key = url, api_key, spool
    return _outboxes.get(key) or _outboxes.setdefault(key, Outbox(*key))


def hand_over(url: str, api_key: str | None) -> None:
    """Give the server all that waits for it here, so that a forget which follows covers that too.

    The server alone decides what a forget matches. Raises Unavailable.
    """
    spools = [Spool(url, api_key)]
    for (own_url, own_key, root), outbox in list(_outboxes.items()):
        if (own_url.rstrip("/"), own_key or None) == (url, api_key or None):
            outbox.finish(_SEND_TIMEOUT_S)
            spools.append(Spool(url, api_key, root))
    for destination, spool in [*((url, each) for each in spools), *_hooks_spool(url, api_key)]:
        if spool.is_empty():
            continue
        try:
            with SyncTransport(destination, api_key=api_key, retries=0) as client:
                spool.drain(client, logger.warning, wait_s=_SEND_TIMEOUT_S)
        except Unavailable:
            raise
        except (MemstreamError, OSError) as error:
            logger.warning("memstream cannot send what is in %s: %s", spool.folder, error)
        if not spool.is_empty():
            logger.warning("the forget may not cover the events left in %s", spool.folder)


def _hooks_spool(url: str, api_key: str | None) -> list[tuple[str, Spool]]:
    """The hook's server and its spool, if that holds anything and `url` means that server."""
    spool, address = Spool(OWN_SERVER, api_key), owner.local_address(url)
    if address is None or address != owner.local_address(owner.local_url()) or spool.is_empty():
        return []
    try:
        return [(owner.local_url(), spool)] if owner.is_own_server(address, _SEND_TIMEOUT_S) else []
    except OSError as error:
        raise Unavailable(f"cannot reach memstream at {url} ({error}); is it running?") from None


@atexit.register
def _finish_all() -> None:
    for outbox in list(_outboxes.values()):
        outbox.finish()


if hasattr(os, "register_at_fork"):
    # A forked worker inherits neither the threads nor the right to the sockets.
    os.register_at_fork(after_in_child=_outboxes.clear)
