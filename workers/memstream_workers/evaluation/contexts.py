"""Scoring contexts by the facts that they hold, through the public API."""

import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from memstream import Client, Event
from memstream.events import Name
from memstream.times import Time
from memstream.wire import QueryText
from memstream_workers.evaluation.recall import (
    folders_with,
    loaded,
    percent,
    read_labelled,
    wait_until_refined,
)

FILE = "contexts.jsonl"
_DEFAULT_TOKENS = 1000

Wording = Annotated[str, Field(pattern=r"\S")]


class Need(BaseModel):
    scope: Name
    query: QueryText
    session: Name | None = None
    now: Time | None = None
    max_tokens: int = Field(_DEFAULT_TOKENS, ge=1)
    facts: list[Wording | Annotated[list[Wording], Field(min_length=1)]] = Field(min_length=1)
    """Each is a text that the context must hold, or a list of which it must hold one."""

    def missing(self, context: str) -> list[str]:
        held = _plain(context.replace("&lt;", "<"))
        wordings = ([fact] if isinstance(fact, str) else fact for fact in self.facts)
        return [each[0] for each in wordings if not any(_plain(text) in held for text in each)]


@dataclass(frozen=True)
class ContextSet:
    name: str
    events: list[Event]
    needs: list[Need]


@dataclass(frozen=True)
class ContextScore:
    name: str
    contexts: int
    complete: float
    """The percentage that hold all their facts."""
    facts: float
    mean_tokens: int
    misses: list[tuple[str, list[str]]]
    """Each query whose context fell short, with what it lacked."""


def find_context_sets(folder: Path) -> list[ContextSet]:
    return [
        ContextSet(each.resolve().name, *read_labelled(each, FILE, Need))
        for each in folders_with(folder, FILE)
    ]


def evaluate_contexts(client: Client, labelled: ContextSet, max_tokens: int | None) -> ContextScore:
    with loaded(client, labelled.events) as (scopes, _):
        for scope in scopes.values():
            client.dream(scope)
        wait_until_refined(client, scopes.values())
        contexts = [
            client.context(
                scopes[need.scope],
                need.query,
                session=need.session,
                now=need.now,
                max_tokens=max_tokens or need.max_tokens,
            )
            for need in labelled.needs
        ]
    lacking = [(n, n.missing(c.text)) for n, c in zip(labelled.needs, contexts, strict=True)]
    return ContextScore(
        name=labelled.name,
        contexts=len(contexts),
        complete=percent([not missing for _, missing in lacking]),
        facts=percent([1 - len(missing) / len(need.facts) for need, missing in lacking]),
        mean_tokens=round(statistics.mean(context.tokens for context in contexts)),
        misses=[(need.query, missing) for need, missing in lacking if missing],
    )


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
