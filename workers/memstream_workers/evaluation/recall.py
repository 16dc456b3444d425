"""Scoring recall on labelled data, through the public API."""

import statistics
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ValidationError, model_validator

from memstream import Client, Event, InvalidInput, Unavailable
from memstream.events import Name, explain, parse_event
from memstream.jsonio import split_values
from memstream.times import Time
from memstream.wire import Layer, QueryText
from memstream_workers.text.tokens import count_tokens

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

FILE = "questions.jsonl"
_CONTEXT_SHARE = 12
_MIN_CONTEXT_TOKENS = 200
_STALL_S = 180
_LAYERS: dict[str, list[Layer]] = {
    "episodes": ["episode"],
    "notes": ["note"],
    "both": ["episode", "note"],
}


class Question(BaseModel):
    scope: Name
    query: QueryText
    now: Time | None = None
    until: Time | None = None
    evidence: list[Name] = []
    evidence_sessions: list[Name] = []

    @model_validator(mode="after")
    def _has_evidence(self) -> Self:
        if not (self.evidence or self.evidence_sessions):
            raise ValueError("needs evidence or evidence_sessions")
        return self

    def score(self, ids: Collection[str], sessions: Mapping[tuple[str, str], str | None]) -> float:
        """The share of the evidence that is among these ids."""
        if self.evidence:
            return len(set(self.evidence).intersection(ids)) / len(set(self.evidence))
        wanted = set(self.evidence_sessions)
        return len(wanted & {sessions.get((self.scope, id_)) for id_ in ids}) / len(wanted)


class _Item(BaseModel):
    """As `histories.Item`, as far as a context is scored by it."""

    scope: Name
    stated_by: list[Name]
    ended_by: list[Name] = []

    def is_stale(self, scope: str, ids: set[str]) -> bool:
        """Whether these episodes tell of it without its ending."""
        is_told = scope == self.scope and not ids.isdisjoint(self.stated_by)
        return is_told and bool(self.ended_by) and ids.isdisjoint(self.ended_by)


@dataclass(frozen=True)
class LabelledSet:
    name: str
    events: list[Event]
    questions: list[Question]
    items: Sequence[_Item] = ()

    def sessions(self) -> dict[tuple[str, str], str | None]:
        """Each event's session, by its scope and id."""
        return {(event.scope, event.id or ""): event.session for event in self.events}


@dataclass(frozen=True)
class Score:
    name: str
    model: str | None
    questions: int
    recall: float
    contexts: dict[str, float]
    waste: dict[str, float]
    """Percentages, for the contexts that may hold both episodes and notes."""
    search_p50_ms: float


def find_sets(folder: Path) -> list[LabelledSet]:
    """Raises InvalidInput for any bad record, since a score on part of the data would mislead."""
    if not (folders := folders_with(folder, FILE)):
        raise InvalidInput(f"{folder} holds no {FILE}, and neither does any folder in it")
    return [
        LabelledSet(each.resolve().name, *read_labelled(each, FILE, Question), _items_in(each))
        for each in folders
    ]


def _items_in(folder: Path) -> list[_Item]:
    file = folder / "items.jsonl"
    return read_records(file, _Item.model_validate) if file.exists() else []


def folders_with(folder: Path, name: str) -> list[Path]:
    """The folder itself if it holds this file, or else its subfolders that do."""
    return [file.parent for file in [*folder.glob(name)] or sorted(folder.glob(f"*/{name}"))]


def read_labelled(folder: Path, name: str, model: type[M]) -> tuple[list[Event], list[M]]:
    """A folder's events, and the lines of a file that asks about their scopes."""
    events = [
        event if event.id else event.model_copy(update={"id": f"#{n}"})
        for n, event in enumerate(read_records(folder / "events.jsonl", parse_event))
    ]
    questions = read_records(folder / name, model.model_validate)
    if unknown := {dict(each)["scope"] for each in questions} - {event.scope for event in events}:
        raise InvalidInput(f"{folder}: no event has the scope {min(unknown)!r} of a question")
    return events, questions


