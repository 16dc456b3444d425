"""The requests and replies of the HTTP API."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from memstream.events import Metadata, Name, Outcome, Role, within
from memstream.records import SessionRecord
from memstream.times import Duration, Time, offset_of, parse_time, parse_until, parse_zone

MAX_BODY_BYTES = 32 << 20
MAX_EVENTS = 10_000
MAX_IDS = 10_000
MAX_SCOPES = 32
MAX_HITS = 1000
MAX_AROUND = 50

Wait = Literal["searchable", "refined"]
Layer = Literal["episode", "note"]
Verdict = Literal["helpful", "useless", "wrong"]
Section = Literal[
    "notes",
    "environment",
    "recent_sessions",
    "last_session",
    "open_items",
    "precedents",
    "history",
    "this_session",
]
Omissible = Literal["standing"] | Section
QueryText = Annotated[str, within(64 * 1024)]
Ids = Annotated[list[Name], Field(max_length=MAX_IDS)]


class Request(BaseModel):
    """A mistyped field is refused: ignoring it would widen a search, or a forget."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Filters(Request):
    """What chooses among memories, wherever they are read. A memory must pass all of them."""

    since: Time | None = None
    until: Time | None = Field(None, description="Inclusive. A date alone covers its day.")
    session: Name | None = None
    kinds: list[Name] | None = None
    roles: list[Role] | None = None
    layers: list[Layer] | None = None
    actor: Name | None = None
    agent: Name | None = None
    tool: Name | None = None
    metadata: Metadata | None = Field(None, description="Values or operators, by key.")
    now: Time | None = Field(None, description='The reference for phrases such as "last month".')
    timezone: Name | None = Field(None, description="Default: the offset of `now`, or UTC.")

    @model_validator(mode="before")
    @classmethod
    def _in_the_callers_zone(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = dict(data)
        # What cannot be read here is left for its field to refuse by name.
        with suppress(ValueError, TypeError):
            if data.get("timezone") is None and data.get("now") is not None:
                data["timezone"] = offset_of(data["now"])
            zone = parse_zone(data.get("timezone"))
            for name, parse in (("now", parse_time), ("since", parse_time), ("until", parse_until)):
                if data.get(name) is not None:
                    data[name] = parse(data[name], zone)
        return data

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        parse_zone(name)
        return name


class ReadRequest(Filters):
    scope: Name | None = None
    scopes: list[Name] | None = Field(None, min_length=1, max_length=MAX_SCOPES)
    after: str | None = Field(None, description="A write's cursor, to read that write.")

    @model_validator(mode="after")
    def _one_way_to_name_scopes(self) -> Self:
        if (self.scope is None) == (self.scopes is None):
            raise ValueError("give either scope or scopes")
        return self

    def scope_names(self) -> list[str]:
        return [self.scope] if self.scope is not None else list(dict.fromkeys(self.scopes or ()))


class SearchRequest(ReadRequest):
    query: QueryText
    limit: int = Field(10, ge=1, le=MAX_HITS)
    min_relevance: float | None = Field(None, ge=0, le=1)
    half_life: Duration | None = None
    explain: bool = False

    @model_validator(mode="after")
    def _half_life_is_positive(self) -> Self:
        if self.half_life is not None and not self.half_life:
            raise ValueError("half_life must be more than zero")
        return self


class ContextRequest(ReadRequest):
    query: QueryText = ""
    session: Name | None = Field(None, description="The conversation under way. It is no filter.")
    min_relevance: float | None = Field(
        None, ge=0, le=1, description="Default: 0.3. Zero fills the budget with the nearest."
    )
    user: Name | None = Field(None, description="The actor whose rules are shown as wishes.")
    omit: list[Omissible] = Field([], description="What the prompt holds already.")
    seen: list[Annotated[str, Field(max_length=32)]] = Field(
        [], max_length=MAX_IDS, description="The `mark` of each part that is not to be repeated."
    )
    explain: bool = False
    max_tokens: int = Field(2000, ge=1, le=1_000_000)
    environment: Metadata | None = Field(None, description="Shown in the block, and never stored.")
    shares: dict[Name, Annotated[float, Field(ge=0, le=1)]] | None = Field(
        None, description="By scope, the part of `max_tokens` that is kept for it."
    )

    @model_validator(mode="after")
    def _shares_are_of_the_scopes(self) -> Self:
        if self.shares and not self.shares.keys() <= set(self.scope_names()):
            raise ValueError("shares may name only the request's scopes")
        if self.shares and round(sum(self.shares.values()), 6) > 1:
            raise ValueError("shares add up to more than 1")
        return self


class TimelineRequest(ReadRequest):
    query: QueryText = Field(description="An order, a person, a file, an error or the like.")
    hops: int = Field(2, ge=0, le=3, description="How many shared identifiers may be followed.")
    limit: int = Field(100, ge=1, le=MAX_HITS)


class FetchRequest(Request):
    scope: Name
    ids: Ids
    start: int = Field(0, ge=0, description="With `end`, the characters of each text to return.")
    end: int | None = Field(None, ge=0)
    around: int = Field(0, ge=0, le=MAX_AROUND, description="Turns to add on each side of each.")
    after: str | None = None

    @model_validator(mode="after")
    def _not_too_many_turns(self) -> Self:
        if self.around and len(self.ids) > MAX_AROUND:
            raise ValueError(f"with around, the limit is {MAX_AROUND} ids")
        return self


class Selection(Filters):
    scope: Name
    containing: Annotated[Name, Field(pattern=r"\S")] | None = Field(
        None, description="Text, or a value of the metadata, in any case and spacing."
    )

    def filters(self) -> set[str]:
        """The names of those that are given."""
        names = Selection.model_fields.keys() - {"scope", "now", "timezone"}
        return {name for name in names if getattr(self, name)}


class ForgetRequest(Selection):
    """`ids`, `all`, or any of the filters, which must then all match."""

    ids: Ids | None = None
    all: bool = False
    dry_run: bool = Field(False, description="Forget nothing, and list what would go.")

    @model_validator(mode="after")
    def _says_what_to_forget(self) -> Self:
        if (self.ids is not None) + bool(self.filters()) + self.all != 1:
            raise ValueError("give one of: ids; filters, such as session or containing; all")
        return self


class PinRequest(Request):
    scope: Name
    ids: Ids


class FeedbackRequest(Request):
    scope: Name
    helpful: list[Name] = Field([], max_length=MAX_HITS)
    useless: list[Name] = Field([], max_length=MAX_HITS, description="True, but of no use.")
    wrong: list[Name] = Field([], max_length=MAX_HITS)
    query: QueryText = Field("", description="What they were found for. Its text is not stored.")
    session: Name | None = None
    outcome: Outcome | None = Field(
        None, description="How `session` went: from 0, a failure, to 1."
    )
    after: str | None = None

    @model_validator(mode="after")
    def _one_verdict_each(self) -> Self:
        named = sum(len(set(ids)) for ids in (self.helpful, self.useless, self.wrong))
        if (self.session is None) != (self.outcome is None):
            raise ValueError("give session and outcome together")
        if not (named or self.session) or named != len(self.verdicts()):
            raise ValueError("give ids as helpful, useless or wrong, and each as only one of them")
        return self

    def verdicts(self) -> dict[str, Verdict]:
        return {id_: verdict for verdict in get_args(Verdict) for id_ in getattr(self, verdict)}


class PassRequest(Request):
    scope: Name | None = None


class Rejection(BaseModel):
    index: int
    error: str


class Receipt(BaseModel):
    cursor: str
    """Opaque. As a read's `after`, it makes that read see this write."""
    pending: bool = False
    """The wait timed out. The write is durable, and will take effect."""


class FeedbackReceipt(Receipt):
    unknown: list[str]
    """The ids that name no memory of the scope."""


class SendResult(Receipt):
    accepted: int
    ids: list[str]
    """Of the accepted events, in order."""
    rejected: list[Rejection]


class Memory(BaseModel):
    id: str
    scope: str
    text: str
    time: datetime
    session: str | None
    kind: str
    role: str | None
    actor: str | None
    agent: str | None
    tool: str | None
    metadata: dict[str, Any]
    importance: float
    pinned: bool
    expires: datetime | None
    tier: Literal["hot", "cold"]
    layer: str
    length: int
    """Characters in the whole text."""
    passage: tuple[int, int] | None = None
    """Set when `text` is only these characters of the whole."""
    version: str | None = None
    """An episode's, for an edit. It is opaque, and changes with the content."""
    later: list[str] = []
    """The ids of notes that may have ended this one. A search and a fetch bring them along."""


class Forgotten(Receipt):
    episodes: int | None = None
    notes: int | None = None
    """How many went, or would go. Neither is known while the forget is pending."""
    memories: list[Memory] | None = None
    """Only in a dry run: the first thousand."""
    warnings: list[str] = []
    """Why some memories could not be looked at."""


class Reason(BaseModel):
    """What some signals that measure the same thing did to a hit's score."""

    about: str
    """What they measure, such as "its speaker"."""
    text: str
    """A sentence about this hit, for people."""
    share: float
    signals: list[str]


class Hit(Memory):
    score: float
    """Orders the hits of one search."""
    relevance: float
    """From 0 to 1, and comparable between searches."""
    explain: dict[str, float] | None = None
    """Each signal's share of the score."""
    reasons: list[Reason] | None = None
    """With `explain`: those shares in plain words, the greatest gain first."""
    via: list[str] | None = None
    """With `explain`: the identifiers that link the query to a hit which does not name it."""
    standing: bool | None = None
    """With `explain`, for a note: whether it leads every prompt."""
    grounds: list[str] | None = None
    """Likewise, its grounds for standing."""


class Step(Memory):
    via: list[str]
    """The subject, then each identifier that was followed to get here."""


class Read(BaseModel):
    partial: bool = False
    """Some memories could not be read. `warnings` says why."""
    warnings: list[str] = []
    cursor: str | None = None
    """Set when the wait for `after` timed out."""


class SearchResult(Read):
    hits: list[Hit]
    signals: dict[str, str] | None = None
    """With `explain`: what each signal of these hits measures."""


class FetchResult(Read):
    memories: list[Memory]
    """In the order asked for, without those that do not exist. Any `later` notes follow."""


class Source(BaseModel):
    id: str
    scope: str
    layer: str


class Part(BaseModel):
    """One entry of a context, for those who lay out their own prompt."""

    section: Section
    text: str
    """As the block has it: escaped, with its speaker or date, and perhaps cut."""
    id: str | None = None
    """With the fields below, set if it shows a memory. One that sums up a session has only
    `scope` and `session`."""
    scope: str | None = None
    layer: str | None = None
    kind: str | None = None
    session: str | None = None
    time: datetime | None = None
    relevance: float | None = None
    replaced_by: str | None = None
    """For a note that has ended: the id of the current note that has it in its history."""
    mark: str | None = None
    """Pass it in `seen` to leave this out of a later context."""
    lead: Literal["wishes", "standing"] | None = None
    """Set for a note in the standing part, to the tag that the block has around it."""
    standing: bool | None = None
    """With `explain`, for a note: whether it stands, though perhaps it found no room there."""
    grounds: list[str] | None = None
    """Likewise, its grounds for standing."""


class Context(Read):
    text: str
    tokens: int
    sources: list[Source]
    parts: list[Part] = []
    omitted_constraints: int = 0
    """How many standing ones are not shown."""
    omitted: list[Memory] | None = None
    """With `explain`: those notes."""


class Unfollowed(BaseModel):
    """A link that a timeline did not follow."""

    link: str
    """The identifier or name. Its own timeline shows what was left out."""
    via: list[str]
    """The subject, then each identifier that was followed to get to it."""
    reason: Literal["hops", "shared", "common", "listed", "aside"]
    """It is beyond `hops`; other things of the subject's kind share it; too many memories hold it;
    it stood in a list; or it came up once the conversation may have changed its subject."""
    memories: int
    """How many hold it and are not in the timeline, whatever the filters."""


class Timeline(Read):
    subjects: list[str]
    """What the query was taken to name."""
    memories: list[Step]
    """Oldest first."""
    omitted: int
    """How many more there are than `limit`. The furthest from the subject go, then the oldest."""
    unfollowed: list[Unfollowed] = []
    unexamined: int = 0
    """How many memories and links were too many to be examined for further links."""


class Session(BaseModel):
    session: str
    title: str | None
    first: datetime
    last: datetime
    count: int
    record: SessionRecord | None = None
    """Once the session has been dreamt."""
    outcome: float | None = None
    """From 0 to 1, if a producer has said how it went."""


class SessionList(Read):
    sessions: list[Session]
    next: str | None
    """The `page` that follows, if any."""


class SessionPage(Read):
    memories: list[Memory]
    next: str | None
    record: SessionRecord | None = None
    outcome: float | None = None


class Stats(BaseModel):
    hot: int
    cold: int
    notes: int
    unrefined: int
    """Memories that await the current model's vectors."""
    hot_bytes: int
    cold_bytes: int
    model: str | None
    model_error: str | None = None
    """Why search is running on quick vectors alone."""


class TierResult(BaseModel):
    scopes: int = 0
    """How many had something due."""
    demoted: int = 0
    expired: int = 0
    compacted: int = 0
    """Segments rewritten."""
    orphans: int = 0
