"""An agent's side of a session."""

import json

from extraction.episodes import episode


def reply(text, **fields):
    return episode(text, role="assistant", **fields)


def call(tool, arguments, result="ok", **fields):
    """The call and its result."""
    return (
        reply(f"{tool}({json.dumps(arguments)})", kind="tool_call", tool=tool, **fields),
        episode(result, role="tool", kind="tool_result", tool=tool, **fields),
    )
