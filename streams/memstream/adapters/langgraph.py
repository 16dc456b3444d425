"""A LangGraph store that keeps its items in one memstream scope."""

import asyncio
import json
import operator
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from typing import Any

from memstream import wire
from memstream.adapters._replies import applied, whole
from memstream.client import Client
from memstream.errors import InvalidInput
from memstream.events import Event, parse_event
from memstream.importers.base import cut

try:
    from langgraph.store import base
except ImportError as error:
    raise ImportError("this needs the langgraph extra, or: pip install langgraph") from error

__all__ = ["MemstreamStore"]

# Stored in each item's metadata, and in the name of each namespace's session.
_FORMAT = 1
_MARK = "langgraph"
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}

Namespace = tuple[str, ...]


class MemstreamStore(base.BaseStore):
    """A namespace is a session, and an item a memory of kind `knowledge`.

    A write returns once it can be read. A TTL counts from the write, and reads do not extend it.
    A value that the server would mask is refused, since `get` could not give it back.
    """

    supports_ttl = True

    def __init__(self, scope: str, client: Client | None = None) -> None:
        self._scope = scope
        self._client = client or Client()

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        results: list[base.Result] = []
        for is_put, run in groupby(
            ops, lambda op: isinstance(op, base.PutOp) and op.value is not None
        ):
            if is_put:
                events = [self._event(op) for op in run if isinstance(op, base.PutOp)]
                applied(self._client.send(events, wait="searchable", exact=True))
                results += [None] * len(events)
            else:
                results += map(self._run, run)
        return results

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _run(self, op: base.Op) -> base.Result:
        if isinstance(op, base.SearchOp):
            return self._search(op)
        if isinstance(op, base.ListNamespacesOp):
            return self._list(op)
        ids = [_id(op.namespace, op.key)]
        if isinstance(op, base.PutOp):
            applied(self._client.forget(self._scope, ids=ids))
            return None
        found = whole(self._client.fetch(self._scope, ids)).memories
        return base.Item(**_fields(found[0])) if found else None

    def _event(self, op: base.PutOp) -> Event:
        value = dict(op.value or {})
        fields = {
            "scope": self._scope,
            "id": _id(op.namespace, op.key),
            "session": _session(op.namespace),
            "kind": "knowledge",
            "time": datetime.now(UTC),
            "ttl": None if op.ttl is None else timedelta(minutes=op.ttl),
        }
        metadata = {_MARK: _FORMAT, "key": op.key}
        try:
            text = cut(_indexed_text(value, op))[0]
            return parse_event(fields | {"text": text, "metadata": metadata | {"value": value}})
        except InvalidInput as error:
            # A value too large for metadata is the text itself.
            try:
                text = json.dumps(value, ensure_ascii=False)
            except TypeError:
                raise error from None
            return parse_event(fields | {"text": text, "metadata": metadata})

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        prefix, every = op.namespace_prefix, self._namespaces()
        namespaces = [namespace for namespace in every if namespace[: len(prefix)] == prefix]
        found: Iterable[wire.Memory]
        if op.query:
            found = self._rank(op, namespaces, is_everything=len(namespaces) == len(every))
        else:
            found = (memory for namespace in namespaces for memory in self._read(namespace))
        items = (
            base.SearchItem(**_fields(memory), score=getattr(memory, "relevance", None))
            for memory in found
        )
        matching = (item for item in items if _matches(item.value, op.filter or {}))
        return list(islice(matching, op.offset, op.offset + op.limit))

    def _rank(
        self, op: base.SearchOp, namespaces: list[Namespace], *, is_everything: bool
    ) -> Iterator[wire.Memory]:
        limit = wire.MAX_HITS if op.filter else min(max(op.offset + op.limit, 1), wire.MAX_HITS)
        sessions = [None] if is_everything else [_session(namespace) for namespace in namespaces]
        hits: list[wire.Hit] = []
        is_cut = False
        for session in sessions:
            reply = self._client.search(
                self._scope, op.query or "", session=session, metadata={_MARK: _FORMAT}, limit=limit
            )
            hits += whole(reply).hits
            is_cut |= len(reply.hits) == wire.MAX_HITS
        if len(sessions) > 1:
            hits.sort(key=lambda hit: -hit.relevance)
        for hit in hits:
            if hit.passage and "value" not in hit.metadata:
                for memory in whole(self._client.fetch(self._scope, [hit.id])).memories:
                    yield hit.model_copy(update={"text": memory.text})
            elif hit.text:
                yield hit
        # A search gives only so many hits. The rest follow unranked, so that no match is missed.
        ranked = {hit.id for hit in hits}
        for namespace in namespaces if is_cut else ():
            yield from (m for m in self._read(namespace) if m.text and m.id not in ranked)

    def _read(self, namespace: Namespace) -> Iterator[wire.Memory]:
        page = None
        while True:
            reply = whole(self._client.session(self._scope, _session(namespace), page=page))
            yield from (memory for memory in reply.memories if _MARK in memory.metadata)
            if not (page := reply.next):
                return

    def _namespaces(self) -> list[Namespace]:
        names: list[str] = []
        page = None
        while True:
            reply = whole(self._client.sessions(self._scope, limit=wire.MAX_HITS, page=page))
            names += (each.session for each in reply.sessions)
            if not (page := reply.next):
                return sorted({_namespace(name) for name in names if name.startswith(f"{_MARK}.")})

    def _list(self, op: base.ListNamespacesOp) -> list[Namespace]:
        found = {
            namespace[: op.max_depth]
            for namespace in self._namespaces()
            if all(_fits(namespace, condition) for condition in op.match_conditions or ())
        }
        return sorted(found)[op.offset : op.offset + op.limit]


