"""Mem0's filters: which scopes they can match, and which memories there."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson

from memstream.errors import InvalidInput
from memstream.events import MAX_NAME_BYTES, whole_number_as_text
from memstream.times import from_epoch
from memstream_workers.api.mem0.shapes import ANY, ENTITIES, Json, fields_of, scope_of, user_of
from memstream_workers.domain.filters import condition_of
from memstream_workers.domain.memory import Memory

_Test = Callable[[Json], bool]

_ALIASES = {"memory_ids": "id", "text": "memory", "keywords": "memory", "timestamp": "created_at"}
_FIELDS = (*ENTITIES, "actor_id", "created_at", "updated_at", "metadata", "memory_ids", "keywords")


@dataclass(frozen=True)
class Filter:
    holds: _Test
    fields: frozenset[str]
    """Those that it tests."""
    scopes: frozenset[str] | None = None
    """The only ones that it can match. None if it does not name its users."""
    anchored: bool = False
    """Whatever it matches belongs to an entity that it names."""
    userless: bool = False
    """Whatever it matches has no user."""

    def may_match(self, scope: str) -> bool:
        if self.fields == {"user_id"}:
            return self.holds({"user_id": user_of(scope)})
        return not (self.userless and user_of(scope))

    def within(self, scope: str) -> Callable[[Memory], bool] | None:
        """For a scope that it may match. None if it takes all of it."""
        if self.fields == {"user_id"}:
            return None
        return lambda memory: self.holds(fields_of(scope, memory.content, from_epoch(memory.time)))


def read_filters(conditions: list[Json]) -> Filter:
    try:
        orjson.dumps(conditions)
    except TypeError as error:
        raise InvalidInput(f"filters: {error}") from None
    found = _all([_read(each) for each in conditions])
    if found.fields.isdisjoint(ENTITIES):
        raise InvalidInput(f"filters: must name at least one of {', '.join(ENTITIES)}")
    return found


def _read(filters: object) -> Filter:
    # An empty one would match everything.
    if not isinstance(filters, dict) or not filters:
        raise InvalidInput("filters: each must be an object, and none may be empty")
    return _all([_entry(name, operand) for name, operand in filters.items()])


def _entry(name: str, operand: Any) -> Filter:
    if (join := name.upper()) in ("AND", "OR", "NOT"):
        parts = [_read(each) for each in (operand if isinstance(operand, list) else [operand])]
        if not parts:
            raise InvalidInput(f"filters: {join} may not be empty")
        if join == "AND":
            return _all(parts)
        either = _any(parts)
        return either if join == "OR" else Filter(lambda f: not either.holds(f), either.fields)
    if name.startswith("metadata."):
        name, operand = "metadata", {name.removeprefix("metadata."): operand}
    if name not in (*_FIELDS, *_ALIASES, "id"):
        raise InvalidInput(
            f"filters: memstream does not support {name[:60]!r}; use {', '.join(_FIELDS)}"
        )
    if name == "metadata":
        if not isinstance(operand, dict) or not operand:
            raise InvalidInput("filters: metadata takes an object, which may not be empty")
        tests = [_test(key, value) for key, value in operand.items()]
        return Filter(lambda f: all(test(f["metadata"]) for test in tests), frozenset([name]))
    if name == "keywords" and isinstance(operand, str):
        operand = {"icontains": operand}
    return _field(_ALIASES.get(name, name), operand)


def _field(name: str, operand: Any) -> Filter:
    operand = _as_text({"in": operand} if isinstance(operand, list) else operand)
    test, fields = _test(name, operand), frozenset([name])
    asked = operand if isinstance(operand, dict) else {"eq": operand}
    named = [asked["eq"]] if "eq" in asked else asked.get("in")
    if name not in ENTITIES or not isinstance(named, list) or ANY in named:
        return Filter(test, fields)
    if not all(
        isinstance(each, str) and 0 < len(each.encode()) <= MAX_NAME_BYTES for each in named
    ):
        if operand is not None:
            raise InvalidInput(f"filters: {name} must be text of 1 to {MAX_NAME_BYTES:,} bytes")
        return Filter(test, fields, userless=name == "user_id")
    scopes = frozenset(scope_of({name: each}) for each in named) if name == "user_id" else None
    return Filter(test, fields, scopes, anchored=True)


def _as_text(operand: Any) -> Any:
    """An add stores the id 7 as "7"."""
    if isinstance(operand, dict):
        return {
            op: _as_text(value) if op in ("eq", "ne", "in", "nin") else value
            for op, value in operand.items()
        }
    return (
        list(map(_as_text, operand)) if isinstance(operand, list) else whole_number_as_text(operand)
    )


def _test(key: str, operand: Any) -> _Test:
    if operand is None or operand == ANY:
        return lambda values: (values.get(key) is None) == (operand is None)
    tests: list[_Test] = []
    if isinstance(operand, dict) and (ops := operand.keys() & {"contains", "icontains"}):
        tests = [partial(_contains, key, operand[op], op == "icontains") for op in ops]
        if not all(isinstance(operand[op], str) for op in ops):
            raise InvalidInput(f"filters: contains takes text, for {key[:60]!r}")
        operand = {op: value for op, value in operand.items() if op not in ops}
    if operand or not tests:
        try:
            holds = condition_of({key: operand}).holds
        except InvalidInput as error:
            raise InvalidInput(f"filters: {str(error).removeprefix('metadata: ')}") from None
        tests.append(lambda values: holds({k: v for k, v in values.items() if v is not None}))
    return lambda values: all(test(values) for test in tests)


def _contains(key: str, part: str, any_case: bool, values: Json) -> bool:
    value = values.get(key)
    texts = (each for each in (value if isinstance(value, list) else [value]) if type(each) is str)
    return any(part.casefold() in text.casefold() if any_case else part in text for text in texts)


def _all(parts: list[Filter]) -> Filter:
    bounds = [part.scopes for part in parts if part.scopes is not None]
    return Filter(
        lambda fields: all(part.holds(fields) for part in parts),
        frozenset[str]().union(*(part.fields for part in parts)),
        frozenset.intersection(*bounds) if bounds else None,
        any(part.anchored for part in parts),
        any(part.userless for part in parts),
    )


def _any(parts: list[Filter]) -> Filter:
    bounds = [part.scopes for part in parts if part.scopes is not None]
    return Filter(
        lambda fields: any(part.holds(fields) for part in parts),
        frozenset[str]().union(*(part.fields for part in parts)),
        frozenset[str]().union(*bounds) if len(bounds) == len(parts) else None,
        all(part.anchored for part in parts),
        all(part.userless for part in parts),
    )
