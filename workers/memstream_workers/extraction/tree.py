"""The tree of Markdown files that holds a scope's notes, and its index, `memory.md`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from more_itertools import map_reduce
from msgspec.structs import replace

from memstream.notes import INDEX_PATH
from memstream.times import from_epoch
from memstream_workers.domain.note import Statement
from memstream_workers.domain.standing import profile
from memstream_workers.extraction.fallback import sense_of
from memstream_workers.extraction.words import shorten, terms
from memstream_workers.text.words import word_spans

MAX_FILE_NOTES = 40
MAX_FILE_CHARS = 6000
_INDEX_STANDING = 30
_INDEX_FILES = 100
_INDEX_SUBJECTS = 8
_INDEX_LINE_CHARS = 300

# For each kind: the file of each topic, and then of any other.
_FILES = {
    "constraint": (
        {"health": "constraints/health.md", "food": "constraints/diet.md"},
        "constraints/rules.md",
    ),
    "preference": (
        {
            topic: f"preferences/{topic}.md"
            for topic in ("food", "leisure", "travel", "shopping", "communication", "tools", "work")
        },
        "preferences/general.md",
    ),
    "fact": (
        {"people": "profile/family.md"}
        | {t: f"profile/{t}.md" for t in ("about", "work", "health", "leisure", "routines")},
        "facts.md",
    ),
    "decision": ({}, "decisions.md"),
    "lesson": ({}, "lessons.md"),
    "todo": ({}, "todo.md"),
    "plan": ({}, "plans.md"),
}
_SPECIAL = re.compile(r"([\\\[\]<>])")

Place = tuple[bool, str, float, tuple[int, int], str]


def default_path(kind: str, topic: str) -> str:
    by_topic, other = _FILES[kind]
    return by_topic.get(topic, other)


def subject_of(note: Statement) -> str:
    """The one that was given, or else a few words to show in its place."""
    sense = sense_of(note)
    if note.subject or sense.slot not in ("", "value"):
        return note.subject or " ".join(filter(None, (sense.who.lower(), sense.slot)))
    said = (note.text[start:end] for start, end in word_spans(note.text))
    about = " ".join((note.sense and sense.things) or islice(filter(terms, said), 4))
    label = "allergy: " * ("allerg" in note.text.lower())
    return f"{label}{about.lower()}"[:80] or "general"


def arrange(statements: Sequence[Statement]) -> list[Statement]:
    """Move the newest notes of a file that is too big into `name-2.md`, `name-3.md` and so on.

    A note that fits where it is stays there, so that paths which an agent has read stay good.
    """
    notes = [s for s in statements if s.status == "current"]
    counts: dict[str, int] = defaultdict(int)
    sizes: dict[str, int] = defaultdict(int)
    moved: dict[str, Statement] = {}
    for note in sorted(notes, key=lambda s: (not s.placed, s.time, s.order, s.id)):
        path, size = note.path, len(note.shown)
        while (
            not note.placed
            and counts[path]
            and (counts[path] >= MAX_FILE_NOTES or sizes[path] + size > MAX_FILE_CHARS)
        ):
            path = _next_part(path)
        counts[path] += 1
        sizes[path] += size
        if path != note.path:
            moved[note.id] = replace(note, path=path)
    return [moved.get(statement.id, statement) for statement in statements]


def _next_part(path: str) -> str:
    stem, _, part = path.removesuffix(".md").rpartition("-")
    return f"{stem}-{int(part) + 1}.md" if stem and part.isdecimal() else f"{path[:-3]}-2.md"


def place_of(note: Statement) -> Place:
    """In a list of all the notes."""
    return note.kind != "constraint", note.path, note.time, note.order, note.id


def _place_in_file(note: Statement) -> tuple[bool, str, bool, float]:
    """Written notes keep their order. Of dreamt ones that may disagree, the newest leads."""
    dreamt = note.origin == "dreamt"
    return note.kind != "constraint", note.path, dreamt, -note.last_said if dreamt else note.time


def _line(note: Statement, current: Mapping[str, Statement], max_chars: int | None = None) -> str:
    """With each later note that may have ended it."""

    def dated(each: Statement) -> str:
        text = _inline(each.shown if max_chars is None else shorten(each.shown, max_chars))
        until = "" if each.until is None else f", until about {from_epoch(each.until).date()}"
        day = f" ({from_epoch(each.last_said).date()}{until})" if each.origin == "dreamt" else ""
        return text + day

    later = (f" Said later: {dated(current[id_])}" for id_ in note.later if id_ in current)
    return f"- {dated(note)}{''.join(later)}"


def render(notes: Iterable[Statement], path: str, now: float) -> str | None:
    """One file's Markdown, or None if no note is in it."""
    current = {note.id: note for note in sorted(sorted(notes, key=place_of), key=_place_in_file)}
    by_path = map_reduce(current.values(), lambda note: note.path)
    if path == INDEX_PATH:
        return _index(by_path, current, now)
    lines = [f"{_line(note, current)} <!-- {note.id} -->" for note in by_path.get(path, ())]
    return "\n".join([f"# {path.removesuffix('.md')}", "", *lines, ""]) if lines else None


def _index(
    by_path: Mapping[str, list[Statement]], current: Mapping[str, Statement], now: float
) -> str:
    lines = ["# Memory", ""]
    if standing := profile(current.values(), now):
        shown = [_line(note, current, _INDEX_LINE_CHARS) for note in standing]
        lines += ["## Standing notes", "", *_capped(shown, _INDEX_STANDING), ""]
    entries = []
    for path, held in sorted(by_path.items()):
        newest = sorted((n for n in held if not n.is_over(now)), key=place_of, reverse=True)
        subjects = list(dict.fromkeys(subject_of(note)[:80] for note in newest))
        listed = "; ".join(subjects[:_INDEX_SUBJECTS]) + "; …" * (len(subjects) > _INDEX_SUBJECTS)
        entries.append(f"- [{path}](<{path}>) ({len(held)}): {_inline(listed)}".removesuffix(": "))
    lines += ["## Files", "", *_capped(entries, _INDEX_FILES)] if entries else ["No notes yet."]
    return "\n".join([*lines, ""])


def _capped(lines: list[str], limit: int) -> list[str]:
    return lines if len(lines) <= limit else [*lines[:limit], f"- … and {len(lines) - limit} more"]


def _inline(text: str) -> str:
    """One line that cannot open a heading, a link or a tag of its own."""
    return _SPECIAL.sub(r"\\\1", " ".join(text.split()))
