"""Mem0 as a library, on local Qdrant, with its keywords."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed.peers.base import LIMIT, Peer, quiet_env, spoken
from memstream import Event
from memstream_workers.evaluation.recall import Question


class _Mem0:
    def __init__(self, side: subprocess.Popen) -> None:
        self._side = side
        self._events: dict[str, str] = {}

    def add(self, events: Sequence[Event]) -> None:
        # Mem0 would drop a system message.
        messages = [
            {"role": "assistant" if e.role == "assistant" else "user", "content": spoken(e)}
            for e in events
        ]
        ids = self._ask("add", events[0].scope, messages)
        self._events.update(zip(ids, (event.id for event in events), strict=True))

    def search(self, question: Question) -> list[str]:
        ids = self._ask("search", question.scope, question.query, LIMIT)
        return [self._events[id_] for id_ in ids]

    def _ask(self, *request: object) -> list[str]:
        print(json.dumps(request), file=self._side.stdin, flush=True)
        if not (reply := self._side.stdout.readline()):
            raise SystemExit("Mem0 stopped; its own error is above")
        return json.loads(reply)


@contextmanager
def running(installed: Path, model: str) -> Iterator[Peer]:
    command = [installed / "bin/python", "-P", Path(__file__).with_name("mem0_side.py"), model]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(command, env=quiet_env(Path(home)), **pipes) as side,
    ):
        yield _Mem0(side)
