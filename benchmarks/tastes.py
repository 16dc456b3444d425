"""python -m benchmarks.tastes HISTORIES: what a context holds when someone asks for advice.

The people whose weeks were trained or tuned on are left out. With --tuning it scores those
instead, and prints each context.
"""

import argparse
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path

from more_itertools import flatten
from training.examples import read_lines
from training.public import PEOPLE

from memstream import Client, Event
from memstream_workers.cli.scratch import scratch_server
from memstream_workers.evaluation.recall import loaded

_TOKENS = 500


def _lines(client: Client, scope: str, question: dict, show: bool) -> list[tuple[str, set[str]]]:
    """Each line of the context, with the ids of the turns behind it."""
    context = client.context(scope, question["query"], now=question["now"], max_tokens=_TOKENS)
    print(f"{question['query']}\n{context.text}\n" * show, end="")
    sources = {note.id: set(note.sources) for note in client.notes(scope).notes}
    return [(part.text.casefold(), sources.get(part.id, {part.id})) for part in context.parts]


def _is_stale(taste: dict, lines: list[tuple[str, set[str]]], order: Mapping[str, int]) -> bool:
    """Whether a line states it, and no line tells of its end, or of what came after that."""
    naming = [ids for text, ids in lines if taste["name"].casefold() in text]
    ended = order[taste["ended_by"][0]]
    is_told = any(order.get(id_, -1) >= ended for id_ in flatten(naming))
    is_told |= any(not ids.isdisjoint(taste["ended_by"]) for _, ids in lines)
    return any(not ids.isdisjoint(taste["stated_by"]) for ids in naming) and not is_told


def score(client: Client, folder: Path, scopes: Mapping[str, str], show: bool) -> None:
    events = read_lines(folder / "events.jsonl")
    tastes = [item for item in read_lines(folder / "items.jsonl") if item["kind"] == "taste"]
    held, stale, lengths = [], [], []
    for question in read_lines(folder / "questions.jsonl"):
        if question["kind"] != "taste" or (person := question["scope"]) not in scopes:
            continue
        sessions = {e["id"]: e["session"] for e in events if e["scope"] == person}
        order = {id_: n for n, id_ in enumerate(sessions)}
        lines = _lines(client, scopes[person], question, show)
        own = [taste for taste in tastes if taste["scope"] == person]
        held += [
            any(not ids.isdisjoint(taste["stated_by"]) for _, ids in lines)
            for taste in own
            if not taste["ended_by"]
            if any(sessions[id_] in question["evidence_sessions"] for id_ in taste["stated_by"])
        ]
        ended = [t["name"] for t in own if t["ended_by"] and _is_stale(t, lines, order)]
        print(f"Shown as current: {ended}\n" * (show and bool(ended)), end="")
        stale.append(bool(ended))
        lengths.append(len(lines))
    print(f"current tastes that were asked for and held: {sum(held)} of {len(held)}")
    print(f"contexts that show an ended taste as current: {sum(stale)} of {len(stale)}")
    print(f"lines a context: {statistics.mean(lengths):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", type=Path)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    tuned_on = set(flatten(PEOPLE.values()))
    lines = read_lines(options.histories / "events.jsonl")
    events = [Event(**line) for line in lines if (line["scope"] in tuned_on) == options.tuning]
    with (
        tempfile.TemporaryDirectory() as folder,
        scratch_server(Path(folder)) as server,
        Client(server.url) as client,
        loaded(client, events) as (scopes, _),
    ):
        for scope in scopes.values():
            client.dream(scope)
        score(client, options.histories, scopes, options.tuning)


if __name__ == "__main__":
    main()
