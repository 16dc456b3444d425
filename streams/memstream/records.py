"""The record of a session. Dreaming writes it, and stores it in this form."""

from collections.abc import Sequence

from pydantic import BaseModel, Field


class Quote(BaseModel):
    text: str
    source: str = Field(description="The id of the episode that it comes from.")

    def __str__(self) -> str:
        return self.text


class Action(Quote):
    """A tool call, on one line."""

    name: str = Field(description="The tool, or a command's program.")
    failed: bool = False
    looks: bool = Field(False, description="It only read something.")

    def __str__(self) -> str:
        return f"{self.text} (failed)" if self.failed else self.text


class SessionRecord(BaseModel):
    title: str
    summary: str = Field(description="The record in brief.")
    asked: list[Quote] = []
    concluded: list[Quote] = Field([], description="What the assistant found, did or refused.")
    steps: list[Action] = Field([], description="In order, without retries and noise.")
    changed: list[Quote] = Field([], description="Files and objects.")
    promised: list[Quote] = Field([], description="What the assistant said would happen later.")
    open: list[Quote] = Field([], description="What was unfinished when the session ended.")

    def parts(self) -> dict[str, Sequence[Quote]]:
        """Each list of quotes by its name, in the order for reading."""
        names = ("asked", "concluded", "open", "promised", "changed", "steps")
        return {name: getattr(self, name) for name in names}
