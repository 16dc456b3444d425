"""One structured question to an OpenAI-compatible endpoint, within a time-out and a budget."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import orjson
from pydantic import ValidationError

from memstream_workers.extraction.backend import ModelFailed
from memstream_workers.models.refusals import Advice, Invalid, TimedOut, Transient, Unexplained
from memstream_workers.models.remote import Remote, retrying
from memstream_workers.models.replies import Answer, Choice, Completion, answer_in
from memstream_workers.support import metrics

ATTEMPTS = 3
_MAX_REPLY_MIB = 4
_HOUR_S = 3600
_BYTES_PER_TOKEN = 3
_BOUNDS = ("minItems", "maxItems", "minLength", "maxLength")
_ADVICE = Advice(
    endpoint="the model's endpoint",
    url="MEMSTREAM_LLM_URL",
    key="MEMSTREAM_LLM_API_KEY",
    timeout="MEMSTREAM_LLM_TIMEOUT",
    request="MEMSTREAM_LLM_MODEL",
    length="give the model a larger context, or lower MEMSTREAM_LLM_REPLY_TOKENS",
)


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    model: str
    api_key: str | None = field(repr=False)
    timeout_s: float
    reply_tokens: int
    tokens_per_hour: int


@dataclass(frozen=True, slots=True)
class _Dialect:
    """The options that an endpoint takes."""

    limit: str = "max_tokens"
    temperature: bool = True
    schema: Literal["bounded", "plain", "none"] = "bounded"

    def after(self, refusal: bytes) -> "_Dialect":
        """What to try when a request is refused as invalid. Itself, if nothing is left."""
        if b"max_completion_tokens" in refusal and self.limit == "max_tokens":
            return replace(self, limit="max_completion_tokens")
        if b"temperature" in refusal and self.temperature:
            return replace(self, temperature=False)
        # Gemini refuses bounds around enums, and may not say why.
        named = b"response_format" in refusal or b"json_schema" in refusal
        bounds = any(bound.encode() in refusal for bound in _BOUNDS)
        plain = self.schema == "bounded" and (bounds or not named)
        return replace(self, schema="plain" if plain else "none")

    def options(self, reply_tokens: int, schema: dict[str, Any]) -> dict[str, Any]:
        options: dict[str, Any] = {self.limit: reply_tokens}
        if self.temperature:
            options["temperature"] = 0
        if self.schema != "none":
            shape = schema if self.schema == "bounded" else _without_bounds(schema)
            described = {"name": "memory", "strict": True, "schema": shape}
            options["response_format"] = {"type": "json_schema", "json_schema": described}
        return options


def _without_bounds(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    kept = {name: _without_bounds(part) for name, part in schema.items() if name not in _BOUNDS}
    # Gemini's enums are of strings only.
    return {"type": "integer"} if kept.get("type") == "integer" else kept


class Chat:
    """Errors never quote a reply, which may repeat the memories that it was shown."""

    def __init__(self, endpoint: Endpoint, clock: Callable[[], float] = time.monotonic) -> None:
        self._remote = Remote(
            endpoint.url, endpoint.api_key, endpoint.timeout_s, _ADVICE, keep_alive=False
        )
        self._endpoint = endpoint
        self._clock = clock
        self._spent: deque[tuple[float, int]] = deque()
        self._dialect = _Dialect()

    async def ask(
        self,
        instructions: str,
        material: str,
        schema: dict[str, Any],
        answer: type[Answer],
        attempts: int = ATTEMPTS,
    ) -> Answer:
        """Raises ModelFailed. Only what is `Transient` is tried again here."""
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": material},
        ]
        choice: Choice = await retrying(Transient, attempts)(self._complete, messages, schema)
        return answer_in(choice, answer)

    async def _complete(self, messages: list[dict[str, str]], schema: dict[str, Any]) -> Choice:
        endpoint, dialect = self._endpoint, self._dialect
        estimate = len(orjson.dumps(messages)) // _BYTES_PER_TOKEN
        self._check_budget(estimate + endpoint.reply_tokens)
        while True:
            options = dialect.options(endpoint.reply_tokens, schema)
            body = {"model": endpoint.model, "messages": messages, **options}
            try:
                data = await self._remote.post("chat/completions", body, _MAX_REPLY_MIB)
                break
            except TimedOut:
                self._spend(estimate)
                raise
            except Invalid as refusal:
                if dialect.after(refusal.reply) == dialect:
                    raise
                dialect = dialect.after(refusal.reply)
        # Only now, so that a refusal of the material does not cost later requests their schema.
        self._dialect = dialect
        try:
            completion = Completion.model_validate_json(data)
        except ValidationError:
            self._spend(estimate)
            raise Unexplained(
                "the model's endpoint did not answer with a completion; check MEMSTREAM_LLM_URL"
            ) from None
        reported = completion.usage.total_tokens if completion.usage else 0
        self._spend(reported or estimate + len(data) // _BYTES_PER_TOKEN)
        return completion.choices[0]

    def _check_budget(self, needed: int) -> None:
        while self._spent and self._spent[0][0] <= self._clock() - _HOUR_S:
            self._spent.popleft()
        budget = self._endpoint.tokens_per_hour
        left = budget - sum(tokens for _, tokens in self._spent)
        if needed > left:
            raise ModelFailed(
                f"the next request may take {needed:,} tokens, and {max(left, 0):,} of this "
                f"hour's {budget:,} are left (MEMSTREAM_LLM_TOKENS_PER_HOUR)"
            )

    def _spend(self, tokens: int) -> None:
        self._spent.append((self._clock(), tokens))
        metrics.LLM_TOKENS.inc(tokens)
