"""The best reader that a process has: the note model once it is loaded, and rules until then."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from typing import TypeVar

from memstream.errors import Unavailable
from memstream_workers.domain.categories import Category
from memstream_workers.domain.memory import Vectors
from memstream_workers.extraction import filing
from memstream_workers.extraction.backend import Excerpt, Extraction
from memstream_workers.extraction.fallback import FALLBACK
from memstream_workers.extraction.reading import Reader, Remembering
from memstream_workers.models.encoder import Encoder
from memstream_workers.models.matcher import Matcher
from memstream_workers.models.meaning import meaning_of
from memstream_workers.models.note_model import NoteModel
from memstream_workers.support.threads import in_daemon, yield_cpu

logger = logging.getLogger(__name__)

_WAIT_S = 90
"""After a load has run for this long, nobody waits for it."""
_RETRY_S = 300

T = TypeVar("T")

_SHARED: ContextVar[dict[Reader, Reader]] = ContextVar("readers")


class Readers:
    def __init__(self, encoder: str | None) -> None:
        """With no encoder there are only the rules. Nothing is loaded until it is asked for."""
        self._encoder = encoder
        self._loading: asyncio.Future[Reader] | None = None
        self._began = 0.0
        self._pool = ThreadPoolExecutor(1, "dreaming", initializer=yield_cpu)

    async def best(self, wait_s: float = _WAIT_S) -> Reader:
        """Raises SetupError if the model can never load."""
        if (encoder := self._encoder) is None:
            return FALLBACK
        loading, now = self._loading, time.monotonic()
        if loading is None or (
            loading.done() and not loading.result().trained and now > self._began + _RETRY_S
        ):
            loading = self._loading = in_daemon(lambda: _load(encoder))
            self._began = now
        await asyncio.wait([loading], timeout=min(wait_s, self._began + _WAIT_S - now))
        return loading.result() if loading.done() else FALLBACK

    async def run(self, work: Callable[[Reader], T]) -> T:
        """On a thread that gives way to ingest and search."""
        reader = await self.best()
        if (shared := _SHARED.get(None)) is not None:
            reader = shared.setdefault(reader, Remembering(reader))
        return await asyncio.get_running_loop().run_in_executor(self._pool, work, reader)

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Within this, all that the current task runs reads each sentence only once."""
        token = _SHARED.set({})
        try:
            yield
        finally:
            _SHARED.reset(token)

    async def file(
        self, read: Extraction, categories: Sequence[Category], excerpts: Sequence[Excerpt] = ()
    ) -> None:
        """As `filing.file`. Without the model, nothing matches a category."""
        if categories and read.reader.trained:
            await self.run(
                lambda _: filing.file(read, partial(self._matcher.path_of, categories), excerpts)
            )

    def meaning(self, text: str) -> Vectors:
        """The text's unit vector, by the plain encoder. Blocks. Only once the model is there."""
        return meaning_of(self._plain, text)

    @cached_property
    def _plain(self) -> Encoder:
        assert self._encoder is not None
        return Encoder(self._encoder)

    @cached_property
    def _matcher(self) -> Matcher:
        assert self._encoder is not None
        return Matcher(self._encoder)


def _load(encoder: str) -> Reader:
    yield_cpu()
    try:
        return NoteModel(encoder)
    except Unavailable as error:
        logger.warning("dreaming by a few English rules until the model is there: %s", error)
        return FALLBACK
