"""python -m benchmarks.precedents RUNS.json: whether the first precedent did what a task needs.

RUNS.json holds tau-bench's runs of its airline tasks. Each run in turn is the task, by its first
two user turns without their ids, and the other runs are the memory. A precedent is right if it
called exactly those tools that book, change, cancel or send which the task expects. The tasks are
split by a hash. The weights were set on the half that --tuning scores.
"""

import argparse
import hashlib
import json
import re
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from more_itertools import map_reduce

from memstream import Event
from memstream.importers.pipeline import read_for_import
from memstream.importers.report import Report
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import UNSEARCHED, Content, Header, Layer, Memory, PackedMemory
from memstream_workers.domain.packing import pack
from memstream_workers.domain.sessions import stored_record
from memstream_workers.extraction.summaries import summarise
from memstream_workers.index.index import Index
from memstream_workers.models.deep import DEFAULT_MODEL, DeepModel, load_deep_model
from memstream_workers.ranking.precedents import precedents
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import Ranking

_WRITES = re.compile(r"book|update|cancel|send")
_IDS = re.compile(r"\b(?:\w+_\d+|[A-Z0-9]{6})\b")


@dataclass(frozen=True)
class Run:
    task: int
    session: str
    events: list[Event]
    reward: float
    expected: frozenset[str]

    @property
    def opening(self) -> list[Event]:
        return [event for event in self.events if event.role == "user"][:2]

    @property
    def used(self) -> frozenset[str]:
        return frozenset(e.tool for e in self.events if e.tool and _WRITES.match(e.tool))


def read_runs(path: Path) -> list[Run]:
    events = (entry.event for entry in read_for_import([path], "runs", Report(), lambda _: None))
    sessions = map_reduce(events, lambda event: event.session or "")
    runs = []
    for run, (name, own) in zip(json.loads(path.read_bytes()), sessions.items(), strict=True):
        expected = (action["name"] for action in run["info"]["task"]["actions"])
        writes = frozenset(filter(_WRITES.match, expected))
        runs.append(Run(run["task_id"], name, own, run["reward"], writes))
    return runs


def index_of(runs: list[Run], model: DeepModel) -> Index:
    """Only the openings get deep vectors, since no other turn's are compared."""
    packed: list[PackedMemory] = []

    def store(content: Content, layer: Layer = "episode", deep: bytes | None = None) -> Memory:
        n = len(packed) + 1
        header = Header(memory_key(content.id), n, n, "", n, n, layer, len(content.text))
        packed.append(PackedMemory(header, content, deep))
        return Memory(header, content)

    for run in runs:
        episodes = []
        for event in run.events:
            content = Content.of(event, event.id or "")
            deep = pack(model.embed_memories([content])[0]) if event in run.opening else None
            episodes.append(store(content, deep=deep))
        end = Event(
            scope="runs", text="", session=run.session, kind="session_end", outcome=run.reward
        )
        store(Content.of(end, f"end-{run.session}"))
        if summary := summarise(episodes):
            store(stored_record(summary.record, f"of-{run.session}", run.session, 0), UNSEARCHED)
    return Index.of(packed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    runs, model = read_runs(options.runs), load_deep_model(DEFAULT_MODEL)
    index, by_name = index_of(runs, model), {run.session: run for run in runs}
    scored = [r for r in runs if hashlib.sha256(b"%d" % r.task).digest()[0] % 2 != options.tuning]
    right: dict[str, list[bool]] = {"all other runs": [], "other tasks only": []}
    for run in scored:
        text = _IDS.sub("", " ".join(event.text for event in run.opening))
        ranking = Ranking([index], Query(text, time.time(), deep=model.embed_query(text)))
        trials = [other.session for other in runs if other.task == run.task]
        for marks, left_out in zip(right.values(), ([run.session], trials), strict=True):
            found = precedents(ranking, ~ranking.pool.labelled("session", left_out))
            marks.append(bool(found) and by_name[found[0].session].used == run.expected)
    for name, marks in right.items():
        print(f"{name:<18}{sum(marks)} of {len(marks)} ({np.mean(marks):.0%})")


if __name__ == "__main__":
    main()
