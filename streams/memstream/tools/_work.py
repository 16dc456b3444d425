"""The tools that read sessions, timelines and open items."""

from typing import Any

from memstream import notes, wire, work
from memstream.errors import InvalidInput, NotFound
from memstream.records import SessionRecord
from memstream.tools._binding import Binding
from memstream.tools._output import Entry
from memstream.tools._requests import Ask, ListItems, ListSessions, ReadSession
from memstream.tools._schemas import OpenItems, Sessions

_FIRST_TURNS = 10


async def sessions(ask: Ask, binding: Binding, call: Sessions) -> tuple[list[Entry], bool]:
    """The entries, and whether some memories could not be read."""
    if call.session and call.like:
        raise InvalidInput("give session or like, not both")
    if call.session:
        return await _record(ask, binding, call.session)
    if call.like:
        request = work.PrecedentRequest(scopes=binding.scopes, query=call.like, limit=call.limit)
        found: work.Precedents = await ask(request)
        return [_precedent(binding, each) for each in found.precedents], found.partial
    pages: dict[str, wire.SessionList] = {
        scope: await ask(ListSessions(scope=scope, limit=call.limit)) for scope in binding.scopes
    }
    listed = [(each, scope) for scope, page in pages.items() for each in page.sessions]
    entries = [
        _entry(
            each.record.summary if each.record else "It has no record yet.",
            session=binding.label(scope, each.session),
            time=f"{each.last:%Y-%m-%d %H:%M}Z",
            episodes=each.count,
            outcome=each.outcome,
        )
        for each, scope in sorted(listed, key=lambda pair: pair[0].last, reverse=True)
    ]
    return entries[: call.limit], any(page.partial for page in pages.values())


async def open_items(ask: Ask, binding: Binding, call: OpenItems) -> list[Entry]:
    lists: dict[str, notes.NoteList] = {s: await ask(ListItems(scope=s)) for s in binding.scopes}
    return [
        _entry(
            note.text,
            id=binding.label(scope, note.id),
            version=note.version,
            kind=note.kind,
            said=f"{note.time:%Y-%m-%d}",
            due=note.due and f"{note.due:%Y-%m-%d}",
            overdue=note.overdue or None,
            may_have_changed=bool(note.later) or None,
            read_only=scope != binding.writable or None,
        )
        for scope, listed in lists.items()
        for note in listed.notes
        if note.overdue or not call.overdue
    ]


async def _record(ask: Ask, binding: Binding, label: str) -> tuple[list[Entry], bool]:
    """Each quote with the id of its episode. Until there is a record, the first turns."""
    scopes, name = binding.locate(label)
    for scope in scopes:
        page: wire.SessionPage = await ask(
            ReadSession(scope=scope, session=name, limit=_FIRST_TURNS)
        )
        if page.record is not None:
            head = _entry(page.record.summary, part="summary", outcome=page.outcome)
            return [head, *_quotes(binding, scope, page.record)], page.partial
        if page.memories:
            turns = (
                _entry(m.text, id=binding.label(scope, m.id), role=m.role) for m in page.memories
            )
            return list(turns), page.partial
    raise NotFound("there is no such session. Call this tool without arguments to list them")


def _quotes(binding: Binding, scope: str, record: SessionRecord) -> list[Entry]:
    return [
        _entry(str(quote), part=part, id=binding.label(scope, quote.source))
        for part, quotes in record.parts().items()
        for quote in quotes
    ]


def _precedent(binding: Binding, found: work.Precedent) -> Entry:
    steps = list(map(str, found.record.steps))
    return _entry(
        found.record.summary + (f" Steps: {'; '.join(steps)}" if steps else ""),
        session=binding.label(found.scope, found.session),
        result=found.result,
        similarity=round(found.similarity, 2),
        successes_this_way=found.successes,
        failures_this_way=found.failures,
    )


def _entry(text: str, **about: Any) -> Entry:
    known = {name: value for name, value in about.items() if value is not None}
    return known | {"text": text, "start": 0, "length": len(text)}
