"""Invented memories for the tests of ranking."""

import itertools
from datetime import UTC, datetime

from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Content, Header, Memory, PackedMemory
from memstream_workers.domain.packing import pack
from memstream_workers.index.index import Index
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import rank
from memstream_workers.ranking.reasons import DESCRIPTIONS

DAY = 86400
NOW = datetime(2026, 3, 18, 12, tzinfo=UTC).timestamp()  # A Wednesday.

positions = itertools.count(1)
model = None
"""While the fixture `with_and_without_model` sets this, memories and queries get deep vectors."""


def memory(id, text, *, time=NOW - DAY, deep=None, layer="episode", header=None, **content):
    version = next(positions)
    head = Header(memory_key(id), version, version, "", NOW, NOW, layer, **(header or {}))
    return Memory(head, Content(id, text, time, **content), deep)


def filler(count=50, **content):
    people = ["The courier", "Our accountant", "A neighbour", "The foreman", "My aunt"]
    deeds = ["repainted", "measured", "photographed", "borrowed", "insured", "polished", "sold"]
    things = ["the fence", "a canoe", "two ladders", "the trumpet", "an easel", "the awning"]
    return [
        memory(f"filler-{n}", f"{people[n % 5]} {deeds[n % 7]} {things[n % 6]}.", **content)
        for n in range(count)
    ]


def packed(one):
    deep = model.embed_memories([one.content])[0] if model and one.deep is None else one.deep
    return PackedMemory(one.header, one.content, None if deep is None else pack(deep))


def index_of(*memories):
    return Index.of(list(map(packed, memories)))


def put(index, *memories):
    index.put(list(map(packed, memories)))
    index.settle()


def remove(index, memories):
    index.kill(index.find(one.header.key for one in memories))


def memories_in(index):
    """Every live one, of any layer, with its vectors."""
    index.bodies.fetch(rows := index.in_order(index.rows["alive"]))
    return list(map(index.bodies.memory, rows.tolist()))


def query(text, **options):
    deep = model.embed_query(text) if model and text.strip() else None
    return Query(text, **{"now": NOW, "clock": NOW, "deep": deep, **options})


def search(index, text, **options):
    """Also checks that no signal lacks a description, whichever test brings it about."""
    hits = rank([index], query(text, **options))
    assert {name for hit in hits for name in hit.signals} <= DESCRIPTIONS.keys()
    return hits


def found(index, text, **options):
    return [hit.memory.content.id for hit in search(index, text, **options)]
