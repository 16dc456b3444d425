"""Reading the change feed in tests."""

from memstream_workers.services.caller import Caller


def told(changes, about=""):
    """Each as its type and its sorted ids, once, as a consumer that drops repeats has them."""
    first = {}
    for change in changes:
        first.setdefault(change.id, change)
    pairs = ((c.type.removeprefix("memstream."), sorted(c.data.ids)) for c in first.values())
    return [pair for pair in pairs if pair[0].startswith(about)]


def read_all(client, scope=None, after=None, **options):
    """Every change so far, and the cursor after them."""
    changes = []
    while True:
        page = client.changes(scope, after=after, **options)
        changes, after = changes + page.changes, page.next
        if not page.more:
            return changes, after


async def bench_page(bench, after=None):
    await bench.settle()
    return await bench.parts.services.changes.page(Caller(), bench.scope.name, after, 0, 1000)
