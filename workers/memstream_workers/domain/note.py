"""How notes are stored: each statement is a memory of its own.

A statement quotes its own sources only, so forgetting an episode hides exactly what drew on it.
Which statements are current is worked out from those that remain, and stored as their layer.
"""

import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from memstream.notes import RESERVED_KEYS, Ground
from memstream_workers.domain import identity, importance
from memstream_workers.domain.formats import check_format
from memstream_workers.domain.memory import UNSEARCHED, Content, Layer, Memory

FORMAT = 3

Status = Literal[
    "current",
    "merged",
    "superseded",
    "unsure",
    "dropped",
    "edited",
    "wish",
    "category",
    "deleted",
    "overruled",
    "refiled",
    "link",
]
"""`unsure` is a weak statement that nothing bears out yet, and `dropped` a note that a later
reading of its episode did not keep. `edited` is a text before an update, `wish` a "forget …", and
`category` a user's own.

The last four hold no text. Three of those mark a dreamt statement that a person deleted, rewrote,
or filed elsewhere.
"""
CONTENDING = ("current", "merged", "superseded", "unsure")
RULINGS = ("deleted", "overruled", "refiled")
FILING = (
    *("path", "placed", "kind", "subject", "expires", "metadata"),
    *("stands", "confirmed_by", "restored", "closed"),
)
"""What a person may set on a dreamt note without making it their own."""
ITEMS = ("todo", "plan")
"""The kinds of open items. A to-do is open until it is closed, and a plan until its date."""
CLOSED = " (This is closed.)"
"""What follows the text of an item that a caller closed, wherever it is shown."""
ASSISTANT = "Assistant"
"""The speaker of a decision that an agent recorded as its own."""

Verdict = Literal["beside", "repeats", "may repeat", "ends", "may end"]
"""What a later statement does to an earlier one."""

LINK = "-link"
"""What a link's id adds to its statement's."""
ANY_DIGEST = ""
"""Cites an episode whatever it is corrected to."""


class Sense(Struct, frozen=True, omit_defaults=True):
    """What the note model read in a statement. It decides what may retire what."""

    things: tuple[str, ...] = ()
    """What is liked, had, done, forbidden or ended, in the speaker's words."""
    topic: str = "other"
    who: str = ""
    """Whom it is about, if not the speaker."""
    against: bool = False
    change: bool = False
    """It says that something has ended or been reversed."""
    slot: str = ""
    """Something of which there is one at a time. `value` is the one that `things` names."""
    value: str = ""
    rule: bool = False
    """It is an instruction that is meant for later sessions too."""
    safety: bool = False
    """Ignoring it could harm someone, or destroy something."""
    past: bool = False
    """It tells how things once were, and nothing of how they are."""
    temporary: bool = False
    """It is a state or a plan that ends within weeks."""
    todo: bool = False
    """It names a task that its speaker has yet to do."""
    done: bool = False
    """It says that a task was done or dropped."""
    several: bool = False
    """It says several things, so no one change ends all of it."""
    clarity: int = 0
    """Higher the surer the model is that it lasts."""
    meaning: bytes = b""
    """A short code by which like statements are found. Formats 1 and 2 had none."""

    def of_several(self) -> "Sense":
        return msgspec.structs.replace(self, several=True, slot="", value="")


class Citation(Struct, frozen=True, array_like=True):
    id: str
    key: str
    digest: str

    @classmethod
    def of(cls, episode: Memory) -> "Citation":
        return cls(episode.content.id, episode.header.key, episode.header.digest)


