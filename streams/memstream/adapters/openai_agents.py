"""An OpenAI Agents SDK session whose history is a memstream session."""

import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, Unpack

from memstream import wire
from memstream.adapters._replies import applied, whole
from memstream.client import AsyncClient, ContextOptions
from memstream.errors import InvalidInput
from memstream.events import parse_event
from memstream.importers.base import Fields, cut, whole_characters
from memstream.importers.messages import is_own_tool, role_of, without_injected
from memstream.unrecorded import PrivateParts, without_private

try:
    from agents import SessionSettings, TResponseInputItem
    from agents.memory import SessionABC
    from agents.run import CallModelData, ModelInputData
except ImportError as error:
    raise ImportError(
        "this needs the openai-agents extra, or: pip install openai-agents"
    ) from error

__all__ = ["MemstreamSession"]

_FORMAT = 1
_MARK = "openai_agents"
# Escaped as JSON, this many characters still fit in one event's metadata.
_PIECE_CHARACTERS = 10_000
_INLINE_CHARACTERS = 2000
_QUERY_CHARACTERS = 4000
_TEXT_PATHS: tuple[list[str | int], ...] = (
    ["content"],
    ["content", 0, "text"],
    ["arguments"],
    ["output"],
)
_SAID = ("content", "text", "output", "arguments", "refusal", "transcript")
_KINDS = {
    "function_call": ("tool_call", "assistant"),
    "function_call_output": ("tool_result", "tool"),
}

Path = list[str | int]


