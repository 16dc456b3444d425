"""Which turns belong together: a call and its result, a message and its reply."""

from memstream_workers.domain.memory import Content
from memstream_workers.ranking.pool import Pool

_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id")
_REACH = 12


def is_result(content: Content) -> bool:
    return content.kind == "tool_result" or (content.role == "tool" and content.kind != "tool_call")


def is_spoken(content: Content) -> bool:
    return bool(content.text) and content.kind != "tool_call" and not is_result(content)


class Turns:
    """Places are those of the pool."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def partner(self, at: int) -> int | None:
        """A result's call, or a call's result."""
        content = self._pool.content(at)
        if is_spoken(content):
            return None
        forward = content.kind == "tool_call"
        for other in self._pool.walk(at, 1 if forward else -1, _REACH):
            theirs = self._pool.content(other)
            fits = is_result(theirs) if forward else theirs.kind == "tool_call"
            if fits and _same_call(content, theirs):
                return other
        return None

    def reply(self, at: int) -> int | None:
        """What someone else said next, after any tools."""
        return self._other_side(at, 1)

    def prompt(self, at: int) -> int | None:
        """What someone else said last."""
        return self._other_side(at, -1)

    def _other_side(self, at: int, step: int) -> int | None:
        own = self._pool.content(at)
        for other in self._pool.walk(at, step, _REACH):
            theirs = self._pool.content(other)
            if is_spoken(theirs):
                return other if (theirs.role, theirs.actor) != (own.role, own.actor) else None
        return None


def _same_call(one: Content, other: Content) -> bool:
    for name in _CALL_IDS:
        if name in one.metadata and name in other.metadata:
            return bool(one.metadata[name] == other.metadata[name])
    return one.tool is None or other.tool is None or one.tool == other.tool