class Statement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    text: str
    kind: str
    time: float
    order: tuple[int, int] = (0, 0)
    """Among equal times: the version of its episode, and its place among the findings."""
    speaker: str | None = None
    sources: tuple[Citation, ...] = ()
    origin: Literal["explicit", "dreamt"] = "dreamt"
    subject: str | None = None
    """Only if it was given. Otherwise it follows from the text."""
    corrects: bool = False
    path: str = ""
    placed: bool = False
    """The caller chose the path, so a split leaves it alone."""
    status: Status = "current"
    successor: str | None = None
    """The statement that repeats, supersedes or replaces this one."""
    revision: int = 1
    """The version that callers see. Only an update raises it."""
    change: str = ""
    """Names the request that wrote it, which thereby learns that it won."""
    sense: Sense | None = None
    """None until the note model has read it."""
    repeated: float = 0
    """When it was last said, if more than once."""
    restored: float = 0
    """When a person brought it back. Nothing said before then retires it."""
    trace: tuple[int, ...] = ()
    """In a ruling, `trace_of` the text that it rules on."""
    expires: float | None = None
    metadata: dict[str, Any] = {}
    asked: bool = False
    """Its speaker asked for it to be remembered."""
    weak: bool = False
    """It is no note by itself. It counts only if it ends a note or is said again and again."""
    occasion: str = ""
    """A hash of its session, or of its day if it had none."""
    until: float | None = None
    """When a passing state or a dated plan is over. From then on, only a search shows it."""
    stands: bool | None = None
    """Whether a person or an agent made it stand, or stop standing."""
    confirmed_by: str | None = None
    """The person who confirmed this very text. It is empty if they have no name."""
    closed: float = 0
    """When a caller closed this item. One that words closed is superseded by them instead."""
    retired: tuple[str, ...] = ()
    """The ids of what it had superseded when a person rewrote it. They stay superseded."""
    verdicts: dict[str, Verdict] = {}
    """What the note model made of it beside earlier statements, by a hash of their wording."""
    # The rest is worked out for a current note, from it and from the other statements.
    evidence: tuple[Ground, ...] = ()
    """The grounds for standing that it and its repetitions give."""
    sessions: int = 1
    """In how many it was said."""
    later: tuple[str, ...] = ()
    """The ids of later notes that may have ended it. It is never shown without them."""
    replaces: tuple[str, ...] = ()
    """The other speakers whose decision it superseded."""

    @property
    def shown(self) -> str:
        said = self.text if self.speaker is None else f"{self.speaker}: {self.text}"
        return said + _remark(self.replaces) + CLOSED * bool(self.closed)

    @property
    def is_read(self) -> bool:
        """Whether a note model that can compare statements has read it."""
        return self.sense is not None and bool(self.sense.meaning)

    @property
    def grounds(self) -> tuple[Ground, ...]:
        """Why it may stand. A note without any is topical."""
        if self.stands is False or (self.kind in ITEMS and not self.stands):
            return ()
        given: dict[Ground, object] = {
            "confirmed": self.stands,
            "written": self.origin == "explicit",
        }
        return (*(ground for ground, holds in given.items() if holds), *self.evidence)

    def is_over(self, now: float) -> bool:
        has_passed = self.until is not None and self.until <= now and not self.stands
        return has_passed or 0 < self.closed <= now

    def alone(self) -> "Statement":
        """Without what was worked out from other statements."""
        blank: dict[str, Any] = {"evidence": (), "sessions": 1, "later": (), "replaces": ()}
        return msgspec.structs.replace(self, repeated=0, successor=None, **blank)

    @property
    def last_said(self) -> float:
        return max(self.time, self.repeated)

    @property
    def layer(self) -> Layer:
        return "note" if self.status == "current" else UNSEARCHED

    @property
    def rests_on(self) -> tuple[tuple[str, str], ...]:
        """The keys and digests of the episodes that it goes with.

        What a person did outlives a correction of the episode, though not its removal.
        """
        persons = self.status in RULINGS or self.origin == "explicit"
        cited = () if self.status == "link" else self.sources
        return tuple((c.key, ANY_DIGEST if persons else c.digest) for c in cited)

    def content(self) -> Content:
        details = msgspec.json.decode(msgspec.json.encode(self))
        for held_elsewhere in ("id", "text", "kind", "speaker", "metadata"):
            details.pop(held_elsewhere, None)
        details["format"] = FORMAT
        # A search hit shows these, and callers may rely on the first two.
        ours = {"path": self.path, "version": self.revision, "internal": details}
        time = self.last_said
        return Content(
            id=self.id,
            text=self.shown,
            time=time,
            kind=self.kind,
            actor=self.speaker,
            metadata=self.metadata | ours,
            importance=importance.STANDING if self.grounds else importance.ORDINARY,
            # Each pass may write it again, so this counts from its own time.
            ttl_s=None if self.expires is None or not self.text else self.expires - time,
        )

    @classmethod
    def of(cls, content: Content) -> "Statement":
        details = content.metadata["internal"]
        check_format("a note", details["format"], FORMAT)
        text = content.text.removesuffix(CLOSED if details.get("closed") else "")
        text = text.removesuffix(_remark(details.get("replaces", ())))
        if details["format"] < FORMAT and content.kind == "constraint":
            # Every constraint stood, and so it does until it has been read again.
            details = details | {"evidence": ["rule"]}
        if content.actor is not None:
            text = text.removeprefix(f"{content.actor}: ")
        fields = {"id": content.id, "text": text, "kind": content.kind, "time": content.time}
        own = {"speaker": content.actor, "metadata": callers_metadata(content)}
        return msgspec.convert({**fields, **details, **own}, cls)

    def erased(self) -> "Statement":
        """What stands in for a deleted statement, so that its episodes do not yield it again."""
        return self._marker("deleted")

    def overruled(self) -> "Statement":
        """Likewise for one whose text a person has rewritten."""
        return self._marker("overruled")

    def refiled(self) -> "Statement":
        """Keeps a person's filing of this statement for the one that its episode yields next."""
        filing = {name: getattr(self, name) for name in FILING}
        return msgspec.structs.replace(self._marker("refiled"), revision=self.revision, **filing)

    def link(self) -> "Statement":
        """Outlives a statement that loses one source, and so tells which others to read again."""
        return self._marker("link")

    def _marker(self, status: Status) -> "Statement":
        sources = tuple(Citation("", source.key, source.digest) for source in self.sources)
        return Statement(
            id=f"{self.id}-{status}",
            text="",
            kind=status,
            time=0,
            sources=sources,
            status=status,
            trace=trace_of(self.text) if status in RULINGS else (),
        )


