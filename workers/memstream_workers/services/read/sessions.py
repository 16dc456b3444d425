"""Listing sessions, and reading one. Neither is use, so neither makes anything hot."""

import time

import numpy as np

from memstream import wire
from memstream.times import from_epoch
from memstream_workers.index.index import Index
from memstream_workers.index.sessions import list_sessions, outcomes, read_session, records
from memstream_workers.services.caller import Caller
from memstream_workers.services.read import present
from memstream_workers.services.read.recall import Recall


async def sessions(
    recall: Recall,
    caller: Caller,
    scope: str,
    limit: int,
    page: str | None = None,
    after: str | None = None,
) -> wire.SessionList:
    found, status = await recall.read(
        [caller.scope(scope, "read")],
        after,
        lambda indexes: list_sessions(indexes[0], clock=time.time(), limit=limit, cursor=page),
    )
    listed = [
        wire.Session(
            session=each.name,
            title=each.title,
            first=from_epoch(each.first),
            last=from_epoch(each.last),
            count=each.count,
            record=each.record,
            outcome=each.outcome,
        )
        for each in found.items
    ]
    return wire.SessionList(sessions=listed, next=found.cursor, **dict(status))


async def session(
    recall: Recall,
    caller: Caller,
    scope: str,
    name: str,
    limit: int,
    page: str | None = None,
    after: str | None = None,
) -> wire.SessionPage:
    owner = caller.scope(scope, "read")

    def read(indexes: list[Index]) -> wire.SessionPage:
        index, now = indexes[0], time.time()
        found = read_session(index, name, clock=now, limit=limit, cursor=page)
        number = index.sessions.get(name, -1)
        return wire.SessionPage(
            memories=[present.memory(owner, memory) for memory in found.items],
            next=found.cursor,
            record=records(index, np.array([number]), now).get(number),
            outcome=outcomes(index, np.array([number]), now).get(number),
        )

    found, status = await recall.read([owner], after, read)
    return found.model_copy(update=dict(status))
