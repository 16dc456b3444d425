"""Static embeddings: the mean of a text's token vectors, from WordLlama's wheel."""

from array import array
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.metadata import distribution

import numpy as np
from more_itertools import chunked, map_reduce
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from memstream_workers.domain.memory import Vectors
from memstream_workers.domain.packing import unit_rows
from memstream_workers.text.wordcache import WordCache

DIM = 256
INDEX_DIM = 64
"""The weights were trained so that a vector's first 64 dimensions stand alone."""

# Bounds the scratch memory of one very long text.
_TOKENS_AT_ONCE = 4096


class QuickEmbedder:
    """Needs no download. Thread-safe, and runs on the calling thread only."""

    def __init__(self) -> None:
        path = _shipped("tokenizers/l2_supercat_tokenizer_config.json")
        self._model = Tokenizer.from_file(path).model
        self._tokens = WordCache(self._tokenise)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit row of `DIM` per text; zeros for a blank one."""
        return self._pool(texts, self._table)

    def index_vectors(self, texts: Sequence[str]) -> Vectors:
        """`embed`, cut to `INDEX_DIM` and brought back to length one."""
        return self._pool(texts, self._index_table)

    def count_tokens(self, text: str) -> int:
        """Llama 2 tokens in the text's words. White space costs nothing."""
        return len(self._tokens.joined(text)) // 2

    # A process that only ingests never pays for the full table.
    @cached_property
    def _table(self) -> Vectors:
        return _weights(DIM)

    @cached_property
    def _index_table(self) -> Vectors:
        return _weights(INDEX_DIM)

    def _tokenise(self, word: str) -> bytes:
        # No token spans a space, so words can be tokenised alone. "▁" marks a word's start.
        tokens = self._model.tokenize("▁" + word.encode(errors="replace").decode())
        return array("H", [token.id for token in tokens]).tobytes()

    def _pool(self, texts: Sequence[str], table: Vectors) -> Vectors:
        sums = np.zeros((len(texts), table.shape[1]), np.float32)
        each = list(map(self._tokens.joined, texts))
        alike = map_reduce(range(len(each)), lambda n: len(each[n]) // 2)
        for length, numbers in alike.items():
            at_once = _TOKENS_AT_ONCE // max(length, 1)
            # Texts of one length are summed together, each in the order that it would be alone.
            for some in chunked(numbers, max(at_once, 1)):
                ids = np.frombuffer(b"".join([each[n] for n in some]), np.uint16)
                ids = ids.reshape(len(some), length)
                for start in range(0, length, _TOKENS_AT_ONCE):
                    part = ids[:, start : start + _TOKENS_AT_ONCE]
                    sums[some] += np.add.reduce(table.take(part, axis=0), axis=1)
        return unit_rows(sums)


@cache
def quick_embedder() -> QuickEmbedder:
    return QuickEmbedder()


def _weights(dim: int) -> Vectors:
    table = load_file(_shipped("weights/l2_supercat_256.safetensors"))["embedding.weight"]
    return np.ascontiguousarray(table[:, :dim], np.float32)


def _shipped(name: str) -> str:
    # Importing the package would configure the root logger.
    return str(distribution("wordllama").locate_file(f"wordllama/{name}"))
