"""How the embedded server behaves as it fills, and at the extremes of scope size."""

import itertools
import random
import time

from benchmarks.speed.tools import (
    freshness_ms,
    generate,
    search_p50_ms,
    searchable_rate,
    server,
)
from memstream import Client
from memstream_workers.evaluation.recall import LabelledSet, wait_until_refined


def _asked(labelled: LabelledSet, scopes: list[str], count: int) -> list[tuple[str, str]]:
    questions = random.Random(1).choices(labelled.questions, k=count)
    return [(scope, q.query) for scope, q in zip(itertools.cycle(scopes), questions, strict=False)]


def _searches(client: Client, labelled: LabelledSet, scopes: list[str]) -> dict:
    first = search_p50_ms(client, _asked(labelled, scopes, len(scopes)))
    return {
        "first_search_ms": first,
        "search_p50_ms": search_p50_ms(client, _asked(labelled, scopes, 500)),
    }


def growth(labelled: LabelledSet, scale: float) -> dict:
    """20,000 memories in 100 scopes, then 200,000 in 1,000. Each rate is of the last 20,000.

    `search_p50_ms` is of those 100 scopes, and `any_scope_p50_ms` of scopes drawn from all.
    """
    scopes, result = [f"user-{n}" for n in range(1000)], {}
    per_scope = round(200 * scale)
    with server() as (client, memory):
        for name, earlier, last in (
            ("small", [], scopes[:100]),
            ("large", scopes[100:900], scopes[900:]),
        ):
            if earlier:
                searchable_rate(client, generate(labelled, earlier, per_scope))
            rate = searchable_rate(client, generate(labelled, last, per_scope))
            wait_until_refined(client, [None])
            # At the larger size, every scope is searched once, so that the cache is full.
            for scope, query in _asked(labelled, earlier, len(earlier)):
                client.search(scope, query)
            result[name] = {"searchable_per_s": rate, **_searches(client, labelled, last)}
            anyone = random.Random(2).choices(
                scopes[: len(scopes) if earlier else len(last)], k=500
            )
            result[name]["any_scope_p50_ms"] = search_p50_ms(client, _asked(labelled, anyone, 500))
            result[name] |= {"memories": client.stats().hot - 1, "peak_mb": memory.megabytes}
    return result


def freshness(labelled: LabelledSet, scale: float) -> dict:
    """At half the peak rate, straight after the burst that measured it, so refining is behind."""
    scopes = [f"user-{n}" for n in range(100)]
    with server() as (client, _):
        idle = freshness_ms(client, generate(labelled, ["idle"], 50), 10, 5)["p50"]
        peak = searchable_rate(client, generate(labelled, scopes, round(200 * scale)))
        steady = generate(labelled, [f"more-{scope}" for scope in scopes], 1_000_000)
        took = freshness_ms(client, steady, peak / 2, max(2, round(20 * scale)))
        return {"idle_p50": idle, "peak_per_s": peak, **took, "unrefined": client.stats().unrefined}


def first_search(labelled: LabelledSet, scale: float) -> dict:
    """Of the set's own scopes: one copy of them hot, and one cold."""
    with server(cold_after="1s", tier_every="1d") as (client, _):
        for tier in ("hot", "cold"):
            client.send(e.to_json() | {"scope": f"{tier}-{e.scope}"} for e in labelled.events)
        time.sleep(1.1)
        wait_until_refined(client, [None])
        first = {question.scope: question.query for question in labelled.questions}
        for scope in first:
            client.tier(f"cold-{scope}")
        return {
            f"{tier}_ms": search_p50_ms(
                client, ((f"{tier}-{s}", query) for s, query in first.items())
            )
            for tier in ("hot", "cold")
        } | {"scope_size": round(len(labelled.events) / len(first))}


def many_small_scopes(labelled: LabelledSet, scale: float) -> dict:
    """Two memories each, without deep vectors."""
    scopes = [f"user-{n}" for n in range(round(50_000 * scale))]
    with server(model="none") as (client, memory):
        rate = searchable_rate(client, generate(labelled, scopes, 2))
        searches = _searches(client, labelled, random.Random(1).sample(scopes, 50))
        return {"searchable_per_s": rate, **searches, "peak_mb": memory.megabytes}
