"""Trimming the log, which is safe only once nothing rests on its records alone."""

import asyncio
from dataclasses import dataclass

from memstream.errors import Unavailable
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Offsets
from memstream_workers.scopes.cache import View
from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.feed import anyones
from memstream_workers.scopes.ports import Scopes
from memstream_workers.scopes.store_identity import claim_bucket
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.stores.cold.ledgers import Ledger, Ledgers


async def keep_ledger(scopes: Scopes, scope: Scope) -> None:
    def ledger(views: list[View]) -> Ledger:
        return Ledger.of(views[0].state, views[0].position)

    found = await scopes.views([scope], ledger)
    await asyncio.to_thread(Ledgers(scopes.store.cold.bucket).write, scope.key, found)


@dataclass(frozen=True)
class Trimmer:
    scopes: Scopes
    directory: Directory
    submitter: Submitter

    async def trim(self, below: Offsets) -> None:
        """A forget leaves the log only once it is in the bucket, so it outlives a lost Milvus."""
        log, store = self.submitter.log, self.scopes.store
        if not await self.submitter.in_time(below, anyones):
            raise Unavailable("this process has not heard all that ingest has applied")
        starts = {part: start for part, start in (await log.starts()).items() if part in below}
        forgetting = await self.directory.removed_from(starts)
        if forgetting:
            await asyncio.to_thread(claim_bucket, store)
        for scope in forgetting:
            await keep_ledger(self.scopes, scope)
        await asyncio.to_thread(store.hot.flush)
        await log.trim(below)
