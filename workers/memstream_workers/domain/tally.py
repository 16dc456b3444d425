"""Sums over many scopes' metadata. This is a stored format."""

from collections.abc import Iterable

from msgspec import Struct

from memstream_workers.domain.due import undreamt
from memstream_workers.domain.rows import ScopeMetadata


class Tally(Struct, frozen=True, omit_defaults=True, gc=False):
    scopes: int = 0
    """Those that hold anything."""
    hot: int = 0
    cold: int = 0
    notes: int = 0
    hot_bytes: int = 0
    cold_bytes: int = 0
    provisional: int = 0
    """Scopes with episodes that only the fallback has dreamt."""
    refined: dict[str, int] = {}
    """How many memories have deep vectors, by model."""

    @classmethod
    def of(cls, scope_meta: ScopeMetadata) -> "Tally":
        refined = scope_meta.memories - scope_meta.unrefined
        return cls(
            int(scope_meta.memories > 0),
            scope_meta.hot,
            scope_meta.cold,
            scope_meta.notes,
            scope_meta.hot_bytes,
            scope_meta.cold_bytes,
            int(scope_meta.memories > 0 and undreamt(scope_meta).provisional),
            {scope_meta.model: refined} if scope_meta.model and refined else {},
        )

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for each in tallies:
            total = total.plus(each)
        return total

    def plus(self, other: "Tally", times: int = 1) -> "Tally":
        refined = dict(self.refined)
        for model, count in other.refined.items():
            refined[model] = refined.get(model, 0) + times * count
            if not refined[model]:
                del refined[model]
        return Tally(
            self.scopes + times * other.scopes,
            self.hot + times * other.hot,
            self.cold + times * other.cold,
            self.notes + times * other.notes,
            self.hot_bytes + times * other.hot_bytes,
            self.cold_bytes + times * other.cold_bytes,
            self.provisional + times * other.provisional,
            refined,
        )

    def unrefined_for(self, model: str | None) -> int:
        if model is None:
            return 0
        return self.hot + self.cold + self.notes - self.refined.get(model, 0)


class Account(Struct, frozen=True, omit_defaults=True):
    """The running tally of one log partition's scopes: of all of them, or of one tenant's."""

    partition: int
    tally: Tally = Tally()
    latest: str = ""
    """The key of the scope that has `position`."""
    position: int = 0
    """The highest of any of the scopes."""
