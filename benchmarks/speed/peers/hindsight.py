"""Hindsight's server, over HTTP, on PostgreSQL with pgvector, with its cross-encoder."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from more_itertools import take, unique_everseen

from benchmarks.speed.peers.base import LIMIT, Peer, quiet_env, spoken
from memstream import Event
from memstream_workers.evaluation.recall import Question
from support.deployment import eventually, free_port

_PATIENCE_S = 1800
_SETTINGS = {
    "HOST": "127.0.0.1",
    "LLM_PROVIDER": "none",
    "LOG_LEVEL": "warning",
    "MCP_ENABLED": "false",
    # Its default, under the name that the model has now.
    "RERANKER_LOCAL_MODEL": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "RERANKER_LOCAL_BUCKET_BATCHING": "true",
}


class _Hindsight:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def add(self, events: Sequence[Event]) -> None:
        items = [
            {
                "content": spoken(event),
                "timestamp": event.time and event.time.isoformat(),
                "metadata": {"event": event.id},
            }
            for event in events
        ]
        self._call("POST", events[0].scope, "memories", items=items)

    def search(self, question: Question) -> list[str]:
        found = self._call(
            "POST",
            question.scope,
            "memories/recall",
            query=question.query,
            query_timestamp=question.now and question.now.isoformat(),
            # It counts in tokens, and the default would hold fewer than ten long turns.
            max_tokens=16_000,
        )
        events = (self._event(question.scope, hit) for hit in found["results"])
        return take(LIMIT, unique_everseen(events))

    def _event(self, scope: str, hit: dict) -> str:
        # Some hits come without their metadata.
        whole = hit if hit.get("metadata") else self._call("GET", scope, f"memories/{hit['id']}")
        return whole["metadata"]["event"]

    def _call(self, method: str, scope: str, path: str, **body: object) -> dict:
        reply = self._http.request(method, f"/v1/default/banks/{scope}/{path}", json=body or None)
        if reply.is_error:
            raise SystemExit(f"Hindsight answered {reply.status_code}: {reply.text}")
        return reply.json()


@contextmanager
def _process(command: list, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def _postgres(programs: Path) -> Iterator[str]:
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses root.
    port = str(free_port())
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)
        options = {"user": user, "cwd": data}
        create = [programs / "initdb", "-D", data, "-U", "peer", "-A", "trust", "-E", "UTF8"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)
        address = ["-h", "127.0.0.1", "-p", port]
        serve = [programs / "postgres", "-D", data, "-k", "", "--log_min_messages=fatal", *address]
        with _process(serve, **options):
            ready = [programs / "pg_isready", "-q", "-U", "peer", "-d", "postgres", *address]
            eventually(lambda: not subprocess.call(ready), every_s=0.5)
            yield f"postgresql://peer@127.0.0.1:{port}/postgres"


@contextmanager
def running(installed: Path, model: str) -> Iterator[Peer]:
    port = str(free_port())
    with tempfile.TemporaryDirectory() as home, _postgres(installed / "postgres/bin") as database:
        own = _SETTINGS | {"PORT": port, "DATABASE_URL": database, "EMBEDDINGS_LOCAL_MODEL": model}
        env = quiet_env(Path(home)) | {f"HINDSIGHT_API_{name}": own[name] for name in own}
        with (
            _process([installed / "bin/hindsight-api"], env=env, cwd=home) as server,
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=_PATIENCE_S, trust_env=False
            ) as http,
        ):

            def is_up() -> bool:
                if server.poll() is not None:
                    raise SystemExit("Hindsight stopped; its own error is above")
                with suppress(httpx.TransportError):
                    return http.get("/health").is_success
                return False

            eventually(is_up, _PATIENCE_S, every_s=0.5)
            yield _Hindsight(http)
