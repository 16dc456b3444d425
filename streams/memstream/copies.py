"""A person's copy of their scope, and how it reads as Markdown."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

# Prose in which no Markdown reader finds markup or a link.
_PLAIN = re.compile(r"(?!.*(?:www\.|://))[^\W\d_](?:[^\W_]|[ .,;:'\"?!()/%’“”–—-])*", re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_HIDDEN = "A spoken request to forget hides it. It is stored, and no agent is shown it."


class CopiedEpisode(BaseModel):
    id: str
    time: datetime
    text: str
    kind: str
    role: str | None
    actor: str | None
    agent: str | None
    tool: str | None
    metadata: dict[str, Any]
    pinned: bool
    expires: datetime | None
    hidden: bool = Field(False, description=_HIDDEN)


class CopiedSession(BaseModel):
    session: str | None = Field(description="Null for the episodes that have none.")
    summary: str | None
    episodes: list[CopiedEpisode]


class CopiedNote(BaseModel):
    id: str
    time: datetime
    text: str
    kind: str
    path: str
    status: str = Field(description="`current`, or why it no longer is.")
    sources: list[str] = Field(description="The ids of the episodes that say it.")
    hidden: bool = Field(False, description=_HIDDEN)


class Copy(BaseModel):
    """All that a scope remembers, oldest first."""

    scope: str
    made: datetime
    notes: list[CopiedNote]
    sessions: list[CopiedSession]

    def markdown(self) -> str:
        return "\n\n".join(self._blocks()) + "\n"

    def _blocks(self) -> Iterator[str]:
        episodes = sum(len(session.episodes) for session in self.sessions)
        yield f"# What is remembered in {_name(self.scope)}"
        yield f"Copied on {_date(self.made)}. Times are in UTC. Episodes: {episodes:,}."
        said = (episode for session in self.sessions for episode in session.episodes)
        if any(note.hidden for note in self.notes) or any(episode.hidden for episode in said):
            yield (
                "What is marked as hidden was taken by a request to forget. No agent is shown it, "
                "but it is stored until it is erased."
            )
        for title, current in (("Notes", True), ("Earlier notes", False)):
            notes = [note for note in self.notes if (note.status == "current") == current]
            yield from [f"## {title}"] if notes else ()
            for note in notes:
                about = [_date(note.time), _name(note.path), *([] if current else [note.status])]
                about += ["hidden"] * note.hidden
                yield from (" · ".join(about), _quoted(note.text))
        for each in self.sessions:
            yield f"## Session {_name(each.session)}" if each.session else "## Outside any session"
            yield from ("Summary:", _quoted(each.summary)) if each.summary else ()
            for episode in each.episodes:
                yield from _episode(episode)


def _episode(episode: CopiedEpisode) -> Iterator[str]:
    kind = None if episode.kind == "message" else episode.kind
    names = filter(None, (episode.actor, episode.role, episode.agent, episode.tool, kind))
    about = [f"**{_date(episode.time)}**", *map(_name, names), f"id {_name(episode.id)}"]
    yield " · ".join(about + ["hidden"] * episode.hidden)
    if episode.text:
        yield _quoted(episode.text)
    if episode.metadata:
        yield f"Details: {_name(json.dumps(episode.metadata, ensure_ascii=False))}"


def _date(moment: datetime) -> str:
    return f"{moment.date()} {moment:%H:%M}"


def _quoted(text: str) -> str:
    """Word for word. A fence longer than any within keeps everything in it from being markup."""
    if _PLAIN.fullmatch(text):
        return f"> {text}"
    fence, lines = "`" * max(3, _backticks(text) + 1), _printable(text.replace("\r\n", "\n"))
    return f"{fence}text\n{lines}\n{fence}"


def _name(text: str) -> str:
    """A code span, which must stay on its line."""
    fence, line = "`" * (_backticks(text) + 1), _printable(text).replace("\n", "\\n")
    return f"{fence} {line} {fence}" if "`" in text else f"`{line}`"


def _backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)
