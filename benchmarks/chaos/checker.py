"""Compare what was acknowledged with what a scope holds."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Violation:
    kind: str
    """`lost`, `doubled`, `come back`, `stale`, `unknown`, `miscounted` or `unreadable`."""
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

    def wrote(self, text: str) -> None:
        self.texts[name_of(text)] = text
        self.forgotten.discard(name_of(text))

    def forgot(self, names: Iterable[str]) -> None:
        for name in names:
            self.texts.pop(name, None)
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


def name_of(text: str) -> str:
    return text.partition(" ")[0]
