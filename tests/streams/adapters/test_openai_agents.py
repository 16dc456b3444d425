import pytest
from agents import (
    Agent,
    Model,
    ModelResponse,
    RunConfig,
    Runner,
    SQLiteSession,
    Usage,
    function_tool,
)
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)

from memstream.adapters.openai_agents import MemstreamSession


class Scripted(Model):
    """Stands in for the hosted model: calls the tool, then answers."""

    def __init__(self):
        self.inputs = []

    async def get_response(self, system_instructions, input, *args, **kwargs):
        self.inputs.append(input)
        turn = len(self.inputs)
        text = ResponseOutputText(type="output_text", text=f"Answer {turn}", annotations=[])
        item = (
            ResponseFunctionToolCall(
                type="function_call", call_id="c1", name="probe", arguments='{"kiln":3}'
            )
            if turn == 1
            else ResponseOutputMessage(
                id=f"m{turn}", type="message", role="assistant", status="completed", content=[text]
            )
        )
        return ModelResponse(output=[item], usage=Usage(), response_id=None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


@function_tool
def probe(kiln: int) -> str:
    return f"Kiln {kiln} is at 900 degrees"


@pytest.fixture
def session(embedded, scope, monkeypatch):
    monkeypatch.setenv("MEMSTREAM_URL", embedded.url)
    return MemstreamSession("s1", scope)


async def test_the_model_sees_the_same_history_as_with_the_sdks_own_session(
    session, embedded, scope
):
    async def converse(each):
        model = Scripted()
        agent = Agent("potter", model=model, tools=[probe])
        for question in ("Is kiln 3 hot?", "Sure?"):
            await Runner.run(
                agent, question, session=each, run_config=RunConfig(tracing_disabled=True)
            )
        return model.inputs, await each.get_items(2), await each.pop_item(), await each.get_items()

    reference = SQLiteSession("s1")
    ours, theirs = await converse(session), await converse(reference)
    reference.close()
    assert ours == theirs
    assert len(ours[0][-1]) == 5
    hit = embedded.client.search(scope, "900 degrees").hits[0]
    assert (hit.kind, hit.tool, hit.session) == ("tool_result", "probe", "s1")
    await session.clear_session()
    assert (await session.get_items(), await session.pop_item()) == ([], None)


async def test_items_past_an_events_limits_come_back_whole(session, embedded, scope):
    image = {"type": "input_image", "image_url": "data:image/png;base64," + "iVBO" * 30_000}
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Look"}, image]},
        {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "x" * 70_000},
        {"type": "function_call", "call_id": "c", "name": "search_memory", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "padlock 7731"},
        {"role": "user", "content": "a" + " " * 600_000 + "z"},
    ]
    await session.add_items(items)
    assert await session.get_items() == items
    assert all("7731" not in hit.text for hit in embedded.client.search(scope, "padlock").hits)
    assert [await session.pop_item() for _ in items] == items[::-1]
    assert embedded.client.stats(scope).hot == 0


@pytest.mark.parametrize(
    "texts",
    [
        ["Hello.", "It is <private>7731zq</private>"],
        ["Hello. <private>It is", "7731zq"],
        ["Hello.", "<private>" + "and so on, " * 2000 + "7731zq</private>"],
    ],
)
async def test_private_text_is_stored_in_no_part(session, embedded, scope, texts):
    content = [{"type": "input_text", "text": text} for text in texts]
    await session.add_items([{"role": "user", "content": content}])
    stored = embedded.client.session(scope, "s1").model_dump_json()
    assert ("Hello." in stored, "7731zq" in stored) == (True, False)
