"""`memstream demo`: a short tour on a throwaway server, with an invented history."""

import statistics
import textwrap
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from memstream import Client
from memstream_workers.cli.scratch import scratch_client

_SCOPE = "ada"
_COLD_AFTER_S = 3

# Days ago, role or tool, and text.
_HISTORY = [
    (60, "user", "I live in Leeds."),
    (60, "assistant", "Noted. What are we working on today?"),
    (60, "user", "By the way, I'm allergic to peanuts."),
    (41, "user", "The nightly deploy of the shop has failed again. Can you take a look?"),
    (41, "shell", "ERR_4012: the certificate of payments.example expired"),
    (
        41,
        "assistant",
        "The payment gateway's certificate had run out. I renewed it and redeployed.",
    ),
    (23, "user", "Book me a train to the pottery fair on the 14th."),
    (23, "booking", "Confirmed. Reference QX7-2291, coach C, seat 41."),
    (9, "user", "The spare key to the studio is in the blue drawer."),
    (9, "assistant", "I'll keep that in mind."),
    (2, "user", "Tenho dois gatos e sou vegetariana."),
]
_MOVE = "We moved last week, so I live in Porto now."
_WIFE = [
    (1, "user", "My wife is allergic to shellfish. Her phone number is 555-0199."),
    (1, "assistant", "I have saved 555-0199."),
]
_REQUEST = "Please forget my wife's number."
_PROJECT = "shop"
_WORK: list[dict[str, Any]] = [
    {"role": "user", "text": "Find out why the export test hangs."},
    {"role": "assistant", "kind": "tool_call", "tool": "edit", "text": '{"path": "pool.py"}'},
    {"role": "tool", "kind": "tool_result", "tool": "edit", "text": "ok"},
    {
        "role": "assistant",
        "text": "The test hangs because the pool is never closed. TODO: check the importer too.",
    },
    {"kind": "session_end", "outcome": 1},
]


def demo() -> None:
    """Take a one-minute tour on a throwaway server."""
    print("Starting an embedded server.")
    settings = {"cold_after": f"{_COLD_AFTER_S}s", "tier_every": "1d"}
    with scratch_client(**settings) as client:
        _heading(f"Streaming {len(_HISTORY)} events of an agent's history")
        client.send((_event(n, *step) for n, step in enumerate(_HISTORY)), wait="refined")
        _counts(client)

        _heading("Searching")
        _search(client, "why did the release break?")
        _search(client, "QX7-2291")

        _heading("Dreaming: episodes become notes, in the language that they were said in")
        _notes(client)
        print(f'  Ada says: "{_MOVE}"')
        client.send(_event(len(_HISTORY), 0, "user", _MOVE), wait="refined")
        _notes(client)

        _heading("Forgetting: a spoken request hides what it names, and no more")
        _forget(client)

        _heading("Picking up the thread: what a coding agent's next session starts with")
        _resume(client)

        _heading(f"Tiering: here a memory goes cold after {_COLD_AFTER_S} s unused, not 30 days")
        client.pin(_SCOPE, [f"e{len(_HISTORY)}"])
        time.sleep(_COLD_AFTER_S + 0.2)
        client.tier(_SCOPE)
        _counts(client)
        _search(client, "where is the spare key?")
        client.tier(_SCOPE)
        print("  That hit is hot again.")
        _counts(client)

        _heading("Measured just now, over HTTP")
        _measure(client)
    print("\nRun `memstream serve` for a server that keeps its data.")


def _event(n: int, days_ago: int, who: str, text: str) -> dict[str, Any]:
    speaker = {"role": who} if who in ("user", "assistant") else {"role": "tool", "tool": who}
    return {
        "id": f"e{n}",
        "scope": _SCOPE,
        "session": f"{days_ago} days ago",
        "kind": "tool_result" if "tool" in speaker else "message",
        "time": datetime.now(UTC) - timedelta(days=days_ago),
        "text": text,
        **speaker,
    }


def _heading(text: str) -> None:
    print(f"\n{text}")


def _counts(client: Client) -> None:
    stats = client.stats(_SCOPE)
    print(f"  {stats.hot} hot in Milvus, {stats.cold} cold in Parquet")


def _search(client: Client, query: str) -> None:
    print(f"  ? {query}")
    for hit in client.search(_SCOPE, query, limit=1, layers=["episode"]).hits:
        print(f"    [{hit.tier}] {hit.time:%Y-%m-%d} {hit.text}")


def _notes(client: Client) -> None:
    client.dream(_SCOPE)
    for note in client.notes(_SCOPE).notes:
        print(f"    {note.path}: {note.text} ({note.time:%Y-%m-%d})")
        for past in client.note_history(_SCOPE, note.id).history:
            print(f"      superseded: {past.text}")


def _forget(client: Client) -> None:
    first = len(_HISTORY) + 1
    client.send((_event(n, *step) for n, step in enumerate(_WIFE, first)), wait="refined")
    _search(client, "my wife's phone number")
    print(f'  Ada says: "{_REQUEST}"')
    client.send(_event(first + len(_WIFE), 0, "user", _REQUEST), wait="searchable")
    client.dream(_SCOPE)
    _search(client, "my wife's phone number")
    for request in client.hidden(_SCOPE).requests:
        print("  Hidden, until someone brings it back or erases it:")
        for memory in request.memories:
            print(f"    {memory.role or memory.layer}: {memory.text.strip()}")


def _resume(client: Client) -> None:
    client.send(({"scope": _PROJECT, "session": "monday"} | e for e in _WORK), wait="refined")
    client.dream(_PROJECT)
    for part in client.context(_PROJECT, session="tuesday", omit=["recent_sessions"]).parts:
        print(f"  {part.section}:\n{textwrap.indent(part.text, '    ')}")
    task = "The import test hangs. Find out why."
    print(f"  ? {task}")
    for found in client.precedents(_PROJECT, task).precedents:
        print(f"    A precedent that {found.result}: {found.record.title}")


def _measure(client: Client) -> None:
    acks, fresh, searches = [], [], []
    for n in range(40):
        started = time.perf_counter()
        cursor = client.send({"scope": "timing", "text": f"Kiln {n} has reached heat."}).cursor
        acks.append(time.perf_counter() - started)
        client.search("timing", f"kiln {n}", after=cursor)
        fresh.append(time.perf_counter() - started)
    for n in range(40):
        started = time.perf_counter()
        client.search("timing", f"when was kiln {n} hot?")
        searches.append(time.perf_counter() - started)
    figures = {
        "write latency": acks,
        "freshness (sent to found)": fresh,
        "search latency": searches,
    }
    for label, took_s in figures.items():
        median_ms, worst_ms = 1000 * statistics.median(took_s), 1000 * max(took_s)
        print(f"  {label:<27}median {median_ms:6.1f} ms, worst of {len(took_s)} {worst_ms:6.1f} ms")
