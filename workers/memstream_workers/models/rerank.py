"""An optional second opinion on the best hits, from a cross-encoder."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from memstream.errors import Unavailable
from memstream_workers.models.deep import resolve_name
from memstream_workers.models.hub import load_pretrained
from memstream_workers.ranking.first_stage import QUESTION_WORDS
from memstream_workers.ranking.query import Ranked
from memstream_workers.text.words import count_words

logger = logging.getLogger(__name__)

CANDIDATES = 20
# Alone it ranks worse than the other signals, since it sees no neighbours, actors or dates.
_WEIGHT = 0.5
_MAX_TOKENS = 256


class Reranker:
    def __init__(self, name: str) -> None:
        self._model = load_pretrained("CrossEncoder", resolve_name(name, owner="cross-encoder"))
        self._model.max_seq_length = _MAX_TOKENS
        self._lock = threading.Lock()

    def reorder(self, query: str, hits: Sequence[Ranked]) -> list[Ranked]:
        """Blocks. These models are trained on questions, and an exact identifier stays first."""
        best, rest = hits[:CANDIDATES], hits[CANDIDATES:]
        is_question = 0 < count_words(query) <= QUESTION_WORDS
        if len(best) < 2 or not is_question or "identifier" in best[0].signals:
            return list(hits)
        pairs = [(query, _passage(hit)) for hit in best]
        with self._lock:
            opinions = np.asarray(
                self._model.predict(pairs, batch_size=10, show_progress_bar=False)
            )
        # Never below zero, so that none of them falls behind the rest.
        unit = _WEIGHT * np.std([hit.score for hit in best]) / (opinions.std() + 1e-6)
        scored = [
            replace(hit, score=hit.score + gain, signals=hit.signals | {"rerank": gain})
            for hit, gain in zip(best, (unit * (opinions - opinions.min())).tolist(), strict=True)
        ]
        return [*sorted(scored, key=lambda hit: -hit.score), *rest]


def load_reranker(name: str | None) -> Reranker | None:
    """Blocks. Raises SetupError if the model can never load."""
    try:
        return Reranker(name) if name else None
    except Unavailable as error:
        logger.warning("searching without reranking until the next start: %s", error)
        return None


def _passage(hit: Ranked) -> str:
    content = hit.memory.content
    text = content.text[slice(*hit.span)] if hit.span else content.text
    return f"{content.actor}: {text}" if content.actor else text
