"""python -m benchmarks.speed SETS: measures the embedded server, and the peers beside it.

Results add up in --out, so a run without the peers' folders renews only memstream's.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import growth, report, versus
from benchmarks.speed.peers import hindsight, measure, mem0
from benchmarks.speed.plot import plot
from memstream_workers.evaluation.recall import LabelledSet, find_sets
from memstream_workers.models.deep import DEFAULT_MODEL, ENGLISH_MODEL

_ALONE = {
    part.__name__: part
    for part in (
        growth.freshness,
        growth.first_search,
        growth.many_small_scopes,
        growth.growth,
    )
}
_PARTS = ["versus", "recall", *_ALONE]
_PEERS = {"Mem0": mem0.running, "Hindsight": hindsight.running}

Found = Iterator[tuple[list[str], object]]
"""Each figure as soon as it is known, with its place in the results."""


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sets", type=Path, help="labelled sets; the first also supplies the load")
    add("--mem0", type=Path, dest="Mem0", help="the folder that install-mem0 made")
    add("--hindsight", type=Path, dest="Hindsight", help="the folder that install-hindsight made")
    add("--peer-model", default=ENGLISH_MODEL, help="memstream's own is MEMSTREAM_MODEL")
    add("--peers-only", action="store_true", help="leave memstream's figures as they are")
    add("--conversations", type=int, default=2, help="how many the speeds are compared on")
    add("--searches", type=int, default=15, help="how many of a peer's are timed")
    add("--questions", type=int, help="score a peer on this many of each set's, by a fixed seed")
    add("--only", nargs="*", choices=_PARTS, default=_PARTS)
    add("--scale", type=float, default=1, help="of the generated loads")
    add("--cache", type=Path, help="a folder that keeps memstream's vectors for recall")
    add("--out", type=Path, help="a JSON file to add the results to")
    add("--plot", type=Path, help="a PNG file for the comparison")
    options = parser.parse_args()
    options.model = os.environ.get("MEMSTREAM_MODEL") or DEFAULT_MODEL
    options.peers = {name: at.resolve() for name in _PEERS if (at := getattr(options, name))}
    return options


def _first(labelled: LabelledSet, conversations: int) -> LabelledSet:
    scopes = list(dict.fromkeys(event.scope for event in labelled.events))[:conversations]
    events = [event for event in labelled.events if event.scope in scopes]
    questions = [question for question in labelled.questions if question.scope in scopes]
    return LabelledSet(labelled.name, events, questions)


def _versus(labelled: LabelledSet, options: argparse.Namespace) -> Found:
    if not options.peers_only:
        yield ["versus", report.system("memstream", options.model)], versus.memstream(labelled)
        yield ["bare"], versus.bare_upserts(labelled)
    for name, installed in options.peers.items():
        with _PEERS[name](installed, options.peer_model) as peer:
            figures = measure.speed(peer, labelled, options.searches)
        yield ["versus", report.system(name, options.peer_model)], figures


def _recall(sets: list[LabelledSet], options: argparse.Namespace, saved: dict) -> Found:
    if not options.peers_only:
        with tempfile.TemporaryDirectory() as scratch:
            ours = versus.recall(sets, options.model, options.cache or Path(scratch))
        for name, scores in ours.items():
            by_place = {str(place): score for place, score in enumerate(scores)}
            yield ["recall", name, report.system("memstream", options.model)], by_place
    for name, installed in options.peers.items():
        system = report.system(name, options.peer_model)
        for labelled in sets:
            known = saved.get(labelled.name, {}).get(system, {})
            places = [p for p in measure.sample(labelled, options.questions) if str(p) not in known]
            if places:
                with _PEERS[name](installed, options.peer_model) as peer:
                    for place, score in measure.recall(peer, labelled, places):
                        yield ["recall", labelled.name, system, str(place)], score


def main() -> None:
    options = _options()
    sets = find_sets(options.sets)
    results = json.loads(options.out.read_text()) if options.out and options.out.exists() else {}

    def found(part: str) -> Found:
        if part == "versus":
            return _versus(_first(sets[0], options.conversations), options)
        if part == "recall":
            return _recall(sets, options, results.get("recall", {}))
        return iter([([part], _ALONE[part](sets[0], options.scale))])

    for part in options.only:
        for (*path, last), value in found(part):
            branch = results
            for key in path:
                branch = branch.setdefault(key, {})
            branch[last] = value
            if part != "recall":
                print(last, json.dumps(value), flush=True)
            if options.out:
                options.out.write_text(json.dumps(results))
    print(report.tables(results))
    if options.plot:
        plot(results, options.plot)


main()
