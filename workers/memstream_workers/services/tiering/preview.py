"""What a tiering pass would do, worked out without writing anything."""

import asyncio
import copy
import time
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from memstream.lifecycle import MAX_MOVES, Move, TierReport
from memstream_workers.domain import importance
from memstream_workers.domain.due import awaits_review
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.policy import Policy, in_segments, last_to_erase, to_rewrite
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.services.tiering.review import new_noise


async def preview(
    scopes: ScopeCache, policy: Policy, due: Sequence[tuple[Scope, ScopeMetadata]]
) -> TierReport:
    counts: Counter[str] = Counter()
    moves: list[Move] = []
    for scope, scope_meta in due:
        noise = (await new_noise(scopes, scope))[0] if awaits_review(scope_meta) else []
        listed = await asyncio.to_thread(scopes.store.cold.names, scope.key)
        marked = {memory.header.key for memory in noise}
        plan = partial(_plan, policy, scope_meta, marked, listed, counts)
        moving = (await scopes.state(scope, plan))[: MAX_MOVES - len(moves)]
        moves += await asyncio.to_thread(_named, scopes, scope, moving)
    return TierReport.model_validate({**counts, "moves": moves})


def _plan(
    policy: Policy,
    scope_meta: ScopeMetadata,
    noise: Collection[str],
    listed: Sequence[str],
    counts: Counter[str],
    state: ScopeState,
) -> list[tuple[Stored, str]]:
    now, after = time.time(), copy.copy(state)
    after.memories = state.memories | {
        key: Stored(replace(stored.header, importance=importance.NOISE), stored.row, stored.segment)
        for key in noise
        if (stored := state.memories.get(key))
    }
    expired = [stored for stored in state.memories.values() if stored.header.expired(now)]
    after.live_rows = dict(Counter(state.live_rows) - Counter(s.segment or "" for s in expired))
    erase_through = scope_meta.position if expired else last_to_erase(state)
    pending = erase_through if expired or erase_through > scope_meta.erased_through else 0
    demotions = policy.demotions(after, now)
    counts.update(
        scopes=1,
        demoted=len(demotions),
        expired=len(expired),
        noise=len(noise),
        compacted=len(to_rewrite(after, pending, fold_vectors=not state.unrefined)),
        orphans=sum(name not in state.catalogue for name in listed),
    )
    return [(stored, "expired") for stored in expired] + demotions


def _named(scopes: ScopeCache, scope: Scope, moving: list[tuple[Stored, str]]) -> list[Move]:
    """Reads the memories for their ids, since a header holds only the id's hash."""
    reasons = {stored.header.key: reason for stored, reason in moving}
    return [
        Move(
            scope=scope.name,
            id=content.id,
            to="removed" if reasons[header.key] == "expired" else "cold",
            reason=reasons[header.key],
        )
        for run in in_segments(stored for stored, _ in moving)
        for header, content, _ in scopes.store.read(scope, run)
    ]
