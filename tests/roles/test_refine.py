"""The refine role, in this process, with faults put into the real model."""

import asyncio
import threading
import time
from collections import Counter

from prometheus_client import REGISTRY

from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import open_parts
from memstream_workers.domain.identity import Scope, memory_key
from memstream_workers.domain.memory import Content
from memstream_workers.domain.records import Accepted, Events
from memstream_workers.models.deep import load_deep_model


def failures():
    return REGISTRY.get_sample_value("memstream_errors_total", {"part": "embedding"}) or 0


async def test_a_late_worker_finds_its_work_and_a_failing_text_blocks_no_other(
    tmp_path, monkeypatch
):
    settings, scope = Settings(data=tmp_path), Scope("default", "s")
    model, alone = load_deep_model(settings.model), Counter()
    embed = model.embed_memories

    def faulty(contents):
        ids = [content.id for content in contents]
        alone.update(ids if len(ids) == 1 else ())
        if "always" in ids or ("twice" in ids and alone["twice"] <= 2):
            raise RuntimeError("injected")
        return embed(contents)

    monkeypatch.setattr(model, "embed_memories", faulty)
    before = failures()
    async with open_parts(settings) as parts, asyncio.TaskGroup() as group:
        jobs = [parts.log.follow(parts.feed), parts.run_ingest()]
        tasks = [group.create_task(job) for job in jobs]
        events = [Accepted(Content(id_, id_), time.time()) for id_ in ("a", "twice", "always", "b")]
        await parts.submitter.submit(Events.of(scope, time.time(), events=events))

        # It starts after the announcements went by, so only stored state can tell it what is due.
        parts.model.loaded = model
        tasks.append(group.create_task(parts.run_refine()))
        while (await parts.directory.scope_meta(scope)).unrefined > 1:
            await parts.feed.next(0.2)
        held, left = await parts.headers.state(scope, lambda s: (len(s.memories), [*s.unrefined]))
        for task in tasks:
            task.cancel()
    assert (held, left) == (4, [memory_key("always")])
    assert failures() - before >= 3


async def test_long_texts_hold_up_no_other(tmp_path, monkeypatch):
    settings = Settings(data=tmp_path, refine_threads=1)
    model, begun, go_on = load_deep_model(settings.model), threading.Event(), threading.Event()
    embed = model.embed_memories

    def slow(contents):
        if contents[0].id.startswith("long"):
            begun.set()
            go_on.wait(120)
        return embed([Content(content.id, content.text[:100]) for content in contents])

    async def send(name, *contents):
        events = [Accepted(content, time.time()) for content in contents]
        await parts.submitter.submit(Events.of(Scope("default", name), time.time(), events=events))

    async def refined(name):
        while (await parts.directory.scope_meta(Scope("default", name))).unrefined:
            await parts.feed.next(0.2)

    monkeypatch.setattr(model, "embed_memories", slow)
    async with open_parts(settings) as parts, asyncio.TaskGroup() as group:
        parts.model.loaded = model
        jobs = [parts.log.follow(parts.feed), parts.run_ingest(), parts.run_refine()]
        tasks = [group.create_task(job) for job in jobs]
        await send("logs", *(Content(f"long {n}", "line " * 9000) for n in range(3)))
        await asyncio.to_thread(begun.wait, 60)
        await send("chat", Content("short", "A kettle."))
        await asyncio.wait_for(refined("chat"), 60)
        go_on.set()
        await asyncio.wait_for(refined("logs"), 60)
        for task in tasks:
            task.cancel()
