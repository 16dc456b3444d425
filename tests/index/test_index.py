import random
import tracemalloc
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from memstream_workers.domain.chunks import chunk_spans
from memstream_workers.domain.packing import pack, unit_rows, unpack
from memstream_workers.index.index import Index
from memstream_workers.text.quick import QuickEmbedder
from support.samples import NOW, filler, found, index_of, memory, search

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
    # Equal versions must not leave the order to chance either.
    return replace(one, header=msgspec.structs.replace(one.header, version=rng.randrange(5)))


@pytest.mark.parametrize("seed", range(5))
def test_results_depend_only_on_the_set_of_memories(seed):
    rng, index, held = random.Random(seed), Index(), {}
    for step in range(60):
        if rng.random() < 0.3:
            keys = rng.sample(sorted(held), rng.randint(0, len(held)))
            index.remove([*keys, "unknown"])
            held = {key: one for key, one in held.items() if key not in keys}
        else:
            batch = [random_memory(rng) for _ in range(rng.randint(0, 8))]
            batch += [replace(one, deep=None, tier="cold") for one in list(held.values())[:2]]
            index.put(batch)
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
        assert {m.header.key: m.tier for m in index.memories()} == {
            key: one.tier for key, one in held.items()
        }


def test_only_new_text_is_analysed(monkeypatch):
    old = filler()
    index = index_of(*old)
    embedded, embed = [], QuickEmbedder.embed
    monkeypatch.setattr(
        QuickEmbedder, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts)
    )
    index.put([replace(old[0], tier="cold", deep=vectors(0)), memory("new", "a new kiln")])
    assert embedded == ["a new kiln"]
    assert found(index, "kiln")[0] == "new"
    assert index.get(old[0].header.key).tier == "cold"


def test_a_memory_comes_back_with_its_stored_vectors():
    stored = pack(vectors(0))
    one = memory("a", "kiln", deep=unpack(stored))
    index = index_of(one)
    back = index.get(one.header.key)
    assert (back.header, back.content, pack(back.deep)) == (one.header, one.content, stored)
    assert index.get("unknown") is None


@pytest.mark.parametrize(("scopes", "size"), [(1, 2000), (300, 2)])
def test_nbytes_is_honest_and_falls_with_removals(scopes, size):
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
    indexes[0].remove([m.header.key for m in indexes[0].memories()])
    assert indexes[0].nbytes < 5000
