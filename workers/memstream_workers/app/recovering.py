"""`memstream recover`."""

import asyncio

from memstream_workers.app.connections import open_stores
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import rules_of
from memstream_workers.roles.ingest.recovery.restoring import OnProgress
from memstream_workers.roles.ingest.recovery.steps import Recovered, Recovery
from memstream_workers.support.logging import configure_logging


def recover(
    settings: Settings, on_progress: OnProgress, *, accept_loss: bool, new_log: bool
) -> Recovered:
    async def run() -> Recovered:
        async with open_stores(settings, recovering=True) as (log, store, _):
            rules = rules_of(settings, store.hot.model)
            return await Recovery(log, store, rules, accept_loss, new_log, on_progress).run()

    configure_logging(settings.log_level, settings.secrets)
    return asyncio.run(run())
