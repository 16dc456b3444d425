"""Memories as the entries of a context, each with whatever it must not be shown without."""

from dataclasses import replace

import numpy as np

from memstream.wire import Section
from memstream_workers.context import lines
from memstream_workers.context.bulk import cut_json
from memstream_workers.context.changes import Change, Changes
from memstream_workers.context.draft import Draft, Entry, gist
from memstream_workers.index.columns import Mask
from memstream_workers.index.sessions import summaries, title_of
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import Ranking
from memstream_workers.ranking.turns import Turns, is_result, is_spoken
from memstream_workers.text.passages import best_sentence
from memstream_workers.text.timephrases import FOREVER_S, periods
from memstream_workers.text.tokens import line_tokens

_ASIDE_CHARS = 12
_CALL_TOKENS = 45
_READ_CHARS_PER_TOKEN = 8
_BULKY_TOKENS = 100
"""Longer JSON is cut to this, or to half of what a text may take if that is more."""


class Entries:
    def __init__(self, ranking: Ranking, query: Query, draft: Draft, allowed: Mask) -> None:
        """Nothing outside `allowed` is brought along."""
        self._ranking, self._pool, self._query = ranking, ranking.pool, query
        self._draft, self._allowed = draft, allowed
        self._times = ranking.pool.column("time")
        self._changes = Changes(ranking.pool, query.clock)
        self._until = np.inf if query.until is None else query.until
        self._drawn_from: dict[tuple[int, str], int] = {}
        self.turns = Turns(ranking.pool)
        self.periods = periods(query.head, query.now, query.zone)
        self.links: set[str] = set()
        """The thread's identifiers. With the query, they say which part of a long text matters."""

    def note(self, at: int) -> list[Entry]:
        """With what it replaced, if that held at a time asked about."""
        pool, content = self._pool, self._pool.content(at)
        topic = (int(pool.source[at]), content.metadata.get("path") or at)
        self._drawn_from |= {(topic[0], key): at for key, _ in pool.header(at).sources}
        details = content.metadata.get("internal")
        is_dreamt = isinstance(details, dict) and details.get("origin", "dreamt") == "dreamt"
        date = f" ({self._day(self._times[at])})" if is_dreamt else ""
        text = f"- {lines.quoted(content.text)}{date}"
        found = [Entry("notes", text, at, gist(content.text), self._times[at], topic=topic)]
        if self._times[at] > self._until and content.kind != "constraint":
            found = []
        for old, end, *_ in filter(self._held_then, self._changes.replaced_by(at)):
            held = self._day(old.time) + (f", until {self._day(end)}" if end <= self._until else "")
            text = f"- {lines.quoted(old.shown)} ({held})"
            found.append(Entry("notes", text, None, gist(old.shown), old.time, topic=topic))
        return [entry for entry in found if entry.gist not in self._draft.gists]

    def episode(self, section: Section, at: int, tokens: int) -> list[Entry]:
        """None, or it in up to `tokens`, with its call and with what has since replaced it."""
        partner = self.turns.partner(at)
        if partner is not None and not self._allowed[partner]:
            partner = None
        if partner is not None and not is_result(self._pool.content(at)):
            at, partner = partner, at
        if at in self._draft.places or not (entry := self._turn(section, at, tokens)):
            return []
        found = [entry]
        if partner is not None and partner not in self._draft.places:
            found += filter(None, [self._turn(section, partner, _CALL_TOKENS)])
        change = self._changes.of_episode(at)
        if change and change.time <= self._until:
            found[0] = replace(entry, text=f"{entry.text} (changed {self._day(change.time)})")
        notes = {each.note for each in (change, *self._changes.echoed_in(at)) if each}
        for note in sorted(note for note in notes if note is not None):
            found += [each for each in self._current(note) if each.gist != entry.gist]
        return found

    def _current(self, note: int) -> list[Entry]:
        """The note, or where notes are not wanted, the episode that it came from."""
        if self._allowed[note]:
            return self.note(note)
        at = self._changes.told_in(note)
        if at is None or not self._allowed[at] or self.is_shown(at):
            return []
        return list(filter(None, [self._turn("history", at, _CALL_TOKENS)]))

    def is_shown(self, at: int) -> bool:
        content = self._pool.content(at)
        # The same call may have another result.
        repeats = content.kind != "tool_call" and gist(content.text) in self._draft.gists
        return repeats or at in self._draft.places

    def adds_little(self, at: int) -> bool:
        """Whether a note that is shown says most of what this episode does."""
        pool = self._pool
        note = self._drawn_from.get((int(pool.source[at]), pool.header(at).key))
        if note not in self._draft.places or note is None:
            return False
        return len(pool.content(at).text) <= len(pool.content(note).text) + _ASIDE_CHARS

    def session(self, turns: list[int]) -> list[Entry]:
        """Ways to list a session, the fullest first. One that told an old value is not quoted."""
        pool, last = self._pool, turns[-1]
        count = f"{len(turns)} turn{'s' if len(turns) > 1 else ''}"
        plain = f"{self._day(self._times[last])}, {count}"
        index = pool.indexes[pool.source[last]]
        row = summaries(index, self._query.clock).get(int(index.rows["session"][pool.row[last]]))
        is_whole = self._allowed[pool.episodes & (pool.sessions == pool.sessions[last])].all()
        if row is None or not is_whole:
            first = next((at for at in turns[:5] if pool.content(at).role == "user"), turns[0])
            texts, quoted = [(pool.content(first).text, 48)], [first]
        else:
            summary = index.bodies.memory(row)
            texts = [(summary.content.text, 200), (title_of(summary) or summary.content.text, 60)]
            quoted = turns
        if any(map(self._changes.of_episode, quoted)):
            return [Entry("recent_sessions", plain)]
        return [
            Entry(
                "recent_sessions", f"{plain}: {lines.inline(t, chars)}", gist=gist(t), plain=plain
            )
            for t, chars in texts
        ]

    def _turn(self, section: Section, at: int, tokens: int) -> Entry | None:
        content = self._pool.content(at)
        prefix, bulky = f"{lines.speaker(content)}: ", min(tokens, max(_BULKY_TOKENS, tokens // 2))
        text = lines.whole(prefix, content.text, bulky)
        if text is None:
            room = bulky - line_tokens(prefix)
            if (fields := cut_json(content.text, self._query.head, self.links, room)) is not None:
                text = prefix + lines.quoted(fields)
        text = text or self._prose(section, at, prefix, tokens)
        heading = None if section == "this_session" else f"[{self._day(self._times[at])}]"
        if text is None:
            return None
        return Entry(section, text, at, gist(content.text), self._times[at], heading)

    def _prose(self, section: Section, at: int, prefix: str, tokens: int) -> str | None:
        """All of it, or from its best sentence on. A past reply loses its formatting."""
        content = self._pool.content(at)
        is_reply = section != "this_session" and content.role == "assistant" and is_spoken(content)

        def part(start: int) -> str:
            rest = content.text[start : start + _READ_CHARS_PER_TOKEN * tokens]
            more = "…" * (start + len(rest) < len(content.text))
            return (lines.unformatted(rest) if is_reply else rest) + more

        if whole := lines.whole(prefix, part(0), tokens):
            return whole
        start = 0
        if section == "history":
            held = sorted(name for name in self.links if name in content.text)
            about = " ".join([self._query.head, *held])
            start = best_sentence(content.text, self._ranking.passage(at), about)
        return lines.clipped(prefix + "…" * bool(start), part(start), tokens)

    def _held_then(self, change: Change) -> bool:
        if change.old.time > self._until:
            return False
        asked = [(start, end) for start, end in self.periods if end < FOREVER_S]
        within = any(change.old.time < end and start < change.time for start, end in asked)
        return within or self._until < change.time

    def _day(self, time: float) -> str:
        return lines.day(time, self._query.zone)