def _session(namespace: Namespace) -> str:
    if any("." in label for label in namespace):
        raise base.InvalidNamespaceError("a namespace's labels cannot hold periods")
    return ".".join((_MARK, *namespace))


def _namespace(session: str) -> Namespace:
    return tuple(session.split(".")[1:])


def _id(namespace: Namespace, key: str) -> str:
    # No label is empty, so the first two periods in a row end the namespace.
    return f"{_session(namespace)}..{key}"


def _fields(memory: wire.Memory) -> dict[str, Any]:
    metadata = memory.metadata
    if metadata.get(_MARK) != _FORMAT:
        raise InvalidInput(f"{memory.id!r} was not stored by this version of the LangGraph store")
    return {
        "namespace": _namespace(memory.session or ""),
        "key": metadata["key"],
        "value": metadata["value"] if "value" in metadata else json.loads(memory.text),
        "created_at": memory.time,
        "updated_at": memory.time,
    }


def _indexed_text(value: dict[str, Any], op: base.PutOp) -> str:
    if op.index is False:
        return ""
    if op.index:
        return "\n".join(text for path in op.index for text in base.get_text_at_path(value, path))
    return "\n".join(_lines("", value))


def _lines(name: str, value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, child in value.items():
            yield from _lines(str(key), child)
    elif isinstance(value, list | tuple):
        for child in value:
            yield from _lines(name, child)
    elif value is not None:
        yield f"{name}: {value}"


def _fits(namespace: Namespace, condition: base.MatchCondition) -> bool:
    size = len(condition.path)
    labels = (
        namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    )
    return len(namespace) >= size and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, labels, strict=True)
    )


def _matches(value: Any, wanted: Any) -> bool:
    """LangGraph's filters: equal values, nested objects, and `$eq`, `$ne`, `$gt` and the like."""
    if not isinstance(wanted, Mapping):
        return bool(value == (list(wanted) if isinstance(wanted, tuple) else wanted))
    return all(
        _compares(value, key, operand)
        if key.startswith("$")
        else isinstance(value, Mapping) and _matches(value.get(key), operand)
        for key, operand in wanted.items()
    )


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise InvalidInput(f"the filter operator {name} is not known")
    try:
        return bool(_ORDERINGS[name](value, operand))
    except TypeError:
        return False