@contextmanager
def loaded(client: Client, events: Sequence[Event]) -> Iterator[tuple[dict[str, str], str]]:
    """Sends the events to temporary scopes, and forgets those afterwards.

    Yields the temporary name of each of the events' scopes, and the write's cursor.
    """
    run = uuid.uuid4().hex[:8]
    names = dict.fromkeys(event.scope for event in events)
    scopes = {name: f"eval-{run}-{n}" for n, name in enumerate(names)}
    try:
        renamed = (event.model_copy(update={"scope": scopes[event.scope]}) for event in events)
        cursor = client.send(renamed, wait="searchable").cursor
        wait_until_refined(client, scopes.values())
        yield scopes, cursor
    finally:
        for scope in scopes.values():
            client.forget(scope, all=True)


def read_records(path: Path, parse: Callable[[object], T]) -> list[T]:
    try:
        values = split_values(path.read_bytes())
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    if not values:
        raise InvalidInput(f"{path} is empty")
    parsed = []
    for number, value in enumerate(values, 1):
        try:
            if isinstance(value, InvalidInput):
                raise value
            parsed.append(parse(value))
        except (InvalidInput, ValidationError) as error:
            cause = explain(error.errors()) if isinstance(error, ValidationError) else error
            raise InvalidInput(f"{path}, record {number}: {cause}") from None
    return parsed


def evaluate(
    client: Client, labelled: LabelledSet, *, limit: int, contexts: bool, max_tokens: int | None
) -> Score:
    with loaded(client, labelled.events) as (scopes, cursor):
        sessions, shares, took_s = labelled.sessions(), [], []
        for question in labelled.questions:
            started = time.perf_counter()
            found = client.search(
                scopes[question.scope],
                question.query,
                now=question.now,
                until=question.until,
                limit=limit,
                layers=["episode"],
                after=cursor,
            )
            took_s.append(time.perf_counter() - started)
            shares.append(question.score([hit.id for hit in found.hits], sessions))
        stats = client.stats(next(iter(scopes.values())))
        held, waste = (
            _score_contexts(client, labelled, scopes, max_tokens) if contexts else ({}, {})
        )
        return Score(
            name=labelled.name,
            model=None if stats.model_error else stats.model,
            questions=len(shares),
            recall=percent(shares),
            contexts=held,
            waste=waste,
            search_p50_ms=round(1000 * statistics.median(took_s), 2),
        )


def wait_until_refined(client: Client, scopes: Iterable[str | None]) -> None:
    for scope in scopes:
        progress, since = None, time.monotonic()
        while (stats := client.stats(scope)).unrefined and not stats.model_error:
            if stats.unrefined != progress:
                progress, since = stats.unrefined, time.monotonic()
            elif time.monotonic() - since > _STALL_S:
                raise Unavailable("no deep vectors are being added; is a refine worker running?")
            time.sleep(0.1)


def _score_contexts(
    client: Client, labelled: LabelledSet, scopes: Mapping[str, str], max_tokens: int | None
) -> tuple[dict[str, float], dict[str, float]]:
    """What they hold, and what they waste. A note counts for the episodes that it cites."""
    tokens: Counter[str] = Counter()
    for event in labelled.events:
        tokens[event.scope] += count_tokens(event.text)
    cited: dict[tuple[str, str], list[str]] = {}
    for name, scope in scopes.items():
        client.dream(scope)
        cited |= {(name, note.id): note.sources for note in client.notes(scope).notes}
    wait_until_refined(client, scopes.values())

    sessions = labelled.sessions()
    shares: dict[str, list[float]] = {label: [] for label in _LAYERS}
    waste: defaultdict[str, list[float]] = defaultdict(list)
    for question in labelled.questions:
        budget = max_tokens or max(_MIN_CONTEXT_TOKENS, tokens[question.scope] // _CONTEXT_SHARE)
        for label, layers in _LAYERS.items():
            context = client.context(
                scopes[question.scope],
                question.query,
                now=question.now,
                max_tokens=budget,
                layers=layers,
            )
            ids = {
                id_
                for source in context.sources
                for id_ in cited.get((question.scope, source.id), [source.id])
            }
            shares[label].append(question.score(ids, sessions))
            if label == "both":
                waste["share of the budget spent"].append(context.tokens / budget)
                if labelled.items:
                    is_stale = any(item.is_stale(question.scope, ids) for item in labelled.items)
                    waste["with something that has ended"].append(is_stale)
    return _percents(shares), _percents(waste)


def _percents(shares: Mapping[str, list[float]]) -> dict[str, float]:
    return {label: percent(each) for label, each in shares.items()}


def percent(shares: Sequence[float]) -> float:
    return round(100 * statistics.mean(shares), 1)
