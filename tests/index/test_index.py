import random
import tracemalloc
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from memstream_workers.domain.chunks import chunk_spans
from memstream_workers.domain.packing import pack, unit_rows, unpack
from support.samples import (
    NOW,
    filler,
    found,
    index_of,
    memories_in,
    memory,
    positions,
    put,
    remove,
    search,
)

WORDS = ["kiln", "fuse", "dock", "Ann", "ERR_7", "钥匙", "paint", "glaze", "the", "clay", "van"]


def vectors(seed, rows=1, dim=16):
    return unit_rows(np.random.default_rng(seed).normal(size=(rows, dim)).astype(np.float32))


def random_memory(rng):
    text = " ".join(rng.choices(WORDS, k=rng.choice([0, 3, 8, 500])))
    one = memory(
        str(rng.randrange(40)),
        text,
        time=NOW - rng.randrange(4),
        session=rng.choice([None, "a", "b", "c"]),
        actor=rng.choice([None, "Ann", "Bo"]),
        layer=rng.choice(["episode"] * 5 + ["note", "summary"]),
        deep=rng.choice([None, vectors(rng.randrange(999), len(chunk_spans(text)))]),
    )
    # Equal times and versions must not leave the order to chance either.
    return replace(one, header=msgspec.structs.replace(one.header, edited_from=rng.randrange(3)))


def moved(one):
    """The same text in a later row, which has lost its vectors and gained in importance."""
    header = msgspec.structs.replace(one.header, position=next(positions), importance=0.9)
    return replace(one, header=header, deep=None)


@pytest.mark.parametrize("seed", range(5))
def test_results_depend_only_on_the_set_of_memories(seed):
    rng, index, held = random.Random(seed), index_of(), {}
    for step in range(60):
        if rng.random() < 0.3:
            keys = rng.sample(sorted(held), rng.randint(0, len(held)))
            remove(index, [*map(held.get, keys), memory("unknown", "")])
            held = {key: one for key, one in held.items() if key not in keys}
        else:
            batch = list(map(moved, list(held.values())[:2]))
            batch += [random_memory(rng) for _ in range(rng.randint(0, 8))]
            put(index, *batch)
            held |= {one.header.key: one for one in batch}
        fresh = index_of(*rng.sample(list(held.values()), len(held)))
        asked = " ".join(rng.sample(WORDS, 3))
        ours, theirs = (
            [
                (hit.memory.header, hit.score, hit.relevance, hit.span)
                for hit in search(one, asked, deep=vectors(step)[0])
            ]
            for one in (index, fresh)
        )
        assert ours == theirs
        assert len(index) == len(held)
        assert {m.header for m in memories_in(index)} == {one.header for one in held.values()}


def test_what_queries_share_outlasts_a_move_but_not_an_expiry():
    old = [*filler(), memory("brief", "a new kiln", header={"expires": NOW + 1})]
    index = index_of(*old)
    assert found(index, "kiln")[0] == "brief"
    rows = index.derived["row"]
    put(index, moved(old[0]))
    assert found(index, "kiln")[0] == "brief" and index.derived["row"] is rows
    assert "brief" not in found(index, "kiln", clock=NOW + 1)
    assert found(index, "kiln")[0] == "brief"


def test_a_memory_comes_back_with_its_stored_vectors():
    stored = pack(vectors(0))
    one = memory("a", "kiln", deep=unpack(stored))
    index = index_of(one)
    (back,) = memories_in(index)
    assert (back.header, back.content, pack(back.deep)) == (one.header, one.content, stored)
    assert index.get([memory("unknown", "").header.key]) == []


@pytest.mark.parametrize(("scopes", "size"), [(1, 2000), (300, 2)])
def test_nbytes_is_honest(scopes, size):
    def build():
        stored = msgspec.msgpack.encode([(m.header, m.content) for m in filler(size, session="s")])
        one = memory("", "")
        pairs = msgspec.msgpack.decode(
            stored, type=list[tuple[type(one.header), type(one.content)]]
        )
        return index_of(*(type(one)(*pair, vectors(0, dim=384)) for pair in pairs))

    build()
    tracemalloc.start()
    indexes = [build() for _ in range(scopes)]
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.8 < sum(index.nbytes for index in indexes) / used < 1.4
