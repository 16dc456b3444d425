"""Mem0's reply has no way to say that it is partial, so each of these is whole or raises."""

import time
from collections.abc import Sequence
from dataclasses import replace

from memstream import wire
from memstream.errors import NotFound, Unavailable
from memstream_workers.api.dependencies import Services
from memstream_workers.api.mem0.filters import Filter
from memstream_workers.api.mem0.shapes import locate
from memstream_workers.domain.identity import Scope, memory_key
from memstream_workers.domain.memory import Memory
from memstream_workers.ranking.listing import ListQuery
from memstream_workers.ranking.query import Query
from memstream_workers.services.caller import Caller, Level
from memstream_workers.services.read import present
from memstream_workers.services.write.forgetting import HIDDEN_TOO


async def scopes(api: Services, caller: Caller, wanted: Filter, level: Level) -> list[Scope]:
    caller.require(level)
    names = wanted.scopes
    if names is None:
        names = frozenset(each.scope for each in await api.scope_stats.in_use(caller))
    return [caller.scope(name, level) for name in sorted(names) if wanted.may_match(name)]


async def matching(
    api: Services, scope: Scope, wanted: Filter, *, hidden_too: bool = False
) -> list[Memory]:
    query = Query("", time.time(), layers=["episode"], where=wanted.within(scope.name))
    listing = ListQuery(replace(query, clock=HIDDEN_TOO) if hidden_too else query)
    found, status = await api.recall.read([scope], None, lambda indexes: listing.of(indexes[0]))
    require_whole(status)
    return found


async def by_ids(
    api: Services, scope: Scope, ids: Sequence[str], after: str | None = None
) -> list[wire.Memory]:
    """Those that exist."""
    found, status = await api.recall.by_keys(scope, list(map(memory_key, ids)), after)
    if len(found) < len(ids):
        require_whole(status)
    return [present.memory(scope, each) for each in found if each.header.layer == "episode"]


async def one(api: Services, caller: Caller, memory_id: str, level: Level) -> wire.Memory:
    name, id_ = locate(memory_id)
    if not (found := await by_ids(api, caller.scope(name, level), [id_])):
        raise NotFound(f"no memory has the id {memory_id[:200]}")
    return found[0]


def require_whole(status: wire.Read) -> None:
    if status.partial:
        raise Unavailable(f"some memories cannot be read now: {status.warnings[0]}")
