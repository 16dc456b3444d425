"""Every command, by name. A command imports anything heavy only when it runs."""

from importlib.metadata import version
from typing import Annotated

import typer

from memstream_workers.cli import importing, memories, serving

app = typer.Typer(
    help="Long-term memory for AI agents. Client commands reach the server at MEMSTREAM_URL.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_PANELS = {
    "Run": [serving.serve, serving.worker],
    "Use": [
        importing.send,
        importing.import_,
        memories.search,
        memories.fetch,
        memories.forget,
        memories.stats,
    ],
    "Operate": [memories.tier],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("memstream"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
