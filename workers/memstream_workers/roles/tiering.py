"""The tiering role: a pass over this copy's due scopes, now and then."""

import logging

from memstream_workers.services.tiering.passes import Tiering
from memstream_workers.stores.log.base import Owns
from memstream_workers.support import progress
from memstream_workers.support.retry import every

logger = logging.getLogger(__name__)

_ANY_KEY = "0" * 32
"""One copy merges the archive: the one that would own a scope with this key."""


async def run(tiering: Tiering, owns: Owns, every_s: float) -> None:
    async def one_pass() -> None:
        if counts := await tiering.run_due(lambda key, _: owns(key), in_background=True):
            logger.info("tiering pass: %s", dict(counts))
        if owns(_ANY_KEY):
            await tiering.archiver.merge()
        progress.made("tiering", every_s)

    with progress.watching("tiering", every_s):
        await every(every_s, "tiering", one_pass)
