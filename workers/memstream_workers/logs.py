"""The process's own log."""

import logging

from memstream_workers.settings import Settings


def configure_logging(settings: Settings) -> None:
    logging.basicConfig(level="WARNING", format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("memstream_workers").setLevel(settings.log_level.upper())
