import json
import time

import pytest

from memstream.errors import Unavailable
from memstream_workers.domain.identity import DEFAULT_TENANT, Scope
from memstream_workers.domain.records import Tidy
from memstream_workers.stores.cold import segments


@pytest.fixture
async def segment(bench):
    """The object that holds `cold`, beside a memory that is hot."""
    await bench.send({"id": "cold", "text": "Spare fuse in bin Q9."})
    await bench.tier(after_days=31)
    await bench.send({"id": "hot", "text": "Spare key in the shed."})
    await bench.trim()
    return bench.objects()[0]


async def verify(bench, *, abandon=False):
    return await bench.verify(abandon=abandon)


@pytest.mark.parametrize("large_from", [1000, 1], ids=["small", "large"])
@pytest.mark.parametrize("damage", ["missing", "corrupt", "injected"])
async def test_a_search_says_that_it_is_partial(bench, segment, damage, large_from, monkeypatch):
    monkeypatch.setattr("memstream_workers.scopes.cache._RETRY_PARTIAL_S", 0)
    monkeypatch.setattr("memstream_workers.scopes.index_files.LARGE", large_from)
    intact = segment.read_bytes()
    bench.bucket.away = damage == "injected"
    if damage == "missing":
        segment.unlink()
    elif damage == "corrupt":
        segment.write_bytes(intact[:100] + bytes([intact[100] ^ 1]) + intact[101:])
    await bench.restart()
    result = await bench.search("spare")
    assert [hit.id for hit in result.hits] == ["hot"]
    assert result.partial and damage in result.warnings[0]

    bench.bucket.away = False
    segment.write_bytes(intact)
    result = await bench.search("spare")
    assert ({hit.id for hit in result.hits}, result.partial) == ({"hot", "cold"}, False)


async def test_verify_names_what_is_missing_and_what_is_left_over(bench, segment):
    assert (await verify(bench)).problems == []
    stray = segment.rename(segment.with_name("0" * 16 + segment.name[16:]))
    result = await verify(bench)
    named = {problem.kind: problem.path.partition("/")[2] for problem in result.problems}
    assert (result.ok, named) == (False, {"missing": segment.name, "unlisted": stray.name})
    segment.write_bytes(stray.read_bytes())
    assert (await verify(bench)).ok


async def test_verify_notices_rows_that_milvus_has_lost(bench, segment):
    bench.hot.rows.delete([(await bench.memories())["hot"].row])
    result = await verify(bench)
    assert (result.ok, [problem.kind for problem in result.problems]) == (False, ["rows"])


async def test_an_outage_or_a_newer_format_is_never_abandoned(bench, segment, monkeypatch):
    bench.bucket.away = True
    with pytest.raises(Unavailable):
        await verify(bench, abandon=True)
    await bench.append(Tidy, abandon=[segment.stem])
    await bench.settle()
    bench.bucket.away = False
    with monkeypatch.context() as older_release:
        older_release.setattr(segments, "FORMAT", 0)
        await bench.append(Tidy, abandon=[segment.stem])
        await bench.settle()
        (problem,) = (await verify(bench, abandon=True)).problems
    assert (problem.kind, problem.abandoned) == ("newer", False)
    assert (await bench.texts()).keys() == {"hot", "cold"}


async def test_a_reader_that_missed_the_demotion_learns_of_the_abandonment(bench):
    await bench.send({"id": "a", "text": "Spare fuse."})
    assert (await bench.search("fuse")).hits
    await bench.tier(after_days=31)
    bench.objects()[0].unlink()
    assert (await verify(bench, abandon=True)).ok
    assert (await bench.search("fuse")).hits == []


def test_the_commands(embedded, scope):
    def run(*words, status=0):
        done = embedded.cli(*words, "--scope", scope)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    embedded.client.send([{"scope": scope, "id": id_, "text": "Spare fuse."} for id_ in "ab"])
    assert "no memory has the id typo" in run("pin", "a", "typo", status=1)
    time.sleep(1.1)
    assert run("tier", "--dry-run").startswith(f"{scope}  b  to cold: unused\nscopes")
    report = json.loads(run("tier", "--json"))
    assert report["demoted"] == 1 and report["hot_bytes"] and report["cold_bytes"]
    assert embedded.client.search(scope, "fuse", kinds=["none"]).hits == []

    (segment,) = (embedded.data / "cold" / Scope(DEFAULT_TENANT, scope).key).iterdir()
    segment.write_bytes(b"rot")
    assert f"{segment.name} is corrupt" in run("verify", status=1)
    assert "is corrupt" in run("export", status=1)
    assert run("verify", "--abandon").startswith("abandoned")
    run("unpin", "a")
    result = embedded.client.search(scope, "fuse")
    assert [(hit.id, hit.pinned, result.partial) for hit in result.hits] == [("a", False, False)]


async def test_one_unreadable_object_hides_no_other(bench, monkeypatch):
    for id_ in "abc":
        await bench.send({"id": id_, "text": "Spare fuse."})
        await bench.tier(after_days=31)
    get = bench.bucket.get
    for denied in bench.objects():

        def get_all_but_one(path, denied=denied):
            if path.endswith(denied.name):
                raise Unavailable("the cold store failed: AccessDenied")
            return get(path)

        monkeypatch.setattr(bench.bucket, "get", get_all_but_one)
        assert len(await bench.texts()) == 2
