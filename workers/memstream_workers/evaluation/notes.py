"""Scoring dreaming on labelled cases: which turns become notes, and which notes they retire."""

import asyncio
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from more_itertools import chunked
from pydantic import BaseModel, Field, field_validator, model_validator

from memstream import Client, Event, InvalidInput
from memstream.events import Name
from memstream.jsonio import split_values
from memstream.notes import Note
from memstream.redaction import redact_event
from memstream_workers.apply.edit import content_digest
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Content, Header, Memory
from memstream_workers.domain.note import Statement
from memstream_workers.evaluation.recall import read_records
from memstream_workers.extraction import plan
from memstream_workers.extraction.backend import Backend, Guidance
from memstream_workers.services.notes.present import Presenter

_LABELS = ("keep", "skip", "stale")
_AT_ONCE = 8


class Case(BaseModel):
    """One scope. Its events are sent in order, with a pass after each."""

    events: list[Event] = Field(min_length=1)
    keep: list[Name] = []
    skip: list[Name] = []
    stale: list[Name] = []

    @field_validator("events", mode="before")
    @classmethod
    def _completed(cls, events: Any) -> Any:
        if not isinstance(events, list):
            return events
        return [
            {"id": f"#{n}"} | event | {"scope": "case"} if isinstance(event, dict) else event
            for n, event in enumerate(events)
        ]

    @model_validator(mode="after")
    def _labels_its_events(self) -> Self:
        if unknown := {*self.keep, *self.skip, *self.stale} - {event.id for event in self.events}:
            raise ValueError(f"no event has the labelled id {min(unknown)!r}")
        return self


@dataclass
class Outcome:
    """What became of a scope's events, by their ids."""

    ever: set[str] = field(default_factory=set)
    """Those that a note cited at any time."""
    current: set[str] = field(default_factory=set)
    linked: set[str] = field(default_factory=set)
    """Those whose current note is shown only together with a later one."""
    standing: set[str] = field(default_factory=set)
    handed_over: int = 0

    def saw(self, notes: Sequence[Note], past: Iterable[Note]) -> None:
        """Records the current notes after a pass, and the notes in their histories."""
        self.current = _cited(notes)
        self.linked = _cited(note for note in notes if note.later)
        self.standing = _cited(note for note in notes if note.standing)
        self.ever |= self.current | _cited(past)


def _cited(notes: Iterable[Note]) -> set[str]:
    return {id_ for note in notes for id_ in note.sources}


@dataclass(frozen=True)
class Share:
    count: int
    of: int
    percent: float | None

    @classmethod
    def among(cls, marks: Sequence[bool]) -> "Share":
        percent = round(100 * sum(marks) / len(marks), 1) if marks else None
        return cls(sum(marks), len(marks), percent)


@dataclass(frozen=True)
class NoteScore:
    name: str
    back_end: str
    cases: int
    lasting_kept: Share
    passing_kept: Share
    changes_applied: Share
    changes_applied_or_linked: Share
    compatible_retired: Share
    handed_over: int
    """Episodes that the language model failed on, and the default back end read."""
    misses: list[tuple[str, str]]
    """The label and the text of each turn that came out otherwise."""


def find_cases(path: Path) -> dict[str, list[Case]]:
    """By name, the labelled files in a folder, or that one file. Raises InvalidInput."""
    files = [path] if path.is_file() else sorted(path.glob("*.jsonl"))
    return {f.stem: read_records(f, Case.model_validate) for f in files if _is_labelled(f)}


def _is_labelled(file: Path) -> bool:
    try:
        values = split_values(file.read_bytes())
    except OSError as error:
        raise InvalidInput(f"cannot read {file}: {error.strerror}") from None
    records = [value for value in values if isinstance(value, dict)]
    # A file with no record at all may be a labelled one, damaged. Reading it names the cause.
    return not records or any(record.keys() & _LABELS for record in records)


def score(
    name: str, back_end: str, cases: Sequence[Case], outcomes: Sequence[Outcome]
) -> NoteScore:
    """A turn that never had a note counts neither as an applied change nor as wrongly retired."""
    pairs = list(zip(cases, outcomes, strict=True))
    return NoteScore(
        name,
        back_end,
        len(cases),
        lasting_kept=Share.among([id_ in seen.current for c, seen in pairs for id_ in c.keep]),
        passing_kept=Share.among([id_ in seen.ever for c, seen in pairs for id_ in c.skip]),
        changes_applied=Share.among(
            [id_ in seen.ever - seen.current for c, seen in pairs for id_ in c.stale]
        ),
        changes_applied_or_linked=Share.among(
            [i in (seen.ever - seen.current) | seen.linked for c, seen in pairs for i in c.stale]
        ),
        compatible_retired=Share.among(
            [
                id_ not in seen.current
                for case, seen in pairs
                for id_ in case.keep
                if id_ in seen.ever and id_ != case.events[-1].id
            ]
        ),
        handed_over=sum(seen.handed_over for seen in outcomes),
        misses=[miss for case, seen in pairs for miss in _misses(case, seen)],
    )


def _misses(case: Case, seen: Outcome) -> Iterator[tuple[str, str]]:
    wrong = {
        "keep": set(case.keep) - seen.current,
        "skip": set(case.skip) & seen.ever,
        "stale": set(case.stale) - (seen.ever - seen.current),
    }
    for event in case.events:
        yield from ((label, event.text) for label, ids in wrong.items() if event.id in ids)


async def dream_here(
    backend: Backend, scopes: Sequence[Sequence[Event]], events_a_pass: int
) -> list[Outcome]:
    """Dreams in this process and stores nothing, since storing would take most of the time."""
    room = asyncio.Semaphore(_AT_ONCE)

    async def dream(events: Sequence[Event]) -> Outcome:
        seen, episodes, stored = Outcome(), dict[str, Memory](), dict[str, Statement]()
        async with room:
            for batch in chunked(enumerate(events), events_a_pass):
                new = [_episode(redact_event(event)[0], version) for version, event in batch]
                episodes |= {episode.header.key: episode for episode in new}
                excerpts = plan.excerpts(episodes.values(), frozenset(e.header.key for e in new))
                read = await backend.read(excerpts, Guidance(plan.subjects(stored), insist=True))
                stored = {s.id: s for s in plan.plan(stored, read.findings, read.reader).statements}
                shown = Presenter(stored)
                current, past = (shown.page(s, None, None) for s in ("current", "superseded"))
                seen.saw(current.notes, past.notes)
                seen.handed_over += read.handed_over
        return seen

    return await asyncio.gather(*map(dream, scopes))


def _episode(event: Event, version: int) -> Memory:
    content, now = Content.of(event, event.id or f"#{version}"), time.time()
    header = Header(memory_key(content.id), version, version, content_digest(content), now, now)
    return Memory(header, content)


def dream_on_server(
    client: Client, scopes: Sequence[Sequence[Event]], events_a_pass: int
) -> list[Outcome]:
    """Works in scopes of its own, and forgets them afterwards."""

    def dream(events: Sequence[Event]) -> Outcome:
        scope, seen = f"eval-{uuid.uuid4().hex}", Outcome()
        try:
            for batch in chunked(events, events_a_pass):
                client.send(event.model_copy(update={"scope": scope}) for event in batch)
                seen.handed_over += client.dream(scope).handed_over
                notes = client.notes(scope).notes
                histories = (client.note_history(scope, note.id).history for note in notes)
                seen.saw(notes, (past for history in histories for past in history))
        finally:
            client.forget(scope, all=True)
        return seen

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(dream, scopes))
