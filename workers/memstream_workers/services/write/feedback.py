"""Taking callers' word on which memories helped."""

import asyncio
import time

from memstream import wire
from memstream.errors import Unavailable
from memstream_workers.domain.feedback import sign_bits
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.records import Feedback
from memstream_workers.ranking.query import Query
from memstream_workers.services.caller import Caller
from memstream_workers.services.read.recall import Recall
from memstream_workers.services.write.outcomes import give_outcome
from memstream_workers.services.write.writing import Writing
from memstream_workers.text.quick import quick_embedder


async def give(
    recall: Recall, writing: Writing, caller: Caller, request: wire.FeedbackRequest
) -> wire.FeedbackReceipt:
    scope = caller.scope(request.scope, "write")
    verdicts = request.verdicts()
    if request.outcome is not None:
        given = await give_outcome(recall, writing, caller, request)
        if not verdicts:
            return wire.FeedbackReceipt(cursor=given.cursor, pending=given.pending, unknown=[])
    found, status = await recall.by_keys(scope, list(map(memory_key, verdicts)), request.after)
    known = {memory.content.id for memory in found}
    if status.partial and len(known) < len(verdicts):
        raise Unavailable(f"some of these memories cannot be read now: {status.warnings[0]}")

    embedded = await recall.model.embed(Query(request.query, time.time()))

    def query_signs() -> tuple[bytes, bytes]:
        query = embedded.get()
        deep = b"" if query.deep is None else sign_bits(query.deep)
        return sign_bits(quick_embedder().embed([query.head])[0]), deep

    quick, deep = await asyncio.to_thread(query_signs) if request.query.strip() else (b"", b"")
    by_key = {memory_key(id_): verdict for id_, verdict in verdicts.items()}
    record = Feedback.of(scope, time.time(), verdicts=by_key, quick=quick, deep=deep)
    receipt = await writing.apply(record)
    return wire.FeedbackReceipt(**dict(receipt), unknown=[i for i in verdicts if i not in known])
