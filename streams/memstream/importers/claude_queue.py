"""What was typed to Claude Code while it was busy.

Such a prompt is first written down as it joins a queue. If it waits for the turn's end, a user's
line tells it again. If it is read in mid-turn, an attachment does, but only in some versions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memstream.importers.messages import Part, parts_of

_MAX_WAITING = 100


@dataclass
class Queued:
    line: int
    record: dict[str, Any]
    text: str
    is_taken: bool = False
    is_told: bool = False


class PromptQueue:
    """Holds each prompt until it is clear whether a later line tells it."""

    def __init__(self) -> None:
        self._prompts: list[Queued] = []

    def follow(self, line: int, record: dict[str, Any]) -> None:
        """Take a `queue-operation` line."""
        operation, text = record.get("operation"), _text(record.get("content"))
        waiting = [prompt for prompt in self._prompts if not prompt.is_taken]
        meant = [prompt for prompt in waiting if prompt.text == text] or waiting
        if operation == "enqueue":
            self._prompts.append(Queued(line, record, text, is_told=not text))
            return
        # `popAll` hands the prompts back to the user, who edits them or drops them.
        for prompt in waiting if operation == "popAll" else meant[:1]:
            prompt.is_taken = True
            prompt.is_told |= operation != "remove"

    def tell(self, content: object) -> None:
        """A line of the conversation holds this."""
        untold = [prompt for prompt in self._prompts if not prompt.is_told]
        text = _text(content) if untold else ""
        for prompt in [prompt for prompt in untold if prompt.text == text][:1]:
            prompt.is_told = True

    def untold(self, *, waiting_too: bool = False) -> Iterator[Queued]:
        """Let go of the prompts that left the queue, and give those that no other line holds."""
        prompts, self._prompts = self._prompts, []
        for prompt in prompts:
            if not (prompt.is_taken or waiting_too or len(prompts) > _MAX_WAITING):
                self._prompts.append(prompt)
            elif not prompt.is_told:
                yield prompt

    @property
    def is_full(self) -> bool:
        return len(self._prompts) > _MAX_WAITING


def _text(content: object) -> str:
    parts = parts_of({"role": "user", "content": content})
    return "".join(p.text.strip() for p in parts if isinstance(p, Part) and p.kind == "message")
