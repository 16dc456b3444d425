"""python -m benchmarks.speed.neighbours SET: a small tenant beside one with a huge scope.

The small one writes and searches throughout. Each case's worst times are set beside the median
and the worst of the idle spell before it. There are no deep vectors. The server is embedded;
with --kafka it is a cluster, in which each tenant has a topic and the flood comes from librdkafka.
"""

import argparse
import gc
import itertools
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import httpx
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from more_itertools import chunked

from benchmarks.scale.common import own_stack
from benchmarks.speed.tools import generate, searchable_rate, timed, until_idle
from memstream import Client
from memstream_workers.evaluation.recall import LabelledSet, find_sets
from support.deployment import Deployment, eventually
from support.keyed import add_key
from support.stack import Stack, isolate

_IDLE_S = 5
_FLOODERS, _FLOOD_REQUESTS, _REQUEST_EVENTS = 4, 60, 1000
_SEARCHES = 12


class Topic:
    """A tenant's own, into which it writes for one scope."""

    def __init__(self, stack: Stack, topic: str, scope: str, client: Client) -> None:
        self._topic, self._scope, self._client = topic, scope, client
        admin = AdminClient({"bootstrap.servers": stack.kafka})
        admin.create_topics([NewTopic(topic, 4)])[topic].result()
        self._producer = Producer({"bootstrap.servers": stack.kafka})

    def write(self, values: list[bytes]) -> None:
        """Returns once the API counts them all."""
        expected = self._client.stats(self._scope).hot + len(values)
        for value in values:
            self._producer.produce(self._topic, value, self._scope)
        self._producer.flush()
        every_s = 0.02 if len(values) == 1 else 0.5
        eventually(lambda: self._client.stats(self._scope).hot >= expected, 300, every_s)


def probe(
    url: str, small: Client, topic: Topic | None, during: Callable[[], object]
) -> dict[str, list[float]]:
    numbers = itertools.count(time.time_ns())

    def produce() -> None:
        event = {"scope": "produced", "text": "A firing went well."}
        topic.write([json.dumps(event).encode()])

    probes = {
        "write": lambda: small.send(
            {"scope": "small", "text": f"Firing {next(numbers)} went well."}, wait="searchable"
        ),
        "search": lambda: small.search("small", "How did the last firing go?"),
        "readyz": lambda: http.get("/readyz").raise_for_status(),
    } | ({"produce": produce} if topic else {})

    def repeat(call: Callable[[], object]) -> list[float]:
        took_s = [timed(call)]
        while not load.done():
            time.sleep(0.1)
            took_s.append(timed(call))
        return took_s

    with httpx.Client(base_url=url, timeout=60) as http, ThreadPoolExecutor(5) as threads:
        load = threads.submit(during)
        took = dict(zip(probes, threads.map(repeat, probes.values()), strict=True))
        load.result()
    return took


def erase_one(big: Client) -> None:
    big.forget("big", ids=["7"])
    big.tier("big")


def first_write(big: Client) -> None:
    while big.send({"scope": "big", "id": "new", "text": "Once more."}, wait="searchable").pending:
        pass


def flood(url: str, key: str, bodies: list[bytes]) -> None:
    """The bodies are made beforehand, so that this process stays free to time the neighbour."""
    headers = {"authorization": f"Bearer {key}"}
    with httpx.Client(base_url=url, headers=headers, timeout=300) as http:
        with ThreadPoolExecutor(_FLOODERS) as threads:
            for reply in threads.map(lambda body: http.post("/v1/events", content=body), bodies):
                reply.raise_for_status()
        while http.post("/v1/events?wait=searchable", content=bodies[-1]).json()["pending"]:
            pass


def search_at_once(big: Client, labelled: LabelledSet) -> None:
    queries = [question.query for question in labelled.questions[:_SEARCHES]]
    with ThreadPoolExecutor(_SEARCHES) as threads:
        list(threads.map(partial(big.search, "big"), queries))


def report(name: str, idle: dict[str, list[float]], busy: dict[str, list[float]]) -> None:
    for kind in (kind for kind in idle if kind != "readyz"):
        figures = [1000 * of(each[kind]) for each in (idle, busy) for of in (median, max)]
        line = "{:<10}{:<8}idle p50 {:3.0f} ms, worst {:4.0f} | busy p50 {:4.0f}, worst {:5.0f}"
        ratio = f" of {len(busy[kind]):3} | {figures[3] / figures[0]:5.1f}× idle p50"
        print(line.format(name, kind, *figures) + ratio, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set, which supplies the load")
    parser.add_argument("--size", type=int, default=150_000)
    parser.add_argument("--cases", default="pass,searches,flood,session,restart")
    parser.add_argument("--kafka", action="store_true")
    options = parser.parse_args()
    isolate()
    labelled = find_sets(options.set)[0]
    events = generate(labelled, ["big"], options.size + _FLOOD_REQUESTS * _REQUEST_EVENTS)
    settings = {"model": "none", "dream_quiet": "1d", "dream_every": "1d", "tier_every": "1d"}
    with own_stack(server=options.kafka) as (stack, folder):
        keys, names = Path(folder, "keys.json"), ("big", "small")
        key, other = (add_key(keys, tenant=name, level="admin") for name in names)
        settings |= {"keys_file": keys}
        if options.kafka:
            settings["kafka_sources"] = json.dumps([{"topic": n, "tenant": n} for n in names])
        running = Deployment(
            folder, stack if options.kafka else None, ["ingest", "tiering"], **settings
        )
        big, small = Client(running.url, api_key=key), Client(running.url, api_key=other)
        bigs = Topic(stack, "big", "big", big) if options.kafka else None
        smalls = Topic(stack, "small", "produced", small) if options.kafka else None
        with running:
            rate = searchable_rate(big, itertools.islice(events, options.size))
            print(f"stored {options.size:,} at {rate:,} a second", flush=True)
            searchable_rate(small, generate(labelled, ["small"], 500))
            cases = {
                "pass": partial(erase_one, big),
                "searches": partial(search_at_once, big, labelled),
                "flood": _flood(running.url, key, bigs, list(events)),
                "session": partial(big.forget, "big", session="3"),
                "restart": partial(first_write, big),
            }
            gc.freeze()
            for name in options.cases.split(","):
                if name == "restart":
                    running.restart()
                small.send({"scope": "small", "text": "Loads the scope."}, wait="searchable")
                small.search("small", "Loads the scope.")
                until_idle(running.processes[options.kafka].popen.pid)
                idle = probe(running.url, small, smalls, partial(time.sleep, _IDLE_S))
                started = time.monotonic()
                report(name, idle, probe(running.url, small, smalls, cases[name]))
                print(f"{name:<10}took {time.monotonic() - started:.1f} s", flush=True)


def _flood(url: str, key: str, topic: Topic | None, events: list[dict]) -> Callable[[], None]:
    if topic:
        return partial(topic.write, [json.dumps(event).encode() for event in events])
    bodies = [json.dumps(some).encode() for some in chunked(events, _REQUEST_EVENTS)]
    return partial(flood, url, key, bodies)


if __name__ == "__main__":
    main()
