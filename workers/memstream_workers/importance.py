"""How much a memory matters, from 0 to 1."""

from memstream_workers.memory import Content

_BY_KIND = {
    "preference": 0.9,
    "decision": 0.9,
    "correction": 0.9,
    "tool_call": 0.3,
    "tool_result": 0.2,
    "session_end": 0.1,
}


def initial(content: Content) -> float:
    """From kind and content. A producer's own figure overrides it."""
    if content.importance is not None:
        return content.importance
    return _BY_KIND.get(content.kind, 0.5)
