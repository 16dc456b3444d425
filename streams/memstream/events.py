"""The event: something that an agent or a user did."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from memstream.errors import InvalidInput
from memstream.times import Duration, Time

MAX_TEXT_BYTES = 512 * 1024
MAX_NAME_BYTES = 1024
MAX_METADATA_BYTES = 64 * 1024
MAX_METADATA_KEYS = 256
MAX_METADATA_DEPTH = 32
OUTCOME = "outcome"
"""The key under which a `session_end` event's metadata keeps its outcome."""

Role = Literal["user", "assistant", "tool", "system"]
# A dict passes without the abstract class's slower check.
_MAPPINGS = (dict, Mapping)


def within(limit: int) -> AfterValidator:
    def check(text: str) -> str:
        try:
            size = len(text if text.isascii() else text.encode())
        except UnicodeEncodeError:
            raise ValueError("holds half of a surrogate pair, which is not Unicode") from None
        if size > limit:
            raise ValueError(f"is {size:,} bytes; the limit is {limit:,} ({limit // 1024} KiB)")
        return text

    return AfterValidator(check)


def whole_number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _check_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    if not metadata:
        return metadata
    if len(metadata) > MAX_METADATA_KEYS:
        raise ValueError(f"has {len(metadata):,} keys; the limit is {MAX_METADATA_KEYS}")
    level: list[Any] = [metadata]
    for _ in range(MAX_METADATA_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list | tuple)
        ]
        if not level:
            break
    else:
        raise ValueError(f"is nested too deeply; the limit is {MAX_METADATA_DEPTH} levels")
    try:
        encoded = orjson.dumps(metadata)
    except TypeError as error:
        raise ValueError(f"is not JSON: {error}") from None
    if len(encoded) > MAX_METADATA_BYTES:
        raise ValueError(f"is {len(encoded):,} bytes; the limit is {MAX_METADATA_BYTES:,} (64 KiB)")
    plain: dict[str, Any] = orjson.loads(encoded)
    return plain


Name = Annotated[
    str, Field(min_length=1), within(MAX_NAME_BYTES), BeforeValidator(whole_number_as_text)
]
Text = Annotated[str, within(MAX_TEXT_BYTES)]
Metadata = Annotated[dict[str, Any], AfterValidator(_check_metadata)]
Outcome = Annotated[float, Field(ge=0, le=1)]


class Event(BaseModel):
    """Something that an agent or a user did. Only `scope` and `text` are required."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    scope: Name = Field(description="Whose memory this is. Compared exactly.")
    text: Text = Field(description="Up to 512 KiB. Optional for `session_end`.")
    id: Name | None = Field(None, description="Sending an id again replaces that memory.")
    session: Name | None = None
    kind: Name = "message"
    role: Role | None = None
    actor: Name | None = None
    agent: Name | None = None
    tool: Name | None = None
    time: Time | None = Field(None, description="RFC 3339 or epoch. Default: when accepted.")
    metadata: Metadata = Field(default_factory=dict)
    importance: float | None = Field(None, ge=0, le=1)
    ttl: Duration | None = Field(None, description="Such as `7d`, from when it was accepted.")
    pinned: bool = False
    outcome: Outcome | None = Field(
        None, description="For `session_end`: from 0, a failure, to 1. It is kept in `metadata`."
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_absent(cls, data: Any) -> Any:
        if not isinstance(data, _MAPPINGS):
            return data
        given = {
            name: value
            for name, value in data.items()
            if value is not None and (value != "" or name in ("scope", "text"))
        }
        if given.get("kind") == "session_end":
            given.setdefault("text", "")
        return given

    @model_validator(mode="after")
    def _keep_outcome(self) -> Self:
        if self.outcome is not None:
            if self.kind != "session_end" or self.session is None:
                raise ValueError("outcome: is only for a session_end event that names its session")
            self.metadata.update(_check_metadata(self.metadata | {OUTCOME: self.outcome}))
        return self

    def to_json(self) -> dict[str, Any]:
        """The event as plain JSON values, without the fields that are at their defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)


IMPORTED_FIELDS = tuple(name for name in Event.model_fields if name != OUTCOME)
"""Those that a column or a member of foreign data fills by its name. Such data has outcomes of its
own, such as "resolved", so those go into the metadata, where a `session_end` event's counts."""


def parse_event(value: object) -> Event:
    """Validate one decoded JSON value. Raises InvalidInput, which names the field and cause."""
    if not isinstance(value, _MAPPINGS):
        if isinstance(value, Event):
            return value
        raise InvalidInput(f"an event must be a JSON object, not {type(value).__name__}")
    try:
        return Event.model_validate(value)
    except ValidationError as error:
        raise InvalidInput(explain(error.errors(include_input=False))) from None


def explain(problems: Any) -> str:
    """Pydantic's list of errors as one line that names fields and causes."""
    causes = []
    for problem in problems[:5]:
        field = ".".join(str(part)[:60] for part in problem["loc"] if part != "body")
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            cause = "is not a known field"
        causes.append(f"{field}: {cause}" if field else cause)
    return "; ".join(causes).encode(errors="replace").decode()
