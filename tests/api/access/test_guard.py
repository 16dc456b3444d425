"""The guard alone, in front of an application that says what reached it."""

import asyncio
import json

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from memstream import owner
from memstream.errors import SetupError
from memstream.wire import MAX_BODY_BYTES
from memstream_workers.api.auth.rates import Rates
from memstream_workers.api.auth.sites import check_exposure
from memstream_workers.api.guard import Guard
from memstream_workers.app.settings import load_settings
from support.keyed import add_key, bearer, settle

EVERYWHERE = "0.0.0.0"  # Only ever a setting here: nothing is bound.


async def echo(scope, receive, send):
    caller = scope.get("state", {}).get("caller")
    body = await Request(scope, receive).body()
    await JSONResponse({"tenant": caller and caller.tenant, "size": len(body)})(
        scope, receive, send
    )


@pytest.fixture
def guarded(tmp_path):
    def client(**settings):
        guard = Guard(echo, load_settings(data=tmp_path, **settings).access)
        transport = httpx.ASGITransport(guard)
        return httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1:8700")

    return client


async def status(http, key=None, path="/v1/stats", **headers):
    return (await http.get(path, headers=(bearer(key) if key else {}) | headers)).status_code


async def test_an_owners_server_also_takes_keys_and_follows_the_key_file(
    guarded, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    http = guarded(owner_only=True, allow_no_auth=True)
    first, acme = owner.read_key(), add_key(tmp_path / "keys.json", "acme")
    refused = await http.get("/v1/stats")
    assert refused.status_code == 401 and "memstream console" in refused.text
    run = refused.headers[owner.RUN_HEADER]
    here, elsewhere = (owner.token(first, (owner.LOOPBACK, port), run) for port in (8700, 8701))
    assert [await status(http, key) for key in (first, here, elsewhere)] == [200, 200, 401]
    assert (await http.get("/v1/stats", headers=bearer(acme))).json()["tenant"] == "acme"
    owner.key_file().unlink()
    assert await status(http, first) == await status(http, here) == 401
    assert await status(http, owner.ensure_key()) == 200


async def test_the_first_key_locks_a_running_server(guarded, tmp_path):
    http = guarded()
    assert await status(http) == 200
    key = add_key(tmp_path / "keys.json", "acme")
    refused = await http.get("/v1/stats")
    assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    assert (await http.get("/v1/stats", headers=bearer(key))).json()["tenant"] == "acme"
    assert await status(http, authorization=f"bearer  {key}") == 200
    stored_hash = json.loads((tmp_path / "keys.json").read_text())["keys"][0]["sha256"]
    for wrong in (f"Bearer {key[:-1]}", f"Basic {key}", key, "Bearer", f"Bearer {stored_hash}"):
        assert await status(http, authorization=wrong) == 401


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda path: path.write_text(""), 401),
        (lambda path: path.write_text('{"format": 1, "keys": []}'), 401),
        (lambda path: path.write_text(path.read_text()[:-20]), 503),
        (lambda path: path.write_text(path.read_text().replace('"scopes"', '"scope"')), 503),
        (lambda path: path.write_text(path.read_text().replace('"format": 1', '"format": 2')), 503),
        (lambda path: path.unlink(), 503),
    ],
)
async def test_a_damaged_keys_file_admits_nobody_until_it_is_mended(
    guarded, tmp_path, damage, expected
):
    path = tmp_path / "keys.json"
    key, http = add_key(path), guarded()
    whole = path.read_text()
    damage(path)
    settle()
    assert (await status(http, key), await status(http)) == (expected, 401)
    assert await status(http, path="/readyz") == 200
    path.write_text("\ufeff" + whole.replace("\n", "\r\n"))
    settle()
    assert await status(http, key) == 200


async def test_every_copy_follows_a_secret_that_kubernetes_swaps(guarded, tmp_path):
    old, new = add_key(tmp_path / "v1/keys.json"), add_key(tmp_path / "v2/keys.json")
    (tmp_path / "..data").symlink_to("v1")
    (tmp_path / "mounted.json").symlink_to("..data/keys.json")
    copies = [guarded(keys_file=tmp_path / "mounted.json") for _ in range(2)]
    assert [await status(http, old) for http in copies] == [200, 200]
    (tmp_path / "..next").symlink_to("v2")
    (tmp_path / "..next").replace(tmp_path / "..data")
    settle()
    assert [await status(http, key) for key in (old, new) for http in copies] == [
        401,
        401,
        200,
        200,
    ]


def test_listening_beyond_loopback_needs_keys_or_leave(tmp_path):
    def check(**settings):
        check_exposure(load_settings(data=tmp_path, **settings).access)

    check(host="localhost")
    check(host=EVERYWHERE, allow_no_auth=True)
    for host in (EVERYWHERE, "::"):
        with pytest.raises(SetupError, match=r"keys create.*MEMSTREAM_ALLOW_NO_AUTH"):
            check(host=host)
    with pytest.raises(SetupError, match="cannot read the keys file"):
        check(keys_file=tmp_path / "mistyped.json", allow_no_auth=True)
    add_key(tmp_path / "keys.json")
    check(host=EVERYWHERE)


