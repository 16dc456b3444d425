"""python -m benchmarks.speed.dreaming SET: the note model's speed, and what it costs ingest.

Ingest is timed on one server, in turns with dreaming idle and with a long pass under way.
"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed.tools import generate, searchable_rate, server
from memstream_workers.domain.memory import Content, Header, Memory
from memstream_workers.evaluation.recall import LabelledSet, find_sets
from memstream_workers.extraction import plan, quoting
from memstream_workers.models.note_model import NoteModel

_TURNS = 400


def turns_a_cpu_second(labelled: LabelledSet) -> float:
    """Reading and reconciling."""
    said = [event for event in labelled.events if event.scope == labelled.events[0].scope]
    episodes = [
        Memory(Header(str(n), n, n, "", n, n), Content.of(event, str(n)))
        for n, event in enumerate(said[:_TURNS])
    ]
    model, started = NoteModel(), time.process_time()
    excerpts = plan.excerpts(episodes, frozenset(e.header.key for e in episodes))
    plan.plan({}, quoting.read(excerpts, model).findings, model)
    return round(len(episodes) / (time.process_time() - started), 1)


def ingest_while_dreaming(labelled: LabelledSet, rounds: int) -> float:
    """The median ratio of the busy rate to the idle one."""
    ratios = []
    with server(dream_quiet="1d", dream_every="1d") as (client, _), ThreadPoolExecutor(1) as pool:
        client.send(generate(labelled, ["dreamt"], 250), wait="refined")
        for turn in range(rounds):
            rates = {}
            for busy in (turn % 2 == 0, turn % 2 == 1):
                scope = f"load-{turn}-{busy}"
                client.set_switches(scope, dreaming=False)
                dream = pool.submit(client.dream, "dreamt", again=True) if busy else None
                time.sleep(1)
                rates[busy] = searchable_rate(client, generate(labelled, [scope], 3000))
                client.forget(scope, all=True)
                if dream is not None:
                    assert not dream.done(), "the pass ended before the load did"
                    dream.result()
            ratios.append(rates[True] / rates[False])
            print(f"events a second: {rates[False]} idle, {rates[True]} while dreaming", flush=True)
    return round(statistics.median(ratios), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set, which supplies the load")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    labelled = find_sets(options.set)[0]
    print("turns a CPU second", turns_a_cpu_second(labelled))
    print("ingest while dreaming, over idle", ingest_while_dreaming(labelled, options.rounds))


main()
