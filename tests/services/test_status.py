import json
import signal
import subprocess

import pytest
from rich.console import Console

from memstream import Unavailable
from memstream import operating as wire
from memstream.cli.screen import draw
from memstream_workers.domain.log import Growth
from memstream_workers.domain.records import Touch
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.services.admin import waiting
from memstream_workers.services.admin.activity import Activity
from memstream_workers.services.caller import Caller
from support.deployment import COMMAND, eventually, free_port


def test_history_counts_new_episodes_and_works_the_tiers_back():
    def scope_meta(position, hot, cold, episode, accepted, tenant="a"):
        fields = {"last_episode": episode, "last_accepted": accepted}
        return ScopeMetadata(tenant, "s", position, hot=hot, cold=cold, **fields)

    def hear(new, now):
        activity.hear(
            new.tenant, Growth.between(last.get(new.tenant, ScopeMetadata("", "")), new), now
        )
        last[new.tenant] = new

    activity, last = Activity(100), {}
    hear(scope_meta(1, 10, 0, 1, 100.5), 101)
    hear(scope_meta(1, 10, 0, 1, 100.5), 102)  # Replayed.
    hear(scope_meta(1, 99, 0, 1, 50, "b"), 101)
    for tenant, took_s in (("a", 0.002), ("a", 0.006), ("b", 9)):
        with activity.writing(tenant, 101) as write:
            write.took_s = took_s
    activity.close_step(102)
    with activity.writing("b", 103) as write:
        write.took_s = 9
    hear(scope_meta(2, 4, 6, 1, 100.5), 103)  # A demotion.
    activity.close_step(104)
    hear(scope_meta(3, 5, 6, 3, 104), 105)
    points = activity.history("a", hot=5, cold=6)
    assert [(p.added_per_s, p.freshness_s, p.write_latency_s, p.hot, p.cold) for p in points] == [
        (5, 0.5, 0.004, 10, 0),
        (0, None, None, 4, 6),
    ]


def test_history_shows_a_stall_and_writes_that_hang_and_fail():
    activity = Activity(100)
    activity.close_step(102)
    with pytest.raises(Unavailable), activity.writing("a", 103):
        for now in (104, 106, 108):
            activity.close_step(now)
        raise Unavailable("the log is full")
    activity.waiting("a", since=105)
    activity.close_step(110)
    points = activity.history("a", 0, 0)
    assert [p.freshness_s for p in points] == [None, None, 1, 3, None]
    assert [p.write_latency_s for p in points] == [None, None, 3, 5, None]
    assert [p.unanswered_writes for p in points] == [0, 0, 1, 1, 0]
    assert [p.failed_writes for p in points] == [0, 0, 0, 0, 1]
    assert [activity.recent_failure(tenant) for tenant in "ab"] == ["the log is full", None]
    assert not any(p.freshness_s or p.failed_writes for p in activity.history("b", 0, 0))
    for now in range(112, 122, 2):
        activity.close_step(now)
    assert activity.recent_failure("a") is None


async def test_waiting_events_are_counted_for_those_who_may_see_them(bench, monkeypatch):
    await bench.restart(batch_size=10)
    counter, caller = waiting.WaitingEvents(bench.log), Caller(bench.scope.tenant)
    bench.ingesting.clear()
    for count in (10, 10, 17):
        await bench.send(*({"text": f"Crate {n}"} for n in range(count)))
    await bench.append(Touch, keys=[])
    monkeypatch.setattr(waiting, "_BYTES_A_LOOK", 1)
    monkeypatch.setattr(waiting, "_WAIT_S", 60)
    # Each look reads one more of the four records.
    assert ((await counter.of(caller)).events, counter.is_counting) == (10, True)
    assert [(await counter.of(caller))[:2] for _ in range(3)] == [(2, 20), (3, 37), (4, 37)]
    bench.clock.now += 38
    assert (await counter.of(caller)).oldest_s == 38 and not counter.is_counting
    for barred in (Caller("another"), Caller(caller.tenant, scopes=frozenset({"another"}))):
        assert await counter.of(barred) == (0, 0, 0)
    await bench.settle()
    assert await counter.of(caller) == (0, 0, 0)


