"""The commands that manage memories' lives."""

from collections.abc import Callable

from memstream import Client
from memstream_workers.cli.output import AnyScope, AsJson, print_fields


def tier(scope: AnyScope = None, as_json: AsJson = False) -> None:
    """Run one tiering pass now."""
    with Client() as client:
        print_fields(client.tier(scope), as_json=as_json)


COMMANDS: list[Callable[..., None]] = [tier]
