"""Deep vectors from an OpenAI-compatible endpoint.

Every request starts with the same short text, the *probe*. Its first vector is stored as the
model's *fingerprint*, and a reply counts only if it has that vector again. So another model is
noticed at once, even behind a load balancer. The probe alone also tells an outage from a text
that the endpoint cannot take.
"""

import asyncio
import base64
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol

import msgspec
import numpy as np
import orjson
from more_itertools import chunked, divide, flatten

from memstream_workers.domain.identity import digest
from memstream_workers.domain.memory import Content, Vectors
from memstream_workers.domain.packing import unit_rows
from memstream_workers.extraction.backend import ModelFailed
from memstream_workers.models.deep import RECIPE, passages_of, query_of
from memstream_workers.models.refusals import (
    Advice,
    Crashed,
    RateLimited,
    TooLong,
    Transient,
    Unexplained,
    Unusable,
)
from memstream_workers.models.remote import PATIENCE_S, Remote, retrying
from memstream_workers.support import metrics

logger = logging.getLogger(__name__)

PROBE = "Three herons left the harbour before the rain."
"""Stored fingerprints are of this text, so it can never change."""
_SAME_MODEL = 0.98
"""Other hardware or another batch moves a vector far less than this cosine allows."""
_MAX_REPLY_MIB = 128
_PROBE_ATTEMPTS, _RATE_LIMIT_ATTEMPTS = 3, 8
_PROBE_EVERY_S, _DOUBTFUL_EVERY_S = 60, 1
_SHORTEST_CUT_CHARS = 100
_ADVICE = Advice(
    endpoint="the embedding endpoint",
    url="MEMSTREAM_EMBEDDINGS_URL",
    key="MEMSTREAM_EMBEDDINGS_API_KEY",
    timeout="MEMSTREAM_EMBEDDINGS_TIMEOUT",
    request="MEMSTREAM_MODEL and MEMSTREAM_EMBEDDINGS_DIMENSIONS",
    length="lower MEMSTREAM_EMBEDDINGS_BATCH_SIZE",
)

Embedded = Vectors | ModelFailed
"""What came of one text: its vectors, or why the endpoint has none for it."""


@dataclass(frozen=True, slots=True)
class EmbeddingEndpoint:
    url: str
    model: str
    api_key: str | None = field(repr=False)
    dimensions: int | None
    query_prefix: str
    passage_prefix: str
    revision: str
    batch_size: int
    timeout_s: float
    query_timeout_s: float

    @property
    def id(self) -> str:
        """As `model_id`. It leaves out the URL, so that a service may move."""
        identity = [self.model, self.dimensions, self.passage_prefix, self.revision]
        return digest(orjson.dumps([RECIPE, "endpoint", *identity]), 8)


class Fingerprint(Protocol):
    """Where all processes keep the probe's vector. It blocks, and raises Unavailable."""

    def get(self) -> Vectors | None: ...

    def put(self, vector: Vectors) -> None: ...


class OtherModel(ModelFailed):
    """The endpoint's vectors must not be compared with the stored ones."""