def test_the_terminal_shows_no_old_figure_as_live():
    def point(seconds):
        times = {"freshness_s": seconds, "write_latency_s": seconds}
        return wire.Point(time=0, added_per_s=0, hot=0, cold=0, **times)

    stats = dict.fromkeys(("hot", "cold", "notes", "unrefined", "hot_bytes", "cold_bytes"), 0)
    status = wire.Status(
        **{"version": "1", "tenant": "t", "level": "admin", "key_id": None, "scopes": 0},
        stats=stats | {"model": None},
        lag=[wire.Lag(source="log", records=1, events=37, oldest_s=38)],
        problems=[],
        history=[point(0.057), point(None), point(None)],
    )
    console = Console(width=100)
    with console.capture() as shown:
        console.print(draw(status, "url"))
    words = " ".join(shown.get().split())
    assert "57" not in words
    assert ("freshness 38.0 s" in words, "37 events waiting" in words) == (True, True)


def test_a_clusters_api_sees_throughput_freshness_and_latency(site, scope):
    key = site.key("charts")
    http = site.http_of(key)
    eventually(lambda: (found := http.get("/v1/status").json())["history"] and found["lag"])
    site.client_of(key).send(
        [{"scope": scope, "text": f"{n}"} for n in range(30)], wait="searchable"
    )

    def caught_up():
        history = http.get("/v1/status").json()["history"]
        return history[-1]["hot"] == 30 and history

    history = eventually(caught_up, every_s=0.3)
    for series in ("added_per_s", "freshness_s", "write_latency_s"):
        assert any(point[series] for point in history), series
    assert history[0]["hot"] == 0
    assert not any(
        point["added_per_s"] or point["write_latency_s"]
        for point in site.http_of(site.key("idle")).get("/v1/status").json()["history"]
    )
    assert site.topic in site.shop.get("/v1/status").text
    assert site.topic not in site.http_of(site.key("shop", scopes=["a"])).get("/v1/status").text
    shown = site.cli("status", env={"MEMSTREAM_API_KEY": key}).stdout
    assert ["hot", "30"] in [line.split()[:2] for line in shown.splitlines()]
    assert site.topic not in shown


def test_scopes_are_listed_until_they_are_forgotten(site):
    key = site.key("listing")
    client, http = site.client_of(key), site.http_of(key)
    for name in ("Pier 7", "pier 9", "Depot"):
        client.send({"scope": name, "text": "x"}, wait="searchable")
    found = http.get("/v1/scopes", params={"contains": "PIER", "limit": 1}).json()
    assert ([each["scope"] for each in found["scopes"]], found["total"]) == (["pier 9"], 2)
    client.forget("Depot", all=True)
    assert "Depot" not in http.get("/v1/scopes").text


def test_watching_goes_on_through_an_outage_and_ends_on_ctrl_c(site):
    def frames(url):
        env = site.env | {"MEMSTREAM_URL": url, "MEMSTREAM_API_KEY": site.shop_key}
        with subprocess.Popen(
            [*COMMAND, "status", "--watch", "--json"],
            env=env,
            stdout=subprocess.PIPE,
            # A test run in the background would pass on its own deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as watching:
            lines = [watching.stdout.readline() for _ in range(2)]
            watching.send_signal(signal.SIGINT)
            assert watching.wait(30) == 0
        return [json.loads(line) for line in lines]

    assert [frame["tenant"] for frame in frames(site.url)] == ["shop", "shop"]
    assert all(
        "cannot reach" in frame["error"] for frame in frames(f"http://127.0.0.1:{free_port()}")
    )
