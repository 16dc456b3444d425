"""Listing what spoken requests to forget have hidden, and bringing it back or erasing it."""

import time
from collections import Counter
from collections.abc import Sequence

from more_itertools import chunked, map_reduce

from memstream import wire
from memstream.errors import InvalidInput, NotFound, Unavailable
from memstream.hidden import MAX_LISTED, BroughtBack, HiddenPage, ReviewRequest, SpokenRequest
from memstream.times import from_epoch
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import UNSEARCHED, Memory
from memstream_workers.domain.policy import in_segments
from memstream_workers.domain.records import BringBack
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.admin.backup.export import bodies, require_whole
from memstream_workers.services.caller import Caller
from memstream_workers.services.notes.snapshot import read_notes
from memstream_workers.services.read import present
from memstream_workers.services.read.recall import Recall
from memstream_workers.services.write.forgetting import forget

_PER_RECORD = 500
_UNKNOWN = "no request with this id hides anything in the scope"


async def list_hidden(scopes: ScopeCache, scope: Scope, limit: int, page: str | None) -> HiddenPage:
    if page is not None and not (page.isascii() and page.isdigit() and len(page) < 10):
        raise InvalidInput("page: is not the `next` of any page")
    start, hidden = int(page or 0), await scopes.state(scope, _by_request)
    names = sorted(hidden, key=lambda name: max(s.header.order for s in hidden[name]), reverse=True)
    requests = []
    for name in names[start : start + limit]:
        listed = [stored for stored in hidden[name] if stored.header.layer != UNSEARCHED]
        latest = sorted(listed, key=lambda s: (s.header.key == name, s.header.order))[-MAX_LISTED:]
        if memories := await _read(scopes, scope, latest):
            asking = next((each for each in memories if each.header.key == name), None)
            requests.append(
                SpokenRequest(
                    id=name,
                    time=from_epoch((asking or memories[-1]).time),
                    text=asking.content.text if asking else None,
                    memories=[present.memory(scope, memory) for memory in memories],
                    **_counts(listed),
                )
            )
    return HiddenPage(
        requests=requests, next=str(start + limit) if len(names) > start + limit else None
    )


async def bring_back(scopes: ScopeCache, log: Submitter, scope: Scope, name: str) -> BroughtBack:
    hidden = await _hidden_by(scopes, scope, name)
    hidden.sort(key=lambda stored: (stored.header.layer != "episode", stored.header.order))
    sessions = {each.content.session for each in await _read(scopes, scope, hidden)}
    summaries = (await read_notes(scopes, scope)).summaries
    stale = [summary.header.key for summary in summaries if summary.content.session in sessions]
    runs = chunked((stored.header.key for stored in hidden), _PER_RECORD)
    records = [BringBack.of(scope, time.time(), request=name, keys=keys) for keys in runs]
    for keys in chunked(stale, wire.MAX_IDS):
        records.append(BringBack.of(scope, time.time(), request=name, keys=[], removals=keys))
    await log.submit(*records)
    if name in await scopes.state(scope, _by_request):
        raise Unavailable("some of it is in a cold segment that cannot be read now; try again")
    return BroughtBack(**_counts(hidden))


async def erase(
    recall: Recall, scopes: ScopeCache, caller: Caller, request: ReviewRequest
) -> wire.Forgotten:
    scope = caller.scope(request.scope, "write")
    hidden = await _hidden_by(scopes, scope, request.id)
    ids = [memory.content.id for memory in await _read(scopes, scope, hidden)]
    if not ids:
        raise NotFound(_UNKNOWN)
    results = [
        await forget(recall, caller, wire.ForgetRequest(scope=request.scope, ids=some))
        for some in chunked(ids, wire.MAX_IDS)
    ]
    pending = any(result.pending for result in results)
    return results[-1].model_copy(update={"pending": pending, **_counts(hidden)})


def _by_request(state: ScopeState) -> dict[str, list[Stored]]:
    require_whole(state)
    now = time.time()
    held = filter(None, (state.held(key, now) for key in state.hidden))
    return map_reduce(held, lambda stored: state.hidden[stored.header.key])


async def _hidden_by(scopes: ScopeCache, scope: Scope, name: str) -> list[Stored]:
    if found := (await scopes.state(scope, _by_request)).get(name):
        return found
    raise NotFound(_UNKNOWN)


async def _read(scopes: ScopeCache, scope: Scope, wanted: Sequence[Stored]) -> list[Memory]:
    """Oldest first."""
    tiers = {stored.header.key: stored.tier for stored in wanted}
    found = [
        Memory(header, content, tier=tiers[header.key])
        for run in in_segments(wanted)
        for header, content, _ in await bodies(scopes, scope, run, deep=False)
    ]
    return sorted(found, key=lambda memory: memory.place)


def _counts(hidden: Sequence[Stored]) -> dict[str, int]:
    layers = Counter(stored.header.layer for stored in hidden)
    return {"episodes": layers["episode"], "notes": layers["note"]}
