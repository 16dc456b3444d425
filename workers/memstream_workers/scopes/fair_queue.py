"""The order in which refine and dreaming take up scopes."""

from collections import OrderedDict
from dataclasses import dataclass, field

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.priority import Priority

_MOST_PASSES = 7
"""After a priority has been passed over this often it has a turn, so that none starves."""


@dataclass(slots=True)
class _Level:
    tenants: OrderedDict[str, OrderedDict[Scope, None]] = field(default_factory=OrderedDict)
    passes: int = 0


class FairQueue:
    """The highest priority goes first. Within it tenants take turns, as do each one's scopes."""

    def __init__(self) -> None:
        self._levels = {priority: _Level() for priority in Priority}
        self._priorities: dict[Scope, Priority] = {}

    def __len__(self) -> int:
        return len(self._priorities)

    def put(self, scope: Scope, priority: Priority) -> None:
        """A scope that is waiting at this priority already keeps its place."""
        if self._priorities.get(scope) == priority:
            return
        if scope in self._priorities:
            self._remove(scope)
        self._priorities[scope] = priority
        self._levels[priority].tenants.setdefault(scope.tenant, OrderedDict())[scope] = None

    def pop(self) -> Scope:
        """It must not be empty."""
        waiting = [level for level in self._levels.values() if level.tenants]
        chosen = next((level for level in waiting if level.passes >= _MOST_PASSES), waiting[0])
        for level in self._levels.values():
            level.passes = level.passes + 1 if level.tenants and level is not chosen else 0
        tenant, scopes = next(iter(chosen.tenants.items()))
        chosen.tenants.move_to_end(tenant)
        self._remove(scope := next(iter(scopes)))
        return scope

    def _remove(self, scope: Scope) -> None:
        tenants = self._levels[self._priorities.pop(scope)].tenants
        del tenants[scope.tenant][scope]
        if not tenants[scope.tenant]:
            del tenants[scope.tenant]