class EndpointModel:
    """It belongs to one event loop. Its methods raise ModelFailed while the endpoint is away."""

    def __init__(self, endpoint: EmbeddingEndpoint, fingerprint: Fingerprint) -> None:
        self.id = endpoint.id
        self.dim = 0
        """Known once it has connected."""
        self.problem: str | None = None
        """Why the endpoint is of no use just now."""
        self._endpoint = endpoint
        self._remote = Remote(
            endpoint.url, endpoint.api_key, endpoint.timeout_s, _ADVICE, keep_alive=True
        )
        self._fingerprint = fingerprint
        self._expected: Vectors | None = None
        self._failed_at = 0.0
        self._in_doubt = asyncio.Event()

    async def close(self) -> None:
        await self._remote.close()

    @property
    def is_away(self) -> bool:
        return self.problem is not None or self._remote.pause_s > PATIENCE_S

    def outage_s(self) -> float:
        return 0 if self.problem is None else time.monotonic() - self._failed_at

    async def check(self) -> Vectors:
        """The probe's vector, which matches the fingerprint if there is one. It stores nothing."""
        self._expected = await asyncio.to_thread(self._fingerprint.get)
        return await self._probe()

    async def connect(self) -> None:
        vector = await self.check()
        if self._expected is None:
            await asyncio.to_thread(self._fingerprint.put, vector)
            self._expected = vector
        self.dim = len(vector)

    async def watch(self) -> None:
        """Keeps `problem` true, so that no search has to find out that an outage goes on."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._in_doubt.wait(), _PROBE_EVERY_S)
            self._in_doubt.clear()
            with suppress(ModelFailed):
                await self._probe()
            await asyncio.sleep(_DOUBTFUL_EVERY_S)

    async def embed_memories(
        self, contents: Sequence[Content], in_flight: asyncio.Semaphore
    ) -> list[Embedded]:
        """For each memory, one unit row per chunk of its text."""
        passages = list(map(passages_of, contents))
        prefixed = [self._endpoint.passage_prefix + text for text in flatten(passages)]
        rows = iter(await self._in_batches(prefixed, in_flight))
        return [_stacked(list(islice(rows, len(texts)))) for texts in passages]

    async def embed_fixed(self, texts: Sequence[str], *, query: bool) -> Vectors:
        """A row for each of some short texts of our own."""
        prefix = self._endpoint.query_prefix if query else self._endpoint.passage_prefix
        rows = await self._in_batches([prefix + text for text in texts], asyncio.Semaphore())
        return _or_raise(_stacked(rows))

    async def embed_query(self, text: str) -> Vectors:
        """It returns or raises within the deadline for queries."""
        if self.problem is not None:
            raise ModelFailed(self.problem)
        self._remote.check_pause(limit_s := self._endpoint.query_timeout_s)
        try:
            async with asyncio.timeout(limit_s):
                (row,) = await self._isolating([self._endpoint.query_prefix + query_of(text)])
        except TimeoutError:
            self._in_doubt.set()
            raise ModelFailed(
                f"{_ADVICE.endpoint} did not answer within {limit_s:g} s "
                "(MEMSTREAM_EMBEDDINGS_QUERY_TIMEOUT)"
            ) from None
        return _or_raise(row)

    async def _in_batches(self, texts: list[str], in_flight: asyncio.Semaphore) -> list[Embedded]:
        async def embed(batch: list[str]) -> list[Embedded]:
            async with in_flight:
                return await self._isolating(batch)

        batches = chunked(texts, self._endpoint.batch_size - 1)
        requests = [asyncio.create_task(embed(batch)) for batch in batches]
        try:
            return list(flatten(await asyncio.gather(*requests)))
        finally:
            for request in requests:
                request.cancel()

    async def _isolating(self, texts: list[str], *, again: bool = False) -> list[Embedded]:
        """What fails is asked again in halves, so that a text that is refused holds up no other."""
        try:
            rows: list[Vectors] = await retrying(RateLimited, _RATE_LIMIT_ATTEMPTS)(
                self._ask, texts
            )
        except (RateLimited, OtherModel):
            raise
        except ModelFailed as error:
            if not isinstance(error, TooLong):
                await self._probe()  # In an outage this raises, and no text is blamed.
            if len(texts) > 1:
                halves = [await self._isolating(list(half)) for half in divide(2, texts)]
                return list(flatten(halves))
            if isinstance(error, TooLong) and len(texts[0]) > _SHORTEST_CUT_CHARS:
                # A local model, too, reads only as much as it can.
                return await self._isolating([texts[0][: len(texts[0]) * 2 // 3]])
            if isinstance(error, Crashed) and not again:
                return await self._isolating(texts, again=True)
            return [error]
        no_vector = f"{_ADVICE.endpoint} gave a vector that is empty, or holds NaN"
        return [row if row.any() else Unusable(no_vector) for row in rows[1:]]

    async def _probe(self) -> Vectors:
        try:
            rows: list[Vectors] = await retrying(Transient, _PROBE_ATTEMPTS)(self._ask, [])
        except RateLimited:
            raise
        except ModelFailed as error:
            self._note(error)
            raise
        if self.problem is not None:
            logger.info("%s works again", _ADVICE.endpoint)
        self.problem = None
        return rows[0]

    def _note(self, error: ModelFailed) -> None:
        if self.problem is None:
            self._failed_at = time.monotonic()
            logger.warning("running on quick vectors alone: %s", error)
        self.problem = str(error)
        self._in_doubt.set()

    async def _ask(self, texts: list[str]) -> list[Vectors]:
        """One request. The first row is the probe's."""
        endpoint = self._endpoint
        # OpenAI refuses an empty text.
        inputs = [PROBE, *(text if text.strip() else "." for text in texts)]
        body = {"model": endpoint.model, "input": inputs, "encoding_format": "base64"}
        # vLLM refuses this even where it would change nothing, so it is sent only if it was set.
        asked = {"dimensions": endpoint.dimensions} if endpoint.dimensions else {}
        began = time.monotonic()
        try:
            reply = await self._remote.post("embeddings", body | asked, _MAX_REPLY_MIB)
            rows = _rows_in(reply, len(inputs))
            self._compare(rows[0])
        except ModelFailed as error:
            metrics.EMBEDDING_REQUESTS.labels(_outcome_of(error)).inc()
            raise
        metrics.EMBEDDING_REQUESTS.labels("ok").inc()
        metrics.EMBEDDING_LATENCY.observe(time.monotonic() - began)
        return list(rows)

    def _compare(self, probe: Vectors) -> None:
        wanted, expected = self._endpoint.dimensions, self._expected
        if not probe.any():
            raise Unexplained(f"{_ADVICE.endpoint} gives vectors that are empty, or hold NaN")
        if wanted and len(probe) != wanted:
            raise ModelFailed(
                f"{_ADVICE.endpoint} gives {len(probe):,} dimensions where {wanted:,} were asked "
                "for; unset MEMSTREAM_EMBEDDINGS_DIMENSIONS if it cannot shorten vectors"
            )
        if expected is not None and (len(probe) != len(expected) or probe @ expected < _SAME_MODEL):
            self._note(
                error := OtherModel(
                    f"{_ADVICE.endpoint} now gives another model's vectors; put the old model "
                    "back, or change MEMSTREAM_EMBEDDINGS_REVISION to embed everything again"
                )
            )
            raise error


