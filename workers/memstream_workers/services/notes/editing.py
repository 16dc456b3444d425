"""Explicit changes to notes. Each is in effect when it returns."""

import asyncio
import time
import uuid
from datetime import timedelta
from itertools import count
from typing import get_args

from msgspec.structs import replace

from memstream.errors import Conflict, InvalidInput, NotFound, Unavailable
from memstream.notes import AddNote, DeleteNote, Note, NoteKind, UpdateNote
from memstream_workers.domain.identity import Scope, digest, memory_key
from memstream_workers.domain.note import CLOSED, CONTENDING, ITEMS, Statement, families
from memstream_workers.domain.records import NoteEdit, Write, in_parts
from memstream_workers.extraction import tree
from memstream_workers.extraction.dates import dates_of, end_of_dates
from memstream_workers.extraction.reading import Reader, read_whole
from memstream_workers.extraction.reconcile import grounds_of
from memstream_workers.extraction.retiring import Said
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.notes.present import Presenter
from memstream_workers.services.notes.snapshot import NoteSnapshot, read_notes

_ATTEMPTS = 5
_NAME_WORDS = 4
_BUSY = "the note kept changing; try again"


def current_note(snapshot: NoteSnapshot, note_id: str) -> Statement:
    note = snapshot.statements.get(note_id)
    if note is None or note.status not in ("current", "merged", "superseded"):
        raise NotFound("the scope has no note with this id")
    if note.status != "current":
        raise Conflict(f"the note has been {note.status}; its place is taken by {note.successor}")
    return note


def _check_version(note: Statement, version: int | None) -> None:
    if version is not None and version != note.revision:
        raise Conflict(f"the note is at version {note.revision}, not {version}; read it again")


def _expiry(ttl: timedelta | None) -> float | None:
    return None if ttl is None else time.time() + ttl.total_seconds()


def _stands(request: AddNote | UpdateNote, before: bool | None) -> bool | None:
    if request.standing is not None:
        return request.standing
    return True if request.confirmed_by is not None else before


def _confirmer(request: UpdateNote, old: Statement) -> str | None:
    """Nobody has confirmed a new text, which an agent may have written."""
    is_kept = request.text in (None, old.shown) and request.standing is not False
    return old.confirmed_by if request.confirmed_by is None and is_kept else request.confirmed_by


def _end_of_plan(note: Statement) -> float | None:
    return end_of_dates(dates_of(note)) if note.kind == "plan" else None


async def add(
    scopes: ScopeCache, log: Submitter, scope: Scope, request: AddNote, reader: Reader
) -> Note:
    snapshot = await read_notes(scopes, scope)
    reading = await asyncio.to_thread(read_whole, reader, request.text)
    sense = replace(reading.sense, meaning=await asyncio.to_thread(reader.meaning, request.text))
    kind = request.kind or reading.kind
    # The id follows from the request alone, so that sending it twice adds one note, even if two
    # servers read it differently. An earlier copy may have been given its kind, or not.
    kinds = [request.kind, *([None] if request.kind else get_args(NoteKind))]
    extras = [each for each in (request.ttl, request.metadata) if each]
    extras += [] if request.standing is None else [{"standing": request.standing}]
    extras += [] if request.confirmed_by is None else [{"confirmed_by": request.confirmed_by}]
    for attempt in count():
        named = ([request.text, request.path, request.subject, k, attempt, *extras] for k in kinds)
        note_id, *others = ("note-" + digest(repr(each).encode(), 10) for each in named)
        for known in filter(None, map(snapshot.statements.get, (note_id, *others))):
            is_as_added = known.status == "current" and known.revision == 1
            if is_as_added and request.kind in (None, known.kind):
                return Presenter(snapshot.statements).note(known)
        if note_id not in snapshot.statements:
            break
    note = Statement(
        id=note_id,
        text=request.text,
        kind=kind,
        time=time.time(),
        origin="explicit",
        subject=request.subject,
        path=request.path or tree.default_path(kind, reading.sense.topic),
        sense=sense if reader.trained else None,
        placed=request.path is not None,
        expires=_expiry(request.ttl),
        metadata=request.metadata or {},
        stands=_stands(request, None),
        confirmed_by=request.confirmed_by,
    )
    note = replace(note, until=_end_of_plan(note), evidence=tuple(grounds_of(Said.of(note))))
    note = tree.arrange([*snapshot.statements.values(), note])[-1]
    await log.submit(
        NoteEdit.of(scope, time.time(), change=uuid.uuid4().hex, writes=[Write.of(note)])
    )
    return Presenter(snapshot.statements | {note.id: note}).note(note)


async def update(scopes: ScopeCache, log: Submitter, scope: Scope, request: UpdateNote) -> Note:
    snapshot = await read_notes(scopes, scope)
    for _ in range(_ATTEMPTS):
        old = current_note(snapshot, request.id)
        _check_version(old, request.version)
        if request.done is not None and (request.kind or old.kind) not in ITEMS:
            raise InvalidInput("done: only a note of kind todo or plan can be closed")
        new = replace(
            old,
            closed=old.closed if request.done is None else time.time() * request.done,
            path=request.path or old.path,
            placed=old.placed or request.path is not None,
            kind=request.kind or old.kind,
            subject=request.subject or old.subject,
            expires=_expiry(request.ttl) or old.expires,
            metadata=old.metadata if request.metadata is None else request.metadata,
            stands=_stands(request, old.stands),
            confirmed_by=_confirmer(request, old),
            revision=old.revision + 1,
            change=uuid.uuid4().hex,
        )
        past = [new.refiled()] if new.origin == "dreamt" else []
        if request.text is not None and request.text != old.shown:
            new, past = _rewritten(old, new, request.text, snapshot)
        new = replace(new, until=_end_of_plan(new)) if new.kind in ITEMS else new
        await _submit(log, scope, snapshot, old, [*past, new], [])
        snapshot = await read_notes(scopes, scope)
        is_over = new.expires is not None and new.expires <= time.time()
        if is_over or any(each.change == new.change for each in snapshot.statements.values()):
            return Presenter(snapshot.statements).note(new)
    raise Unavailable(_BUSY)


