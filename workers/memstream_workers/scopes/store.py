"""Reading a scope from both tiers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from more_itertools import map_reduce

from memstream.errors import Unavailable
from memstream_workers.domain import rows
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory, PackedMemory
from memstream_workers.domain.rows import Row
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.stores.cold.segments import ColdStore, Damaged
from memstream_workers.stores.hot.store import HotStore
from memstream_workers.support.turns import give_way


@dataclass(frozen=True)
class Store:
    """Every method blocks, and raises Unavailable if Milvus does not answer.

    A segment that cannot be read fails nothing: it is named in the state's `unreadable`.
    """

    hot: HotStore
    cold: ColdStore

    def load(self, scope: Scope) -> ScopeState:
        return self.load_all([scope], self.hot.moment())[scope]

    def load_all(self, scopes: Collection[Scope], since: int) -> dict[Scope, ScopeState]:
        """Load several scopes with as few reads as one takes. `since` is a `HotStore.moment`."""
        hot, states = self.hot, {scope.key: ScopeState(scope) for scope in scopes}
        for table in (hot.rows, hot.deep) if hot.has_deep() else (hot.rows,):
            found, torn = table.scan_scopes(states, bodies=False, since=since)
            for key, own in map_reduce(found, lambda row: row.key[:32]).items():
                self._offer(states[key], own)
            for key in torn:
                states[key[:32]].garbage.add(key)
        return {state.scope: state for state in states.values()}

    def catch_up(self, state: ScopeState, keys: Collection[str]) -> bool:
        """Add the announced rows' headers. False if one is gone, and nothing accounts for that."""
        wanted = [key for key in keys if key[32] != rows.DEEP]
        found = self.hot.rows.get(wanted, bodies=False) if wanted else []
        self._offer(state, found)
        self._offer(state, [Row(key, "") for key in keys if key[32] == rows.DEEP])
        missing = set(wanted) - {row.key for row in found}
        return all(superseded(state, rows.parse_key(key)) for key in missing)

    def _offer(self, state: ScopeState, found: Iterable[Row]) -> None:
        retired, uses = [], []
        for row in found:
            give_way()
            match row.key[32]:
                case rows.MEMORY:
                    state.offer_memory(Stored(rows.read_header(row.meta), row.key))
                case rows.DEEP:
                    state.offer_deep(row.key)
                case rows.USE:
                    uses.append(row)
                case rows.TOMBSTONE:
                    state.offer_tombstone(rows.read_tombstone(row.meta))
                case rows.DOCUMENT:
                    state.offer_document(row.key, rows.read_document(row.meta))
                case rows.SEGMENT:
                    listing = rows.read_listing(row.meta)
                    # A segment's successor is read first, so that no memory is ever absent.
                    if listing.retired and state.live_rows.get(listing.name):
                        retired.append((row.key, listing))
                    else:
                        state.offer_listing(row.key, listing)
        for row in uses:
            state.offer_use(row.key, rows.read_use(row.meta))
        self.read_segments(state)
        for key, listing in retired:
            state.offer_listing(key, listing)

    def read_segments(self, state: ScopeState) -> None:
        """Read the catalogued segments that the state does not hold yet."""
        for listing in state.segments():
            if listing.name in state.live_rows:
                continue
            try:
                segment = self.cold.read(state.scope.key, listing.name)
            except (Damaged, Unavailable) as error:
                state.unreadable[listing.name] = str(error)
            else:
                state.offer_segment(segment.name, segment.entries())

    def read(
        self,
        scope: Scope,
        wanted: Sequence[Stored],
        *,
        deep: bool = False,
        damaged: dict[str, str] | None = None,
    ) -> list[PackedMemory]:
        """The bodies of these memories, in order, without those that have moved or gone since.

        Raises Unavailable if the bucket does not answer either. A damaged segment's memories are
        left out, and it is named in `damaged`.
        """
        hot = [stored.row for stored in wanted if stored.row is not None]
        contents = {
            rows.parse_key(row.key).name: rows.read_content(row.body)
            for row in (self.hot.rows.get(hot) if hot else [])
        }
        vectors: dict[str, bytes | None] = {}
        for name in {stored.segment for stored in wanted if stored.segment is not None}:
            keys = {stored.header.key for stored in wanted if stored.segment == name}
            try:
                segment = self.cold.read(scope.key, name)
            except Damaged as error:
                if damaged is not None:
                    damaged[name] = str(error)
                continue
            indices = [n for n, header in enumerate(segment.headers()) if header.key in keys]
            for header, content, packed in segment.rows(indices):
                contents[header.key], vectors[header.key] = content, packed
        deep_rows = [stored.deep_row for stored in wanted if deep and stored.deep_row is not None]
        for row in self.hot.deep.get(deep_rows) if deep_rows else []:
            vectors[rows.parse_key(row.key).name] = rows.deep_of(row)
        return [
            PackedMemory(stored.header, contents[key], vectors.get(key))
            for stored in wanted
            if (key := stored.header.key) in contents
        ]

    def memories(self, scope: Scope, wanted: Sequence[Stored]) -> list[Memory]:
        """As `read`, without vectors."""
        tiers = {stored.header.key: stored.tier for stored in wanted}
        return [Memory(h, c, None, tiers[h.key]) for h, c, _ in self.read(scope, wanted)]


def superseded(state: ScopeState, key: rows.RowKey) -> bool:
    """Whether the state holds a later row, which explains why this one is gone."""
    if key.type == rows.MEMORY:
        stored, tombstone = state.memories.get(key.name), state.forgotten.get(key.name)
        if stored is not None and stored.header.position >= key.position:
            return True
        return tombstone is not None and tombstone.position >= key.position
    if key.type == rows.USE:
        return True  # The row that replaced it is announced too, and includes the use.
    if key.type == rows.SEGMENT:
        return key.name in state.catalogue and state.catalogue[key.name].value.retired
    return key.type == rows.DOCUMENT and any(
        rows.document_name(name) == key.name and entry.value.position >= key.position
        for name, entry in state.documents.items()
    )
