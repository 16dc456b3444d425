import subprocess
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from memstream import Client as Memstream
from support.deployment import COMMAND, Deployment, clean_env, eventually

from .looking import TOOL_NAMES, entries

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def stdio(env, *flags, cwd=None):
    arguments = [*COMMAND[1:], "mcp", *flags]
    return StdioServerParameters(command=COMMAND[0], args=arguments, env=env, cwd=cwd)


async def call(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    return result.content[0].text, result.is_error


async def use_every_tool(client, server, scope):
    server.client.send({"scope": f"{scope}-team", "text": "The kiln is shared."}, wait="searchable")
    listed = (await client.list_tools()).tools
    assert [tool.name for tool in listed] == TOOL_NAMES
    assert [tool.annotations.read_only_hint for tool in listed] == [False] * 3 + [True] * 5

    await call(client, "add_memory", text="The kiln fires at 1200 C.")
    found, _ = await call(client, "search_memory", query="kiln")
    hits = {hit["layer"]: hit["id"] for hit in entries(found)}
    await call(client, "update_memory", id=hits["note"], version=1, text="It fires at 1240 C.")
    assert [note.text for note in server.client.notes(scope).notes] == ["It fires at 1240 C."]
    assert "1240" in (await call(client, "fetch_memory", id=hits["note"]))[0]
    assert "# Memory" in (await call(client, "fetch_memory", id="memory.md"))[0]
    text, is_error = await call(client, "delete_memory", id=hits["episode"])
    assert is_error and "read-only" in text
    await call(client, "delete_memory", id=hits["note"])
    assert not server.client.notes(scope).notes

    server.client.send({"scope": scope, "id": "e-1", "text": "It cracked."}, wait="searchable")
    await call(client, "delete_memory", id="e-1")
    assert not server.client.fetch(scope, ["e-1"]).memories


async def test_over_stdio(embedded, scope):
    server = stdio(clean_env(url=embedded.url), "--scope", scope, "--read", f"{scope}-team")
    async with Client(server) as client:
        await use_every_tool(client, embedded, scope)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_http(embedded, scope, mode):
    async with Client(f"{embedded.url}/mcp?scope={scope}&read={scope}-team", mode=mode) as client:
        await use_every_tool(client, embedded, scope)


@pytest.mark.parametrize(
    "query",
    ["", "scope=", "scope=a&scope=b", "scopes=a", "scope=a&max_chars=9", "read=a&max_chars"],
)
def test_a_bad_binding_is_refused_when_connecting(embedded, query):
    response = embedded.http.post(f"/mcp?{query}", json=PING)
    assert response.status_code == 422 and response.json()["error"]


def test_a_page_of_another_site_is_refused(embedded):
    headers = {"origin": "https://example.com"}
    assert embedded.http.post("/mcp?scope=a", json=PING, headers=headers).status_code == 403


async def test_each_call_is_held_to_its_key(tmp_path):
    with Deployment(tmp_path, model="none") as server:

        def key(*flags):
            secret = server.cli("keys", "create", *flags, check=True).stdout.strip()
            return {"authorization": f"Bearer {secret}"}

        async def once(headers, name, **arguments):
            async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
                transport = streamable_http_client(f"{server.url}/mcp?scope=a", http_client=http)
                async with Client(transport) as client:
                    return await call(client, name, **arguments)

        def status(query, headers):
            return server.http.post(f"/mcp?{query}", json=PING, headers=headers).status_code

        writer, reader = key("--scope", "a"), key("--level", "read")
        stranger = key("--tenant", "other")
        eventually(lambda: status("scope=a", {}) == 401)
        assert status("scope=b", writer) == status("scope=a&read=b", writer) == 403

        await once(writer, "add_memory", text="The gate code is 4410.")
        [note] = entries((await once(reader, "search_memory", query="gate code"))[0])
        text, is_error = await once(reader, "delete_memory", id=note["id"])
        assert is_error and "needs write access" in text
        assert await once(stranger, "search_memory", query="gate") == ("Nothing was found.", False)


async def test_stdio_starts_the_local_server_and_writes_the_repository(laptop, tmp_path):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    async with Client(stdio(laptop, cwd=tmp_path / "shop")) as client:
        # On a busy machine the start can outlast a call, which then says to try again.
        for _ in range(4):
            text, is_error = await call(client, "add_memory", text="Tests run with tox.")
            if "try again later" not in text:
                break
    assert not is_error, text
    with Memstream(f"http://127.0.0.1:{laptop['MEMSTREAM_PORT']}") as memstream:
        assert memstream.stats(str(tmp_path / "shop")).notes == 1


def test_the_server_starts_without_the_sdk():
    code = "import sys, memstream_workers.api.mcp; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
