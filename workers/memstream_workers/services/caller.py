"""Who is calling, and what they may touch."""

from dataclasses import dataclass
from typing import Literal

from memstream.errors import Denied
from memstream_workers.domain.identity import DEFAULT_TENANT, Scope

Level = Literal["read", "write", "admin"]
_RANKS = {"read": 0, "write": 1, "admin": 2}


@dataclass(frozen=True, slots=True)
class Caller:
    tenant: str = DEFAULT_TENANT
    level: Level = "admin"
    scopes: frozenset[str] | None = None
    """None if the caller may use all of the tenant's scopes."""
    key_id: str | None = None
    """None if the server asks for no key."""

    def require(self, level: Level) -> None:
        if _RANKS[self.level] < _RANKS[level]:
            raise Denied(f"this needs {level} access, and the key has {self.level} access")

    def sees(self, tenant: str, name: str) -> bool:
        return tenant == self.tenant and (self.scopes is None or name in self.scopes)

    def scope(self, name: str, level: Level) -> Scope:
        """The only way from a name in a request to a scope. Raises Denied."""
        self.require(level)
        if not self.sees(self.tenant, name):
            raise Denied("the key is limited to other scopes")
        return Scope(self.tenant, name, self.key_id)
