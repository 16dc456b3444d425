"""How much a memory matters, from 0 to 1."""

from memstream_workers.domain.feedback import reputation
from memstream_workers.domain.memory import Content, Header

UNIMPORTANT = 0.3
"""Below this, a memory goes cold early."""
NOISE = 0.05
ORDINARY = 0.5
STANDING = 0.9
"""That of a note with grounds to stand."""

_BY_KIND = {
    "preference": 0.9,
    "decision": 0.9,
    "correction": 0.9,
    "tool_call": 0.3,
    "tool_result": 0.2,
    "session_end": 0.1,
}
_LASTING, _FAILURE, _SMALL_TALK = 0.7, 0.4, 0.2
_LASTING_WORDS = frozenset(
    {"always", "never", "remember", "prefer", "prefers", "decided", "agreed", "allergic"}
    | {"must", "deadline", "important", "important:", "favourite", "favorite"}
)
_FAILURE_WORDS = frozenset(
    {"error", "error:", "failed", "failed:", "fatal:", "exception", "traceback", "denied"}
)
_SMALL_TALK_TEXTS = frozenset(
    {"", "ok", "okay", "thanks", "thank you", "hi", "hello", "hey", "bye", "got it", "great"}
)
# This runs for every event written, so only the opening is read.
_OPENING_CHARS = 200

_GAP_LEFT_BY_A_USE = 0.9
_MOST_MOVED_BY_FEEDBACK = 0.8
_HALF_LIFE_S = 90 * 86400


def is_tool_event(content: Content) -> bool:
    return content.kind in ("tool_call", "tool_result") or (
        content.kind in ("message", "observation")
        and (content.role == "tool" or content.tool is not None)
    )


def initial(content: Content) -> float:
    """From kind and content. A producer's own figure overrides it."""
    if content.importance is not None:
        return content.importance
    kind = "tool_result" if content.role == "tool" and content.kind == "message" else content.kind
    if kind != "tool_result" and kind in _BY_KIND:
        return _BY_KIND[kind]
    opening = content.text[:_OPENING_CHARS].lower()
    if kind == "tool_result":
        return _BY_KIND[kind] if _FAILURE_WORDS.isdisjoint(opening.split()) else _FAILURE
    if opening.rstrip(" .!") in _SMALL_TALK_TEXTS:
        return _SMALL_TALK
    if content.role != "assistant" and not _LASTING_WORDS.isdisjoint(opening.split()):
        return _LASTING
    return ORDINARY


def earned(header: Header) -> float:
    """With use, each of which closes a tenth of the gap to 1, and then with feedback."""
    value = header.importance
    if header.uses:
        value = 1 - (1 - value) * _GAP_LEFT_BY_A_USE**header.uses
    if header.votes:
        move = _MOST_MOVED_BY_FEEDBACK * reputation(header.votes)
        value += move * (1 - value if move > 0 else value)
    return value


def current(header: Header, now: float) -> float:
    """With use and age: an episode or a topical note loses half in 90 days without use."""
    is_topical = header.layer == "note" and header.importance < STANDING
    ages = (header.layer == "episode" or is_topical) and not header.pinned
    idle_s = max(0, now - header.touched) if ages else 0
    return round(earned(header) * float(0.5 ** (idle_s / _HALF_LIFE_S)), 4)
