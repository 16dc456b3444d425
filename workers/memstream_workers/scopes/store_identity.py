"""Checking that Milvus, the bucket and the log belong to the same store.

Milvus and the bucket each hold a `Mark`, which gives the store's id and the log's generation. The
log holds the id too. If they disagree, one of them was lost or a setting is wrong, and running on
could delete the last copy of something.

There is no lock between processes. Those that start together work out the same mark. Each writes
it to Milvus first and reads it from Milvus last, so a store that another process is still creating
never looks like one whose Milvus was lost.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from memstream.errors import SetupError, Unavailable
from memstream_workers.domain.identity import digest, slot
from memstream_workers.domain.log import LogSurvey, Mark, Offsets, plain
from memstream_workers.domain.positions import generation_above, generation_of, offset_of
from memstream_workers.scopes.store import Store
from memstream_workers.stores.cold.archive import Archive
from memstream_workers.stores.hot.store import HotStore
from memstream_workers.stores.log.base import Log

logger = logging.getLogger(__name__)

_MILVUS_SETTINGS = "MEMSTREAM_MILVUS, MEMSTREAM_MILVUS_PREFIX and MEMSTREAM_DATA"
_LOG_SETTINGS = "MEMSTREAM_KAFKA, MEMSTREAM_KAFKA_PREFIX and MEMSTREAM_DATA"
_RECOVER = "stop every memstream process and run `memstream recover`"


def _lost_milvus(evidence: str) -> SetupError:
    return SetupError(
        f"{evidence}. Nothing has been changed. Check {_MILVUS_SETTINGS}; if Milvus has lost its "
        f"data, {_RECOVER}"
    )


def older_copy() -> SetupError:
    return _lost_milvus("Milvus holds an older copy of this store than the cold store does")


def compare_marks(milvus: Mark | None, bucket: Mark) -> None:
    """Raises SetupError unless Milvus holds the same store as the bucket, and no older copy."""
    if milvus is None:
        raise _lost_milvus("Milvus does not hold the store that the cold store belongs to")
    if milvus.store != bucket.store:
        raise _strange_bucket(bucket, milvus)
    if milvus.is_behind(bucket):
        raise older_copy()


def is_older_copy(store: Store) -> bool:
    """Whether Milvus has missed a checkpoint, as one does that was put back from a backup.

    A checkpoint is written to Milvus before the bucket, so here it is read from Milvus last.
    """
    archived = Archive(store.cold.bucket).offsets()
    held = store.hot.checkpoint() if archived else {}
    return any(held.get(partition, -1) < offset for partition, offset in archived.items())


def _refuse_older_copy(store: Store) -> None:
    if is_older_copy(store):
        raise older_copy()


@dataclass(frozen=True)
class Found:
    """What the log, the bucket and Milvus each report at start-up."""

    log: LogSurvey
    bucket: Mark | None
    milvus: Mark | None
    positions: Mapping[str, int]
    """Scopes' latest positions, by key. It has at least each partition's last written scope."""

    def refuse_strangers(self) -> None:
        ours = self.milvus or self.bucket
        if ours and self.bucket and self.bucket.store != ours.store:
            raise _strange_bucket(self.bucket, ours)
        if ours and self.log.store not in (None, ours.store):
            raise SetupError(
                f"{self.log.name} belongs to the store {self.log.store}, and the memories to "
                f"{ours.store}: check {_LOG_SETTINGS}"
            )

    def applied(self, mark: Mark) -> Offsets:
        """For each partition, the offset up to which Milvus holds this generation's records."""
        ends: Offsets = {}
        for key, position in self.positions.items():
            if position and generation_of(position) == mark.generation:
                partition = slot(key, mark.partitions)
                end = plain(offset_of(position)) + 1
                ends[partition] = max(end, ends.get(partition, 0))
        return ends

    def log_is_behind(self, mark: Mark) -> bool:
        """Whether offsets that Milvus has applied would be given out again."""
        spans = self.log.spans
        return len(spans) < mark.partitions or any(
            spans[partition].stop < end for partition, end in self.applied(mark).items()
        )

    @property
    def is_trimmed(self) -> bool:
        return any(span.start for span in self.log.spans.values())

    def is_new_log(self, mark: Mark) -> bool:
        if self.log.id and mark.log:
            return self.log.id != mark.log
        # If the log has no id, the only sign of a new one is that its offsets have started again.
        return self.log_is_behind(mark) and not self.is_trimmed

    def first_mark(self, highest: int) -> Mark:
        """For a store that has none. `highest` is the highest position of anything stored."""
        log = self.log
        is_new = not highest and not any(span.stop for span in log.spans.values())
        generation = 0 if is_new else generation_above(highest)
        store = log.store or digest(f"{log.id}/{'' if log.id else log.name}".encode(), 8)
        return Mark(store, log.id, generation, len(log.spans))

    def next_mark(self, mark: Mark) -> Mark:
        log = self.log
        return replace(mark, log=log.id, generation=mark.generation + 1, partitions=len(log.spans))

    def mark(self) -> Mark:
        """The mark to run under. Raises SetupError if running could destroy anything."""
        self.refuse_strangers()
        log, mark = self.log, self.milvus
        if self.bucket:
            compare_marks(mark, self.bucket)
        if mark is None:
            if log.store or (self.is_trimmed and not self.positions):
                raise _lost_milvus(f"Milvus does not hold the store that {log.name} belongs to")
            return self.first_mark(max(self.positions.values(), default=0))
        is_new = self.is_new_log(mark)
        if self.is_trimmed if is_new else self.log_is_behind(mark):
            raise SetupError(
                f"{log.name} is an earlier log, or has lost records that Milvus has applied. "
                f"Check {_LOG_SETTINGS}; if they are right, {_RECOVER}"
            )
        return self.next_mark(mark) if is_new else mark