class _Item(msgspec.Struct):
    embedding: str | list[float | None]
    """Some servers send numbers whatever was asked for, and llama.cpp writes NaN as null."""
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Item]


def _rows_in(reply: bytes, count: int) -> Vectors:
    """Unit rows in the order of the request. One that is not all numbers becomes zeros."""
    try:
        items = sorted(msgspec.json.decode(reply, type=_Reply).data, key=lambda item: item.index)
        rows = np.stack([_numbers(item.embedding) for item in items])
    except (msgspec.DecodeError, ValueError, RecursionError):
        items = []
    if [item.index for item in items] != list(range(count)):
        raise Unexplained(
            f"{_ADVICE.endpoint} did not answer with one vector for each text; check {_ADVICE.url}"
        )
    return unit_rows(np.where(np.isfinite(rows).all(axis=1, keepdims=True), rows, np.float32(0)))


def _numbers(embedding: str | list[float | None]) -> Vectors:
    if isinstance(embedding, str):
        return np.frombuffer(base64.b64decode(embedding), "<f4")
    return np.array(embedding, np.float32)


def _stacked(rows: Sequence[Embedded]) -> Embedded:
    vectors = [row for row in rows if not isinstance(row, ModelFailed)]
    return next((row for row in rows if isinstance(row, ModelFailed)), None) or np.stack(vectors)


def _or_raise(embedded: Embedded) -> Vectors:
    if isinstance(embedded, ModelFailed):
        raise embedded
    return embedded


def _outcome_of(error: ModelFailed) -> str:
    kinds = {RateLimited: "limited", OtherModel: "other_model", Crashed: "failed"}
    return next((name for kind, name in kinds.items() if isinstance(error, kind)), "refused")
