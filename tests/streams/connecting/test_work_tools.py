import pytest

from memstream.plugin import Session
from memstream.tools import Tools

from .looking import entries

TASK = "Order 41007 arrived cracked, so please replace it."


@pytest.fixture(params=["client", "mcp"])
def call(request, embedded, scope):
    tools = Tools(embedded.client, scope)

    def directly(name, **arguments):
        return entries(tools.call(name, arguments).text)

    def over_mcp(name, **arguments):
        asked = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
        reply = embedded.http.post(
            "/mcp",
            params={"scope": scope},
            json={"jsonrpc": "2.0", "id": 1} | asked,
            headers={"accept": "application/json, text/event-stream"},
        )
        return entries(reply.json()["result"]["content"][0]["text"])

    return directly if request.param == "client" else over_mcp


def test_an_agent_reads_past_work_and_closes_an_item(call, embedded, scope, tmp_path):
    session = Session(scope, id="monday", url=embedded.url, spool=tmp_path)
    session.user(TASK)
    session.tool("replace_order", {"order_id": "41007"}, "ok")
    session.assistant("A new vase has been sent. I'll check on the courier tomorrow.")
    session.close(timeout_s=60, outcome=1)
    embedded.client.dream(scope)

    [listed] = call("recall_sessions")
    assert (listed["session"], listed["outcome"]) == ("monday", 1) and TASK in listed["text"]
    record = {each["part"]: each for each in call("recall_sessions", session="monday")}
    assert record["changed"]["text"] == "order 41007"
    assert call("fetch_memory", id=record["asked"]["id"])[0]["text"] == TASK
    [precedent] = call("recall_sessions", like="Please replace my cracked order")
    assert precedent["result"] == "succeeded" and "replace_order" in precedent["text"]
    assert call("recall_timeline", subject="41007")[0]["text"] == TASK

    [item] = call("recall_open_items")
    assert "courier" in item["text"] and call("recall_open_items", overdue=True) == []
    call("update_memory", id=item["id"], version=item["version"], done=True)
    assert call("recall_open_items") == []
