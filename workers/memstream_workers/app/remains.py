"""Where a deployment may keep erased bytes that memstream cannot reach."""

from collections.abc import Iterator

from memstream.curating import Remains
from memstream.times import format_duration
from memstream_workers.app.settings import Settings


def out_of_reach(settings: Settings, tenant: str) -> list[Remains]:
    return [Remains(where=where, until=until) for where, until in _places(settings, tenant)]


def _places(settings: Settings, tenant: str) -> Iterator[tuple[str, str]]:
    if settings.kafka is not None:
        yield f"the topic {settings.log_topic}", "it is trimmed, and its hourly segment is deleted"
        sources = (source.topic for source in settings.sources if source.tenant == tenant)
        for name in (*sources, settings.dead_topic):
            yield f"the topic {name}", "its retention ends"
        yield f"the topic {settings.applied_topic} (the name alone)", "its retention ends"
        late = "the archive, if a stalled worker writes to it late"
        yield late, "a tiering pass merges that, within a day"
    if settings.changes_retention:
        until = f"its retention of {format_duration(settings.changes_retention)} ends"
        if settings.kafka is None:
            yield "the change feed (the ids alone)", until
        else:
            yield f"the topic {settings.changes_topic} (the name and ids alone)", until
    if settings.milvus is not None:
        until = "it rewrites them: memstream asks it to, but it may skip a file with few deletes"
        yield "the Milvus server's files", until
        yield "the Milvus server's write-ahead log", "its retention ends, by default in three days"
    if str(settings.cold).startswith("s3://"):
        yield "the bucket, if it keeps versions", "its lifecycle rule drops old versions"
        yield "the disks of the bucket's server", "it reclaims the space of deleted objects"
    if settings.llm_url is not None:
        yield "the language model's provider", "its own retention ends"
    yield "the spools of other machines", "each has been sent"
    yield "exports, copies and backups", "you delete them"
    yield "a disk's free blocks", "they are written over"
