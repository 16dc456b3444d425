"""The deep model, loaded in the background so that the service never waits for it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from memstream.errors import Unavailable
from memstream_workers.context import domains, recap
from memstream_workers.domain.memory import Vectors
from memstream_workers.models.calibration import calibration_of, measure_endpoint
from memstream_workers.models.deep import DeepModel, load_deep_model, needs_download
from memstream_workers.models.embeddings import EndpointModel
from memstream_workers.ranking.calibration import DEFAULT, Calibration
from memstream_workers.ranking.query import Query
from memstream_workers.support import metrics
from memstream_workers.support.threads import in_daemon

logger = logging.getLogger(__name__)

_DOWNLOAD_RETRY_S, _ENDPOINT_RETRY_S = 300, 2
_ANCHORS = recap.EXAMPLES, domains.DOMAINS

Model = DeepModel | EndpointModel


class EmbeddedQuery(NamedTuple):
    get: Callable[[], Query]
    """The query with its deep vector, if it has one. It may block."""
    warnings: list[str]
    """Why it has none. Complete once `get` has been called."""


class ModelLoader:
    def __init__(self, name: str, id_: str | None, endpoint: EndpointModel | None = None) -> None:
        self.name = name
        self.id = id_
        """That of its vectors, or None if the deep lane is off."""
        self.loaded: Model | None = None
        self.calibration = DEFAULT
        self._endpoint = endpoint
        self._load_problem: str | None = None
        self._anchors: dict[tuple[str, ...], Vectors] = {}
        self._tried = asyncio.Event()

    @property
    def enabled(self) -> bool:
        return self.id is not None

    @property
    def problem(self) -> str | None:
        """Why the last attempt to load it failed, or why its endpoint is of no use now."""
        return self._load_problem or (self._endpoint.problem if self._endpoint else None)

    async def run(self) -> None:
        """Loads the model, and goes on to watch any endpoint. Raises SetupError if it never can."""
        if (endpoint := self._endpoint) is None:
            await self._load(_DOWNLOAD_RETRY_S)
            return
        metrics.EMBEDDING_OUTAGE.set_function(endpoint.outage_s)
        try:
            await self._load(_ENDPOINT_RETRY_S)
            await endpoint.watch()
        finally:
            await endpoint.close()

    async def _load(self, retry_s: float) -> None:
        while self.enabled and self.loaded is None:
            try:
                self.calibration, self.loaded = await (
                    self._connect(self._endpoint) if self._endpoint else in_daemon(self._open)
                )
                self._load_problem = None
            except Unavailable as error:
                if str(error) != self.problem:
                    logger.warning("running on quick vectors alone: %s", error)
                self._load_problem = str(error)
                self._tried.set()
                await asyncio.sleep(retry_s)
        metrics.DEEP_MODEL_UP.set(self.loaded is not None)
        self._tried.set()

    def _open(self) -> tuple[Calibration, Model]:
        model = load_deep_model(self.name)
        return calibration_of(model), model

    async def _connect(self, model: EndpointModel) -> tuple[Calibration, Model]:
        await model.connect()
        # Now, since they would not fit in a query's deadline.
        for texts in _ANCHORS:
            if texts not in self._anchors:
                self._anchors[texts] = await model.embed_fixed(texts, query=True)
        return await measure_endpoint(model), model

    async def tried(self, timeout_s: float) -> None:
        """Wait for the first attempt to end, unless it has to download."""
        if self.enabled and self._endpoint is None and needs_download(self.name):
            logger.info("downloading %s; until then, search runs on quick vectors", self.name)
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tried.wait(), timeout_s)

    async def embed(self, query: Query) -> EmbeddedQuery:
        """An endpoint is asked now, so that no reading thread waits for it. A local model runs
        in the first thread to `get` the query, and so in its tenant's turn."""
        model, calibration, warnings = self.loaded, self.calibration, list[str]()

        def without(reason: str) -> Query:
            metrics.DEGRADED_READS.inc()
            warnings.append(f"ranked by keywords and quick vectors alone: {reason}")
            return query

        def locally(model: DeepModel) -> Query:
            try:
                return replace(query, deep=model.embed_query(query.text), calibration=calibration)
            except Exception:
                metrics.ERRORS.labels("embedding").inc()
                return without("the deep model failed on the query")

        if not query.text.strip():
            answer = query
        elif model is None:
            reason = self.problem or (self._endpoint and "the embedding endpoint has yet to answer")
            answer = without(reason) if reason else query
        elif isinstance(model, EndpointModel):
            try:
                deep = await model.embed_query(query.text)
                answer = replace(query, deep=deep, calibration=calibration)
            except Unavailable as error:
                answer = without(str(error))
        else:
            return EmbeddedQuery(cache(lambda: locally(model)), warnings)
        return EmbeddedQuery(lambda: answer, warnings)

    def anchors(self, texts: tuple[str, ...]) -> Vectors | None:
        """The vectors of one of `_ANCHORS`, once the model is there. It may block."""
        model = self.loaded
        if texts not in self._anchors and model and not isinstance(model, EndpointModel):
            with suppress(Exception):  # As in `embed`, which counts the failure.
                self._anchors[texts] = np.stack([model.embed_query(text) for text in texts])
        return self._anchors.get(texts)