def _remark(replaced: Sequence[str]) -> str:
    return f" (This replaces what {' and '.join(replaced)} decided.)" if replaced else ""


def callers_metadata(derived: Content) -> dict[str, Any]:
    """What a caller put on a note. A summary has none."""
    held = derived.metadata if derived.session is None else {}
    return {name: value for name, value in held.items() if name not in RESERVED_KEYS}


def tags_of(derived: Content) -> tuple[str, ...]:
    """A forget selects a note by itself only if a caller gave it metadata."""
    metadata = callers_metadata(derived)
    return identity.tags(None, derived.actor, metadata) if metadata else ()


def trace_of(text: str) -> tuple[int, ...]:
    """Short hashes of its runs of three letters, in no order: enough to know a near copy by."""
    letters = " ".join(re.findall(r"\w+", text[:1000].casefold()))
    runs = (letters[at : at + 3] for at in range(max(len(letters) - 2, bool(letters))))
    return tuple(sorted({zlib.crc32(run.encode()) % 4096 for run in runs}))


def families(statements: Iterable[Statement]) -> dict[str, list[Statement]]:
    """For each current note's id, the statements behind it, newest first."""
    by_id = {statement.id: statement for statement in statements}
    behind: dict[str, list[Statement]] = {}
    for statement in by_id.values():
        if statement.successor is not None:
            behind.setdefault(statement.successor, []).append(statement)
    found = {}
    for note in by_id.values():
        if note.status == "current":
            members = list(behind.get(note.id, ()))
            for member in members:
                members.extend(behind.get(member.id, ()))
            found[note.id] = sorted(members, key=lambda s: (s.time, s.order), reverse=True)
    return found
