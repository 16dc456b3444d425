"""Recording one hook's payload, in a process that nobody waits for."""

import os
from collections.abc import Iterator
from typing import Any

from memstream._spool import OWN_SERVER, Report, Spool, send
from memstream.client import Client
from memstream.errors import Denied, InvalidInput, MemstreamError, Unavailable
from memstream.events import Event, parse_event
from memstream.importers.base import Fields, Skip, digest, split_long
from memstream.importers.harness import agent_of
from memstream.importers.hooks import read_hook
from memstream.importers.transcript import guarded
from memstream.plugin._local import Server, Stranger
from memstream.plugin._places import git_user
from memstream.plugin._twins import as_transcribed
from memstream.redaction import redact_event

_SEND_TIMEOUT_S = 10
_START_WAIT_S = 120


def record(
    payload: dict[str, Any],
    scope: str,
    actor: str | None,
    now: float,
    server: Server,
    report: Report,
) -> None:
    """Send the payload's events or spool them, and then send what is in the spools.

    Raises Stranger, once the events are spooled.
    """
    api_key = os.environ.get("MEMSTREAM_API_KEY")
    # A `Session` sends what is in the URL's spool without asking who listens there.
    spools = [Spool(server.url, api_key)] + [Spool(OWN_SERVER, api_key)] * (not server.is_named)
    events = events_of(payload, scope, now, actor)
    if not events and all(spool.is_empty() for spool in spools):
        return

    def started() -> None:
        server.ensure()
        server.wait(_START_WAIT_S)
        server.verify()

    with Client(server.url, timeout_s=_SEND_TIMEOUT_S, retries=0) as client:
        try:
            server.verify()
            send(client, events, report)
        except (Denied, InvalidInput):
            raise
        except MemstreamError:
            spools[-1].add(events)
        for spool in spools:
            try:
                spool.drain(client, report, first=started)
            except Stranger:
                raise
            except MemstreamError as error:
                # The hook sees for itself that a server on this machine is down.
                if not (isinstance(error, Unavailable) and server.is_down()):
                    report(f"events are spooled in {spool.folder}: {error}")


def events_of(
    payload: dict[str, Any], scope: str, now: float, actor: str | None = None
) -> list[Event]:
    """With their secrets masked. Raises InvalidInput."""
    steps = as_transcribed([step | {"time": now} for step in _steps(payload, now)], payload, now)
    for step in steps:
        # An event's actor is its speaker, so a reply that had one would pass for the user's words.
        if step.get("role") == "user":
            cwd = payload.get("cwd")
            step["actor"] = actor or git_user(cwd if isinstance(cwd, str) else None)
    parts = (part for step in steps for part in split_long(step | {"scope": scope}))
    return [redact_event(parse_event(part))[0] for part in parts]


def _steps(payload: dict[str, Any], now: float) -> Iterator[Fields]:
    session, agent = payload["session_id"], agent_of(payload)
    if payload["hook_event_name"] == "SessionEnd":
        # A session that is resumed ends more than once.
        id_ = f"{agent}:{digest(session, 'SessionEnd', now)}"
        yield {"id": id_, "kind": "session_end", "session": session, "agent": agent}
    for outcome in guarded(read_hook(payload)):
        if not isinstance(outcome, Skip):
            yield outcome
        elif outcome.damaged:
            raise InvalidInput(f"in the payload, {outcome.reason}")
