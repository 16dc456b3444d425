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

# Bounds the scratch memory of one very long text.
_TOKENS_AT_ONCE = 4096


class QuickEmbedder:
    """Needs no download. Thread-safe, and runs on the calling thread only."""

    def __init__(self) -> None:
        path = _shipped("tokenizers/l2_supercat_tokenizer_config.json")
        self._model = Tokenizer.from_file(path).model
        self._tokens = WordCache(self._tokenise)

    def count_tokens(self, text: str) -> int:
        """Llama 2 tokens in the text's words. White space costs nothing."""
        return len(self._tokens.joined(text)) // 2

    # A process that only counts tokens never pays for the table.
    @cached_property
    def _table(self) -> Vectors:
        table = load_file(_shipped("weights/l2_supercat_256.safetensors"))["embedding.weight"]
        return table.astype(np.float32)

    def _tokenise(self, word: str) -> bytes:
        # No token spans a space, so words can be tokenised alone. "▁" marks a word's start.
        tokens = self._model.tokenize("▁" + word.encode(errors="replace").decode())
        return array("H", [token.id for token in tokens]).tobytes()

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit row of `DIM` per text; zeros for a blank one."""
        table, sums = self._table, np.zeros((len(texts), DIM), np.float32)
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


def _shipped(name: str) -> str:
    # Importing the package would configure the root logger.
    return str(distribution("wordllama").locate_file(f"wordllama/{name}"))
