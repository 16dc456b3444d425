"""What must come with a note when a search or a fetch returns it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from more_itertools import unique_everseen

from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.note import Statement
from memstream_workers.domain.standing import profile
from memstream_workers.index.index import Index
from memstream_workers.index.segment import LAYERS
from memstream_workers.ranking.query import Query, Ranked


def later_ids(memory: Memory) -> list[str]:
    return list(Statement.of(memory.content).later) if memory.header.layer == "note" else []


def grounds_of(note: Memory) -> list[str]:
    return list(Statement.of(note.content).grounds)


def later_notes(index: Index, memory: Memory) -> list[Memory]:
    """The current notes that may have ended this one, and those that may have ended them."""
    found, now = [memory], time.time()
    for each in found:
        ids = set(later_ids(each)).difference(known.content.id for known in found)
        others = index.get(list(map(memory_key, sorted(ids)))) if ids else ()
        found += [m for m in others if m.header.layer == "note" and m.header.shown(now)]
    return found[1:]


def with_later_notes(indexes: Sequence[Index], query: Query, hits: list[Ranked]) -> list[Ranked]:
    """Each goes just before the note that it may have ended, with that note's score.

    Whoever then keeps only the first few hits never has the older note alone.
    """
    found = []
    for hit in hits:
        for note in reversed(later_notes(indexes[hit.index], hit.memory)):
            if query.until is None or Statement.of(note.content).time <= query.until:
                brought = {"later": hit.score}
                found.append(replace(hit, memory=note, span=None, signals=brought, via=()))
        found.append(hit)
    unique = unique_everseen(found, key=lambda hit: (hit.index, hit.memory.header.key))
    return list(unique)[: query.limit]


def later_first(hits: list[Ranked], limit: int) -> list[Ranked]:
    """Restores that order, after something else has ordered the hits."""
    by_id = {(hit.index, hit.memory.content.id): hit for hit in hits}
    found: dict[tuple[int, str], Ranked] = {}

    def place(key: tuple[int, str]) -> None:
        if (hit := by_id.pop(key, None)) is not None:
            for id_ in later_ids(hit.memory):
                place((hit.index, id_))
            found[key] = hit

    for key in list(by_id):
        place(key)
    return list(found.values())[:limit]


def standing_ids(index: Index, query: Query) -> set[str]:
    rows = index.in_order(index.shown(query.clock) & (index.rows["layer"] == LAYERS["note"]))
    notes = (Statement.of(memory.content) for memory in index.bodies.scan(rows))
    return {note.id for note in profile(notes, query.now)}
