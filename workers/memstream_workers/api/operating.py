"""The routes behind `memstream status`, `memstream dlq` and the console."""

import asyncio
import heapq
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request

from memstream.errors import Denied
from memstream.events import Name
from memstream.times import from_epoch
from memstream.wire import MAX_HITS
from memstream_workers import metrics
from memstream_workers.api.access import Caller, Who
from memstream_workers.api.memories import stats
from memstream_workers.api.services import Api, Services
from memstream_workers.operating import wire
from memstream_workers.operating.letters import Letters
from memstream_workers.operating.pulse import Pulse
from memstream_workers.operating.shelf import Place, open_shelf
from memstream_workers.runtime import Runtime
from memstream_workers.storage.rows import Head

_STALLED_S = 30


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.pulse = Pulse(time.time())
    listening = asyncio.create_task(app.state.pulse.run(app.state.runtime))
    yield
    listening.cancel()


router = APIRouter(prefix="/v1", lifespan=_lifespan)


@router.get("/status")
async def status(request: Request, api: Api, caller: Who) -> wire.Status:
    """The pipeline as the caller's tenant sees it, with the last five minutes."""
    totals, lag = await stats(api, caller), _lag(api.runtime, caller.tenant)
    pulse: Pulse = request.app.state.pulse
    history = pulse.history(caller.tenant, totals.hot, totals.cold) if caller.scopes is None else []
    problems = [
        f"{each.source} has waited {each.oldest_s:,.0f} s for ingest: check that an ingest "
        "worker runs and reaches Milvus, or start more of them"
        for each in lag
        if each.oldest_s > _STALLED_S
    ]
    if not api.runtime.news.confirmed:
        problems.append("this API copy does not hear the log, so these figures may be old")
    if totals.model_error:
        problems.append(f"search runs on quick vectors alone: {totals.model_error}")
    return wire.Status(
        version=request.app.version,
        tenant=caller.tenant,
        level=caller.level,
        key_id=caller.key_id,
        stats=totals,
        scopes=len(await _in_use(api, caller)),
        lag=lag,
        problems=problems,
        history=history,
    )


@router.get("/scopes")
async def scopes(
    api: Api,
    caller: Who,
    contains: Annotated[Name | None, Query(description="Part of the name, in any case.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_HITS)] = 100,
) -> wire.ScopeList:
    """The scopes that the caller may read and that hold anything, last written first."""
    part = (contains or "").casefold()
    heads = [head for head in await _in_use(api, caller) if part in head.scope.casefold()]
    listed = [
        wire.ScopeSummary(
            scope=head.scope,
            hot=head.hot,
            cold=head.cold,
            notes=head.notes,
            last_accepted=from_epoch(head.last_accepted) if head.last_accepted else None,
        )
        for head in heapq.nlargest(limit, heads, key=lambda head: head.last_accepted)
    ]
    return wire.ScopeList(scopes=listed, total=len(heads))


@router.get("/dead-letters")
async def dead_letters(
    api: Api,
    caller: Who,
    limit: Annotated[int, Query(ge=1, le=wire.MAX_LETTERS)] = 50,
    page: Annotated[wire.LetterId | None, Query(description="The `next` before.")] = None,
) -> wire.LetterList:
    """The tenant's records that could not become memories, newest first."""
    async with _letters(api, caller) as letters:
        return await letters.page(Place.of(page) if page else None, limit)


@router.get("/dead-letter")
async def dead_letter(api: Api, caller: Who, id: wire.LetterId) -> wire.Letter:
    """One dead letter, with the record's value."""
    async with _letters(api, caller) as letters:
        return await letters.show(Place.of(id))


@router.post("/dead-letters/replay")
async def replay(request: wire.ReplayRequest, api: Api, caller: Who) -> wire.ReplayResult:
    """Put letters through today's mapping and validation, and return once they are applied."""
    value = None if request.value is None else request.value.encode()
    async with _letters(api, caller) as letters:
        return wire.ReplayResult(results=await letters.replay(request.ids, value))


@asynccontextmanager
async def _letters(api: Services, caller: Caller) -> AsyncIterator[Letters]:
    caller.require("admin")
    if caller.scopes is not None:
        raise Denied("a dead letter may be of any scope, and the key is limited to some")
    async with open_shelf(api.runtime) as shelf:
        yield Letters(api.runtime, shelf, caller.tenant)


async def _in_use(api: Services, caller: Caller) -> list[Head]:
    """A scope that was forgotten whole keeps its head, but its name is no longer shown."""
    return [
        head
        for head in (await api.runtime.directory.heads()).values()
        if caller.sees(head.tenant, head.scope) and head.hot + head.cold + head.notes
    ]


def _lag(runtime: Runtime, tenant: str) -> list[wire.Lag]:
    """From the monitor's gauges, so that it answers even while the log does not."""
    others = {source.topic for source in runtime.settings.sources if source.tenant != tenant}
    records, ages = (
        {s.labels["source"]: s.value for family in gauge.collect() for s in family.samples}
        for gauge in (metrics.CONSUMER_LAG, metrics.OLDEST_UNAPPLIED)
    )
    return [
        wire.Lag(source=source, records=int(count), oldest_s=ages.get(source, 0))
        for source, count in records.items()
        if source not in others
    ]
