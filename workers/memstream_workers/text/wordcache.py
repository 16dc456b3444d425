"""A cache of what is worked out for each word, since most words of a text are not new."""

from collections.abc import Callable

_MAX_WORDS = 100_000
_MAX_WORD_CHARS = 40


class WordCache(dict[str, bytes]):
    """A bounded memo whose hits cost one dictionary look-up. Threads may share it."""

    def __init__(self, compute: Callable[[str], bytes]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> bytes:
        value = self._compute(word)
        if len(word) <= _MAX_WORD_CHARS:
            if len(self) >= _MAX_WORDS:
                self.clear()
            self[word] = value
        return value

    def joined(self, text: str) -> bytes:
        """The values of the text's words, end to end."""
        return b"".join(map(self.__getitem__, text.split()))