class MemstreamSession(SessionABC):
    """Each item is a memory: its words are the text, and the rest of it is metadata.

    What does not fit, such as an image, follows in further memories that name the first.
    """

    def __init__(
        self,
        session_id: str,
        scope: str,
        client: AsyncClient | None = None,
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = session_settings
        self._scope = scope
        self._client = client
        self._tools: dict[str, str] = {}

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        items = [item for item, _ in await self._read()]
        return items if limit is None or limit < 0 else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        common = {"scope": self._scope, "session": self.session_id}
        # All are checked before any is sent, so that a turn is never stored in part.
        events = [parse_event(common | fields) for item in items for fields in self._encode(item)]
        if events:
            async with self._connection() as client:
                applied(await client.send(events, wait="searchable"))

    async def pop_item(self) -> TResponseInputItem | None:
        stored = await self._read()
        if not stored:
            return None
        item: TResponseInputItem = stored[-1][0]
        async with self._connection() as client:
            applied(await client.forget(self._scope, ids=stored[-1][1]))
        return item

    async def clear_session(self) -> None:
        async with self._connection() as client:
            applied(await client.forget(self._scope, session=self.session_id))

    def recall(
        self, *, read: Sequence[str] = (), **options: Unpack[ContextOptions]
    ) -> Callable[[CallModelData[Any]], Awaitable[ModelInputData]]:
        """A `call_model_input_filter` that puts the context before the user's last message.

        `read` names further scopes. The context is not stored, and the history stays as it was.
        """
        options.setdefault("session", self.session_id)
        options.setdefault("omit", ["this_session"])

        async def with_context(call: CallModelData[Any]) -> ModelInputData:
            items: list[Any] = list(call.model_data.input)
            asked = [at for at, item in enumerate(items) if item.get("role") == "user"]
            if not asked:
                return call.model_data
            async with self._connection() as client:
                query = _words_of(items[asked[-1]])
                context = await client.context([self._scope, *read], query, **options)
            if context.text:
                items.insert(asked[-1], {"role": "user", "content": context.text})
            return ModelInputData(input=items, instructions=call.model_data.instructions)

        return with_context

    def _connection(self) -> AbstractAsyncContextManager[AsyncClient]:
        # The SDK never closes a session, and `run_sync` may use a new event loop each time.
        return nullcontext(self._client) if self._client else AsyncClient()

    async def _read(self) -> list[tuple[Any, list[str]]]:
        """Each item, with the ids of the memories that hold it."""
        memories: list[wire.Memory] = []
        page = None
        async with self._connection() as client:
            while True:
                reply = await client.session(
                    self._scope, self.session_id, limit=wire.MAX_HITS, page=page
                )
                memories += whole(reply).memories
                if not (page := reply.next):
                    return _decode(memories)

    def _encode(self, original: Any) -> Iterator[Fields]:
        item = _without_private(dict(original), PrivateParts())
        kind, role = _KINDS.get(item.get("type", ""), ("observation", None))
        if "role" in item:
            kind, role = "message", role_of(item["role"])
        if kind == "tool_call":
            self._tools[item["call_id"]] = item["name"]
        tool = self._tools.get(item.get("call_id", ""))
        path = next((p for p in _TEXT_PATHS if isinstance(_at(item, p), str)), None)
        text = rest = ""
        # What memstream's own tools returned stays out of search, where it would be a second copy.
        if path and not is_own_tool(tool):
            text, rest = cut(whole_characters(without_injected(_at(item, path))))
            _put(item, path, "")
        pieces = list(_take_long_strings(item, []))
        fields = {"id": uuid.uuid4().hex, "kind": kind, "role": role, "tool": tool}
        head = {_MARK: _FORMAT, "item": item, "path": path, "tool_call_id": item.get("call_id")}
        yield fields | {"text": text, "metadata": {k: v for k, v in head.items() if v is not None}}
        more: list[tuple[str, Fields]] = [("", piece) for piece in pieces]
        while rest:
            text, rest = cut(rest)
            more.append((text, {"path": path}))
        for number, (text, piece) in enumerate(more, 2):
            metadata = {_MARK: _FORMAT, "part_of": fields["id"], **piece}
            yield fields | {"id": f"{fields['id']}#{number}", "text": text, "metadata": metadata}


def _words_of(message: Any) -> str:
    parts = message["content"]
    said = parts if isinstance(parts, str) else "\n".join(part.get("text", "") for part in parts)
    return whole_characters(without_private(without_injected(said)))[:_QUERY_CHARACTERS]


def _decode(memories: list[wire.Memory]) -> list[tuple[Any, list[str]]]:
    items: dict[str, tuple[Any, list[str]]] = {}
    for memory in memories:
        metadata = memory.metadata
        if _MARK not in metadata:
            # What was sent or imported into the session in other ways is history, too.
            if memory.kind == "message" and memory.role in ("user", "assistant", "system"):
                items[memory.id] = {"role": memory.role, "content": memory.text}, [memory.id]
            continue
        if metadata[_MARK] != _FORMAT:
            raise InvalidInput("this session was stored by a newer version of memstream")
        if "item" in metadata:
            items[memory.id] = metadata["item"], []
        if found := items.get(metadata.get("part_of", memory.id)):
            item, ids = found
            ids.append(memory.id)
            if path := metadata.get("path"):
                _put(item, path, _at(item, path) + metadata.get("data", memory.text))
    return list(items.values())


def _without_private(value: Any, parts: PrivateParts, name: str = "") -> Any:
    """A copy. The server sees an item only in pieces, and a private part may span several."""
    if isinstance(value, dict):
        return {key: _without_private(child, parts, key) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_without_private(child, parts, name) for child in value]
    if isinstance(value, str):
        return parts.without(value) if name in _SAID else without_private(value)
    return value


def _take_long_strings(value: Any, path: Path) -> Iterator[Fields]:
    """Empty each long string, and give it back in pieces that say where they belong."""
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(child, dict | list):
            yield from _take_long_strings(child, [*path, key])
        elif isinstance(child, str) and len(child) > _INLINE_CHARACTERS:
            value[key] = ""
            for start in range(0, len(child), _PIECE_CHARACTERS):
                yield {"path": [*path, key], "data": child[start : start + _PIECE_CHARACTERS]}


def _at(value: Any, path: Path) -> Any:
    try:
        for key in path:
            value = value[key]
    except (KeyError, IndexError, TypeError):
        return None
    return value


def _put(item: Any, path: Path, text: str) -> None:
    _at(item, path[:-1])[path[-1]] = text
