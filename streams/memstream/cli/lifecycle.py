"""The commands that manage memories' lives."""

from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option

from memstream import Client, NotFound, Unavailable
from memstream._transport import post
from memstream.cli.output import (
    AnyScope,
    AsJson,
    ScopeName,
    print_fields,
    print_json,
    printable,
)
from memstream.lifecycle import TierReport, VerifyResult
from memstream.wire import Receipt


def tier(
    scope: AnyScope = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would move, and why.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run one tiering pass now."""
    with Client() as client:
        report = client._run(post("/v1/tier", TierReport, scope=scope, dry_run=dry_run).slowly())
    if as_json:
        print_json(report)
        return
    moves = report.moves or []
    for move in moves:
        print(printable(f"{move.scope}  {move.id}  to {move.to}: {move.reason}"))
    if dry_run and (more := report.demoted + report.expired - len(moves)):
        print(f"and {more:,} more")
    print_fields(report.model_copy(update={"moves": None}), as_json=False)
    if dry_run:
        print("This was a dry run: nothing has changed.")


def pin(ids: list[str], scope: ScopeName) -> None:
    """Keep memories hot, by id."""
    with Client() as client:
        _confirm(client, scope, ids, client.pin(scope, ids))
    print("Pinned.")


def unpin(ids: list[str], scope: ScopeName) -> None:
    """Let pinned memories go cold again."""
    with Client() as client:
        _confirm(client, scope, ids, client.unpin(scope, ids))
    print("Unpinned.")


def _confirm(client: Client, scope: str, ids: list[str], receipt: Receipt) -> None:
    if receipt.pending:
        raise Unavailable("the change is recorded, and takes effect when ingest catches up")
    found = client.fetch(scope, ids, end=0, after=receipt.cursor)
    if missing := set(ids) - {memory.id for memory in found.memories}:
        if found.partial:
            raise Unavailable(f"the change is recorded, but must wait: {found.warnings[0]}")
        raise NotFound(f"no memory has the id {printable(', '.join(sorted(missing)))}")


def verify(
    scope: AnyScope = None,
    abandon: Annotated[
        bool, Option("--abandon", help="Give up on missing and corrupt segments, for good.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Compare Milvus with the cold store. Exits with 1 if anything is missing or damaged."""
    with Client() as client:
        call = post("/v1/verify", VerifyResult, scope=scope, abandon=abandon)
        result = client._run(call.slowly())
    if as_json:
        print_json(result)
    else:
        for problem in result.problems:
            state = "abandoned" if problem.abandoned else problem.kind
            whose = f"{problem.scope}: " * bool(problem.scope)
            print(printable(f"{state:<10}{whose}{problem.detail}"))
        verdict = "All is in order." if result.ok else "Some memories cannot be read."
        print(f"Checked {result.segments:,} segments in {result.scopes:,} scopes. {verdict}")
    if not result.ok:
        raise Exit(1)


COMMANDS: list[Callable[..., None]] = [tier, pin, unpin, verify]
