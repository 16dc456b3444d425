"""Every route of a real server, from its OpenAPI document, so that a new one is tested too."""

import json
from types import SimpleNamespace

import pytest

from memstream_workers.api.app import routes
from memstream_workers.api.guard import PROBES
from support.keyed import bearer

DOCUMENT = routes().openapi()
ROUTES = [
    (method.upper(), path)
    for path, methods in DOCUMENT["paths"].items()
    for method in methods
    if path not in PROBES
]
READING_POSTS = {
    "/v1/search",
    "/v1/context",
    "/v1/fetch",
    "/v1/list",
    "/v1/timeline",
    "/v1/precedents",
}
ADMIN = ("/v1/tier", "/v1/dead-letter", "/v1/export", "/v1/restore", "/v1/verify")
PRIVATE = "quokka"
SCOPE = "shared-name"


def operation(method, path):
    return DOCUMENT["paths"][path][method.lower()]


def spans(text):
    attributes = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": text}
    span = {
        "traceId": "ab" * 16,
        "spanId": "cd" * 8,
        "name": "chat",
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


@pytest.fixture(scope="module")
def owner(keyed):
    """A tenant with something of each kind, and another's export of a scope of the same name."""
    key = keyed.key("owner")
    client, http = keyed.client_of(key), keyed.http_of(key)
    for scope in (SCOPE, f"{PRIVATE}-only"):
        event = {"id": "e1", "scope": scope, "session": "s1", "text": f"The {PRIVATE} is in bay 4"}
        client.send(event, wait="searchable")
    note = http.post("/v1/notes", json={"scope": SCOPE, "text": f"Consumer the {PRIVATE}"}).json()
    for whose in (SCOPE, None):
        client.set_categories(whose, [{"name": f"{whose}", "description": PRIVATE, "path": "q.md"}])
    # The note sets off a dream, whose summary would otherwise arrive in the middle of a test.
    http.post("/v1/dream", json={"scope": SCOPE}).raise_for_status()
    donor = keyed.http_of(keyed.key("donor"))
    donor.post("/v1/events?wait=searchable", json={"id": "e2", "scope": SCOPE, "text": "restored"})
    return SimpleNamespace(http=http, note=note, export=donor.get("/v1/export").content)


def sample(method, path, owner):
    """A valid request that names the owner's scope, session, memory and note."""
    values = {
        "scope": SCOPE,
        "session": "s1",
        "ids": ["0-0" if "dead" in path else "e1"],
        "id": "0-0" if "dead" in path else owner.note["id"],
        "version": 1,
        "query": "bay",
        "text": "changed",
        "categories": [{"name": "n", "description": "changed", "path": "n.md"}],
    }
    described = operation(method, path)
    wanted = [
        p["name"] for p in described.get("parameters", ()) if p["required"] or p["name"] == "scope"
    ]
    request = {"method": method, "url": path, "params": {name: values[name] for name in wanted}}
    if path == "/v1/restore":
        return request | {"content": owner.export}
    if path == "/v1/traces":
        return request | {"json": spans("changed")}
    if "requestBody" not in described:
        return request
    name = json.dumps(described["requestBody"]).partition("/schemas/")[2].partition('"')[0]
    schema = DOCUMENT["components"]["schemas"][name]
    fields = {
        *schema.get("required", ()),
        *({"scope", "query", "text"} & schema["properties"].keys()),
    }
    extra = {
        "/v1/forget": {"all": True},
        "/v1/switches": {"dreaming": False},
        "/v1/feedback": {"wrong": ["e1"]},
    }.get(path, {})
    return request | {"json": {field: values[field] for field in fields} | extra}


def everything(http):
    paths = ("/v1/stats", "/v1/notes", "/v1/switches", "/v1/session", "/v1/categories")
    replies = [http.get(path, params={"scope": SCOPE, "session": "s1"}) for path in paths]
    return [reply.raise_for_status().json() for reply in replies]


def test_every_route_is_refused_without_a_key(keyed):
    assert len(ROUTES) > 20
    for method, path in [*ROUTES, ("POST", "/mcp"), ("GET", "/mcp"), ("GET", "/openapi.json")]:
        for headers in ({}, bearer("msk_00000000_unknown")):
            reply = keyed.http.request(method, path, headers=headers)
            assert (reply.status_code, list(reply.json())) == (401, ["error"]), path
    assert {keyed.http.get(path).status_code for path in PROBES} == {200}
    assert keyed.metric("memstream_requests_refused_total", reason="key") >= 2 * len(ROUTES)


def test_every_route_keeps_to_its_tenant(keyed, owner):
    before, stranger = everything(owner.http), keyed.http_of(keyed.key("stranger"))
    assert PRIVATE in str(before)
    assert stranger.get("/v1/status").json()["stats"] == stranger.get("/v1/stats").json()
    assert stranger.get("/v1/stats").json()["hot"] == 0
    for method, path in ROUTES:
        request = sample(method, path, owner)
        # Where the scope is optional, leaving it out means all that the caller may see.
        for reply in (stranger.request(**request), stranger.request(**request | {"params": {}})):
            assert PRIVATE not in reply.text, path
        assert stranger.request(**request).status_code in (200, 404), path
    assert everything(owner.http) == before


def test_every_route_keeps_to_the_keys_scopes(keyed, owner):
    before, limited = everything(owner.http), keyed.http_of(keyed.key("owner", scopes=["other"]))
    for method, path in ROUTES:
        request = sample(method, path, owner)
        reply = limited.request(**request)
        if path in ("/v1/status", "/v1/scopes"):
            assert (reply.status_code, SCOPE in reply.text) == (200, False)
        else:
            assert reply.status_code == 403, (path, reply.text)
        assert PRIVATE not in limited.request(**request | {"params": {}}).text, path
    both = {"scopes": ["other", SCOPE], "query": "bay"}
    assert limited.post("/v1/search", json=both).status_code == 403
    status = limited.get("/v1/status").json()
    assert (status["stats"]["hot"], status["scopes"], status["history"]) == (0, 0, [])
    assert everything(owner.http) == before


def test_every_route_keeps_to_the_keys_level(keyed, owner):
    reader, writer = (keyed.http_of(keyed.key("levels", level)) for level in ("read", "write"))
    for method, path in ROUTES:
        request, admin = sample(method, path, owner), path.startswith(ADMIN)
        reads = not admin and (method == "GET" or path in READING_POSTS)
        assert (reader.request(**request).status_code == 403) == (not reads), path
        assert (writer.request(**request).status_code == 403) == admin, path


def test_mcp_is_held_to_the_key(keyed, owner):
    def call(http, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        return http.post(
            "/mcp",
            params={"scope": SCOPE},
            headers={"accept": "application/json, text/event-stream"},
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        )

    assert PRIVATE in call(owner.http, "search_memory", query="bay").text
    foreign = call(keyed.http_of(keyed.key("agent")), "search_memory", query="bay").json()
    assert not foreign["result"].get("isError")
    assert PRIVATE not in str(foreign)
    limited = keyed.http_of(keyed.key("owner", scopes=["other"]))
    assert call(limited, "search_memory", query="bay").status_code == 403
    reader = keyed.http_of(keyed.key("owner", "read"))
    assert "needs write access" in call(reader, "add_memory", text="A fact").text


def test_a_batch_loses_only_the_events_outside_the_keys_scopes(keyed):
    client = keyed.client_of(keyed.key("batches", "write", scopes=["mine"]))
    result = client.send([{"scope": "mine", "text": "a"}, {"scope": "theirs", "text": "b"}])
    assert (result.accepted, [each.index for each in result.rejected]) == (1, [1])


@pytest.mark.parametrize("levels", [2000, 200_000])
def test_deep_nesting_is_refused_clearly_everywhere(keyed, levels):
    http, body = keyed.http_of(keyed.key("deep")), '{"a":' * levels + "1" + "}" * levels
    for method, path in [*ROUTES, ("POST", "/mcp")]:
        if method == "POST":
            reply = http.post(path, content=body)
            assert reply.status_code in (400, 422), path
            assert "nested too deeply" in reply.text, path


@pytest.mark.parametrize("shape", ["[{}]", "\ufeff[\r\n{}\r\n]", "lines"])
@pytest.mark.parametrize("levels", [40, 200_000])
def test_one_deep_event_costs_only_itself(keyed, shape, levels):
    deep = '{"scope": "s", "text": "", "metadata": {"a": ' + "[" * levels + "]" * levels + "}}"
    events = [json.dumps({"scope": "s", "text": '[{",' * 300}), deep, '{"scope": "s", "text": ""}']
    body = "\n".join(events) if shape == "lines" else shape.format(",".join(events))
    result = keyed.http_of(keyed.key("deep")).post("/v1/events", content=body).json()
    assert (result["accepted"], [each["index"] for each in result["rejected"]]) == (2, [1])
    assert "nested too deeply" in result["rejected"][0]["error"]


def test_a_body_that_is_no_json_is_told_so(keyed):
    http = keyed.http_of(keyed.key())
    assert "not valid JSON at character 9" in http.post("/v1/search", content='{"scope":}').text
    plain = http.post("/v1/search", content="{}", headers={"content-type": "text/plain"})
    assert "Content-Type: application/json" in plain.text


def test_the_servers_log_is_json_and_holds_no_text_or_key(keyed, owner):
    key = keyed.key("logs")
    http = keyed.http_of(key)
    for method, path in [*ROUTES, ("POST", "/mcp")]:
        for body in ({"scope": PRIVATE, "text": PRIVATE, "role": PRIVATE}, {"method": PRIVATE}):
            accept = {"accept": "application/json, text/event-stream"}
            params = {"scope": PRIVATE}
            http.request(
                method, path, params=params, headers=accept, json=body | {"jsonrpc": "2.0"}
            )
    log = keyed.api.log()
    assert any("running api" in json.loads(line)["message"] for line in log.splitlines()[::-1])
    assert all(json.loads(line).keys() >= {"time", "level"} for line in log.splitlines())
    assert PRIVATE not in log
    assert key[-20:] not in log
