"""The exports of ChatGPT, Claude and Mem0."""

import re
from collections.abc import Iterator
from typing import Any

from memstream.errors import InvalidInput
from memstream.importers.base import Outcome, Skip, digest, first_of
from memstream.importers.messages import (
    REASONING,
    Part,
    call_part,
    parts_of,
    result_part,
    role_of,
    text_part,
)
from memstream.importers.transcript import ABANDONED, Transcript, guarded
from memstream.times import parse_time

_CHATGPT_TEXT_KEYS = ("text", "result", "content", "user_profile", "user_instructions")
# ChatGPT marks its citations with private-use characters, which only its own page can draw.
_CITATION = re.compile("\ue200[^\ue200\ue201]{0,500}\ue201|[\ue203\ue204\ue206]")


def read_chatgpt(conversation: dict[str, Any]) -> Iterator[Outcome]:
    nodes = conversation["mapping"]
    parents = {key: node.get("parent") for key, node in nodes.items()}
    leaf = conversation.get("current_node")
    if leaf not in nodes:
        leaves = nodes.keys() - parents.values()
        leaf = max(sorted(leaves), key=lambda key: _created(nodes[key]), default=None)
    path = path_to(leaf, parents)
    session = first_of(conversation, "conversation_id", "id") or f"chatgpt-{digest(path[:1])}"
    # The first messages have no time, and the next may be older than the conversation's own.
    first = next(filter(None, (_created(nodes[key]) for key in path)), None)
    transcript = Transcript(session, first or conversation.get("create_time"))

    def read(key: str, message: dict[str, Any]) -> Iterator[Outcome]:
        parts = [_chatgpt_part(message)]
        actor = message["author"].get("name") if message["author"]["role"] == "user" else None
        id_ = f"chatgpt:{session}:{key}"
        yield from transcript.add(id_, parts, message.get("create_time"), actor=actor)

    for key in path:
        if nodes[key].get("message"):
            yield from guarded(read(key, nodes[key]["message"]))
    yield from (ABANDONED for key in nodes.keys() - path if nodes[key].get("message"))


def _created(node: dict[str, Any]) -> float:
    try:
        return parse_time(node["message"]["create_time"]).timestamp()
    except (KeyError, TypeError, ValueError):
        return 0


def _chatgpt_part(message: dict[str, Any]) -> Part | Skip:
    content, author = message["content"], message["author"]
    kind, role = content.get("content_type"), role_of(author["role"])
    if kind in ("thoughts", "reasoning_recap"):
        return REASONING
    if role == "tool" and "finished_text" in (message.get("metadata") or {}):
        return REASONING  # The first reasoning models showed theirs as a tool's output.
    pieces = [*(content.get("parts") or ()), *(content.get(key) for key in _CHATGPT_TEXT_KEYS)]
    texts = [piece.get("text") if isinstance(piece, dict) else piece for piece in pieces]
    text = _CITATION.sub("", "\n\n".join(t for t in texts if t and isinstance(t, str)))
    if not text and any(isinstance(piece, dict) for piece in pieces):
        return Skip("not text: an image or a recording")
    if role == "tool":
        return result_part(author.get("name"), text)
    recipient = message.get("recipient") or "all"
    if role == "assistant" and recipient != "all" and text:
        return call_part(recipient, text)
    # Custom instructions are settings that every conversation repeats, not something said in it.
    return text_part("system" if kind == "user_editable_context" else role, text)


def read_claude(conversation: dict[str, Any]) -> Iterator[Outcome]:
    messages = conversation["chat_messages"] or []
    session = first_of(conversation, "uuid", "conversation_id")
    if session is None:
        raise InvalidInput("'uuid' is missing")
    transcript = Transcript(session, conversation.get("created_at"))
    parents = {m.get("uuid"): m.get("parent_message_uuid") for m in messages if isinstance(m, dict)}
    leaf = conversation.get("current_leaf_message_uuid")
    current = set(path_to(leaf, parents)) if parents.get(leaf) else None

    def read(index: int, message: dict[str, Any]) -> Iterator[Outcome]:
        if current is not None and message.get("uuid") not in current:
            yield ABANDONED
            return
        content = message.get("content") or message.get("text")
        parts = parts_of({"role": message["sender"], "content": content})
        if message.get("text") and not any(isinstance(part, Part) for part in parts):
            parts = parts_of({"role": message["sender"], "content": message["text"]})
        for file in message.get("attachments") or ():
            if file.get("extracted_content"):
                parts.append(Part("knowledge", "user", file["extracted_content"]))
        id_ = f"claude:{session}:{message.get('uuid') or index}"
        yield from transcript.add(id_, parts, message.get("created_at"))

    for index, message in enumerate(messages):
        yield from guarded(read(index, message))


def path_to(leaf: Any, parents: dict[Any, Any]) -> list[Any]:
    path: dict[Any, None] = {}
    while leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(path)[::-1]


def read_mem0(memory: dict[str, Any]) -> Iterator[Outcome]:
    metadata = dict(memory.get("metadata") or {})
    if memory.get("categories"):
        metadata.setdefault("categories", memory["categories"])
    owner = first_of(memory, "user_id", "agent_id", "run_id")
    yield {
        "id": f"mem0:{memory.get('id') or digest(owner, memory['memory'])}",
        "scope": owner,
        "session": memory.get("run_id"),
        "kind": "observation",
        "role": role_of(memory["role"]) if memory.get("role") else None,
        "actor": first_of(memory, "actor_id", "user_id"),
        "agent": memory.get("agent_id"),
        "text": memory["memory"],
        "time": first_of(memory, "updated_at", "created_at"),
        "metadata": metadata,
    }
