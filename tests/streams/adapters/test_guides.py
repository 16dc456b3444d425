"""The guide's examples of recall, run as they are printed."""

import ast
import re
from pathlib import Path

from agents import Agent
from langchain_core.messages import AIMessage

from streams.adapters.test_openai_agents import Scripted, probe
from support.deployment import eventually

GUIDE = Path(__file__).resolve().parents[3] / "docs" / "guide" / "agents.md"


def example(holding):
    blocks = re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)
    (code,) = [block for block in blocks if holding in block]
    return compile(code, GUIDE.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


async def test_the_agents_sdk_recalls_an_earlier_conversation(embedded, monkeypatch):
    monkeypatch.setenv("MEMSTREAM_URL", embedded.url)
    model = Scripted()
    await eval(example("session.recall("), {"agent": Agent("a", model=model, tools=[probe])})
    context, question = model.inputs[-1]
    assert "green Brompton" in context["content"] and "tyres" in question["content"]
    stored = embedded.client.session("alice", "friday").memories
    embedded.client.forget("alice", all=True)
    assert [each.text for each in stored] == ["Which tyres fit my bicycle?", "Answer 3"]


def test_a_graph_recalls_an_earlier_thread(embedded, scope, monkeypatch, tmp_path):
    class Model:
        def invoke(self, messages):
            self.told = messages[-1][1]
            return AIMessage("Noted.")

    monkeypatch.setenv("MEMSTREAM_URL", embedded.url)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    names = {"model": (model := Model())}
    exec(example("MessagesState"), names)

    def say(thread, text):
        config = {"configurable": {"user_id": scope, "thread_id": thread}}
        return names["graph"].invoke({"messages": [("user", text)]}, config)

    say("monday", "My bicycle is a green Brompton.")
    eventually(lambda: embedded.client.search(scope, "Brompton").hits)
    state = say("friday", "Which tyres fit my bicycle?")
    assert "green Brompton" in model.told and "Brompton" not in str(state)
