"""The command that prints the change feed."""

import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

from memstream import Client
from memstream.changes import MAX_WAIT_S, TYPE_PREFIX, ChangeEvent
from memstream.cli.output import AnyScope, printable

_IDS_SHOWN = 5
_RETRIES = 25
"""With their pauses, enough for a server's restart."""


def changes(
    scope: AnyScope = None,
    after: Annotated[
        str | None, Option(metavar="CURSOR", help="Or `now`. Default: the oldest that is kept.")
    ] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until interrupted.")] = False,
    as_json: Annotated[bool, Option("--json", help="One CloudEvent a line.")] = False,
) -> None:
    """Print what has changed, and which key changed it."""
    with Client() as client:
        page = client.changes(scope, after=after)
    try:
        with Client(retries=_RETRIES) as client, suppress(KeyboardInterrupt):
            while True:
                for change in page.changes:
                    print(change.model_dump_json() if as_json else _line(change), flush=True)
                after = page.next
                if not (follow or page.more):
                    break
                page = client.changes(scope, after=after, wait=MAX_WAIT_S * follow)
    finally:
        if after is not None:
            print(f"To go on from here: --after {after}", file=sys.stderr)


def _line(change: ChangeEvent) -> str:
    data = change.data
    words = [
        f"{change.time:%Y-%m-%d %H:%M:%S}",
        change.subject or f"(erased: {change.partitionkey})",
        change.type.removeprefix(TYPE_PREFIX),
        "(all)" if data.all else " ".join(data.ids[:_IDS_SHOWN]),
        f"and {len(data.ids) - _IDS_SHOWN:,} more" if len(data.ids) > _IDS_SHOWN else "",
        "(and perhaps others)" if data.partial else "",
        f"by key {data.key_id}" if data.key_id else "",
    ]
    return printable("  ".join(filter(None, words))).replace("\n", "\\n")
