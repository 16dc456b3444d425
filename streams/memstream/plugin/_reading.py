"""What the hook reads from the server while the agent waits, with the standard library alone."""

import json
import os
import signal
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from memstream import owner
from memstream.errors import Unavailable
from memstream.importers.harness import is_notice, own_words
from memstream.plugin import _injected
from memstream.plugin._local import Server
from memstream.plugin._requests import PROMPT, START
from memstream.unrecorded import recordable

_START_TIMEOUT_S = 3
_RECALL_TIMEOUT_S = 1.5
_MAX_QUERY_CHARS = 2000
_MIN_QUERY_BYTES = 10


def notes(server: Server, scopes: list[str], session: str, user: str | None, source: object) -> str:
    """A session that is resumed still holds what its prompts brought. Any other start does not."""
    kept = _injected.marks(session) if source == "resume" else []
    _injected.keep(session, kept)
    with _within(_START_TIMEOUT_S, f"the notes from {server.url}"):
        return _context(server, START | {"scopes": scopes, "user": user}, session, kept)


def recall(server: Server, scopes: list[str], prompt: str, session: str, agent: str) -> str:
    said = own_words(recordable(prompt, "user"))
    query = said.encode(errors="replace").decode().strip()[:_MAX_QUERY_CHARS]
    if len(query.encode()) < _MIN_QUERY_BYTES or is_notice(said, agent):
        return ""
    seen = _injected.marks(session)
    asked = PROMPT | {"scopes": scopes, "query": query, "seen": seen}
    with _within(_RECALL_TIMEOUT_S, f"memories for this prompt from {server.url}"):
        return _context(server, asked, session, seen)


def _context(server: Server, asked: dict[str, Any], session: str, seen: list[str]) -> str:
    server.verify()
    reply = _ask(server, "/v1/context", asked | {"session": session})
    if marks := [part["mark"] for part in reply["parts"] if part["mark"]]:
        _injected.keep(session, seen + marks)
    return str(reply["text"])


def _ask(server: Server, path: str, body: object) -> Any:
    data = json.dumps(body).encode()
    proxies = urllib.request.ProxyHandler({} if server.is_loopback else None)

    def attempt(url: str, key: str) -> Any:
        request = urllib.request.Request(url + path, data, {"Content-Type": "application/json"})
        if key:
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        with urllib.request.build_opener(proxies).open(request) as response:
            return json.load(response)

    api_key = os.environ.get("MEMSTREAM_API_KEY", "").strip()
    try:
        return attempt(server.url, api_key)
    except HTTPError as refusal:
        address = None if api_key else owner.local_address(server.url)
        token = address and owner.token_for(address, refusal.headers[owner.RUN_HEADER])
        if not (address and token):
            raise
    return attempt(f"http://{address[0]}:{address[1]}", token)


@contextmanager
def _within(seconds: float, what: str) -> Iterator[None]:
    """A socket's own time-out would start again with each byte of a slow answer."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"no answer in {seconds} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    except (OSError, HTTPException, ValueError, KeyError, TypeError) as error:
        cause = error if isinstance(error, OSError) else "not memstream's answer"
        raise Unavailable(f"cannot read {what} ({cause}).") from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
