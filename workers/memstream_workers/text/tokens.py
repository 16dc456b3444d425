"""A token count that errs high, without knowing the reader's model."""

import re

from memstream_workers.text.quick import quick_embedder

_BYTES_PER_TOKEN = 4
_EXTRA_SPACE = re.compile(r"[^\S ]| {2,16}")


def count_tokens(text: str) -> int:
    """For each line, its Llama 2 tokens or a quarter of its UTF-8 bytes, whichever is more.

    Llama 2's vocabulary is small, so it spends more tokens than later ones on English, digits,
    code and CJK. It is unusually thrifty with Cyrillic, where the bytes decide. A text's count is
    the sum of `line_tokens` over its lines, so a budget can be spent a line at a time.
    """
    return line_tokens(text) - 1 if text else 0


def line_tokens(lines: str) -> int:
    """The cost of these lines with a line break after each."""
    count = quick_embedder().count_tokens
    total = 0
    for line in lines.split("\n"):
        by_bytes = -(-len(line.encode(errors="replace")) // _BYTES_PER_TOKEN)
        total += max(count(line) + len(_EXTRA_SPACE.findall(line)), by_bytes) + 1
    return total
