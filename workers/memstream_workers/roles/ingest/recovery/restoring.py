"""Putting the archive's rows into Milvus."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from more_itertools import chunked, constrained_batches
from msgspec.structs import replace

from memstream_workers.apply.edit import ApplyRules, Edit
from memstream_workers.domain import rows
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.positions import Progress
from memstream_workers.domain.rows import Row, ScopeMetadata
from memstream_workers.domain.state import ScopeState
from memstream_workers.roles.ingest.owned import OwnedScope
from memstream_workers.scopes.archive.leaf import Leaf
from memstream_workers.scopes.archive.merging import Merge
from memstream_workers.scopes.store import Store, superseded
from memstream_workers.stores.cold.archive import Object, chars_of

OnProgress = Callable[[float], None]
"""Takes the share of the work that is done."""

_THREADS = 4
_CALL_CHARS = 2 << 20
_SCOPES_AT_ONCE = 1000


def metadata_after(edit: Edit, before: ScopeMetadata) -> ScopeMetadata:
    """It is worked out anew, because the deep vectors are gone and segments may be."""
    state = edit.state
    named = Scope(before.tenant, before.scope)
    state.scope = named if before.scope else Scope.nameless(state.scope.key, before.tenant)
    owned = OwnedScope(state, before)
    progress = Progress(max(edit.position, before.position), before.log_time, before.epoch_time)
    owned.close_batch(edit, progress, edit.rules.policy, edit.rules.model)
    return owned.scope_meta


@dataclass
class Restoring:
    """Every method blocks. A scope's metadata is written last, so a second run skips its rows."""

    store: Store
    rules: ApplyRules
    written: int = 0
    """Rows."""
    unreadable: list[str] = field(default_factory=list)
    """Why, for each cold segment that is."""

    def run(self, objects: Sequence[Object], on_progress: OnProgress) -> None:
        leaves = list(Merge(self.store.cold).leaves(objects, everything=True))
        total, done = sum(each.size for leaf in leaves for each in leaf), 0
        with ThreadPoolExecutor(_THREADS) as writers, ThreadPoolExecutor(2) as readers:
            jobs = readers.map(lambda leaf: self._restore(leaf, writers), leaves)
            for leaf, written in zip(leaves, jobs, strict=True):
                self.written += written
                done += sum(each.size for each in leaf)
                on_progress(done / total)

    def _restore(self, objects: Sequence[Object], writers: ThreadPoolExecutor) -> int:
        hot, leaf = self.store.hot, Leaf(self.store.cold, objects, whole=True)
        known = hot.scope_metas(leaf.states)
        held, changed, written = self._load(known), set[str](), 0
        missing = (row for row in leaf.current() if not _holds(held.get(row.key[:32]), row.key))
        calls: list[Future[None]] = []
        for some in constrained_batches(missing, _CALL_CHARS, get_len=chars_of, strict=False):
            calls.append(writers.submit(hot.rows.upsert, some))
            changed.update(row.key[:32] for row in some)
            written += len(some)
            if len(calls) > _THREADS:
                calls.pop(0).result()
        for call in calls:
            call.result()
        states = leaf.states | held | self._load(changed & known.keys())
        hot.put_scope_metas(dict(self._scope_metas(states, leaf.scope_metas, known, changed)))
        self.unreadable += [why for state in states.values() for why in state.unreadable.values()]
        return written

    def _load(self, scope_keys: Iterable[str]) -> dict[str, ScopeState]:
        states: dict[str, ScopeState] = {}
        for some in chunked(scope_keys, _SCOPES_AT_ONCE):
            # Scopes are equal if their tenants and names are.
            scopes = [Scope.nameless(key, tenant=key) for key in some]
            found = self.store.load_all(scopes, self.store.hot.moment())
            states |= {scope.key: state for scope, state in found.items()}
        return states

    def _scope_metas(
        self,
        states: Mapping[str, ScopeState],
        archived: Mapping[str, ScopeMetadata],
        known: Mapping[str, ScopeMetadata],
        changed: set[str],
    ) -> Iterator[tuple[str, ScopeMetadata]]:
        for key, state in states.items():
            before, old = archived.get(key) or ScopeMetadata("", ""), known.get(key)
            if old is not None:
                if old.position >= before.position and key not in changed:
                    continue
                # An older Milvus may hold what has since been forgotten.
                before = replace(max(old, before, key=lambda m: m.position), erased_through=0)
            yield key, metadata_after(Edit(state, self.rules), before)

    def withhold(self, lost: Iterable[Row]) -> int:
        """Of these rows, which are lost, count the memories that nothing later makes up for.

        Their earlier versions are removed, since they would pass for current.
        """
        latest: dict[str, dict[str, int]] = {}
        for row in lost:
            key, own = rows.parse_key(row.key), latest.setdefault(row.key[:32], {})
            own[key.name] = max(key.position, own.get(key.name, 0))
        count, hot = 0, self.store.hot
        for scope_key, own in latest.items():
            edit = Edit(state := self.store.load(Scope.nameless(scope_key)), self.rules)
            for name, position in own.items():
                if not superseded(state, rows.RowKey(rows.MEMORY, name, position)):
                    count += 1
                    if name in state.memories:
                        edit.position = position
                        edit.remove([name])
            if edit.rows:
                before = hot.scope_metas([scope_key]).get(scope_key) or ScopeMetadata("", "")
                hot.rows.upsert(edit.rows.values())
                hot.put_scope_metas(
                    {scope_key: metadata_after(edit, replace(before, erased_through=0))}
                )
        return count


def _holds(state: ScopeState | None, row_key: str) -> bool:
    """Whether Milvus has the row already, or something that supersedes it."""
    if state is None:
        return False
    key = rows.parse_key(row_key)
    if key.type == rows.USE:
        return key.name in state.memories and state.memories[key.name].last_change >= key.position
    if key.type == rows.SEGMENT and key.name in state.catalogue:
        return rows.parse_key(state.catalogue[key.name].row).position >= key.position
    return row_key in state.tombstones or superseded(state, key)
