"""How well a text's words answer each of a query's, though they are not the same words."""

import re
import threading
from collections.abc import Sequence

import numpy as np

from memstream_workers.index.columns import Floats, Ints
from memstream_workers.text.quick import quick_embedder
from memstream_workers.text.stopwords import STOP_WORDS
from memstream_workers.text.terms import Terms, query_terms
from memstream_workers.text.wordcache import WordCache
from memstream_workers.text.words import fold

# The static vectors know English, and a little of other languages in its script.
_WORD = re.compile(r"(?<![^\W_])[a-z]{3,20}(?![^\W_])")
_DIM = 128
_ONE = 255
"""A unit vector's length as int8. None has half of its length in one dimension."""
_MAX_WORDS, _MAX_TEXTS = 30_000, 100_000


class _Vocabulary:
    """The vectors of the words met so far, and each text's words by their rows in those."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rows = {"": 0}
        self._table = np.zeros((1024, _DIM), np.float32)
        self._by_word = WordCache(self._rows_of)
        # By hash, so that no text outlives its memory here.
        self._by_text: dict[int, bytes] = {}

    def is_full(self) -> bool:
        return len(self._rows) > _MAX_WORDS or len(self._by_text) > _MAX_TEXTS

    def rows(self, text: str) -> bytes:
        """As int32. The first is of zeros, so that a text without words has a row too."""
        if (rows := self._by_text.get(key := hash(text))) is None:
            rows = self._by_text[key] = bytes(4) + self._by_word.joined(text)
        return rows

    def row(self, word: str) -> int:
        with self._lock:
            if word not in self._rows:
                if (row := len(self._rows)) == len(self._table):
                    self._table = np.concatenate([self._table, np.zeros_like(self._table)])
                self._table[row] = _vector(word)
                self._rows[word] = row
            return self._rows[word]

    def cosines(self, asked: list[int], rows: Ints) -> Floats:
        """Sums of products of int8 are exact in float32, so a row's place cannot change them."""
        table, columns = self._table, np.ascontiguousarray(self._table[asked].T)
        if len(self._rows) < 2 * len(rows):
            dots = (table[: len(self._rows)] @ columns).take(rows, axis=0)
        else:
            dots = table.take(rows, axis=0) @ columns
        cosines: Floats = dots / _ONE**2
        return cosines

    def _rows_of(self, word: str) -> bytes:
        return np.array(list(map(self.row, _words(word))), np.int32).tobytes()


_vocabulary = _Vocabulary()


def nearest_words(query: str, terms: Terms, texts: Sequence[str]) -> Floats:
    """For each text and each of the query's `terms`, the best cosine of any word, or zero."""
    global _vocabulary
    known = _vocabulary = _Vocabulary() if _vocabulary.is_full() else _vocabulary
    spelt = {int(query_terms(word)[0]): word for word in _words(query)}
    asked = [known.row(spelt.get(term, "")) for term in terms.tolist()]
    packed = list(map(known.rows, texts))
    sizes = np.array([len(one) // 4 for one in packed])
    cosines = known.cosines(asked, np.frombuffer(b"".join(packed), np.int32))
    best = np.maximum.reduceat(cosines, np.cumsum(sizes) - sizes)
    return np.minimum(best, 1, dtype=np.float64)


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(fold(text)) if word not in STOP_WORDS]


def _vector(word: str) -> Floats:
    vector = quick_embedder().embed([word])[0, :_DIM]
    scaled = vector * (_ONE / max(float(np.linalg.norm(vector)), 1e-9))
    rounded: Floats = np.rint(scaled).clip(-127, 127)
    return rounded
