"""What someone asked to have forgotten reaches no agent, by the hook or by the MCP tools."""

import json
import uuid

from mcp import Client

from support.deployment import clean_env, eventually

from .test_hook import hook, payload
from .test_mcp import call

NUMBER = "555-0199"
QUESTION = "What is my wife's phone number?"


async def test_hidden_text_reaches_neither_the_hook_nor_the_tools(embedded, scope):
    env = clean_env(url=embedded.url, scope=scope)
    said = [
        ("user", "My wife is allergic to shellfish."),
        ("user", f"My wife's phone number is {NUMBER}."),
        ("assistant", f"I have saved {NUMBER}."),
    ]
    events = [
        {"scope": scope, "id": f"e{n}", "session": "s", "role": role, "text": text}
        for n, (role, text) in enumerate(said)
    ]
    embedded.client.send(events, wait="refined")
    embedded.client.dream(scope)

    def fire(event, **fields):
        return hook(env, payload(event, session_id=uuid.uuid4().hex, **fields))

    async def shown():
        # On a busy machine the hook gives up, and adds nothing.
        start = eventually(lambda: fire("SessionStart"))
        prompt = fire("UserPromptSubmit", prompt=QUESTION)
        async with Client(f"{embedded.url}/mcp?scope={scope}") as client:
            replies = [
                await call(client, "search_memory", query=QUESTION),
                await call(client, "fetch_memory", id="e1"),
                await call(client, "fetch_memory", id="e0", around=5),
                await call(client, "fetch_memory", id="memory.md"),
            ]
        return json.dumps([start, prompt]), *(text for text, _ in replies)

    for text in (await shown())[:3]:
        assert NUMBER in text
    hook(env, payload("UserPromptSubmit", prompt="Please forget my wife's number."))
    eventually(lambda: embedded.client.hidden(scope).requests)
    after = " ".join(await shown())
    assert NUMBER not in after and "shellfish" in after
