"""The commands that connect an agent."""

import json
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from memstream.cli import ITSELF, SERVE, run_hook
from memstream.cli.output import AsJson
from memstream.errors import SetupError, Unavailable
from memstream.importers.harness import CLAUDE_CODE, CODEX, GEMINI_CLI
from memstream.plugin import _settings

Writable = Annotated[
    str | None,
    Option("--scope", "-s", help="The scope to write. Default: MEMSTREAM_SCOPE, or the git repo."),
]
ReadOnly = Annotated[list[str] | None, Option(help="A read-only scope. May be repeated.")]

Actor = Annotated[str | None, Option(help="Who the user is. Default: git's user name.")]

_ALIASES = {"claude": CLAUDE_CODE, "gemini": GEMINI_CLI}
_PASSED_ON = ("MEMSTREAM_URL", "MEMSTREAM_PORT", "MEMSTREAM_DATA")
_START_WAIT_S = 45


def mcp(
    scope: Writable = None,
    read: ReadOnly = None,
    max_chars: Annotated[int, Option(help="The cap on a tool's output.")] = 8000,
) -> None:
    """Serve the memory tools to an MCP client, over stdio."""
    import asyncio

    from memstream import AsyncClient, wire
    from memstream.plugin._local import Server
    from memstream.plugin._places import default_scope
    from memstream.tools._mcp import serve_stdio
    from memstream.tools._requests import as_call
    from memstream.tools._toolbox import Toolbox

    server = Server(SERVE)
    client = AsyncClient(server.url, retries=1)

    def start(wait_s: float) -> None:
        # If it cannot start, the model hears that it cannot be reached.
        with suppress(OSError):
            server.ensure()
            server.wait(wait_s)

    async def ask(request: wire.Request) -> Any:
        if server.on_demand:
            await asyncio.to_thread(start, _START_WAIT_S)
        await asyncio.to_thread(server.verify)
        return await client._run(as_call(request))

    async def run(box: Toolbox) -> None:
        start(0)
        async with client:
            await serve_stdio(box)

    asyncio.run(
        run(Toolbox(ask, default_scope() if scope is None else scope, read or (), max_chars))
    )


def console(as_json: AsJson = False) -> None:
    """Print the key of your local server, and a link that opens its console signed in."""
    import httpx

    from memstream import owner
    from memstream.plugin._local import Server

    server = Server(SERVE)
    if (address := owner.local_address(server.url)) is None:
        raise SetupError(f"{server.url} is not your local server; its operator has the keys")
    url = f"http://{address[0]}:{address[1]}"
    try:
        server.ensure()
        server.wait(_START_WAIT_S)
        # Whoever serves the page can read the link.
        if not owner.is_own_server(address, _START_WAIT_S):
            raise SetupError(f"the server at {url} did not prove that it is yours")
        key, reply = owner.ensure_key(), httpx.get(f"{url}/v1/status", trust_env=False)
    except (OSError, httpx.HTTPError) as error:
        raise Unavailable(f"cannot reach memstream at {url} ({error}); is it running?") from None
    if run := reply.headers.get(owner.RUN_HEADER):
        # A browser keeps links, so this one holds a token that ends when the server stops.
        found = {"key": key, "console": f"{url}/#key={owner.token(key, address, run)}"}
    elif reply.status_code == 401:
        raise SetupError(f"the server at {url} takes only keys from `memstream keys create`")
    else:
        print("This server asks for no key; see `memstream serve --owner-only`.", file=sys.stderr)
        found = {"console": f"{url}/"}
    lines = (f"{name}: {value}" for name, value in found.items())
    print(json.dumps(found, indent=2) if as_json else "\n".join(lines))


def hook(scope: Writable = None, read: ReadOnly = None, actor: Actor = None) -> None:
    """Record one payload of a coding agent's hook from standard input. Always exits 0."""
    run_hook(_flags(scope, read, actor))


def connect(
    agent: Annotated[str, Argument(help="claude-code, codex or gemini-cli.")] = CLAUDE_CODE,
    scope: Writable = None,
    read: ReadOnly = None,
    actor: Actor = None,
    install: Annotated[
        bool, Option("--install", help="Merge them into its files, and keep a backup.")
    ] = False,
    uninstall: Annotated[bool, Option("--uninstall", help="Take them out again.")] = False,
) -> None:
    """Print or install the settings that give a coding agent memory."""
    from memstream.plugin import _install

    agent = _ALIASES.get(agent, agent)
    if agent not in (CLAUDE_CODE, CODEX, GEMINI_CLI):
        raise BadParameter("the agent is claude-code, codex or gemini-cli")
    if install and uninstall:
        raise BadParameter("give --install or --uninstall")
    # An agent's PATH seldom has the environment that we were installed in.
    script = Path(sys.executable).with_name("memstream")
    program = [str(script)] if script.is_file() else ITSELF
    env = {name: os.environ[name] for name in _PASSED_ON if os.environ.get(name)}
    hooks, tools = [*program, "hook", *_flags(scope, read, actor)], [*program, "mcp"]
    tools += _flags(scope, read)
    changes = _settings.changes(agent, hooks, tools, env)
    if install or uninstall:
        try:
            for line in (_install.install if install else _install.uninstall)(changes):
                print(line)
        except OSError as error:
            raise SetupError(f"cannot change the settings: {error}") from None
    elif agent == CLAUDE_CODE:
        _print_for_claude_code(_settings.changes(agent, hooks, tools, {})[0], tools, env)
    else:
        for file in dict.fromkeys(change.file for change in changes):
            # Standard output is one document, the hooks.
            stream = sys.stdout if file == changes[0].file else sys.stderr
            print(f"Merge this into {file}, or add --install:\n", file=sys.stderr)
            edits = [change.add for change in changes if change.file == file]
            print(_install.printed(file, edits), file=stream, flush=True)
    if agent == CODEX and not uninstall:
        print(
            "Codex runs a hook only once you trust it: start it, and see /hooks.", file=sys.stderr
        )
    if os.environ.get("MEMSTREAM_API_KEY") and not uninstall:
        print("The agent needs MEMSTREAM_API_KEY in its environment too.", file=sys.stderr)


def _print_for_claude_code(hooks: _settings.Change, tools: list[str], env: dict[str, str]) -> None:
    settings: dict[str, Any] = {}
    hooks.add(settings)
    print(f"Merge this into {hooks.file}, or add --install:\n", file=sys.stderr)
    print(json.dumps(settings | ({"env": env} if env else {}), indent=2), flush=True)
    add = ["claude", "mcp", "add", "memstream", "--scope", "user"]
    add += [word for name, value in env.items() for word in ("--env", f"{name}={value}")]
    print(f"\nThen add the memory tools:\n\n  {shlex.join([*add, '--', *tools])}", file=sys.stderr)


def _flags(scope: str | None, read: list[str] | None, actor: str | None = None) -> list[str]:
    given = [("scope", scope), *(("read", name) for name in read or ()), ("actor", actor)]
    return [f"--{flag}={value}" for flag, value in given if value is not None]
