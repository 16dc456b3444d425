"""memstream's processes, replaced when they die, as an orchestrator would."""

import json
import logging
import os
import random
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path

import httpx

from support.deployment import COMMAND, Process, eventually

logger = logging.getLogger(__name__)

_READY_S = 600
_MAX_CRASHES = 5


class Cluster:
    def __init__(self, folder: Path, env: Mapping[str, str], copies: Mapping[str, int]) -> None:
        self._folder = folder
        self._orders = folder / "orders"
        self._orders.mkdir()
        path = filter(None, [env.get("PYTHONPATH"), str(Path(__file__).with_name("injected"))])
        self.env = {**env, "PYTHONPATH": os.pathsep.join(path), "CHAOS_ORDERS": str(self._orders)}
        self._ready: set[Process] = set()
        self.http = httpx.Client(timeout=5)
        self.wanted = dict(copies)
        self.copies: dict[str, list[Process]] = {role: [] for role in copies}
        self.crashes: list[str] = []
        """The logs of processes that ended without being told to."""
        self.late_writes = 0

    def __enter__(self) -> "Cluster":
        try:
            for role, count in self.wanted.items():
                for _ in range(count):
                    self.add(role)
            self.wait_all()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()
        for processes in self.copies.values():
            for process in processes:
                process.kill()

    def add(self, role: str) -> None:
        words = ["serve"] if role == "api" else ["worker", role]
        self.copies[role].append(Process(words, self.env, self._folder).start())

    def order(self, process: Process, **orders: object) -> None:
        """For injected/sitecustomize.py, which takes them within a moment."""
        draft = self._orders / "draft"
        draft.write_text(json.dumps(orders))
        draft.replace(self._orders / str(process.popen.pid))

    def replace(self, role: str, process: Process) -> None:
        process.kill()
        self.add(role)
        self.copies[role].remove(process)

    def remove(self, role: str, process: Process) -> None:
        self.copies[role].remove(process)
        try:
            process.stop()
        finally:
            process.kill()

    def recover(self) -> None:
        """As an operator would, once Milvus has lost its data. Some processes have exited."""
        for process in chain(*self.copies.values()):
            process.kill()

        def attempt() -> bool:
            command = [*COMMAND, "recover"]
            done = subprocess.run(command, env=self.env, capture_output=True, text=True)
            if done.returncode and "an ingest worker is running" not in done.stderr:
                raise RuntimeError(f"recover failed: {done.stdout}{done.stderr[-3000:]}")
            logger.info("%s", done.stdout.strip() or "Kafka has yet to notice")
            return not done.returncode

        eventually(attempt, _READY_S, every_s=2)
        for role, processes in self.copies.items():
            for process in list(processes):
                self.replace(role, process)

    def replace_crashed(self) -> None:
        for role, processes in self.copies.items():
            for process in [each for each in processes if each.popen.poll() is not None]:
                ended = f"{process.log_file.name} ended with status {process.popen.returncode}"
                self.crashes.append(f"{ended}: {process.log()[-1500:]}")
                if len(self.crashes) >= _MAX_CRASHES:
                    raise RuntimeError(f"processes keep crashing. The last: {self.crashes[-1]}")
                self.replace(role, process)

    def running(self, role: str) -> list[Process]:
        """The copies that have finished starting. Waits until there is one."""
        return eventually(lambda: self._started(role), _READY_S, every_s=0.3)

    def wait_all(self) -> None:
        def all_started() -> bool:
            return all(self._started(role) == list(each) for role, each in self.copies.items())

        eventually(all_started, _READY_S, every_s=0.3)

    def any_api(self) -> str:
        """As a load balancer that has yet to notice a failure would choose."""
        return random.choice(list(self.copies["api"])).url

    def _started(self, role: str) -> list[Process]:
        self.replace_crashed()
        for process in set(self.copies[role]) - self._ready:
            with suppress(httpx.TransportError):
                if self.http.get(f"{process.url}/readyz").is_success:
                    self._ready.add(process)
        return [process for process in self.copies[role] if process in self._ready]
