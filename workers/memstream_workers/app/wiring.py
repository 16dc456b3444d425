"""Making one process's parts from its settings."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property, partial

from memstream_workers.api.dependencies import Services
from memstream_workers.app.connections import embedded_folder, open_stores
from memstream_workers.app.remains import out_of_reach
from memstream_workers.app.settings import Settings
from memstream_workers.app.settings.dreaming import DreamingSettings
from memstream_workers.apply.edit import ApplyRules
from memstream_workers.domain.policy import Policy
from memstream_workers.domain.priority import is_behind
from memstream_workers.extraction.backend import Backend
from memstream_workers.extraction.wishes import has_wish
from memstream_workers.models.chat import Chat, Endpoint
from memstream_workers.models.default import DefaultBackend
from memstream_workers.models.embeddings import EndpointModel
from memstream_workers.models.encoder import MULTILINGUAL
from memstream_workers.models.llm import LanguageModel
from memstream_workers.models.loader import ModelLoader
from memstream_workers.models.readers import Readers
from memstream_workers.roles import tiering
from memstream_workers.roles.dreaming import DreamingWorker, Schedule
from memstream_workers.roles.ingest.worker import Ingest
from memstream_workers.roles.refine.worker import Refiner
from memstream_workers.scopes.archive.archiver import Archiver
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.feed import Announcements
from memstream_workers.scopes.reading import IndexCache
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.store_identity import join
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.admin.activity import Activity
from memstream_workers.services.admin.dead_letters import Letters
from memstream_workers.services.admin.erasure import Erasures
from memstream_workers.services.admin.forgotten_letters import ForgottenLetters
from memstream_workers.services.admin.readiness import check_ready
from memstream_workers.services.admin.replayer import Replayer
from memstream_workers.services.admin.replays import Replays
from memstream_workers.services.admin.stats import ScopeStats
from memstream_workers.services.admin.waiting import WaitingEvents
from memstream_workers.services.changes.reading import ChangeReading
from memstream_workers.services.notes.dreaming.dreamer import Dreamer
from memstream_workers.services.notes.dreaming.heeding import Heeding
from memstream_workers.services.read.recall import Recall
from memstream_workers.services.tiering.indexing import Indexer
from memstream_workers.services.tiering.passes import Tiering
from memstream_workers.services.tiering.sweep_schedule import SweepSchedule
from memstream_workers.services.tiering.sweeping import Sweeper
from memstream_workers.services.write.pacing import Pacing
from memstream_workers.services.write.touches import Touches
from memstream_workers.services.write.writing import Writing
from memstream_workers.stores.cold.buckets import Bucket
from memstream_workers.stores.cold.fingerprint import StoredFingerprint
from memstream_workers.stores.hot.lite.process import LiteProcess
from memstream_workers.stores.log.base import Log
from memstream_workers.stores.log.kafka.mapping import letter_fields, read_letter, registry_of
from memstream_workers.support.retry import every, until_available

_HEADER_CACHE_BYTES = 48 << 20
_AUDIT_EVERY_S = 30


class Parts:
    """Each is made when it is first asked for, so a worker pays only for its own roles."""

    def __init__(self, settings: Settings, log: Log, store: Store) -> None:
        self.settings = settings
        self.log = log
        self.store = store
        self.feed = Announcements()
        self.submitter = Submitter(log, self.feed, settings.wait_timeout.total_seconds())
        self.directory = Directory(store.hot, self.feed, log)
        self.headers = ScopeCache(store, self.feed, _HEADER_CACHE_BYTES)
        """Scopes without their texts, for background work."""
        endpoint = endpoint_model_of(settings, store.cold.bucket)
        self.model = ModelLoader(settings.model, store.hot.model, endpoint)
        self.readers = Readers(note_encoder_of(settings))
        self.rules = rules_of(settings, store.hot.model)
        self.archiver = Archiver(log, store)
        self.folder = embedded_folder(settings)
        self.lite: LiteProcess | None = None

    @cached_property
    def ingest(self) -> Ingest:
        return Ingest(self.log, self.store, self.rules)

    @cached_property
    def tiering(self) -> Tiering:
        schedule = None if self.folder else SweepSchedule(self.settings.tier_every.total_seconds())
        sweeper, policy = Sweeper(self.store, self.directory, schedule), self.rules.policy
        return Tiering(self.headers, self.directory, self.submitter, policy, self.archiver, sweeper)

    @cached_property
    def dreamer(self) -> Dreamer:
        """One for the API and the worker of a process, which thus share a token budget."""
        backend = backend_of(self.settings, self.readers)
        heeding = Heeding(self.headers, self.submitter, self.readers)
        return Dreamer(self.headers, self.submitter, backend, heeding)

    @cached_property
    def services(self) -> Services:
        settings, submitter, headers = self.settings, self.submitter, self.headers
        indexes = IndexCache(self.store, self.feed, settings.cache_bytes)
        behind = partial(is_behind, self.model.id, settings.dream_quiet.total_seconds())
        touches = Touches(self.log, self.rules.policy.touch_every_s, behind)
        read = partial(read_letter, settings.sources, registry=registry_of(settings))
        activity = Activity(time.time())
        forgotten = ForgottenLetters(headers, partial(letter_fields, settings.sources))
        replays = Replays(self.log)
        replayer = Replayer(submitter, headers, replays)
        return Services(
            writing=Writing(
                submitter, headers, self.model, Pacing(submitter), activity, settings.redact
            ),
            recall=Recall(indexes, headers, self.directory, submitter, touches, self.model),
            scope_stats=ScopeStats(self.directory, headers, self.model),
            dreamer=self.dreamer,
            readers=self.readers,
            tiering=self.tiering,
            activity=activity,
            letters=partial(Letters, self.log, read, settings.redact, replays, replayer, forgotten),
            topic_tenants={source.topic: source.tenant for source in settings.sources},
            waiting=WaitingEvents(self.log),
            erasures=Erasures(self.directory, headers, submitter, partial(out_of_reach, settings)),
            changes=ChangeReading(submitter, self.store.hot),
            scopes=headers,
            submitter=submitter,
            model=self.model,
        )

    async def check_ready(self) -> None:
        await check_ready(self.log, self.feed, self.store.hot, self.folder)

    async def run_ingest(self) -> None:
        audit = partial(asyncio.to_thread, self.store.hot.bookkeeper.audit)
        checkpoint_every_s = self.settings.checkpoint_every.total_seconds()
        forward = Pacing(self.submitter).forward
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.ingest.run(self.archiver, checkpoint_every_s, forward))
            tasks.create_task(every(_AUDIT_EVERY_S, "audit", audit))
            if (changes := self.log.changes) is not None:
                tasks.create_task(every(checkpoint_every_s, "changes", changes.expire))

    async def run_refine(self) -> None:
        while self.model.enabled and self.model.loaded is None:
            await asyncio.sleep(0.1)
        # Joining only now leaves the partitions to the copies that have a model.
        if (model := self.model.loaded) is not None:
            owns, settings = await self.log.join("refine"), self.settings
            remote = settings.embeddings_url is not None
            at_once = settings.embeddings_concurrency if remote else settings.refine_threads
            await Refiner(self.headers, self.directory, self.submitter, model, owns, at_once).run()

    async def run_tiering(self) -> None:
        owns, every_s = await self.log.join("tiering"), self.settings.tier_every.total_seconds()
        self.feed.subscribe(indexer := Indexer(self.store, owns))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(tiering.run(self.tiering, owns, every_s))
            tasks.create_task(indexer.run())

    async def run_dreaming(self) -> None:
        owns, schedule = await self.log.join("dreaming"), schedule_of(self.settings)
        await DreamingWorker(self.dreamer, self.headers, self.directory, schedule, owns).run()


def rules_of(settings: Settings, model: str | None) -> ApplyRules:
    policy = Policy(
        settings.cold_after.total_seconds(),
        settings.unimportant_cold_after.total_seconds(),
        settings.max_hot,
        {kind: ttl.total_seconds() for kind, ttl in settings.retention.items()},
    )
    return ApplyRules(policy, model, has_wish, bool(settings.changes_retention))


def schedule_of(settings: DreamingSettings) -> Schedule:
    return Schedule(settings.dream_every.total_seconds(), settings.dream_quiet.total_seconds())


def endpoint_model_of(settings: Settings, bucket: Bucket) -> EndpointModel | None:
    endpoint = settings.embedding_endpoint
    return EndpointModel(endpoint, StoredFingerprint(bucket, endpoint.id)) if endpoint else None


def note_encoder_of(settings: Settings) -> str | None:
    return None if settings.model.lower() == "none" else settings.note_encoder or MULTILINGUAL


def backend_of(settings: DreamingSettings, readers: Readers) -> Backend:
    endpoint = endpoint_of(settings)
    return LanguageModel(Chat(endpoint), readers) if endpoint else DefaultBackend(readers)


def endpoint_of(settings: DreamingSettings) -> Endpoint | None:
    if settings.llm_url is None or settings.llm_model is None:
        return None
    return Endpoint(
        settings.llm_url,
        settings.llm_model,
        settings.llm_api_key.get_secret_value() if settings.llm_api_key else None,
        settings.llm_timeout.total_seconds(),
        settings.llm_reply_tokens,
        settings.llm_tokens_per_hour,
    )


@asynccontextmanager
async def open_parts(settings: Settings) -> AsyncIterator[Parts]:
    """Connect, waiting for services that are not up yet. The caller runs `log.follow`."""
    async with open_stores(settings) as (log, store, lite):
        await until_available("start", lambda: join(log, store))
        parts = Parts(settings, log, store)
        parts.lite = lite
        yield parts
