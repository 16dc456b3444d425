"""What each tool does, whatever carries its requests."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import ValidationError

from memstream import notes, wire
from memstream.errors import Conflict, Denied, InvalidInput, MemstreamError, NotFound, Unavailable
from memstream.events import explain
from memstream.jsonio import loads
from memstream.tools import _output, _work
from memstream.tools._binding import Binding
from memstream.tools._requests import Ask, ReadFile
from memstream.tools._schemas import (
    TOOLS,
    Add,
    Arguments,
    Delete,
    Fetch,
    OpenItems,
    Search,
    Sessions,
    Timeline,
    Update,
)

_NOT_FOUND = "there is no such memory. Take an id from search_memory, or fetch memory.md"
_PARTIAL = "Some memories could not be read just now, so this may be incomplete."
_ADVICE = {
    InvalidInput: "Correct the call and try again.",
    Conflict: "Call fetch_memory for the current text and version, then decide again.",
    Denied: "Do not try again; tell the user if it matters.",
    Unavailable: "Memory is unavailable. Go on without it, tell the user, and try again later.",
}
_MAX_CAUSE_CHARS = 1000


class ToolResult(NamedTuple):
    text: str
    """For the model, even when it is an error."""
    is_error: bool = False


class Toolbox:
    def __init__(
        self,
        ask: Ask,
        scope: str | None,
        read: Sequence[str] = (),
        max_chars: int = _output.DEFAULT_MAX_CHARS,
    ) -> None:
        if max_chars < _output.MIN_MAX_CHARS:
            raise InvalidInput(f"max_chars must be at least {_output.MIN_MAX_CHARS}")
        self._ask, self._binding, self._max_chars = ask, Binding(scope, read), max_chars
        self.tools = {tool.name: tool for tool in TOOLS if scope is not None or not tool.writes}

    async def call(self, name: str, arguments: object) -> ToolResult:
        """What the model got wrong, or the server refused, comes back as text."""
        try:
            return ToolResult(await self._run(self._parse(name, arguments)))
        except ValidationError as error:
            return _failure(InvalidInput(explain(error.errors(include_input=False))))
        except MemstreamError as error:
            return _failure(error)

    def _parse(self, name: str, arguments: object) -> Arguments:
        if name not in self.tools:
            raise InvalidInput(f"there is no such tool; there are {', '.join(self.tools)}")
        given = loads(arguments) if isinstance(arguments, str) and arguments else arguments or {}
        if not isinstance(given, Mapping):
            raise InvalidInput("the arguments must be a JSON object")
        return self.tools[name].model_validate(given)

    async def _run(self, call: Arguments) -> str:
        own = self._binding.writable
        match call:
            case Search():
                return await self._search(call)
            case Fetch():
                return await self._fetch(call)
            case Sessions():
                return self._listed(*await _work.sessions(self._ask, self._binding, call))
            case Timeline():
                return await self._timeline(call)
            case OpenItems():
                return self._listed(await _work.open_items(self._ask, self._binding, call))
            case Add() if own is not None:
                return _saved("Saved", await self._ask(notes.AddNote(scope=own, **dict(call))))
            case Update():
                return await self._update(call)
            case Delete():
                return await self._delete(call)
        raise AssertionError(call.name)

    async def _search(self, call: Search) -> str:
        found: wire.SearchResult = await self._ask(
            wire.SearchRequest(
                scopes=self._binding.scopes,
                layers=[call.layer] if call.layer else None,
                **call.model_dump(exclude={"layer"}),
            )
        )
        return self._listed([self._entry(hit) for hit in found.hits], found.partial)

    async def _timeline(self, call: Timeline) -> str:
        scopes = self._binding.scopes
        request = wire.TimelineRequest(scopes=scopes, query=call.subject, limit=call.limit)
        found: wire.Timeline = await self._ask(request)
        more = f"There are {found.omitted} more; raise limit." if found.omitted else ""
        return self._listed(list(map(self._entry, found.memories)), found.partial, more)

    def _listed(self, entries: list[_output.Entry], partial: bool = False, more: str = "") -> str:
        remark = f"{_PARTIAL * partial} {more}".strip()
        if not entries:
            return f"Nothing was found. {remark}".strip()
        return _output.block(entries, self._max_chars, remark)

    async def _fetch(self, call: Fetch) -> str:
        scopes, name = self._binding.locate(call.id)
        for scope in scopes:
            if call.around and (turns := await self._turns(scope, name, call.around)):
                return _output.block(list(map(self._entry, turns)), self._max_chars)
            if entries := await self._read(scope, name, call.start):
                return _output.block(entries, self._max_chars)
        raise NotFound(_NOT_FOUND)

    async def _turns(self, scope: str, id_: str, around: int) -> list[wire.Memory]:
        request = wire.FetchRequest(scope=scope, ids=[id_], end=self._max_chars, around=around)
        turns: list[wire.Memory] = (await self._ask(request)).memories
        # A block drops what comes last, which must not be the turn that was asked for.
        while sum(min(len(turn.text), 200) + 200 for turn in turns) > self._max_chars * 0.8:
            ids = [turn.id for turn in turns]
            del turns[0 if 2 * ids.index(id_) >= len(ids) else -1]
        return turns

    async def _read(self, scope: str, name: str, start: int) -> list[_output.Entry]:
        if name.endswith(".md"):
            with suppress(NotFound):
                text = (await self._ask(ReadFile(scope=scope, path=name))).text
                start = min(start, len(text))
                about = {"path": self._binding.label(scope, name), **self._access(scope)}
                shown = text[start : start + self._max_chars]
                return [about | {"text": shown, "start": start, "length": len(text)}]
        memories = await self._memories(scope, name, start, start + self._max_chars)
        return list(map(self._entry, memories))

    async def _update(self, call: Update) -> str:
        note = await self._own(call.id)
        if note.layer != "note":
            raise InvalidInput(
                "that is an episode, which cannot be changed; "
                "save the correction with add_memory, or use delete_memory"
            )
        if (
            not (call.text or call.kind or call.path)
            and call.standing is None
            and call.done is None
        ):
            raise InvalidInput("give text, kind, path, standing or done")
        changes = call.model_dump(exclude={"id"})
        request = notes.UpdateNote(scope=note.scope, id=note.id, **changes)
        return _saved("Updated", await self._ask(request))

    async def _delete(self, call: Delete) -> str:
        memory = await self._own(call.id)
        if memory.layer == "note":
            await self._ask(notes.DeleteNote(scope=memory.scope, id=memory.id))
            return "Deleted the note and its history."
        receipt = await self._ask(wire.ForgetRequest(scope=memory.scope, ids=[memory.id]))
        if receipt.pending:
            return "The deletion is recorded, and will take effect shortly."
        return "Deleted the episode and what was drawn from it."

    async def _own(self, label: str) -> wire.Memory:
        scopes, name = self._binding.locate(label)
        for scope in scopes:
            if memories := await self._memories(scope, name, 0, 0):
                if scope != self._binding.writable:
                    raise Denied("that memory is read-only")
                return memories[0]
        raise NotFound(_NOT_FOUND)

    async def _memories(self, scope: str, id_: str, start: int, end: int) -> list[wire.Memory]:
        """The one with this id, and then any notes that may have ended it."""
        request = wire.FetchRequest(scope=scope, ids=[id_], start=start, end=end)
        found: wire.FetchResult = await self._ask(request)
        if found.partial and not found.memories:
            raise Unavailable("some memories could not be read")
        return found.memories

    def _entry(self, memory: wire.Memory) -> _output.Entry:
        entry = _output.entry_of(memory, self._binding.label(memory.scope, memory.id))
        if entry.get("path"):
            entry["path"] = self._binding.label(memory.scope, entry["path"])
        return entry | self._access(memory.scope)

    def _access(self, scope: str) -> dict[str, bool]:
        return {} if scope == self._binding.writable else {"read_only": True}


def _saved(verb: str, note: notes.Note) -> str:
    """Without the text, so that no log of the conversation gains another copy."""
    return f"{verb} {note.id}, version {note.version}, in {note.path}."


def _failure(error: MemstreamError) -> ToolResult:
    cause = str(error)[:_MAX_CAUSE_CHARS].rstrip(".")
    ended = cause if cause.endswith("?") else f"{cause}."
    return ToolResult(f"Error: {ended} {_ADVICE.get(type(error), '')}".strip(), is_error=True)
