"""From a request to the query that the ranker takes."""

import time
from dataclasses import replace
from datetime import datetime

from memstream import wire
from memstream.times import parse_zone
from memstream_workers.domain.filters import condition_of
from memstream_workers.ranking.query import Query


def filtered(request: wire.Filters, text: str = "") -> Query:
    """A query with the request's filters. Raises InvalidInput for one that is malformed."""
    condition_of(request.metadata or {})
    return Query(
        text=text,
        now=time.time() if request.now is None else request.now.timestamp(),
        zone=parse_zone(request.timezone),
        since=_epoch(request.since),
        until=_epoch(request.until),
        session=request.session,
        kinds=request.kinds or None,
        roles=request.roles or None,
        layers=request.layers or None,
        actor=request.actor,
        agent=request.agent,
        tool=request.tool,
        metadata=request.metadata or None,
    )


def of_search(request: wire.SearchRequest) -> Query:
    return replace(
        filtered(request, request.query),
        limit=request.limit,
        min_relevance=request.min_relevance,
        half_life_s=None if request.half_life is None else request.half_life.total_seconds(),
    )


def of_context(request: wire.ContextRequest) -> Query:
    """A context's `session` is the conversation under way, and no filter."""
    query = filtered(request, request.query)
    return replace(query, session=None, min_relevance=request.min_relevance)


def _epoch(moment: datetime | None) -> float | None:
    return None if moment is None else moment.timestamp()
