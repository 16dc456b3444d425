"""The deep model, loaded in the background so that the service never waits for a download."""

import asyncio
import logging
from contextlib import suppress

from memstream.errors import Unavailable
from memstream_workers.models.calibration import calibration_of
from memstream_workers.models.deep import DeepModel, load_deep_model, needs_download
from memstream_workers.ranking.calibration import DEFAULT, Calibration
from memstream_workers.support import metrics
from memstream_workers.support.threads import in_daemon

logger = logging.getLogger(__name__)

_RETRY_S = 300


class ModelLoader:
    def __init__(self, name: str, id_: str | None) -> None:
        self.name = name
        self.id = id_
        """That of its vectors, or None if the deep lane is off."""
        self.loaded: DeepModel | None = None
        self.calibration = DEFAULT
        self.problem: str | None = None
        """Why the last attempt failed."""
        self._tried = asyncio.Event()

    @property
    def enabled(self) -> bool:
        return self.id is not None

    async def run(self) -> None:
        """Returns once the model is loaded. Raises SetupError if it never can be."""
        while self.enabled and self.loaded is None:
            try:
                self.calibration, self.loaded = await in_daemon(self._load)
                self.problem = None
            except Unavailable as error:
                self.problem = str(error)
                logger.warning("running on quick vectors alone: %s", error)
                self._tried.set()
                await asyncio.sleep(_RETRY_S)
        metrics.DEEP_MODEL_UP.set(self.loaded is not None)
        self._tried.set()

    def _load(self) -> tuple[Calibration, DeepModel]:
        model = load_deep_model(self.name)
        return calibration_of(model), model

    async def tried(self, timeout_s: float) -> None:
        """Wait for the first attempt to end, unless it has to download."""
        if self.enabled and needs_download(self.name):
            logger.info("downloading %s; until then, search runs on quick vectors", self.name)
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tried.wait(), timeout_s)