async def test_keys_that_vanish_during_the_start_leave_nothing_open(guarded):
    assert await status(guarded(host=EVERYWHERE)) == 401


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"host": "localhost:8700"}, 200),
        ({"host": "[::1]:8700"}, 200),
        ({"host": "Memory.Test"}, 200),
        ({"origin": "http://127.0.0.1:8700"}, 200),
        ({"origin": "http://localhost:8700"}, 200),
        ({"origin": "https://memory.test"}, 200),
        ({"host": "other.test:8700"}, 403),
        ({"host": "other.test:8700", "origin": "http://other.test:8700"}, 403),
        ({"host": "localhost.other.test"}, 403),
        ({"host": "127.0.0.1.other.test"}, 403),
        ({"origin": "http://other.test:8700"}, 403),
        ({"origin": "http://127.0.0.1:3000"}, 403),
        ({"origin": "null"}, 403),
    ],
)
async def test_other_sites_are_refused_on_loopback(guarded, headers, expected):
    http = guarded(allowed_hosts="memory.test:443, more.test")
    for path in ("/v1/stats", "/mcp", "/console", "/metrics"):
        assert await status(http, path=path, **headers) == expected


async def test_names_beyond_loopback(guarded, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMSTREAM_ALLOWED_HOSTS", '["api"]')
    compose = guarded(host=EVERYWHERE, allow_no_auth=True)
    for host, expected in [("api:8700", 200), ("192.0.2.7:8700", 200), ("other.test", 403)]:
        assert await status(compose, host=host) == expected
    assert await status(compose, origin="http://other.test") == 403
    for probe in ("/healthz", "/readyz", "/metrics"):
        assert await status(compose, path=probe, host="pod-7.test") == 200
    monkeypatch.delenv("MEMSTREAM_ALLOWED_HOSTS")
    key = add_key(tmp_path / "keys.json")
    assert await status(guarded(host=EVERYWHERE), key, host="any.test") == 200


async def test_only_probes_and_the_consoles_files_are_open(guarded, tmp_path):
    add_key(tmp_path / "keys.json")
    http = guarded()
    for path in ("/", "/console", "/console/app.js", "/healthz"):
        assert (await http.get(path)).json()["tenant"] is None
    for path in ("/openapi.json", "/mcp", "/console/a/v1/stats", "/healthz/x", "/consoles", "/new"):
        assert await status(http, path=path) == 401


async def test_each_key_has_a_rate_of_its_own(guarded, tmp_path):
    path = tmp_path / "keys.json"
    slow, other, free = add_key(path), add_key(path), add_key(path, rate_limit=0)
    http = guarded(rate_limit=2)
    replies = [await http.get("/v1/stats", headers=bearer(slow)) for _ in range(20)]
    assert [reply.status_code for reply in replies[:2]] == [200, 200]
    assert {r.headers["retry-after"] for r in replies if r.status_code == 429} == {"1"}
    assert await status(http, other) == 200
    assert {await status(http, free) for _ in range(20)} == {200}


def test_a_bucket_refills_and_saves_up_no_more_than_a_second():
    rates = Rates()

    def admitted(now):
        return sum(rates.admit("key", 10, now) for _ in range(50))

    assert [admitted(now) for now in (0, 0, 0.5, 100)] == [10, 0, 5, 10]


async def test_a_body_is_bounded_whether_or_not_it_says_its_size(guarded):
    async def pieces(extra):
        for _ in range(32):
            yield bytes(MAX_BODY_BYTES // 32)
        yield extra

    http = guarded()
    assert (await http.post("/v1/events", content=pieces(b""))).json()["size"] == MAX_BODY_BYTES
    for body in (pieces(b"x"), bytes(MAX_BODY_BYTES + 1)):
        reply = await http.post("/v1/events", content=body)
        assert (reply.status_code, "32 MiB" in reply.json()["error"]) == (413, True)


@pytest.mark.parametrize("path", ["/v1/events", "/v1/search"])
@pytest.mark.parametrize("value", [b"{},", b"0,", b'"a",'])
async def test_a_body_of_too_many_values_is_refused_unparsed(guarded, path, value):
    http, many = guarded(), value * 2_100_000
    refused = await http.post(path, content=b'[{"a": [' + many + b"0]}]")
    assert (refused.status_code, "JSON values" in refused.json()["error"]) == (413, True)
    as_text = json.dumps([many.decode()])
    assert (await http.post(path, content=as_text)).status_code == 200


async def test_a_stalled_upload_times_out(guarded, monkeypatch):
    async def stalling():
        yield b'{"scope": '
        await asyncio.Future()

    monkeypatch.setattr("memstream_workers.api.guard._SILENCE_S", 0.05)
    refused = await guarded().post("/v1/events", content=stalling())
    assert (refused.status_code, refused.headers["connection"]) == (408, "close")
