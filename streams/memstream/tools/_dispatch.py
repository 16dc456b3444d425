"""The tools for OpenAI's and Anthropic's APIs: their schemas, and answers to their calls."""

from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar, cast

from pydantic import BaseModel

from memstream import wire
from memstream.client import AsyncClient, Client
from memstream.errors import InvalidInput
from memstream.tools._output import DEFAULT_MAX_CHARS
from memstream.tools._requests import as_call
from memstream.tools._toolbox import Toolbox, ToolResult

__all__ = ["AsyncTools", "ToolResult", "Tools"]

Api = Literal["openai", "openai-responses", "anthropic"]
ToolCall = Mapping[str, Any] | BaseModel
C = TypeVar("C", bound=Client | AsyncClient)
T = TypeVar("T")


class _Tools(Generic[C]):
    def __init__(
        self,
        client: C,
        scope: str | None,
        *,
        read: Sequence[str] = (),
        max_chars: int = DEFAULT_MAX_CHARS,
    ) -> None:
        async def ask(request: wire.Request) -> Any:
            reply: Any = client._run(as_call(request))
            return await reply if isinstance(self, AsyncTools) else reply

        self._box = Toolbox(ask, scope, read, max_chars)

    def schemas(self, api: Api) -> list[dict[str, Any]]:
        """For the request's `tools`. "openai" is Chat Completions."""
        tools = [
            ({"name": name, "description": tool.description()}, tool.parameters())
            for name, tool in self._box.tools.items()
        ]
        match api:
            case "openai":
                return [{"type": "function", "function": t | {"parameters": p}} for t, p in tools]
            case "openai-responses":
                return [
                    {"type": "function", **t, "parameters": p, "strict": False} for t, p in tools
                ]
            case "anthropic":
                return [t | {"input_schema": p} for t, p in tools]
        raise InvalidInput(f"api must be openai, openai-responses or anthropic, not {api!r}")

    async def _dispatch(self, tool_call: ToolCall) -> dict[str, Any] | None:
        call = tool_call.model_dump() if isinstance(tool_call, BaseModel) else tool_call
        kind, function = call.get("type") or "function", call.get("function") or call
        name = function.get("name")
        if kind not in ("function", "function_call", "tool_use") or name not in self._box.tools:
            return None
        text, is_error = await self._box.call(name, function.get("arguments", call.get("input")))
        if kind == "function":
            return {"role": "tool", "tool_call_id": call.get("id"), "content": text}
        if kind == "function_call":
            return {"type": "function_call_output", "call_id": call.get("call_id"), "output": text}
        answer = {"type": "tool_result", "tool_use_id": call.get("id"), "content": text}
        return answer | {"is_error": is_error}


class Tools(_Tools[Client]):
    """The tools, bound to one writable `scope` and to those that they may also `read`.

    With `scope=None` there are only those that read. No output is longer than `max_chars`.
    """

    def call(self, name: str, arguments: Mapping[str, Any] | str) -> ToolResult:
        """Run one tool. A bad call, or a server that is down, is a result and not an exception."""
        return _finish(self._box.call(name, arguments))

    def dispatch(self, tool_call: ToolCall) -> dict[str, Any] | None:
        """The answer to a call in any API's form, in that form. None if it is not for us."""
        return _finish(self._dispatch(tool_call))


class AsyncTools(_Tools[AsyncClient]):
    """`Tools`, for asyncio."""

    async def call(self, name: str, arguments: Mapping[str, Any] | str) -> ToolResult:
        return await self._box.call(name, arguments)

    async def dispatch(self, tool_call: ToolCall) -> dict[str, Any] | None:
        return await self._dispatch(tool_call)


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Over a blocking client it never suspends, so it needs no loop and may run inside one."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise InvalidInput("Tools takes a Client; for an AsyncClient, use AsyncTools")
