"""Reviewing what spoken requests to forget have hidden: requests, replies and client methods."""

from datetime import datetime
from typing import TypedDict, Unpack

from pydantic import BaseModel, Field

from memstream._transport import Call, endpoint, get, post
from memstream.events import Name
from memstream.wire import Forgotten, Memory, Request

MAX_LISTED = 100
"""The most requests on a page, and the most memories that are listed for each."""


class SpokenRequest(BaseModel):
    """A message that asked to forget something, and what it hides."""

    id: str
    time: datetime
    text: str | None = Field(description="Null if the message was forgotten, or has expired.")
    episodes: int = Field(description="How many it hides, with the message itself.")
    notes: int
    memories: list[Memory] = Field(
        description=f"The latest {MAX_LISTED} of them, oldest first. Of an episode that said other "
        "things too, only the words that were cut out."
    )


class HiddenPage(BaseModel):
    requests: list[SpokenRequest] = Field(description="Newest first.")
    next: str | None = Field(None, description="The `page` that follows, if any.")


class ReviewRequest(Request):
    scope: Name
    id: Name = Field(description="That of a spoken request.")


class BroughtBack(BaseModel):
    episodes: int
    notes: int


class HiddenOptions(TypedDict, total=False):
    limit: int
    page: str | None


class HiddenMethods:
    @endpoint
    def hidden(self, scope: str, **options: Unpack[HiddenOptions]) -> Call[HiddenPage]:
        """A page of the spoken requests to forget that hide anything, with what each hides."""
        return get("/v1/hidden", HiddenPage, scope=scope, **options)

    @endpoint
    def bring_back(self, scope: str, id: str) -> Call[BroughtBack]:
        """Show again what this spoken request hid. It never acts again. Raises NotFound."""
        return post("/v1/hidden/bring-back", BroughtBack, scope=scope, id=id)

    @endpoint
    def erase_hidden(self, scope: str, id: str) -> Call[Forgotten]:
        """Forget for good what this spoken request hid. Raises NotFound."""
        return post("/v1/hidden/erase", Forgotten, scope=scope, id=id)
