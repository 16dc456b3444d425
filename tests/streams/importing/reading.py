"""Read files as `memstream import` does, without a server."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from memstream.events import Event
from memstream.importers.pipeline import deliver_all, read_for_import
from memstream.importers.report import Report

TRACES = Path(__file__).parents[4] / "shared/data/traces"


def if_real(*cases):
    """Cases on real programs' traces, which a checkout may have beside it.

    They only add to a test's own cases, so that nothing is checked on those traces alone.
    """
    return cases if TRACES.is_dir() else ()


@dataclass
class Read:
    events: list[Event]
    damage: list[str]
    passed_over: list[str]

    def column(self, name):
        return [getattr(event, name) for event in self.events]

    @property
    def story(self):
        return [(event.role, event.text) for event in self.events]


def read(*paths, scope="s", **options):
    report, events = Report(), []
    entries = read_for_import(paths, scope, report, lambda size: None, **options)
    deliver_all(entries, lambda batch: events.extend(batch) or [], report)
    damage, passed_over = (
        [
            Path(file.name).name + line.removeprefix(file.name)
            for file in report.files
            for line in file.describe_skips(damaged=damaged)
        ]
        for damaged in (True, False)
    )
    return Read(events, damage, passed_over)


def write(path, content):
    """Bytes and text as they are, a tuple as JSON Lines, anything else as indented JSON."""
    if isinstance(content, tuple):
        content = "".join(json.dumps(record) + "\n" for record in content)
    elif not isinstance(content, str | bytes):
        content = json.dumps(content, indent=2)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def spoiled(records, count=40):
    """Copies of the records, in each of which one value has another type."""
    chance = random.Random(0)
    for _ in range(count):
        copy = parent = json.loads(json.dumps(records))
        while True:
            key = chance.choice(list(parent if isinstance(parent, dict) else range(len(parent))))
            if not (parent[key] and isinstance(parent[key], dict | list)) or chance.random() < 0.2:
                break
            parent = parent[key]
        parent[key] = chance.choice([None, 7, "x", True, [], [[1]], {}, {"a": []}])
        yield copy
