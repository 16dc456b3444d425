"""The command that reviews what spoken requests to forget have hidden."""

import sys
from collections.abc import Callable
from typing import Annotated

from typer import Option

from memstream import Client, InvalidInput, Unavailable
from memstream.cli.curating import AsLines, counts_of, paged
from memstream.cli.output import ScopeName, print_json, print_memory
from memstream.hidden import SpokenRequest


def hidden(
    scope: ScopeName,
    bring_back: Annotated[
        str | None, Option(metavar="ID", help="Show again what this request hid.")
    ] = None,
    erase: Annotated[
        str | None, Option(metavar="ID", help="Forget for good what this request hid.")
    ] = None,
    as_json: AsLines = False,
) -> None:
    """List what spoken requests to forget have hidden, and bring it back or erase it."""
    if bring_back is not None and erase is not None:
        raise InvalidInput("give --bring-back or --erase, not both")
    with Client() as client:
        if bring_back is not None:
            back = client.bring_back(scope, bring_back)
            said = f"Brought back {counts_of(back.episodes, back.notes)}."
            print_json(back) if as_json else print(said)
        elif erase is not None:
            gone = client.erase_hidden(scope, erase)
            if gone.pending:
                raise Unavailable(
                    "the erasure is recorded, and takes effect when ingest catches up"
                )
            said = f"Erased {counts_of(gone.episodes or 0, gone.notes or 0)}."
            print_json(gone) if as_json else print(said)
        else:
            _list(client, scope, as_json=as_json)


def _list(client: Client, scope: str, *, as_json: bool) -> None:
    def read(page: str | None) -> tuple[list[SpokenRequest], str | None]:
        found = client.hidden(scope, page=page)
        return found.requests, found.next

    request = None
    for request in paged(read):
        if as_json:
            print(request.model_dump_json())
            continue
        hides = counts_of(request.episodes, request.notes)
        print(f"Request {request.id}, made on {request.time:%Y-%m-%d}, hides {hides}:")
        for memory in request.memories:
            print_memory(memory)
        print()
    if request is None:
        print("Nothing is hidden.", file=sys.stderr)


COMMANDS: list[Callable[..., None]] = [hidden]
