"""`memstream hook`: the part that the agent waits for.

It forks at once. The child does the recording, and takes the time that it needs. This process
imports only a little of the standard library, and says what the model and the user should hear.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from memstream.errors import InvalidInput, MemstreamError, Unavailable
from memstream.files import private, user_folder
from memstream.importers.harness import PROMPT_HOOKS, agent_of
from memstream.plugin._injected import session_file, write
from memstream.plugin._local import Server, Stranger
from memstream.plugin._places import default_scope, git_user

MAX_PAYLOAD_BYTES = 64 << 20
_START_WAIT_S = 10
_REMIND_EVERY_S = 300
_CHILD_DEADLINE_S = 300


def main(arguments: Sequence[str], serve_command: Sequence[str] | None) -> None:
    """Never raises: a hook that fails can block the user's prompt."""
    try:
        reply = _run(arguments, serve_command)
    except Exception as error:
        reply = {"systemMessage": f"memstream: this step was not recorded: {_cause(error)}"}
    if reply:
        with suppress(OSError):
            os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")


def _run(arguments: Sequence[str], serve_command: Sequence[str] | None) -> dict[str, object]:
    now, payload = time.time(), _read_payload()
    scope, read, actor = _parse(arguments)
    cwd = folder if isinstance(folder := payload.get("cwd"), str) else None
    scope = scope or default_scope(cwd)
    server = Server(serve_command)
    event = payload["hook_event_name"]
    problem = _take_problem()
    if os.fork() == 0:
        _record(payload, scope, actor, now, server)

    context, session, scopes = "", str(payload["session_id"]), list(dict.fromkeys([scope, *read]))
    try:
        # A session that began while the server was down is owed its notes.
        owed = session_file("owed", session)
        server.ensure()
        if event == "SessionStart" or (event in PROMPT_HOOKS and owed.exists()):
            from memstream.plugin._reading import notes

            user, source = actor or git_user(cwd), payload.get("source")
            read_notes = partial(notes, server, scopes, session, user, source)
            context = _owed_notes(server, read_notes, owed, at_start=event == "SessionStart")
        elif server.is_down():
            raise Unavailable(_down(server))
        elif event in PROMPT_HOOKS and isinstance(prompt := payload.get("prompt"), str):
            from memstream.plugin._reading import recall

            context = recall(server, scopes, prompt, session, agent_of(payload))
    except Exception as error:
        is_waiting = event == "SessionStart" or (event in PROMPT_HOOKS and server.is_down())
        if is_waiting or _is_time_to_remind():
            problem = " ".join(dict.fromkeys(filter(None, [_cause(error), problem])))
    told = {"hookEventName": event, "additionalContext": context}
    reply: dict[str, object] = {"hookSpecificOutput": told} if context else {}
    return reply | ({"systemMessage": f"memstream: {problem}"} if problem else {})


def _read_payload() -> dict[str, object]:
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1)
    if len(data) > MAX_PAYLOAD_BYTES:
        raise InvalidInput(f"the payload is over the limit of {MAX_PAYLOAD_BYTES >> 20} MiB")
    try:
        payload = json.loads(data)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise InvalidInput("standard input must be a hook's payload, a JSON object")
    for name in ("hook_event_name", "session_id"):
        if not (payload.get(name) and isinstance(payload[name], str)):
            raise InvalidInput(f"the payload has no {name}")
    return payload


def _parse(arguments: Sequence[str]) -> tuple[str | None, list[str], str | None]:
    """The flags that `memstream hook --help` declares. Loading Typer would triple our time."""
    values: dict[str, list[str]] = {"--scope": [], "--read": [], "--actor": []}
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        flag, value = "--scope" if flag == "-s" else flag, value if equals else next(words, "")
        if flag not in values or not value:
            raise InvalidInput(f"bad flag {word!r}; the hook takes --scope, --read and --actor")
        values[flag].append(value)
    scope, actor = (next(reversed(values[flag]), None) for flag in ("--scope", "--actor"))
    return scope, values["--read"], actor


def _record(
    payload: dict[str, object], scope: str, actor: str | None, now: float, server: Server
) -> None:
    """Runs in the child, and never returns."""
    try:
        # The agent waits until our output closes, and may end our process group when it exits.
        os.setsid()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        os.closerange(3, 256)
        import signal

        signal.alarm(_CHILD_DEADLINE_S)
        from memstream.plugin._recording import record

        record(payload, scope, actor, now, server, _leave_problem)
    except Stranger as error:
        if _is_time_to_remind():
            _leave_problem(str(error))
    except Exception as error:
        _leave_problem(f"a step was not recorded: {_cause(error)}")
    finally:
        os._exit(0)


def _owed_notes(server: Server, read: Callable[[], str], owed: Path, *, at_start: bool) -> str:
    """The start never waits for the server. The first prompt does, a little, and no later one."""
    may_wait = not at_start and not owed.read_text()
    try:
        if not server.wait(_START_WAIT_S if may_wait else 0):
            raise Unavailable(_down(server))
        block = read()
    except MemstreamError:
        write(owed, "" if at_start else "waited")
        raise
    with suppress(OSError):
        owed.unlink()
    return block


def _down(server: Server) -> str:
    state = f"the server at {server.url} is down"
    if server.on_demand:
        state = f"the local server is not up yet, and is being started (log: {server.log_file})"
    return f"{state}. Events are spooled on disk, and will be sent when it answers."


def _cause(error: Exception) -> str:
    """Another error's message could quote the payload."""
    return str(error) if isinstance(error, MemstreamError | OSError) else type(error).__name__


def _state(name: str) -> Path:
    return user_folder() / "hook" / name


def _is_time_to_remind() -> bool:
    """Once for each tool call would drown the user."""
    reminded = _state("reminded")
    with suppress(OSError):
        if reminded.exists() and reminded.stat().st_mtime > time.time() - _REMIND_EVERY_S:
            return False
        private(reminded.parent)
        reminded.touch()
    return True


def _leave_problem(message: str) -> None:
    """The child has nobody to tell, so the next hook passes it on."""
    with suppress(OSError):
        draft = private(_state("problem").parent) / f"problem.{os.getpid()}"
        draft.write_bytes(message.encode(errors="replace"))
        draft.replace(_state("problem"))


def _take_problem() -> str:
    try:
        message = _state("problem").read_bytes().decode(errors="replace")
        _state("problem").unlink()
    except OSError:
        return ""
    return message
