"""Compare what was acknowledged with what a scope holds."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from memstream.notes import Note

_MARK = re.compile(r"\b([mn]\d+) ?v(\d+)\b")
"""A memory's name and version, in its own text or in one that quotes it."""
_ASSIGNED = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True, slots=True)
class Violation:
    kind: str
    """`lost`, `doubled`, `come back`, `stale`, `unknown`, `unfounded`, `not erased`,
    `miscounted` or `unreadable`."""
    scope: str
    detail: str


@dataclass
class Expected:
    """One scope as its acknowledgements describe it.

    A text starts with its memory's name and version, so events without ids can be told apart.
    """

    scope: str
    texts: dict[str, str] = field(default_factory=dict)
    forgotten: set[str] = field(default_factory=set)
    erased: dict[str, int] = field(default_factory=dict)
    """By name, the last version that was forgotten."""

    def wrote(self, text: str) -> None:
        self.texts[name_of(text)] = text
        self.forgotten.discard(name_of(text))

    def forgot(self, names: Iterable[str]) -> None:
        for name in names:
            if mark := _MARK.match(self.texts.pop(name, "")):
                self.erased[name] = int(mark[2])
            self.forgotten.add(name)

    def compare(self, found: Iterable[str], among: Iterable[str] | None = None) -> list[Violation]:
        """`found` holds the texts of the whole scope, or those of the names `among`."""
        found = list(found)
        copies = Counter(map(name_of, found))
        wanted = self.texts.keys() if among is None else self.texts.keys() & set(among)
        faults = [("lost", name) for name in sorted(wanted - copies.keys())]
        faults += [("doubled", name) for name, count in copies.items() if count > 1]
        for text in found:
            name = name_of(text)
            if name in self.forgotten:
                faults.append(("come back", name))
            elif name not in self.texts:
                faults.append(("unknown", name))
            elif text != self.texts[name]:
                faults.append(("stale", f"{text[:16]!r} for {self.texts[name][:16]!r}"))
        return [Violation(kind, self.scope, detail) for kind, detail in faults]

    def traces(self, stored: str, place: str) -> list[Violation]:
        """What is left of forgotten memories in a store's text."""
        return [
            Violation("not erased", self.scope, f"{name} v{version} in {place}")
            for name, version in sorted(set(_MARK.findall(stored)))
            if int(version) <= self.erased.get(name, 0)
        ]

    def compare_dreamt(self, notes: Iterable[Note]) -> list[Violation]:
        """Each may be there once, and only while the episodes that it drew on are as they were."""
        notes = list(notes)
        copies = Counter(note.text for note in notes)
        faults = [("doubled", text) for text, count in copies.items() if count > 1]
        for note in notes:
            quoted = (
                self.texts.get(name, "").startswith(f"{name} v{version} ")
                for name, version in _MARK.findall(note.text)
            )
            # An event that was sent without an id is known only by what the note quotes of it.
            named = {id_ for id_ in note.sources if not _ASSIGNED.fullmatch(id_)}
            if not (note.sources and named <= self.texts.keys() and all(quoted)):
                faults.append(("unfounded", f"{note.text!r} from {note.sources}"))
        return [Violation(kind, self.scope, detail) for kind, detail in faults]


def name_of(text: str) -> str:
    return text.partition(" ")[0]
