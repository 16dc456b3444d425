"""Mem0's own clients, unchanged, against a server that asks for keys."""

from pathlib import Path

from support.programs import first_example, install, run


def test_the_python_client(server, user_env, tmp_path):
    # It needs an older protobuf than ours, so it has an environment of its own.
    programs = install(tmp_path / "env", "mem0ai==2.2.1", "pytest")
    env = user_env("mem0") | {
        "STRANGER_KEY": server.key("stranger"),
        "LIMITED_KEY": server.key("mem0", scopes=["bob"]),
        "READER_KEY": server.key("mem0", "read"),
    }
    alone = ("--noconftest", "--config-file=/dev/null", "-p", "no:cacheprovider", "--tb=short")
    run(programs / "pytest", *alone, Path(__file__).with_name("mem0_python.py"), env=env)

    code, output = first_example("mem0", "python")
    code = code.replace("http://127.0.0.1:8700", server.url).replace("YOUR_KEY", server.key("new"))
    assert run(programs / "python", "-c", code, env=env) == output


def test_the_npm_client(node_project, user_env):
    run("node", "--test", "dist/mem0.test.js", cwd=node_project, env=user_env("mem0-npm"))


def test_only_what_is_inferred_is_dreamt(server):
    key = server.key("dreams")
    http, client = server.http_of(key), server.client_of(key)
    said = [{"role": "user", "content": "I'm allergic to peanuts."}]
    for scope, infer in (("ada", True), ("bob", False)):
        body = {"messages": said, "user_id": scope, "infer": infer}
        http.post("/mem0/v3/memories/add/", json=body).raise_for_status()
        client.dream(scope)
        assert len(client.notes(scope).notes) == infer
        listed = http.post("/mem0/v3/memories/", json={"filters": {"user_id": scope}}).json()
        assert listed["count"] == 1

    http.delete("/mem0/v1/memories/?user_id=ada").raise_for_status()
    assert client.notes("ada").notes == []


def test_each_result_names_its_speaker(server):
    http = server.http_of(server.key("speakers"))
    said = {"Ann": "I want the blue glaze.", "Bo": "I want the green glaze."}
    messages = [{"role": "user", "name": name, "content": text} for name, text in said.items()]
    club = {"user_id": "club"}

    def speakers(path, **body):
        results = http.post(f"/mem0/v3/memories/{path}", json=body).json()["results"]
        return {each["actor_id"]: each["memory"] for each in results}

    assert speakers("add/", messages=messages, **club) == said
    assert speakers("search/", query="glaze", filters=club) == said
    assert speakers("", filters=club | {"actor_id": "Bo"}) == {"Bo": said["Bo"]}


def test_an_add_that_stores_nothing_is_no_success(server):
    key = server.key("unrecorded")
    server.client_of(key).set_switches("ada", recording=False)
    body = {"messages": [{"content": "Hello."}], "user_id": "ada"}
    reply = server.http_of(key).post("/mem0/v3/memories/add/", json=body)
    assert (reply.status_code, "recording" in reply.json()["detail"]) == (409, True)


def test_secrets_are_masked_in_history_too(server):
    http, secret = server.http_of(server.key("secrets")), "ghp_" + "aB3d" * 9
    body = {"messages": [{"content": f"Use {secret}"}], "user_id": "ada"}
    added = http.post("/mem0/v3/memories/add/", json=body)
    url = f"/mem0/v1/memories/{added.json()['results'][0]['id']}/"
    replies = [added, http.put(url, json={"text": f"Not {secret}"}), http.get(f"{url}history/")]
    assert [(r.status_code, secret in r.text) for r in replies] == [(200, False)] * 3


def test_a_reset_takes_only_what_came_through_mem0(server):
    key = server.key("reset")
    http, client = server.http_of(key), server.client_of(key)
    ours = [{"scope": scope, "id": "a", "text": "Run the linter."} for scope in ("ada", "repo")]
    client.send(ours, wait="searchable")
    client.add_note("repo", "Never push to main.")
    for user in ("ada", "bob"):
        body = {"messages": [{"content": "Run along."}], "user_id": user}
        http.post("/mem0/v3/memories/add/", json=body).raise_for_status()

    # What Mem0's client sends for `reset`.
    for each in http.get("/mem0/v1/entities/").json()["results"]:
        http.delete(f"/mem0/v2/entities/{each['type']}/{each['name']}/").raise_for_status()

    left = http.post("/mem0/v3/memories/", json={"filters": {"user_id": "*"}}).json()["results"]
    assert sorted((m["user_id"], m["memory"]) for m in left) == [
        ("ada", "Run the linter."),
        ("repo", "Run the linter."),
    ]
    assert len(client.notes("repo").notes) == 1