def _rewritten(
    old: Statement, new: Statement, shown: str, snapshot: NoteSnapshot
) -> tuple[Statement, list[Statement]]:
    """The note with this text, and the statements that keep its past."""
    text = shown.removesuffix(CLOSED).removesuffix(old.shown.removeprefix(old.alone().shown))
    behind = _behind(snapshot, old)
    peers = snapshot.statements.values() if old.speaker else behind
    speaker, text = _attributed(text, old, {each.speaker for each in peers})
    # It keeps its sources: an edited text may still hold what they said.
    new = replace(
        new.alone(),
        text=text,
        speaker=speaker,
        origin="explicit",
        time=max(time.time(), old.time),
        sense=None,
        verdicts={},
        weak=False,
        until=None,
        retired=tuple(s.id for s in behind if s.status == "superseded"),
    )
    # Or it would lose its rank until the next pass, and for good where dreaming is off.
    new = replace(new, evidence=tuple(grounds_of(Said.of(new))))
    # Its repetitions are retired too, or they would become current beside the new text.
    said = [replace(old.alone(), id=f"{old.id}-v{old.revision}")]
    said += [s for s in behind if s.status == "merged"]
    past = [replace(s, status="edited", successor=old.id) for s in said]
    return new, past + [s.overruled() for s in said if s.origin == "dreamt"]


def _attributed(text: str, old: Statement, known: set[str | None]) -> tuple[str | None, str]:
    """The speaker and the words of a new text. A name before it takes the old speaker's place."""
    if old.speaker and text.startswith(f"{old.speaker}: "):
        return old.speaker, text.removeprefix(f"{old.speaker}: ")
    name, _, rest = text.partition(": ")
    if rest and name in known:
        return name, rest
    words = name.split()
    is_label = len(words) == 1 or (0 < len(words) <= _NAME_WORDS and not words[-1].islower())
    if not (old.speaker and rest and is_label) or old.text.startswith(f"{name}: "):
        return old.speaker, text
    # Before other words, an unknown label may be no name, so it stays in the text as it was typed.
    return (name, rest) if rest == old.text else (None, text)


async def restore(scopes: ScopeCache, log: Submitter, scope: Scope, past_id: str) -> Note:
    """The note that retired it stays current too. But an earlier text replaces the present one."""
    for _ in range(_ATTEMPTS):
        snapshot = await read_notes(scopes, scope)
        past = snapshot.statements.get(past_id)
        if past is None or past.status not in (*CONTENDING, "edited", "dropped"):
            raise NotFound("no note of the scope has this id in its history")
        if past.status == "merged":
            raise Conflict(f"it was not retired: it repeats {past.successor}")
        if past.id.startswith(f"{past.successor}-v"):
            past, text = current_note(snapshot, past.successor or ""), past.shown
            if past.shown != text:
                edit = UpdateNote(scope=scope.name, id=past.id, version=past.revision, text=text)
                return await update(scopes, log, scope, edit)
        if past.status == "current":
            return Presenter(snapshot.statements).note(past)
        # The note that retired it may be dated later than this clock says it is.
        now = max(time.time(), snapshot.statements.get(past.successor or "", past).time)
        back = replace(past, status="current", successor=None, restored=now, weak=False)
        marker = [back.refiled()] if back.origin == "dreamt" else []
        await _submit(log, scope, snapshot, past, [*marker, back], [])
    raise Unavailable(_BUSY)


async def delete(scopes: ScopeCache, log: Submitter, scope: Scope, request: DeleteNote) -> None:
    snapshot = await read_notes(scopes, scope)
    for _ in range(_ATTEMPTS):
        note = current_note(snapshot, request.id)
        _check_version(note, request.version)
        doomed = [*_behind(snapshot, note), note]
        sources = {source.key for statement in doomed for source in statement.sources}
        quoting = [
            summary.header.key
            for summary in snapshot.summaries
            if any(key in sources for key, _ in summary.header.sources)
        ]
        markers = (marker.id for s in doomed for marker in (s.link(), s.refiled()))
        links = [name for name in markers if name in snapshot.statements]
        removals = quoting + [memory_key(name) for name in (*links, *(s.id for s in doomed))]
        erased = [statement.erased() for statement in doomed if statement.sources]
        await _submit(log, scope, snapshot, note, erased, removals)
        snapshot = await read_notes(scopes, scope)
        if request.id not in snapshot.statements:
            return
    raise Unavailable(_BUSY)


def _behind(snapshot: NoteSnapshot, note: Statement) -> list[Statement]:
    return families(snapshot.statements.values())[note.id]


async def _submit(
    log: Submitter,
    scope: Scope,
    snapshot: NoteSnapshot,
    note: Statement,
    writes: list[Statement],
    removals: list[str],
) -> None:
    """The note itself must come last, since every part depends on its version."""
    expects = memory_key(note.id), snapshot.versions[note.id]
    records = [
        NoteEdit.of(
            scope, time.time(), change=uuid.uuid4().hex, expects=expects, writes=w, removals=r
        )
        for w, r in in_parts(list(map(Write.of, writes)), removals)
    ]
    await log.submit(*records)
