"""Notes and dreaming: their requests and replies, and the clients' methods for them."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self, TypedDict, Unpack

from pydantic import AfterValidator, BaseModel, Field, model_validator

from memstream._transport import Call, endpoint, get, post
from memstream.events import Metadata, Name, within
from memstream.times import Duration
from memstream.wire import PassRequest, Request

INDEX_PATH = "memory.md"
MAX_NOTE_BYTES = 16 * 1024
MAX_PATH_BYTES = 200
RESERVED_KEYS = ("path", "version", "internal")
"""A hit on a note has these in its metadata already."""

_PATH = re.compile(r"(?:\w[\w .-]*/){0,8}\w[\w .-]*\.md")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text.strip()


def _relative_markdown(path: str) -> str:
    if len(path.encode(errors="replace")) > MAX_PATH_BYTES or not _PATH.fullmatch(path):
        raise ValueError(
            f"must look like preferences/food.md, in at most {MAX_PATH_BYTES} bytes of letters, "
            "digits, spaces, dots, hyphens and underscores"
        )
    if path.lower() == INDEX_PATH or ".md/" in path.lower():
        raise ValueError(f"{INDEX_PATH} is generated, and no folder's name may end in .md")
    return path


def _unreserved(metadata: dict[str, Any]) -> dict[str, Any]:
    if taken := [name for name in RESERVED_KEYS if name in metadata]:
        raise ValueError(f"the key {taken[0]!r} is reserved on a note")
    return metadata


NoteMetadata = Annotated[Metadata, AfterValidator(_unreserved)]
NoteText = Annotated[str, within(MAX_NOTE_BYTES), AfterValidator(_not_blank)]
NotePath = Annotated[str, AfterValidator(_relative_markdown)]
NoteKind = Literal["constraint", "preference", "fact", "decision", "lesson", "todo", "plan"]
Ground = Literal["confirmed", "written", "asked", "safety", "rule", "identity", "repeated"]
GROUNDS: dict[Ground, str] = {
    "confirmed": "someone confirmed it",
    "written": "a caller wrote it",
    "asked": "the user asked for it to be remembered",
    "safety": "it concerns safety",
    "rule": "it is worded as a rule",
    "identity": "it says who the user is",
    "repeated": "it was said in several sessions",
}
"""Why a note stands, in words."""
_STANDING = "True makes it lead every prompt. False shows it only when it bears on the message."

Confirmer = Name | Literal[""]
_CONFIRMED_BY = (
    'The person who confirms this text, or "" for a user without a name. It makes the note stand, '
    "and their contexts present such a rule as their wish. Never let a model set it."
)


class AddNote(Request):
    scope: Name
    text: NoteText
    path: NotePath | None = Field(None, description="Default: chosen from the text.")
    kind: NoteKind | None = Field(None, description="Default: chosen from the text.")
    subject: Name | None = Field(None, description="A later note on it supersedes this one.")
    ttl: Duration | None = Field(None, description="Such as `7d`, after which it is gone.")
    metadata: NoteMetadata | None = None
    standing: bool | None = Field(None, description=_STANDING)
    confirmed_by: Confirmer | None = Field(None, description=_CONFIRMED_BY)


class UpdateNote(Request):
    """What is left out stays as it is."""

    scope: Name
    id: Name
    version: int = Field(ge=1, description="As it was read. If it is stale, the answer is 409.")
    text: NoteText | None = None
    path: NotePath | None = None
    kind: NoteKind | None = None
    subject: Name | None = None
    ttl: Duration | None = Field(None, description="From now.")
    metadata: NoteMetadata | None = Field(None, description="Replaces all of it.")
    standing: bool | None = Field(None, description=_STANDING)
    done: bool | None = Field(
        None, description="True closes a todo or a plan, and false reopens it."
    )
    confirmed_by: Confirmer | None = Field(None, description=_CONFIRMED_BY)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.model_dump(exclude_none=True).keys() == {"scope", "id", "version"}:
            raise ValueError(
                "give text, path, kind, subject, ttl, metadata, standing, confirmed_by or done"
            )
        return self


class DeleteNote(Request):
    scope: Name
    id: Name
    version: int | None = Field(None, ge=1, description="If given, it must be the current one.")


class RestoreNote(Request):
    scope: Name
    id: Name = Field(description="Of an entry in a note's history, or of a dropped note.")


class DreamRequest(PassRequest):
    again: bool = Field(False, description="Also read what was read before, and replace its notes.")


class SetSwitches(Request):
    scope: Name
    recording: bool | None = None
    dreaming: bool | None = None


class Note(BaseModel):
    id: str
    path: str
    text: str
    kind: str
    subject: str
    origin: Literal["explicit", "dreamt"]
    sources: list[str] = Field(description="The ids of the episodes that say it.")
    actor: str | None = None
    time: datetime = Field(description="When it was last said or written.")
    version: int
    expires: datetime | None = None
    metadata: dict[str, Any] = {}
    standing: bool = Field(False, description="It leads every prompt. Otherwise it is topical.")
    grounds: list[Ground] = Field([], description="Why it stands, or would if there were room.")
    count: int = Field(1, description="How many statements say it.")
    later: list[str] = Field([], description="The ids of later notes that may have ended it.")
    until: datetime | None = Field(None, description="From then on, only a search shows it.")
    due: datetime | None = Field(None, description="The end of the date that an item names.")
    overdue: bool = False
    closed: datetime | None = Field(None, description="When a caller closed this item.")


class NoteList(BaseModel):
    notes: list[Note]
    next: str | None = Field(None, description="Give it as `page` for the notes that follow.")
    grounds: dict[str, str] = Field({}, description="Each ground of these notes, in words.")


class PastNote(Note):
    status: Literal["merged", "superseded", "edited"]


class NoteHistory(BaseModel):
    note: Note
    history: list[PastNote] = Field(description="Newest first.")


class NoteFile(BaseModel):
    path: str
    text: str


class Deleted(BaseModel):
    id: str


class Switches(BaseModel):
    recording: bool
    dreaming: bool


class DreamResult(BaseModel):
    read: int = Field(0, description="Episodes.")
    unreadable: int = Field(0, description="Those of them in a language that rules cannot read.")
    handed_over: int = Field(
        0, description="Those that the language model failed on, and the default back end read."
    )
    added: int = 0
    merged: int = 0
    superseded: int = 0
    dropped: int = Field(0, description="Notes that a new reading of their episodes did not keep.")
    forgotten: int = 0
    reason: str = Field("", description="For people: what it did, or why it did nothing.")

    def __eq__(self, other: object) -> bool:
        """By the counts. The wording may change."""
        blank = {"reason": ""}
        return isinstance(other, DreamResult) and dict(self) | blank == dict(other) | blank


class NoteOptions(TypedDict, total=False):
    path: str | None
    kind: NoteKind | None
    subject: str | None
    ttl: timedelta | str | float | None
    metadata: dict[str, Any] | None
    standing: bool | None
    confirmed_by: str | None


class NoteChanges(NoteOptions, total=False):
    text: str | None
    done: bool | None


class SwitchChanges(TypedDict, total=False):
    recording: bool | None
    dreaming: bool | None


class NoteMethods:
    @endpoint
    def notes(
        self,
        scope: str,
        *,
        limit: int | None = None,
        page: str | None = None,
        dropped: bool = False,
    ) -> Call[NoteList]:
        """The current notes, the standing ones first. Without a limit, all of them.

        With `dropped`, those that a new reading of their episodes did not keep.
        """
        asked = {"limit": limit, "page": page, "dropped": dropped or None}
        return get("/v1/notes", NoteList, scope=scope, **asked)

    @endpoint
    def note_history(self, scope: str, id: str) -> Call[NoteHistory]:
        """A current note and what came before it. Raises NotFound."""
        return get("/v1/notes/history", NoteHistory, scope=scope, id=id)

    @endpoint
    def note_file(self, scope: str, path: str = INDEX_PATH) -> Call[NoteFile]:
        """One Markdown file of the tree: by default, its index. Raises NotFound."""
        return get("/v1/notes/file", NoteFile, scope=scope, path=path)

    @endpoint
    def add_note(self, scope: str, text: str, **options: Unpack[NoteOptions]) -> Call[Note]:
        """Adding the same text again returns the same note."""
        return post("/v1/notes", Note, scope=scope, text=text, **options)

    @endpoint
    def update_note(
        self, scope: str, id: str, version: int, **changes: Unpack[NoteChanges]
    ) -> Call[Note]:
        """Raises Conflict if the note has changed since `version` was read, or NotFound."""
        return post("/v1/notes/update", Note, scope=scope, id=id, version=version, **changes)

    @endpoint
    def delete_note(self, scope: str, id: str, version: int | None = None) -> Call[Deleted]:
        """With its history. Raises Conflict or NotFound."""
        return post("/v1/notes/delete", Deleted, scope=scope, id=id, version=version)

    @endpoint
    def restore_note(self, scope: str, id: str) -> Call[Note]:
        """Bring back a dropped note, or an entry of a history. Raises NotFound or Conflict."""
        return post("/v1/notes/restore", Note, scope=scope, id=id)

    @endpoint
    def dream(self, scope: str | None = None, *, again: bool = False) -> Call[DreamResult]:
        """Run one dreaming pass now. With `again`, it reads every episode afresh."""
        return post("/v1/dream", DreamResult, scope=scope, again=again or None).slowly()

    @endpoint
    def switches(self, scope: str) -> Call[Switches]:
        return get("/v1/switches", Switches, scope=scope)

    @endpoint
    def set_switches(self, scope: str, **changes: Unpack[SwitchChanges]) -> Call[Switches]:
        """Turn the recording of events, or dreaming, off or on for one scope."""
        return post("/v1/switches", Switches, scope=scope, **changes)
