"""Scoring contexts by the facts that they hold and the tokens that they waste."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from more_itertools import map_reduce
from pydantic import BaseModel, Field, model_validator

from memstream import Client, Event
from memstream.events import Name
from memstream.times import Time
from memstream.wire import Context, Part, QueryText
from memstream_workers.evaluation.recall import (
    folders_with,
    loaded,
    percent,
    read_labelled,
    wait_until_refined,
)
from memstream_workers.text.tokens import count_tokens

FILE = "contexts.jsonl"
_DEFAULT_TOKENS = 1000

Wording = Annotated[str, Field(pattern=r"\S")]


class Need(BaseModel):
    scope: Name
    query: QueryText
    session: Name | None = None
    now: Time | None = None
    max_tokens: int = Field(_DEFAULT_TOKENS, ge=1)
    user: Name | None = None
    facts: list[Wording | Annotated[list[Wording], Field(min_length=1)]] = []
    """Each is a text that the context must hold, or a list of which it must hold one."""
    unrelated: bool = False
    """Nothing stored bears on the query."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if bool(self.facts) == self.unrelated:
            raise ValueError("facts: give at least one, or else `unrelated`")
        return self

    def missing(self, context: str) -> list[str]:
        held = _plain(context.replace("&lt;", "<"))
        wordings = ([fact] if isinstance(fact, str) else fact for fact in self.facts)
        return [each[0] for each in wordings if not any(_plain(text) in held for text in each)]

    def wasted(self, context: Context) -> int:
        """The tokens of the recalled notes and conversations that hold none of the facts."""
        recalled = map_reduce(_recalled(context), lambda p: (p.scope, p.session or p.id))
        texts = ("\n".join(part.text for part in parts) for parts in recalled.values())
        return sum(count_tokens(t) for t in texts if len(self.missing(t)) == len(self.facts))


def _recalled(context: Context) -> list[Part]:
    """Without what every message gets."""
    return [part for part in context.parts if not part.lead and part.section != "this_session"]


@dataclass(frozen=True)
class ContextSet:
    name: str
    events: list[Event]
    needs: list[Need]


@dataclass(frozen=True)
class ContextScore:
    name: str
    contexts: int
    """Of those that have facts. The next four figures are of these, if there are any."""
    complete: float | None
    """The percentage that hold all their facts."""
    facts: float | None
    mean_tokens: int
    mean_wasted_tokens: int
    unrelated: int
    spoke: float | None
    """The percentage of those that got more than the standing notes and their own session."""
    unrelated_wasted_tokens: int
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
                user=need.user,
                now=need.now,
                max_tokens=max_tokens or need.max_tokens,
            )
            for need in labelled.needs
        ]
    return score(labelled.name, labelled.needs, contexts)


def score(name: str, needs: Sequence[Need], contexts: Sequence[Context]) -> ContextScore:
    pairs = list(zip(needs, contexts, strict=True))
    related = [(need, context) for need, context in pairs if need.facts]
    unrelated = [(need, context) for need, context in pairs if need.unrelated]
    lacking = [(need, need.missing(context.text)) for need, context in related]
    return ContextScore(
        name=name,
        contexts=len(related),
        complete=_percent([not missing for _, missing in lacking]),
        facts=_percent([1 - len(missing) / len(need.facts) for need, missing in lacking]),
        mean_tokens=_mean([context.tokens for _, context in related]),
        mean_wasted_tokens=_mean([need.wasted(context) for need, context in related]),
        unrelated=len(unrelated),
        spoke=_percent([bool(_recalled(context)) for _, context in unrelated]),
        unrelated_wasted_tokens=_mean([need.wasted(context) for need, context in unrelated]),
        misses=[(need.query, missing) for need, missing in lacking if missing],
    )


def _percent(shares: Sequence[float]) -> float | None:
    return percent(shares) if shares else None


def _mean(counts: Sequence[int]) -> int:
    return round(statistics.mean(counts or [0]))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
