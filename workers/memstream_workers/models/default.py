"""The default back end. It needs no LLM, and only ever quotes what was said."""

import asyncio
from collections.abc import Sequence
from functools import partial

from memstream_workers.domain.memory import Memory
from memstream_workers.extraction import quoting, summaries
from memstream_workers.extraction.backend import Excerpt, Extraction, Guidance, Summary
from memstream_workers.models.readers import Readers


class DefaultBackend:
    batch = 500
    is_free = True

    def __init__(self, readers: Readers) -> None:
        self._readers = readers

    async def prepared(self) -> bool:
        return (await self._readers.best()).trained

    async def read(self, excerpts: Sequence[Excerpt], guidance: Guidance) -> Extraction:
        extraction = await self._readers.run(partial(quoting.read, excerpts))
        await self._readers.file(extraction, guidance.categories, excerpts)
        extraction.provisional = not extraction.reader.trained
        return extraction

    async def summarise(self, episodes: Sequence[Memory]) -> Summary | None:
        return await asyncio.to_thread(summaries.summarise, episodes)
