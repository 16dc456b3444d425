"""The faults. Each returns once it is over, though a replacement process may still be starting."""

import random
import signal
import time
from collections.abc import Callable

from benchmarks.chaos.cluster import Cluster
from support.stack import Stack

SESSION_S = 6
"""The shortest session that a broker allows by default."""

Fault = Callable[[Cluster, Stack, random.Random], None]


def _kill(role: str) -> Fault:
    def fault(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
        cluster.replace(role, rng.choice(cluster.running(role)))

    return fault


def _pause(role: str) -> Fault:
    """For longer than a session, so that it wakes in mid-batch to find its partitions gone."""

    def fault(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
        victim = rng.choice(cluster.running(role))
        victim.popen.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_S + rng.uniform(1.5, 3))
        victim.popen.send_signal(signal.SIGCONT)

    return fault


def _add(role: str) -> Fault:
    return lambda cluster, stack, rng: cluster.add(role)


def _remove(role: str) -> Fault:
    def fault(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
        if len(cluster.copies[role]) == 1:
            cluster.add(role)
        cluster.remove(role, rng.choice(cluster.running(role)))

    return fault


def _kill_service(service: str) -> Fault:
    def fault(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
        stack.kill(service)
        time.sleep(rng.uniform(0, 1))
        stack.start(service)

    return fault


def _restart_service(service: str) -> Fault:
    return lambda cluster, stack, rng: stack.restart(service)


def _pause_service(service: str) -> Fault:
    def fault(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
        stack.pause(service)
        time.sleep(rng.uniform(3, 18))
        stack.resume(service)

    return fault


def _kill_mid_batch(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
    """With Milvus down, ingest holds a batch that it has read and cannot have written."""
    victim = rng.choice(cluster.running("ingest"))
    stack.kill("milvus")
    time.sleep(3)
    cluster.replace("ingest", victim)
    stack.start("milvus")


_SERVICES = ("kafka", "milvus", "minio")

FAULTS: dict[str, Fault] = {
    "kill-mid-batch": _kill_mid_batch,
    **{f"kill-{role}": _kill(role) for role in ("ingest", "tiering", "api")},
    **{f"pause-{role}": _pause(role) for role in ("ingest", "tiering", "api")},
    **{f"add-{role}": _add(role) for role in ("ingest", "tiering")},
    **{f"remove-{role}": _remove(role) for role in ("ingest", "tiering")},
    **{f"kill-{service}": _kill_service(service) for service in _SERVICES},
    **{f"restart-{service}": _restart_service(service) for service in _SERVICES},
    **{f"pause-{service}": _pause_service(service) for service in _SERVICES},
}


def schedule(kinds: list[str], count: int, rng: random.Random) -> list[str]:
    """Shuffled rounds of every kind, so that none is left out of a run that is long enough."""
    rounds = -(-count // len(kinds))
    return [kind for _ in range(rounds) for kind in rng.sample(kinds, len(kinds))][:count]
