"""Reading what the tools print and what the server holds."""

import json

from support.deployment import eventually

TOOL_NAMES = [
    "add_memory",
    "update_memory",
    "delete_memory",
    "search_memory",
    "fetch_memory",
    "recall_sessions",
    "recall_timeline",
    "recall_open_items",
]
# Made of parts, so that no scanner takes it for a real one.
SECRET = "ghp_" + "a1B2" * 9


def entries(text):
    return [json.loads(line) for line in text.split("\n") if line.startswith("{")]


def turns(client, scope, session, count):
    """The session's episodes, once there are at least `count`."""

    def read():
        found = client.session(scope, session, limit=1000).memories
        found = [memory for memory in found if memory.kind != "session_end"]
        return found if len(found) >= count else None

    return eventually(read)


def on_disk(folder):
    return "".join(file.read_text() for file in folder.rglob("*.json"))
