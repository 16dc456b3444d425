"""How far a scope's erasure has come, and where its bytes may remain."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from memstream.curating import Erasure, Remains
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import UNSEARCHED
from memstream_workers.domain.policy import UNCHECKED, last_to_erase
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.state import ScopeState
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.submitter import Submitter

_NEXT_PASS = "the next tiering pass, which `memstream tier` runs now"


@dataclass(frozen=True)
class Erasures:
    directory: Directory
    scopes: ScopeCache
    submitter: Submitter
    out_of_reach: Callable[[str], list[Remains]]
    """The places that hold a tenant's data, in which memstream can neither look nor delete."""

    async def of(self, scope: Scope) -> Erasure:
        behind = not await self.submitter.caught_up_with(scope)
        scope_meta = await self.directory.scope_meta(scope) or ScopeMetadata(scope.tenant, "")

        def survey(state: ScopeState) -> Erasure:
            now = time.time()
            pending = list(_pending(state, scope_meta, now))
            if behind:
                pending.append(Remains(where="the log", until="ingest has applied it"))
            expired = (s.header for s in state.memories.values() if s.header.expired(now))
            hidden = (state.held(key, now) for key in state.hidden)
            return Erasure(
                scope=scope.name,
                known=bool(scope_meta.memories or state.forgotten),
                complete=not pending,
                memories=scope_meta.memories - sum(h.layer in ("episode", "note") for h in expired),
                hidden=sum(s.header.layer != UNSEARCHED for s in hidden if s),
                name_stored=bool(scope_meta.scope),
                pending=pending,
                may_remain=self.out_of_reach(scope.tenant),
            )

        return await self.scopes.state(scope, survey)


def _pending(state: ScopeState, scope_meta: ScopeMetadata, now: float) -> Iterator[Remains]:
    expired = any(stored.header.expired(now) for stored in state.memories.values())
    # A forget by filter that could not read every memory has more to remove.
    unfinished = state.value_of(UNCHECKED)
    if not (expired or unfinished or last_to_erase(state) > scope_meta.erased_through):
        return
    yield Remains(where="Milvus, the archive and the log", until=_NEXT_PASS)
    if state.unreadable:
        until = "they can be read, or `memstream verify --abandon` gives them up"
        yield Remains(where=f"{len(state.unreadable)} unreadable cold segments", until=until)
    elif state.catalogue:
        yield Remains(where="cold segments", until=_NEXT_PASS)
