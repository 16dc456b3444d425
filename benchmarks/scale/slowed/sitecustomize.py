"""Slows each role's sink, and journals its work. Python loads this from a worker's PYTHONPATH.

A sink that sleeps uses no CPU, so eight workers on two cores behave as if on eight machines.
"""

import asyncio
import json
import os
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from memstream_workers.domain import records
from memstream_workers.roles.ingest.assignment import Assignment
from memstream_workers.roles.refine.embedders import OnThreads
from memstream_workers.services.notes.dreaming.dreamer import Dreamer
from memstream_workers.services.tiering.passes import Tiering
from memstream_workers.stores.log.base import NO_OP
from memstream_workers.stores.log.kafka.intake import Intake

_FOLDER = Path(os.environ["SLOWED_FOLDER"])
_PER_EVENT_S = float(os.environ["SLOWED_PER_EVENT_S"])
_tiering_sink = asyncio.Lock()


def _sink(role: str, items: list[str], *, slow: bool = True) -> None:
    if not items:
        return
    # Background roles wait until ingest is done, so that each role's pace is its own.
    while role not in ("intake", "ingest") and not (_FOLDER / "go").exists():
        time.sleep(0.05)
    start = time.time()
    time.sleep(_PER_EVENT_S * len(items) * slow)
    line = {"role": role, "pid": os.getpid(), "start": start, "end": time.time(), "items": items}
    with (_FOLDER / f"{role}-{os.getpid()}.jsonl").open("a") as journal:
        journal.write(json.dumps(line) + "\n")


async def _handle(self, messages, handle=Intake.handle):
    _sink("intake", [json.loads(message.value)["id"] for message in messages], slow=False)
    return await handle(self, messages)


async def _apply(self, entries, apply=Assignment.apply):
    found = [records.decode(entry.value) for entry in entries if entry.value != NO_OP]
    ids = [e.content.id for r in found if isinstance(r, records.Events) for e in r.events]
    await asyncio.to_thread(_sink, "ingest", ids)
    return await apply(self, entries)


def _embed(self, contents, embed=OnThreads._embed):
    _sink("refine", [content.id for content in contents if not content.id.startswith("note-")])
    return embed(self, contents)


async def _add_segment(self, scope, run, add_segment=Tiering._add_segment):
    async with _tiering_sink:
        await asyncio.to_thread(_sink, "tiering", [s.header.key for s in run if s.segment is None])
    await add_segment(self, scope, run)


async def _read(self, scope, snapshot, taken, last, read=Dreamer._read):
    batch = await read(self, scope, snapshot, taken, last)
    if batch is not last:
        await asyncio.to_thread(_sink, "dreaming", [stored.header.key for stored in taken])
    return batch


Intake.handle = _handle
Assignment.apply = _apply
OnThreads._embed = _embed
Tiering._add_segment = _add_segment
Dreamer._read = _read
