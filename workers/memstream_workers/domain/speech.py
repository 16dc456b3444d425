"""Whose words an episode holds."""

import re

from memstream_workers.domain.memory import Content

DECLARED_KINDS = ("preference", "decision", "correction")
"""The producer vouches that an event of these kinds is worth a note."""
_NOT_SPEECH = frozenset({"tool_call", "tool_result", "observation", "knowledge", "session_end"})
_NOT_PEOPLE = frozenset({"assistant", "ai", "bot", "agent", "model", "system", "tool"})
_PROGRAMS_TAG = re.compile(
    r"\s{0,9}[\[<](?:cron|heartbeat|schedul|automat|system|webhook|timer|trigger)[^]>\n]{0,200}[]>]"
    r"(?!\()",
    re.IGNORECASE,
)


def is_users(content: Content) -> bool:
    """Whether a person said this. Without a role, nothing may suggest that a program did."""
    if _is_a_programs(content):
        return False
    if content.kind != "message" and content.kind not in DECLARED_KINDS:
        return content.role == "user" and content.kind not in _NOT_SPEECH
    if content.role is not None:
        return content.role == "user"
    if content.tool is not None or (content.actor or "").lower() in _NOT_PEOPLE:
        return False
    return content.kind in DECLARED_KINDS or content.agent is None


def _is_a_programs(content: Content) -> bool:
    """A scheduler's prompt, or an agent's to its subagent. Either may have the role `user`."""
    return (content.agent or "").endswith("/subagent") or bool(_PROGRAMS_TAG.match(content.text))


def is_distilled(content: Content) -> bool:
    """Whether this was imported from another product's notes, and so is a note already."""
    return content.kind == "observation" and content.id.startswith("mem0:")
