"""The contexts that the hook and `Session` ask for. The server chooses what goes into them."""

from typing import Any

# A token is at most four bytes, and Claude Code takes 10,000 characters from a hook.
START: dict[str, Any] = {
    "max_tokens": 2200,
    "omit": ["recent_sessions", "this_session"],
    "environment": {"tools": "search_memory finds more. fetch_memory reads memory.md, or an id."},
}
PROMPT: dict[str, Any] = {"max_tokens": 700, "omit": ["standing", "this_session"]}
"""The agent has had the standing notes since its start, and has its own conversation."""
