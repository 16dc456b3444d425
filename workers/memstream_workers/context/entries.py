"""Memories as the entries of a context, each with whatever it must not be shown without."""

from dataclasses import replace

import numpy as np
from more_itertools import unique_everseen

from memstream_workers.context import lines
from memstream_workers.context.changes import Change, Changes
from memstream_workers.context.draft import STANDING, Draft, Entry, Tag, gist
from memstream_workers.context.excerpts import Excerpts
from memstream_workers.context.mentions import LaterMentions
from memstream_workers.context.message import Message
from memstream_workers.context.notes import Notes
from memstream_workers.domain.identity import digest
from memstream_workers.index.columns import Mask
from memstream_workers.index.sessions import summaries, title_of
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import Ranking
from memstream_workers.ranking.turns import Turns, is_result
from memstream_workers.text.timephrases import FOREVER_S

_ASIDE_CHARS = 12
_CALL_TOKENS = 45
_OUTCOME_TOKENS = 80
_MENTION_CHARS = 240
_ROOM_FOR_DATES = 600
"""A date costs half as much as a short note, so smaller budgets leave some notes undated."""


class Entries:
    def __init__(
        self,
        ranking: Ranking,
        query: Query,
        message: Message,
        draft: Draft,
        notes: Notes,
        episodes: Mask,
    ) -> None:
        """An entry brings along only episodes that are in `episodes`."""
        self._pool = pool = ranking.pool
        self._query, self._message, self._draft = query, message, draft
        self._notes, self._episodes = notes, episodes
        self._times = pool.column("time")
        self._changes = Changes(pool, query.clock)
        current = [(pool.source.item(at), note) for at, note in notes.statements.items()]
        self._mentions = LaterMentions(pool, episodes, [*current, *self._changes.past])
        self._until = np.inf if query.until is None else query.until
        self.turns = Turns(pool)
        self.excerpts = Excerpts(ranking)
        self.outcomes: dict[int, int] = {}
        """For each prompt that is shown only with its outcome, the turn with that outcome."""

    def note(self, tag: Tag, at: int) -> list[Entry]:
        """The note's entry, and those of the later notes that may have ended it."""
        note = self._notes.statements[at]
        if note.time > self._until and note.kind != "constraint":
            return []
        later = self._notes.later(at)
        return self._new([self._note(tag, each, is_linked=bool(later)) for each in (at, *later)])

    def topical(self, at: int) -> list[Entry]:
        """As `note`, plus any news of it, and its old value if the message asks about that time."""
        found, topic = self._with_past(at), self._topic(at)
        if news := self._news(at):
            turn, said = news
            text = f"- Later: {lines.inline(said, _MENTION_CHARS)} ({self._day(self._times[turn])})"
            found.append(
                replace(self._entry("notes", turn, text), group=topic, time=self._times[at])
            )
        return self._new(found)

    def episode(self, tag: Tag, at: int, tokens: int) -> list[Entry]:
        """The episode in up to `tokens`, with its call and what replaced it. It may be empty."""
        partner = self.turns.partner(at)
        if partner is not None and not self._episodes[partner]:
            partner = None
        if partner is not None and not is_result(self._pool.content(at)):
            at, partner = partner, at
        if at in self._draft.places or not (entry := self._turn(tag, at, tokens)):
            return []
        change = self._changes.of_episode(at)
        if change and change.time <= self._until:
            entry = replace(entry, text=f"{entry.text} (changed {self._day(change.time)})")
        others = [(partner, _CALL_TOKENS), (self.outcomes.get(at), _OUTCOME_TOKENS)]
        if tag == "history" and (news := self._news(at)):
            others.append((news[0], _OUTCOME_TOKENS))
        found = [self._turn(tag, other, size) for other, size in others if other is not None]
        for note in self._endings(at):
            found += [each for each in self._current(note) if each.gist != entry.gist]
        # The same call may have another result, so only its place counts for it.
        shown = self._draft.places
        along = [each for each in found if each and (each.at is None or each.at not in shown)]
        return list(unique_everseen([entry, *along], key=lambda each: each.mark))

    def is_shown(self, at: int) -> bool:
        content = self._pool.content(at)
        repeats = content.kind != "tool_call" and gist(content.text) in self._draft.gists
        return repeats or at in self._draft.places

    def adds_little(self, at: int) -> bool:
        """Whether a note that is shown says most of what this episode does."""
        size = len(self._pool.content(at).text) - _ASIDE_CHARS
        shown = (note for note in self._notes.drawn.get(at, ()) if note in self._draft.places)
        return at not in self.outcomes and any(
            size <= len(self._pool.content(note).text) for note in shown
        )

    def session(self, turns: list[int]) -> list[Entry]:
        """Ways to list a session, the fullest first. One that told an old value is not quoted."""
        pool, last = self._pool, turns[-1]
        count = f"{len(turns)} turn{'s' if len(turns) > 1 else ''}"
        plain = f"{self._day(self._times[last])}, {count}"
        index = pool.indexes[pool.source[last]]
        row = summaries(index, self._query.clock).get(int(index.rows["session"][pool.row[last]]))
        is_whole = self._episodes[pool.episodes & (pool.sessions == pool.sessions[last])].all()
        if row is None or not is_whole:
            first = next((at for at in turns[:5] if pool.content(at).role == "user"), turns[0])
            texts, quoted = [(pool.content(first).text, 48)], [first]
        else:
            summary = index.bodies.memory(row)
            texts = [(summary.content.text, 200), (title_of(summary) or summary.content.text, 60)]
            quoted = turns
        entry = Entry("recent_sessions", plain, origin=last)
        is_dated = not set(quoted).isdisjoint(self._notes.over())
        if is_dated or any(self._changes.of_episode(at) or self._linked(at) for at in quoted):
            return [entry]
        return [
            replace(entry, text=f"{plain}: {lines.inline(t, chars)}", gist=gist(t), plain=plain)
            for t, chars in texts
        ]

    def has_ended(self, at: int) -> bool:
        """Whether something that the episode says, or that its prompt said, may no longer hold.

        A task that was since done does not count, since the episode still tells what happened.
        """
        endings = (self._notes.statements[note].sense for note in self._endings(at))
        return any(sense is None or not sense.done for sense in endings)

    def has_changed(self, at: int) -> bool:
        """Whether a note that was drawn from the episode has ended, in any way."""
        return self._changes.of_episode(at) is not None

    def _endings(self, at: int) -> list[int]:
        """The notes that ended, or may have ended, what an episode says or its prompt said."""
        changes = (self._changes.of_episode(at), *self._changes.echoed_in(at))
        notes = {each.note for each in changes if each and each.note is not None}
        is_reply = self._pool.content(at).role == "assistant"
        prompt = self.turns.prompt(at) if is_reply else None
        return sorted(notes.union(self._linked(at), () if prompt is None else self._linked(prompt)))

    def _linked(self, at: int) -> list[int]:
        return [each for note in self._notes.drawn.get(at, ()) for each in self._notes.later(note)]

    def _news(self, at: int) -> tuple[int, str] | None:
        """What was later said of it. Nothing for a message about the past, or if a note quotes
        that.
        """
        if self._message.recalls or not (news := self._mentions.of(at)):
            return None
        along = self._endings(at) if self._pool.episodes[at] else self._notes.later(at)
        quoting = self._notes.drawn.get(news[0], ())
        return None if any(n in along or n in self._draft.places for n in quoting) else news

    def _current(self, note: int) -> list[Entry]:
        """The note, or where notes are not wanted, the episode that it came from."""
        if self._notes.are_wanted:
            return self._new(self._with_past(note))
        told = [at for at in self._notes.sources[note][-1:] if self._episodes[at]]
        return self._new([e for at in told if (e := self._turn("history", at, _CALL_TOKENS))])

    def _with_past(self, at: int) -> list[Entry]:
        found = self.note("notes", at)
        for old, end, *_ in filter(self._held_then, self._changes.replaced_by(at)):
            held = self._day(old.time) + (f", until {self._day(end)}" if end <= self._until else "")
            text = f"- {lines.quoted(old.shown)} ({held})"
            marks = gist(old.shown), _mark(old.id, old.shown)
            found.append(Entry("notes", text, None, *marks, old.time, self._topic(at), origin=at))
        return found

    def _note(self, tag: Tag, at: int, *, is_linked: bool) -> Entry:
        note, remarks = self._notes.statements[at], []
        is_timeless = note.kind in ("constraint", "preference") and note.until is None
        has_room = tag not in STANDING and self._draft.max_tokens >= _ROOM_FOR_DATES
        if (is_linked or note.origin == "dreamt") and (has_room or not is_timeless):
            # Saying a standing note again must not change the standing part.
            remarks.append(self._day(note.time if tag in STANDING else self._times[at]))
        if self._notes.later(at):
            remarks.append("may have changed since")
        said = note.text if tag == "wishes" else note.shown
        text = f"- {lines.quoted(said)}" + (f" ({', '.join(remarks)})" if remarks else "")
        return replace(self._entry(tag, at, text), group=self._topic(at))

    def _turn(self, tag: Tag, at: int, tokens: int) -> Entry | None:
        if (text := self.excerpts.of(at, tokens, is_past=tag != "this_session")) is None:
            return None
        entry = self._entry(tag, at, text)
        if tag == "this_session":
            return entry
        pool, day = self._pool, self._day(self._times[at])
        content, session = pool.content(at), pool.sessions.item(at)
        if not session and "…" not in text:
            # There is no more of it to fetch.
            return replace(entry, group=day, heading=f"[{day}]")
        return replace(
            entry,
            group=(session, day) if session else at,
            heading=f"[{day}, id {lines.inline(content.id, len(content.id))}]",
            turn=pool.turn_numbers.item(at) if session else None,
        )

    def _entry(self, tag: Tag, at: int, text: str) -> Entry:
        content = self._pool.content(at)
        marks = gist(content.text), _mark(content.id, content.text)
        return Entry(tag, text, at, *marks, self._times[at])

    def _new(self, entries: list[Entry]) -> list[Entry]:
        fresh = (entry for entry in entries if entry.gist not in self._draft.gists)
        return list(unique_everseen(fresh, key=lambda entry: entry.gist))

    def _topic(self, note: int) -> tuple[int, str]:
        return self._pool.source.item(note), self._notes.statements[note].path

    def _held_then(self, change: Change) -> bool:
        if change.old.time > self._until:
            return False
        asked = [(start, end) for start, end in self._message.periods if end < FOREVER_S]
        within = any(change.old.time < end and start < change.time for start, end in asked)
        return within or self._until < change.time

    def _day(self, time: float) -> str:
        return lines.day(time, self._query.zone)


def _mark(id_: str, text: str) -> str:
    return digest(f"{id_}\n{text}".encode(errors="replace"), 6)
