"""An episode as a line of a context: whole if it fits, and otherwise the parts that matter."""

from memstream_workers.context import lines
from memstream_workers.context.bulk import cut_json
from memstream_workers.ranking.ranking import Ranking
from memstream_workers.ranking.turns import is_spoken
from memstream_workers.text import cues
from memstream_workers.text.escapes import readable
from memstream_workers.text.passages import best_sentence
from memstream_workers.text.sentences import sentences
from memstream_workers.text.terms import query_terms, terms
from memstream_workers.text.tokens import line_tokens

_READ_CHARS_PER_TOKEN = 8
_BULKY_TOKENS = 100
"""Longer JSON is cut to this, or to half of what a text may take if that is more."""
_EDGE_CHARS = 6000
_ESCAPED = 30
"""A text with more characters than this for each token cannot fit, even when unescaped."""


class Excerpts:
    def __init__(self, ranking: Ranking) -> None:
        self._ranking, self._pool, self._asked = ranking, ranking.pool, ranking.query.head
        self.links: set[str] = set()
        """The thread's identifiers. With the query, they say which part of a long text matters."""
        self.concluding: set[int] = set()
        """Turns that are shown for what they settle, and not for what they match."""

    def of(self, at: int, tokens: int, *, is_past: bool) -> str | None:
        """The episode's line, which starts with its speaker. None if too little of it fits."""
        content = self._pool.content(at)
        prefix, bulky = f"{lines.speaker(content)}: ", min(tokens, max(_BULKY_TOKENS, tokens // 2))
        if whole := lines.whole(prefix, readable(content, content.text[: _ESCAPED * bulky]), bulky):
            return whole
        room = bulky - line_tokens(prefix)
        if (fields := cut_json(content.text, self._asked, self.links, room)) is not None:
            return prefix + lines.quoted(fields)
        return self._prose(at, prefix, tokens, is_past)

    def _prose(self, at: int, prefix: str, tokens: int, is_past: bool) -> str | None:
        """The whole text, or the part from its best sentence on. Past replies lose their
        formatting.
        """
        content = self._pool.content(at)
        is_reply = is_past and content.role == "assistant" and is_spoken(content)

        def part(start: int) -> str:
            end = start + _READ_CHARS_PER_TOKEN * tokens
            rest, more = readable(content, content.text[start:end]), "…" * (end < len(content.text))
            return (lines.unformatted(rest) if is_reply else rest) + more

        if whole := lines.whole(prefix, part(0), tokens):
            return whole
        if at in self.concluding and (chosen := self._telling(content.text, prefix, tokens)):
            return chosen
        start = 0
        if is_past:
            held = sorted(name for name in self.links if name in content.text)
            about = " ".join([self._asked, *held])
            start = best_sentence(content.text, self._ranking.passage(at), about)
        return lines.clipped(prefix + "…" * bool(start), part(start), tokens)

    def _telling(self, text: str, prefix: str, tokens: int) -> str | None:
        """The whole sentences that settle most and match best, in their order."""
        if len(text) > 2 * _EDGE_CHARS:
            text = f"{text[:_EDGE_CHARS]}…\n…{text[-_EDGE_CHARS:]}"
        said, wanted = sentences(text), set(query_terms(self._asked).tolist())
        matches = [len(wanted.intersection(terms(each).tolist())) for each in said]
        most = max([1, *matches])
        worth = [
            cues.settles(each) + matches[n] / most + 0.3 * n / len(said)
            for n, each in enumerate(said)
        ]
        # What follows a telling sentence often completes it.
        worth = [max(own, 0.7 * before) for own, before in zip(worth, [0, *worth], strict=False)]
        chosen, left = set(), tokens - line_tokens(f"{prefix}…")
        for n in sorted(range(len(said)), key=lambda n: -worth[n]):
            if (cost := line_tokens(lines.quoted(said[n])) + 1) <= left:
                chosen.add(n)
                left -= cost
        kept = [
            s if n in chosen else "…" for n, s in enumerate(said) if {n, n - 1} & chosen or not n
        ]
        return lines.whole(prefix, " ".join(kept), tokens) if chosen else None
