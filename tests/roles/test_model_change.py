import asyncio

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from memstream_workers.domain.packing import unpack
from memstream_workers.models.deep import load_deep_model
from memstream_workers.roles.refine.worker import Refiner

TEXTS = {"kiln": "the kiln was relined", "fuse": "spare fuse in bin", "dock": "deliveries at dock"}


def tiny_model(folder, dim, seed):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    words = ["?", *sorted(set(" ".join(TEXTS.values()).split()))]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    weights = np.random.default_rng(seed).standard_normal((len(words), dim), np.float32)
    module = StaticEmbedding(tokenizer, embedding_weights=weights)
    SentenceTransformer(modules=[module], device="cpu").save(str(folder), create_model_card=False)
    return load_deep_model(str(folder))


async def refill(bench):
    refiner = Refiner(
        bench.parts.headers,
        bench.parts.directory,
        bench.parts.submitter,
        bench.model,
        await bench.log.join("refine"),
    )
    running = asyncio.create_task(refiner.run())
    try:
        while (await bench.scope_meta()).unrefined_for(bench.model.id):
            assert not running.done(), running.result()
            await asyncio.sleep(0.05)
    finally:
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)


async def assert_vectors_are_the_models(bench):
    memories = await bench.memories()
    assert memories.keys() == TEXTS.keys()
    for stored in memories.values():
        (expected,) = bench.model.embed_memories([stored.content])
        assert unpack(stored.deep) == pytest.approx(expected, abs=0.02)


async def test_another_size_and_then_another_of_the_same_size(bench, tmp_path):
    shapes = (16, 1), (24, 2), (24, 3)
    first, *later = (tiny_model(tmp_path / f"m{seed}", dim, seed) for dim, seed in shapes)
    bench.use(first, "changing")
    await bench.restart()
    await bench.send(*({"id": k, "text": text, "pinned": k == "dock"} for k, text in TEXTS.items()))
    await refill(bench)
    await bench.tier(after_days=31)

    for model in later:
        bench.use(model, "changing")
        await bench.restart()
        assert (await bench.scope_meta()).unrefined_for(model.id) == 3
        assert [stored.deep for stored in (await bench.memories()).values()] == [None] * 3
        assert (await bench.search("spare fuse")).hits[0].id == "fuse"

        await refill(bench)
        await assert_vectors_are_the_models(bench)
        assert (await bench.search("spare fuse")).hits[0].id == "fuse"

        # The next pass moves the cold ones' vectors into their segment, and drops the old model's.
        await bench.tier()
        await assert_vectors_are_the_models(bench)
        assert await bench.tiers() == {"kiln": "cold", "fuse": "cold", "dock": "hot"}
        tables = bench.hot.deep, *bench.hot.other_deep_tables()
        counts = [len(table.scan(bench.scope.key, bodies=False)[0]) for table in tables]
        assert counts[0] == sum(counts) == 1
