"""Where a text's sentences end."""

import re
from collections.abc import Iterator

from memstream_workers.domain.chunks import Span

_BREAK = re.compile(
    # A full stop ends no sentence after an initial or a common abbreviation.
    r"(?<=[.!?…])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|vs)\.)(?<!Mrs\.)(?<!Prof\.)"
    r"(?<!e\.g\.)(?<!i\.e\.) +"
    r"|(?<=[。！？])(?![。！？」』）])|(?<=[।؟]) +|\n|(?<=[.!?][\"”]) +(?=[A-Z])"
)


def sentence_spans(text: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
    """Where each sentence of this stretch starts and ends. A line break ends one too."""
    end = len(text) if end is None else end
    gaps = [gap.span() for gap in _BREAK.finditer(text, start, end)]
    for gap_start, gap_end in (*gaps, (end, end)):
        if text[start:gap_start].strip():
            yield start, gap_start
        start = gap_end


def sentences(text: str) -> list[str]:
    return [text[start:end].strip() for start, end in sentence_spans(text)]
