"""Scoring dreaming on whole histories, in which few turns last and some of those end."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from more_itertools import map_reduce
from pydantic import BaseModel, Field

from memstream import Event, InvalidInput
from memstream.events import Name
from memstream_workers.evaluation.notes import Outcome, Share
from memstream_workers.evaluation.recall import read_labelled, read_records

FILE = "items.jsonl"
EVENTS_A_PASS = 500


class Item(BaseModel):
    """Something that lasts, such as a taste, with the turns that state it and end it."""

    scope: Name
    kind: Name
    stated_by: list[Name] = Field(min_length=1)
    ended_by: list[Name] = []


class _Passing(BaseModel):
    scope: Name
    ids: list[Name]


@dataclass(frozen=True)
class History:
    """One scope's events and labels."""

    scope: str
    events: list[Event]
    items: list[Item]
    passing: list[str]


@dataclass(frozen=True)
class KindScore:
    current_noted: Share
    ended_retired: Share
    """Of the ended items that once had a note."""
    ended_retired_or_linked: Share


@dataclass(frozen=True)
class HistoryScore:
    name: str
    back_end: str
    histories: int
    passing_kept: Share
    passing_standing: Share
    kinds: dict[str, KindScore]
    misses: list[tuple[str, str]]
    """What should have happened to each turn that came out otherwise, and its text."""


def read_histories(folder: Path) -> list[History]:
    """Raises InvalidInput."""
    listed, items = read_labelled(folder, FILE, Item)
    events = map_reduce(listed, lambda event: event.scope)
    passing = []
    if (file := folder / "passing.jsonl").exists():
        passing = read_records(file, _Passing.model_validate)
    labelled = [(i.scope, id_) for i in items for id_ in (*i.stated_by, *i.ended_by)]
    labelled += [(each.scope, id_) for each in passing for id_ in each.ids]
    known = {(scope, event.id) for scope, own in events.items() for event in own}
    if unknown := next((label for label in labelled if label not in known), None):
        raise InvalidInput(f"{folder}: scope {unknown[0]!r} has no event {unknown[1]!r}")
    return [
        History(
            scope,
            own,
            [item for item in items if item.scope == scope],
            [id_ for each in passing if each.scope == scope for id_ in each.ids],
        )
        for scope, own in events.items()
    ]


def score(
    name: str, back_end: str, histories: Sequence[History], outcomes: Sequence[Outcome]
) -> HistoryScore:
    pairs = list(zip(histories, outcomes, strict=True))
    passing = [(id_, seen) for history, seen in pairs for id_ in history.passing]
    items = [(item, seen) for history, seen in pairs for item in history.items]
    return HistoryScore(
        name,
        back_end,
        len(histories),
        passing_kept=Share.among([id_ in seen.ever for id_, seen in passing]),
        passing_standing=Share.among([id_ in seen.standing for id_, seen in passing]),
        kinds=dict(map_reduce(items, lambda each: each[0].kind, reducefunc=_kind_score)),
        misses=[miss for history, seen in pairs for miss in _misses(history, seen)],
    )


def _kind_score(items: Sequence[tuple[Item, Outcome]]) -> KindScore:
    noted = [_cited(item, seen.current) for item, seen in items if not item.ended_by]
    ended = [(item, seen) for item, seen in items if item.ended_by and _cited(item, seen.ever)]
    return KindScore(
        Share.among(noted),
        Share.among([not _cited(item, seen.current) for item, seen in ended]),
        Share.among([not _cited(item, seen.current - seen.linked) for item, seen in ended]),
    )


def _cited(item: Item, ids: set[str]) -> bool:
    return not ids.isdisjoint(item.stated_by)


def _misses(history: History, seen: Outcome) -> list[tuple[str, str]]:
    texts = {event.id: event.text for event in history.events}
    return [("skip", texts[id_]) for id_ in history.passing if id_ in seen.ever] + [
        ("stale" if item.ended_by else "keep", texts[item.stated_by[0]])
        for item in history.items
        if bool(item.ended_by) == _cited(item, seen.current)
    ]
