"""Finding precedents. As with a session, reading them makes nothing hot."""

from dataclasses import replace

from memstream import work as wire
from memstream.times import from_epoch
from memstream_workers.index.index import Index
from memstream_workers.ranking.precedents import Precedent, precedents
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import Ranking
from memstream_workers.services.caller import Caller
from memstream_workers.services.read import queries
from memstream_workers.services.read.recall import Recall


async def find_precedents(
    recall: Recall, caller: Caller, request: wire.PrecedentRequest
) -> wire.Precedents:
    scopes = [caller.scope(name, "read") for name in request.scope_names()]
    query = replace(queries.filtered(request, request.query), session=None)

    def find(indexes: list[Index], embedded: Query) -> list[Precedent]:
        ranking = Ranking(indexes, embedded)
        current = ranking.pool.labelled("session", [request.session] if request.session else [])
        return precedents(ranking, ranking.wanted & ~current)[: request.limit]

    found, status = await recall.ask(scopes, request.after, query, find)
    shown = [
        wire.Precedent(
            scope=scopes[each.index].name,
            session=each.session,
            time=from_epoch(each.time),
            result=each.result,
            outcome=each.outcome,
            similarity=each.similarity,
            successes=each.successes,
            failures=each.failures,
            record=each.record,
        )
        for each in found
    ]
    return wire.Precedents(precedents=shown, **dict(status))
