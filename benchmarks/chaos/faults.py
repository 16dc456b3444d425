"""The faults. Each returns once it is over, though a replacement process may still be starting."""

import random
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from confluent_kafka.admin import AdminClient

from benchmarks.chaos.cluster import Cluster
from support.stack import Stack

SESSION_S = 6
"""The shortest session that a broker allows by default."""
SKEW_S = 120
_FAILOVER_S = 6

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


def _lose_milvus(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
    """It comes back empty, and the processes run against that for longer than a checkpoint."""
    stack.kill("milvus")
    shutil.rmtree(stack.state / "milvus")
    stack.start("milvus")
    time.sleep(rng.uniform(11, 15))
    cluster.recover()


def _freeze(then: str) -> Fault:
    """With rows in hand. It stores them once others have had time to forget and erase them."""

    def fault(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
        workers = cluster.running("ingest")
        victim = max(workers, key=lambda worker: worker.metric("memstream_batch_size_count"))
        cluster.order(victim, freeze=then)
        watched, deadline = psutil.Process(victim.popen.pid), time.monotonic() + 10
        while watched.status() != psutil.STATUS_STOPPED:
            if time.monotonic() > deadline:
                cluster.replace("ingest", victim)  # It had nothing to write.
                return
            time.sleep(0.1)
        cluster.late_writes += 1
        time.sleep(SESSION_S + rng.uniform(6, 10))
        victim.popen.send_signal(signal.SIGCONT)
        if then == "die":
            with suppress(subprocess.TimeoutExpired):
                victim.popen.wait(10)
            cluster.replace("ingest", victim)

    return fault


def _skew(role: str) -> Fault:
    """One copy's clock jumps, and stays wrong."""

    def fault(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
        cluster.order(rng.choice(cluster.running(role)), skew_s=rng.choice((-SKEW_S, SKEW_S)))

    return fault


def _fail_over(down: Callable[[Stack, str], None], up: Callable[[Stack, str], None]) -> Fault:
    """The leader of some of the log is away until another broker has taken over."""

    def fault(cluster: Cluster, stack: Stack, rng: random.Random) -> None:
        admin = AdminClient({"bootstrap.servers": stack.kafka, "log_level": 0})
        topic = f"{cluster.env['MEMSTREAM_KAFKA_PREFIX']}.log"
        partitions = admin.list_topics(topic, timeout=120).topics[topic].partitions.values()
        leaders = [partition.leader for partition in partitions if partition.leader > 0]
        broker = stack.brokers[rng.choice(leaders or [1]) - 1]
        down(stack, broker)
        time.sleep(_FAILOVER_S + rng.uniform(0, 4))
        up(stack, broker)

    return fault


_SERVICES = ("kafka", "milvus", "minio")
_WORKERS = ("ingest", "refine", "tiering", "dreaming")

FAULTS: dict[str, Fault] = {
    "kill-mid-batch": _kill_mid_batch,
    "lose-milvus": _lose_milvus,
    "freeze-writer": _freeze("go on"),
    "freeze-writer-then-die": _freeze("die"),
    "kill-leader": _fail_over(Stack.kill, Stack.start),
    "stop-leader": _fail_over(Stack.stop, Stack.start),
    "pause-leader": _fail_over(Stack.pause, Stack.resume),
    **{f"kill-{role}": _kill(role) for role in (*_WORKERS, "api")},
    **{f"pause-{role}": _pause(role) for role in (*_WORKERS, "api")},
    **{f"skew-{role}": _skew(role) for role in (*_WORKERS, "api")},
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
