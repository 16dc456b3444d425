"""The client's commands, by name. A command imports anything heavy only when it runs."""

import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from memstream._version import VERSION
from memstream.cli import (
    ITSELF,
    SERVE,
    agents,
    changes,
    curating,
    hidden,
    importing,
    lifecycle,
    memories,
    notes,
    operating,
    recalling,
    work,
)
from memstream.errors import SetupError

Panels = dict[str, list[Callable[..., None] | typer.Typer]]

_PANELS: Panels = {
    "Run": [],
    "Write and read": [
        importing.send,
        importing.import_,
        memories.search,
        memories.fetch,
        recalling.context,
        recalling.timeline,
        recalling.feedback,
        memories.stats,
        notes.notes,
        work.sessions,
        work.open_items,
        work.precedents,
    ],
    "See, correct and erase": [*curating.COMMANDS, *hidden.COMMANDS],
    "Connect an agent": [agents.connect, agents.mcp, agents.hook, agents.console],
    "Keep": [notes.dream, notes.categories, *lifecycle.COMMANDS],
    "Operate": [operating.status, changes.changes, operating.dlq],
}
_OF_THE_SERVER = (
    "serve worker milvus-lite demo eval export restore doctor recover topics preview keys"
)


def build(more: Panels) -> typer.Typer:
    app = typer.Typer(
        help="Long-term memory for AI agents. Client commands reach the server at MEMSTREAM_URL.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for panel in _PANELS | more:
        for command in _PANELS.get(panel, []) + more.get(panel, []):
            if isinstance(command, typer.Typer):
                app.add_typer(command, rich_help_panel=panel)
            else:
                name = command.__name__.rstrip("_").replace("_", "-")
                app.command(name, rich_help_panel=panel)(command)
    return app


def client_app() -> typer.Typer:
    """The manual names the server's commands too, so each says why it is not here."""
    app = build({})
    anything = {"allow_extra_args": True, "ignore_unknown_options": True}
    for name in _OF_THE_SERVER.split():
        app.command(name, hidden=True, add_help_option=False, context_settings=anything)(_refuse)
    return app


def _refuse(context: typer.Context) -> None:
    if SERVE:  # The client was installed over the server, and took the command's name.
        os.execv(ITSELF[0], [*ITSELF, *sys.argv[1:]])
    raise SetupError(
        f"`{context.info_name}` comes with the server, and this is the client alone; "
        "run `pip install .` in memstream's checkout"
    )


def _show_version(asked: bool) -> None:
    if asked:
        print(VERSION)
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
