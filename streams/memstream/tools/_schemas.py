"""The tools as a model sees them. No argument names a scope."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from memstream.events import whole_number_as_text
from memstream.notes import NoteKind, NotePath, NoteText
from memstream.times import Time, parse_until
from memstream.wire import Layer, QueryText

Label = Annotated[str, Field(min_length=1), BeforeValidator(whole_number_as_text)]


class Arguments(BaseModel):
    """A subclass's docstring is the description that the model reads."""

    model_config = ConfigDict(extra="forbid")
    name: ClassVar[str]
    writes: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _blank_means_absent(cls, given: Mapping[str, Any]) -> Any:
        """Models fill in the arguments that they have no use for."""
        return {name: value for name, value in given.items() if value not in (None, "")}

    @classmethod
    def description(cls) -> str:
        return " ".join((cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """JSON Schema without unions or references, which some providers refuse."""
        schema = cls.model_json_schema()
        properties = {}
        for name, field in schema["properties"].items():
            kind = field.get("anyOf", [{}])[0]
            flat = kind | field | ({"type": "string"} if name in ("since", "until") else {})
            properties[name] = {
                key: value
                for key, value in flat.items()
                if key in ("type", "enum", "description", "minimum", "maximum")
            }
        return {
            "type": "object",
            "properties": properties,
            "required": schema.get("required", []),
            "additionalProperties": False,
        }


class Add(Arguments):
    """Save one lasting fact as a note: a preference, constraint, decision or lesson that will
    matter in later conversations. If a note on it exists, use update_memory instead."""

    name = "add_memory"
    writes = True
    text: NoteText = Field(description="The fact, as a sentence that is clear on its own.")
    kind: NoteKind | None = Field(
        None, description="A constraint is shown in every conversation. A todo is a task for later."
    )
    path: NotePath | None = Field(
        None, description="Its file, such as preferences/food.md. Default: chosen for you."
    )


class Update(Arguments):
    """Replace the text of a note that is wrong or out of date, or move it. The old text is kept
    as history. Episodes cannot be changed."""

    name = "update_memory"
    writes = True
    id: Label = Field(description="From search_memory or fetch_memory.")
    version: int = Field(ge=1, description="The note's version when you read it.")
    text: NoteText | None = Field(None, description="The whole new text.")
    kind: NoteKind | None = Field(None, description="Leave it out to keep it.")
    path: NotePath | None = Field(None, description="Another file to move it to.")
    standing: bool | None = Field(
        None, description="True shows it in every conversation; false, only when it is relevant."
    )
    done: bool | None = Field(None, description="True closes a todo that is done or dropped.")


class Delete(Arguments):
    """Forget one note or episode for good, when the user asks or it is false. Deleting an episode
    also removes the notes drawn from it; deleting a note leaves its episodes."""

    name = "delete_memory"
    writes = True
    id: Label = Field(description="From search_memory or fetch_memory.")


class Search(Arguments):
    """Search long-term memory by meaning and keywords: notes (distilled facts) and episodes (what
    was said and done). Use it whenever an earlier conversation could bear on the task."""

    name = "search_memory"
    query: QueryText = Field(description='Plain words. Phrases such as "last month" work.')
    limit: int = Field(8, ge=1, le=50, description="The most hits to return. Default: 8.")
    layer: Layer | None = Field(None, description="Default: both.")
    since: Time | None = Field(None, description="A date or time, such as 2026-03-01.")
    until: Annotated[Time, BeforeValidator(parse_until)] | None = Field(
        None, description="A time, such as 2026-03-31T18:00Z, or a date, which covers its day."
    )


class Fetch(Arguments):
    """Read one note or episode in full by its id, or a file of notes by its path. The path
    memory.md is the index of all files."""

    name = "fetch_memory"
    id: Label = Field(description="An id, or a path such as preferences/food.md.")
    start: int = Field(0, ge=0, le=10**9, description="To read on: the `next_start` last given.")
    around: int = Field(
        0, ge=0, le=10, description="For an episode: how many turns to add before and after it."
    )


class Sessions(Arguments):
    """List the latest earlier sessions. With session, read its record: what was asked, concluded,
    changed and left open. With like, find sessions that had a similar task, and what worked."""

    name = "recall_sessions"
    session: Label | None = Field(None, description="From the list, or from a search hit.")
    like: QueryText | None = Field(None, description="The task, as the user put it.")
    limit: int = Field(5, ge=1, le=20, description="The most sessions to return. Default: 5.")


class Timeline(Arguments):
    """Everything that was said and done about one order, person, file or error, oldest first."""

    name = "recall_timeline"
    subject: QueryText = Field(description="An id or a name, such as INV-5120 or billing.py.")
    limit: int = Field(20, ge=1, le=100, description="The most episodes to return. Default: 20.")


class OpenItems(Arguments):
    """List the tasks, promises and plans that are still open. Close one with update_memory."""

    name = "recall_open_items"
    overdue: bool = Field(False, description="Only those whose date has passed.")


TOOLS: tuple[type[Arguments], ...] = (
    *(Add, Update, Delete),
    *(Search, Fetch, Sessions, Timeline, OpenItems),
)
