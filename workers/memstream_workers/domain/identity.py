"""The hashes that stand in for users' text in every key, filter and path."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import orjson

DEFAULT_TENANT = "default"


def digest(data: bytes, size: int = 16) -> str:
    return hashlib.blake2b(data, digest_size=size).hexdigest()


@dataclass(frozen=True, slots=True)
class Scope:
    """Whose memory: a tenant and its name for the scope."""

    tenant: str
    name: str
    by: str | None = field(default=None, compare=False)
    """The id of the API key that named it, which the records that are made of it carry."""
    key: str = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", digest(orjson.dumps([self.tenant, self.name])))

    @classmethod
    def nameless(cls, key: str, tenant: str = "") -> "Scope":
        """For reading and writing rows, which need the key alone. No record can be of it."""
        scope = cls(tenant, "")
        object.__setattr__(scope, "key", key)
        return scope


def slot(scope_key: str, slots: int) -> int:
    """Which of `slots` log partitions or storage buckets holds a scope."""
    return int(scope_key[:8], 16) % slots


def memory_key(memory_id: str) -> str:
    """A memory's identity within its scope."""
    return digest(memory_id.encode(), 12)


def part_id(key: str, content_digest: str) -> str:
    """The id of what a request to forget cut out of the episode with this key and digest."""
    return "part-" + digest(f"{key} {content_digest}".encode(), 10)


def tags(session: str | None, actor: str | None, metadata: Mapping[str, Any]) -> tuple[str, ...]:
    """What a forget can select a memory by. It matches when its own tags are a subset."""
    named = _named_tags(session, actor)
    if not metadata:
        return named
    return named + tuple(_tag("metadata", name, value) for name, value in metadata.items())


@lru_cache(maxsize=4096)
def _named_tags(session: str | None, actor: str | None) -> tuple[str, ...]:
    pairs = (("session", session), ("actor", actor))
    return tuple(_tag(name, value) for name, value in pairs if value is not None)


def _tag(*parts: Any) -> str:
    return digest(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), 8)
