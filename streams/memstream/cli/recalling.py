"""The commands that put memories together for a reply, and say how well that went."""

import sys
from typing import Annotated

from typer import Argument, Option

from memstream import Client, NotFound, Unavailable
from memstream.cli.memories import Scopes, Text
from memstream.cli.output import (
    AsJson,
    Pairs,
    ScopeName,
    parse_pairs,
    print_json,
    print_memory,
    print_warnings,
    printable,
)

Zone = Annotated[str | None, Option(help="Such as Europe/Lisbon.")]
Ids = Annotated[list[str] | None, Option(metavar="ID", help="May be repeated.")]

_NOT_FOLLOWED = {
    "hops": "which is beyond --hops",
    "shared": "which others of the kind share",
    "common": "which too many memories hold",
    "listed": "which stood in a list",
    "aside": "which may be another subject",
}


def context(
    scope: Scopes,
    query: Annotated[str, Argument(help="The user's message.")] = "",
    session: Annotated[str | None, Option(help="The conversation under way.")] = None,
    max_tokens: int = 2000,
    min_relevance: Annotated[float | None, Option(help="From 0 to 1. Default: 0.3.")] = None,
    user: Annotated[str | None, Option(help="The actor whose rules are shown as wishes.")] = None,
    since: Text = None,
    until: Text = None,
    metadata: Pairs = None,
    now: Annotated[str | None, Option(help='The reference for "last month" and the like.')] = None,
    timezone: Zone = None,
    as_json: AsJson = False,
) -> None:
    """Print the block that an agent would put before the user's message."""
    with Client() as client:
        result = client.context(
            scope,
            query,
            session=session,
            max_tokens=max_tokens,
            min_relevance=min_relevance,
            user=user,
            since=since,
            until=until,
            metadata=parse_pairs(metadata),
            now=now,
            timezone=timezone,
        )
    print_warnings(result)
    if as_json:
        print_json(result)
        return
    if result.text:
        print(printable(result.text))
    else:
        print("The context is empty.", file=sys.stderr)
    if result.omitted_constraints:
        print(f"Constraints that did not fit: {result.omitted_constraints:,}.", file=sys.stderr)


def timeline(
    query: Annotated[str, Argument(help="An order, a person, a file, an error or the like.")],
    scope: Scopes,
    hops: Annotated[int, Option(help="How many shared identifiers may be followed.")] = 2,
    limit: int = 100,
    since: Text = None,
    until: Text = None,
    metadata: Pairs = None,
    timezone: Zone = None,
    as_json: AsJson = False,
) -> None:
    """Print everything about one subject, oldest first."""
    with Client() as client:
        result = client.timeline(
            scope,
            query,
            hops=hops,
            limit=limit,
            since=since,
            until=until,
            metadata=parse_pairs(metadata),
            timezone=timezone,
        )
    print_warnings(result)
    if as_json:
        print_json(result)
        return
    for step in result.memories:
        print_memory(step)
        if len(step.via) > 1:
            print(printable(f"    via {' → '.join(step.via)}"))
    if not result.memories:
        print("No memory names that.", file=sys.stderr)
    if result.omitted:
        print(f"There are {result.omitted:,} more; raise --limit.", file=sys.stderr)
    for each in result.unfollowed:
        path, why = " → ".join([*each.via, each.link]), _NOT_FOLLOWED[each.reason]
        print(printable(f"Not followed: {path} ({each.memories:,} more), {why}."), file=sys.stderr)
    if result.unexamined:
        print(f"{result.unexamined:,} memories or links were not examined.", file=sys.stderr)


def feedback(
    scope: ScopeName,
    helpful: Ids = None,
    useless: Ids = None,
    wrong: Ids = None,
    query: Annotated[str, Option(help="What they were found for.")] = "",
    session: Annotated[str | None, Option(help="The one whose --outcome you give.")] = None,
    outcome: Annotated[float | None, Option(help="From 0, a failure, to 1.")] = None,
) -> None:
    """Say which memories helped, and which were useless or wrong, or how a session went."""
    with Client() as client:
        receipt = client.feedback(
            scope,
            helpful=helpful or [],
            useless=useless or [],
            wrong=wrong or [],
            query=query,
            session=session,
            outcome=outcome,
        )
    if receipt.unknown:
        raise NotFound(f"no memory has the id {printable(', '.join(receipt.unknown))}")
    if receipt.pending:
        raise Unavailable("the feedback is recorded, and takes effect when ingest catches up")
    print("Recorded.")
