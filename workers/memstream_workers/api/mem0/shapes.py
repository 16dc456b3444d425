"""How Mem0's entities, ids and memories correspond to our scopes and episodes."""

import base64
import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

import orjson
from pydantic import TypeAdapter

from memstream import wire
from memstream.errors import InvalidInput, NotFound
from memstream.events import Name
from memstream_workers.domain.memory import Content

Json = dict[str, Any]
T = TypeVar("T")

ENTITIES = ("user_id", "agent_id", "app_id", "run_id")
ANY = "*"

# What an episode has no field for is kept in its metadata, so it goes when the episode does.
APP, EDITS = "mem0.app_id", "mem0.edits"
_MAX_EDITS = 20
_MAX_EDITS_BYTES = 32 * 1024

_PREFIXES = {"agent_id": "mem0-agent:", "app_id": "mem0-app:", "run_id": "mem0-run:"}
_MEMORY_ID = TypeAdapter(tuple[Name, Name])


def scope_of(named: Mapping[str, str]) -> str:
    """The user's name. Without a user, the agent, app or run gets a scope that no user can have."""
    if ANY in named.values():
        raise InvalidInput(f"{ANY} stands for anyone, and cannot be an id")
    if (user := named.get("user_id")) is not None:
        if owner_of(user)[0] != "user_id":
            raise InvalidInput(f"user_id: may not start with {', '.join(_PREFIXES.values())}")
        return user
    for entity, prefix in _PREFIXES.items():
        if entity in named:
            return prefix + named[entity]
    raise InvalidInput(f"give at least one of {', '.join(ENTITIES)}")


def owner_of(scope: str) -> tuple[str, str]:
    for entity, prefix in _PREFIXES.items():
        if scope.startswith(prefix):
            return entity, scope.removeprefix(prefix)
    return "user_id", scope


def user_of(scope: str) -> str | None:
    return scope if owner_of(scope)[0] == "user_id" else None


def token(*parts: str | int) -> str:
    """Mem0's clients send an id alone, so it holds the scope. Only the key gives the tenant."""
    return base64.urlsafe_b64encode(orjson.dumps(parts)).decode().rstrip("=")


def parts_of(text: str, shape: TypeAdapter[T], missing: str) -> T:
    try:
        return shape.validate_json(base64.urlsafe_b64decode(text + "=="))
    except ValueError:
        raise NotFound(missing) from None


def locate(memory_id: str) -> tuple[str, str]:
    """Its scope, and its id there."""
    return parts_of(
        memory_id, _MEMORY_ID, "no memory has this id; Mem0's own ids do not carry over"
    )


def fields_of(scope: str, memory: wire.Memory | Content, time: datetime) -> Json:
    """What filters test, and replies show."""
    edits, created = _edits(memory.metadata), time.isoformat()
    return {
        "id": token(scope, memory.id),
        "memory": memory.text,
        "user_id": user_of(scope),
        "agent_id": memory.agent,
        "app_id": memory.metadata.get(APP),
        "run_id": memory.session,
        "actor_id": memory.actor,
        "metadata": {k: value for k, value in memory.metadata.items() if k not in (APP, EDITS)},
        "created_at": created,
        "updated_at": edits[-1].get("at") if edits else created,
    }


def shown(memory: wire.Memory) -> Json:
    categories = memory.metadata.get("categories")
    return fields_of(memory.scope, memory, memory.time) | {
        "hash": hashlib.md5(memory.text.encode(), usedforsecurity=False).hexdigest(),
        "role": memory.role,
        "categories": categories if isinstance(categories, list) else [],
        "expiration_date": memory.expires and memory.expires.date().isoformat(),
    }


def edited_metadata(old: wire.Memory, given: Json | None) -> Json:
    """With the text that is being replaced, for as many edits as fit."""
    kept = old.metadata if given is None else own(given)
    app = {APP: old.metadata[APP]} if APP in old.metadata else {}
    edits = [*_edits(old.metadata), {"at": datetime.now(UTC).isoformat(), "was": old.text}]
    edits = edits[-_MAX_EDITS:]
    for edit in edits:
        if len(orjson.dumps(edits)) > _MAX_EDITS_BYTES:
            edit["was"] = None
    return kept | app | {EDITS: edits}


def own(metadata: Json) -> Json:
    if APP in metadata or EDITS in metadata:
        raise InvalidInput(f"metadata: {APP} and {EDITS} are reserved")
    return metadata


def history(memory: wire.Memory) -> list[Json]:
    """Oldest first."""
    now, edits = shown(memory), _edits(memory.metadata)
    texts = [None, *(edit.get("was") for edit in edits), memory.text]
    times = [now["created_at"], *(edit.get("at") for edit in edits)]
    return [
        {
            "id": f"{now['id']}.{number}",
            "memory_id": now["id"],
            "event": "UPDATE" if number else "ADD",
            "old_memory": texts[number],
            "new_memory": texts[number + 1],
            "input": [],
            "created_at": at,
            "updated_at": at,
            **{name: now[name] for name in ("user_id", "metadata", "categories")},
        }
        for number, at in enumerate(times)
    ]


def _edits(metadata: Json) -> list[Json]:
    """Our own API can write any metadata."""
    edits = metadata.get(EDITS)
    return [dict(e) for e in edits if isinstance(e, dict)] if isinstance(edits, list) else []