def _positions(hot: HotStore, thorough: bool) -> dict[str, int]:
    if thorough or hot.arranged_for() is None:
        return {key: scope_meta.position for key, scope_meta in hot.all_scope_metas().items()}
    return {each.latest: each.position for each in hot.metadata_table.accounts(None) if each.latest}


async def look(log: Log, store: Store, bucket: Mark | None, *, thorough: bool = False) -> Found:
    """The order matters, because other processes may be writing meanwhile.

    Positions are read before the log, so that the log cannot seem to be behind them.
    """
    positions = await asyncio.to_thread(_positions, store.hot, thorough)
    survey = await log.survey()
    return Found(survey, bucket, await asyncio.to_thread(store.hot.mark), positions)


async def join(log: Log, store: Store) -> None:
    """Raises SetupError unless the log, Milvus and the bucket belong together.

    A bucket that does not answer is checked later, by `claim_bucket`.
    """
    try:
        bucket, is_away = await asyncio.to_thread(store.cold.mark), False
    except Unavailable as error:
        logger.warning("%s; tiering will check that it is this store's", error)
        bucket, is_away = None, True
    found = await look(log, store, bucket)
    mark = found.mark()
    if not is_away:
        try:
            await asyncio.to_thread(_refuse_older_copy if bucket else _refuse_unless_ours, store)
        except Unavailable:
            is_away = True
    if mark != found.milvus:
        await asyncio.to_thread(store.hot.put_mark, mark)
        if mark.generation:
            logger.info("%s begins generation %d of the log", found.log.name, mark.generation)
    if mark != bucket and not is_away:
        with suppress(Unavailable):
            await asyncio.to_thread(store.cold.put_mark, mark)
    await asyncio.to_thread(store.hot.arrange, mark.partitions)
    await log.enter(mark)


def claim_bucket(store: Store) -> None:
    """Check that the bucket is this store's, before anything is written or deleted there.

    Blocks, and raises SetupError or Unavailable.
    """
    if (ours := store.hot.mark()) is not None:
        _claim(store, ours, store.cold.mark())


def _claim(store: Store, ours: Mark, bucket: Mark | None) -> None:
    if bucket is None:
        _refuse_unless_ours(store)
    elif bucket.store != ours.store:
        raise _strange_bucket(bucket, ours)
    else:
        _refuse_older_copy(store)
    if bucket is None or not (bucket == ours or ours.is_behind(bucket)):
        store.cold.put_mark(ours)


def check_unchanged(store: Store) -> None:
    """As `claim_bucket`, but it also raises SetupError if Milvus has been emptied or replaced."""
    if (bucket := store.cold.mark()) is None:
        claim_bucket(store)
        return
    compare_marks(ours := store.hot.mark(), bucket)
    assert ours is not None
    _claim(store, ours, bucket)


def _strange_bucket(bucket: Mark, ours: Mark) -> SetupError:
    return SetupError(
        f"the cold store belongs to the store {bucket.store}, and Milvus holds {ours.store}: "
        f"check MEMSTREAM_COLD, and {_MILVUS_SETTINGS}"
    )


def _refuse_unless_ours(store: Store) -> None:
    """An unmarked bucket is ours if its contents agree with Milvus."""
    present, scope_metas = store.cold.scope_keys(), store.hot.all_scope_metas()
    if unknown := present - scope_metas.keys():
        raise _lost_milvus(
            f"the cold store holds memories of {len(unknown):,} scopes that Milvus does not know "
            "(is MEMSTREAM_COLD another store's?)"
        )
    expected = {key for key, scope_meta in scope_metas.items() if scope_meta.cold_bytes}
    if expected and expected.isdisjoint(present):
        raise SetupError(
            f"the cold store has none of the segments of {len(expected):,} scopes that Milvus "
            f"lists. Check MEMSTREAM_COLD; if the bucket has lost its data, {_RECOVER}"
        )
