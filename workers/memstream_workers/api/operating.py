"""The routes behind `memstream status`, `memstream dlq` and the console."""

import asyncio
import time
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request

from memstream import operating as wire
from memstream.errors import Denied
from memstream_workers.api.dependencies import Api, Services, Who
from memstream_workers.domain.log import Address
from memstream_workers.services.admin.dead_letters import Letters
from memstream_workers.services.admin.waiting import Backlog
from memstream_workers.services.caller import Caller
from memstream_workers.support import metrics

_STALLED_S = 30


router = APIRouter(prefix="/v1")


@router.get("/status")
async def status(request: Request, api: Api, caller: Who) -> wire.Status:
    """The pipeline as the caller's tenant sees it, with the last five minutes."""
    (totals, scopes, is_current), lag, letters, is_archived = await asyncio.gather(
        api.scope_stats.totals(caller),
        _lag(api, caller),
        _waiting_letters(api, caller),
        api.tiering.archiver.seems_complete(),
    )
    history, failure = [], None
    if caller.scopes is None:
        if waited_s := max((each.oldest_s for each in lag), default=0):
            api.activity.waiting(caller.tenant, since=time.time() - waited_s)
        history = api.activity.history(caller.tenant, totals.hot, totals.cold)
        failure = api.activity.recent_failure(caller.tenant)
    problems = [
        f"{each.source} has waited {each.oldest_s:,.0f} s for ingest: check that an ingest "
        "worker runs and reaches Milvus, or start more of them"
        for each in lag
        if each.oldest_s > _STALLED_S
    ]
    if failure is not None:
        problems.append(f"writes have just failed: {failure}")
    if api.waiting.is_counting and any(each.records for each in lag):
        problems.append("the backlog is still being counted, so more events may be waiting")
    if not api.submitter.feed.confirmed:
        problems.append("this API copy does not hear the log, so these figures may be old")
    if not is_current:
        problems.append("Milvus does not answer, so the counts are old or missing")
    if totals.model_error:
        problems.append(f"search runs on quick vectors alone: {totals.model_error}")
    return wire.Status(
        archive_complete=is_archived,
        version=request.app.version,
        tenant=caller.tenant,
        level=caller.level,
        key_id=caller.key_id,
        stats=totals,
        scopes=scopes,
        stats_current=is_current,
        lag=lag,
        dead_letters=letters,
        problems=problems,
        history=history,
    )


@router.get("/dead-letters")
async def dead_letters(
    api: Api,
    caller: Who,
    limit: Annotated[int, Query(ge=1, le=wire.MAX_LETTERS)] = 50,
    page: Annotated[wire.LetterId | None, Query(description="The `next` before.")] = None,
    dismissed: Annotated[bool, Query(description="List the dismissed ones instead.")] = False,
) -> wire.LetterList:
    """The tenant's records that could not become memories, newest first."""
    below = Address.of(page) if page else None
    return await _letters(api, caller).page(below, limit, dismissed=dismissed)


@router.get("/dead-letter")
async def dead_letter(api: Api, caller: Who, id: wire.LetterId) -> wire.Letter:
    """One dead letter, with the record's value and the memory that it became."""
    return await _letters(api, caller).show(Address.of(id))


@router.post("/dead-letters/replay")
async def replay(request: wire.ReplayRequest, api: Api, caller: Who) -> wire.ReplayResult:
    """Put letters through today's mapping and validation, and wait for ingest to apply them."""
    value = None if request.value is None else request.value.encode()
    return wire.ReplayResult(results=await _letters(api, caller).replay(request.ids, value))


@router.post("/dead-letters/dismiss")
async def dismiss(request: wire.DismissRequest, api: Api, caller: Who) -> wire.ReplayResult:
    """Stop counting and listing letters. They can still be replayed until they expire."""
    return wire.ReplayResult(results=await _letters(api, caller).dismiss(request.ids))


def _letters(api: Services, caller: Caller) -> Letters:
    caller.require("admin")
    if caller.scopes is not None:
        raise Denied("a dead letter may be of any scope, and the key is limited to some")
    return replace(api.letters(caller.tenant), key_id=caller.key_id)


async def _waiting_letters(api: Services, caller: Caller) -> int | None:
    try:
        return await _letters(api, caller).waiting()
    except Denied:
        return None


async def _lag(api: Services, caller: Caller) -> list[wire.Lag]:
    """The sources are those of the monitor's gauges, which answer even while the log does not."""
    records, ages = (
        {s.labels["source"]: s.value for family in gauge.collect() for s in family.samples}
        for gauge in (metrics.CONSUMER_LAG, metrics.OLDEST_UNAPPLIED)
    )
    lag = []
    for source, count in records.items():
        tenant = api.topic_tenants.get(source)
        if tenant is None:  # The log, which all tenants share.
            own = await api.waiting.of(caller) if count else Backlog()
        elif tenant == caller.tenant and caller.scopes is None:
            # Nobody knows a source record's scope until ingest has read it.
            own = Backlog(int(count), int(count), ages.get(source, 0))
        else:
            continue
        lag.append(wire.Lag(source=source, **own._asdict()))
    return lag
