"""One to eight workers of each role, with slowed sinks standing in for more machines."""

import argparse
import asyncio
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.scale.common import (
    PARTITIONS,
    PATIENCE_S,
    own_stack,
    settled_shares,
    spread_scopes,
    texts,
)
from memstream.kafka import BoundedProducer, Connection, KafkaAccess, Outgoing
from support.deployment import Deployment, eventually
from support.stack import Stack

ROLES = ("intake", "ingest", "refine", "tiering", "dreaming")
_PER_SCOPE = 4
EVENTS = PARTITIONS * _PER_SCOPE
_SETTINGS = {
    "kafka_partitions": PARTITIONS,
    "refine_threads": 1,
    "cold_after": "1s",
    "tier_every": "0.2s",
    "dream_quiet": "0.1s",
}


@dataclass(frozen=True)
class Result:
    role: str
    copies: int
    partitions: list[int]
    """How many each copy holds."""
    events: list[int]
    """How many each copy worked on."""
    twice: int
    seconds: float


def measure(
    stack: Stack, folder: Path, steps: Sequence[int], per_event_s: float
) -> Iterator[Result]:
    """Each worker is one process with every role, since a role's group knows of no other."""
    with Deployment(folder, stack, (), **_SETTINGS) as live:
        path = [str(Path(__file__).with_name("slowed")), *filter(None, sys.path)]
        live.env |= {
            "PYTHONPATH": ":".join(path),
            "SLOWED_FOLDER": str(folder),
            "SLOWED_PER_EVENT_S": str(per_event_s),
        }
        for copies in sorted(set(steps)):
            while len(live.workers) < copies:
                live.add_worker("ingest refine tiering dreaming")
            for worker in live.workers:
                worker.wait_ready()
            yield from _round(live, copies)


def _round(live: Deployment, copies: int) -> Iterator[Result]:
    shares = {role: settled_shares(live.env, role, copies) for role in ROLES}
    (live.folder / "go").unlink(missing_ok=True)
    earlier = {role: len(_journal(live.folder, role)) for role in ROLES}
    before = live.client.stats()
    total = before.hot + before.cold + EVENTS

    def done(role: str) -> bool:
        lines = _journal(live.folder, role)[earlier[role] :]
        return len({item for line in lines for item in line["items"]}) >= EVENTS

    def applied(*, wholly: bool) -> bool:
        stats = live.client.stats()
        return stats.hot + stats.cold == total and not (wholly and (stats.hot or stats.unrefined))

    asyncio.run(_send(live, spread_scopes(f"with-{copies}", 1)))
    eventually(lambda: applied(wholly=False), PATIENCE_S, every_s=0.25)
    (live.folder / "go").touch()
    eventually(lambda: all(map(done, ROLES)) and applied(wholly=True), PATIENCE_S, every_s=0.5)

    for role in ROLES:
        lines = _journal(live.folder, role)
        items = [item for line in lines for item in line["items"]]
        lines = lines[earlier[role] :]
        by_copy = Counter(line["pid"] for line in lines for _ in line["items"])
        yield Result(
            role,
            copies,
            partitions=[len(share) for share in shares[role]],
            events=[by_copy[worker.popen.pid] for worker in live.workers],
            twice=len(items) - len(set(items)),
            seconds=max(line["end"] for line in lines) - min(line["start"] for line in lines),
        )


async def _send(live: Deployment, scopes: list[str]) -> None:
    topic, text = f"{live.env['MEMSTREAM_KAFKA_PREFIX']}.events", texts(12)
    events = [
        (partition, {"scope": scope, "id": f"{scope}/{number}", "text": next(text)})
        for partition, scope in enumerate(scopes)
        for number in range(_PER_SCOPE)
    ]
    writer = BoundedProducer(Connection(KafkaAccess(kafka=live.env["MEMSTREAM_KAFKA"])))
    try:
        await writer.write([Outgoing(topic, json.dumps(e).encode(), None, p) for p, e in events])
    finally:
        await writer.close()


def _journal(folder: Path, role: str) -> list[dict[str, Any]]:
    files = folder.glob(f"{role}-*.jsonl")
    lines = [json.loads(line) for file in files for line in file.read_text().split("\n")[:-1]]
    return sorted(lines, key=lambda line: line["end"])


def _span(counts: list[int]) -> str:
    return f"{min(counts)} to {max(counts)}" if len(set(counts)) > 1 else str(counts[0])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale.sharing", description=__doc__)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--delay", type=float, default=0.2, help="the sink's seconds per event")
    options = parser.parse_args()
    print("| Role | Copies | Partitions each | Events each | Done twice | Speed-up |")
    print("|---|---|---|---|---|---|")
    first: dict[str, float] = {}
    with own_stack() as (stack, folder):
        for result in measure(stack, folder, options.copies, options.delay):
            speed_up = first.setdefault(result.role, result.seconds) / result.seconds
            cells = [result.role, result.copies, _span(result.partitions), _span(result.events)]
            cells += [result.twice, "not slowed" if result.role == "intake" else f"{speed_up:.1f}"]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
