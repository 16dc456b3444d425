"""Spans as events, each thing once.

Every model call repeats the history, and nested spans repeat each other, in separate requests
that may reach separate servers. So nothing is remembered between calls. A span gives only what
follows the model's last answer, and ids come from the trace and the content, so that what two
spans both tell lands on one memory.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from memstream.importers.base import Outcome, Skip, digest, first_of
from memstream.importers.messages import Part, parts_of
from memstream.importers.speakers import speaker_of
from memstream.importers.transcript import MALFORMED, OpenCalls, damage, guarded, part_to_event
from memstream.otlp import dialects
from memstream.otlp.calls import TraceCalls, without_envelope
from memstream.otlp.spans import Span

SCOPE_ATTRIBUTE = "memstream.scope"
_USER_KEYS = ("user.id", "enduser.id", "traceloop.association.properties.user_id")
_SESSION_KEYS = (
    "gen_ai.conversation.id",
    "session.id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.session_id",
)
_AGENT_KEYS = ("gen_ai.agent.name", "agent.name")
_MAX_ANCESTORS = 100
_LAST = datetime.max.replace(tzinfo=UTC)
_NO_MESSAGES = Skip("a span that holds no messages")
NOT_CAPTURED = Skip(
    "the model's calls hold no messages, so have the instrumentation capture them on spans. For "
    "OpenTelemetry's own, set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only",
    damaged=True,
)


@dataclass(frozen=True)
class _Told:
    """One thing that a span tells."""

    part: Part | Skip
    time: datetime | None
    is_new: bool = True
    actor: str | None = None


def to_events(spans: Sequence[Span], scope: str | None = None) -> list[tuple[Span, Outcome]]:
    """Events in order of time, then what was skipped, each with its span.

    An event's scope is the `memstream.scope` attribute, else `scope`, else the user's id.
    """
    by_trace: defaultdict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_trace[span.trace_id].append(span)
    events: list[tuple[Span, dict[str, Any]]] = []
    skipped: list[tuple[Span, Outcome]] = []
    for own in by_trace.values():
        for span, outcome in _Trace(own, scope).read():
            if isinstance(outcome, Skip):
                skipped.append((span, outcome))
            else:
                events.append((span, outcome))
    events.sort(key=lambda pair: pair[1]["time"] or _LAST)
    earliest: dict[tuple[str, str], tuple[Span, dict[str, Any]]] = {}
    for span, event in events:
        _, kept = earliest.setdefault((str(event["scope"]), event["id"]), (span, event))
        kept["metadata"] = event["metadata"] | kept["metadata"]
        kept["actor"] = kept["actor"] or event["actor"]
    return [*earliest.values(), *skipped]


class _Trace:
    """The spans of one trace that are at hand."""

    def __init__(self, spans: list[Span], scope: str | None) -> None:
        self._spans, self._scope = spans, scope
        self._by_id = {span.span_id: span for span in spans}
        self._calls = TraceCalls(spans[0].trace_id)
        self._have_run: set[str] = set()
        """The calls whose result a tool's own span holds."""

    def read(self) -> Iterator[tuple[Span, Outcome]]:
        told: list[list[_Told]] = [[] for _ in self._spans]
        # The tools' spans are read last, since they refer to what the model asked for.
        for at in sorted(range(len(told)), key=lambda at: dialects.is_tool(self._spans[at])):
            span = self._spans[at]
            try:
                told[at] = self._run(span) if dialects.is_tool(span) else self._exchange(span)
            except MALFORMED as error:
                told[at] = [_Told(damage(error), None)]
        pairs = list(zip(self._spans, told, strict=True))
        is_captured = any(things and not dialects.is_tool(span) for span, things in pairs)
        for span, things in pairs:
            if things:
                yield from ((span, outcome) for outcome in guarded(self._events(span, things)))
            else:
                is_lost = not is_captured and dialects.is_model_call(span)
                yield span, NOT_CAPTURED if is_lost else _NO_MESSAGES

    def _exchange(self, span: Span) -> list[_Told]:
        given, answered = dialects.read_exchange(span)
        told: list[_Told] = []
        tools: set[str | None] = set()
        history = 0
        for number, message in enumerate([*given, *answered]):
            is_given = number < len(given)
            try:
                parts = parts_of(message, tools)
                actor, unplaced = speaker_of(message)
            except MALFORMED as error:
                parts, actor, unplaced = [damage(error)], None, []
            for part in (*parts, *unplaced):
                told.append(_Told(part, span.start if is_given else span.end, actor=actor))
                if isinstance(part, Part) and part.kind == "tool_call":
                    self._calls.add(part)
                    tools.add(part.tool)
                if is_given and isinstance(part, Part) and part.role == "assistant":
                    history = len(told)
        return [replace(each, is_new=False) for each in told[:history]] + told[history:]

    def _run(self, span: Span) -> list[_Told]:
        if not (run := dialects.read_tool_run(span)):
            return []
        result = without_envelope(run[1])
        own = replace(run[0], call_id=result.call_id)
        asked = self._calls.asked_for(own)
        asked = replace(asked, call_id=own.call_id or asked.call_id)
        self._calls.add(asked, is_asked=False)
        if result.text.strip():
            self._have_run.add(self._calls.event_id(asked))
        result = replace(result, tool=asked.tool, call_id=asked.call_id)
        return [_Told(asked, span.start), _Told(result, span.end)]

    def _events(self, span: Span, told: list[_Told]) -> Iterator[Outcome]:
        fields = {
            "scope": self._inherited(span, SCOPE_ATTRIBUTE)
            or self._scope
            or self._inherited(span, *_USER_KEYS),
            "session": self._inherited(span, *_SESSION_KEYS) or span.trace_id,
            "agent": self._inherited(span, *_AGENT_KEYS),
        }
        calls = OpenCalls()
        repeats: Counter[str] = Counter()
        for each in told:
            part, call, is_new = each.part, None, each.is_new
            if isinstance(part, Skip) or part.role == "system":
                if is_new:
                    yield part if isinstance(part, Skip) else Skip("a system prompt")
                continue
            if part.kind == "tool_call":
                id_ = self._calls.event_id(part)
                calls.add(id_, part)
            elif part.kind == "tool_result":
                part = without_envelope(part)
                # Some instrumentation gives a call another id in the history than its result has.
                call = calls.answer(part, trust_ids=False) or self._calls.with_id(part.call_id)
                id_ = self._calls.result_id(part, call)
                if call and call.event_id in self._have_run and not dialects.is_tool(span):
                    is_new = False
            else:
                said = digest(part.role, part.text.strip())
                repeats[said] += 1
                id_ = f"otlp:{digest(span.trace_id, said, repeats[said])}"
            if is_new:
                about = {"time": each.time, "metadata": {"trace_id": span.trace_id}}
                actor = each.actor if part.kind == "message" else None
                yield part_to_event(id_, part, call, actor=actor, **about, **fields)

    def _inherited(self, span: Span, *keys: str) -> Any:
        """What a span leaves unsaid is often on its ancestors."""
        for _ in range(_MAX_ANCESTORS):
            if (value := first_of(span.attributes, *keys)) is not None:
                return value
            if (parent := self._by_id.get(span.parent_id)) is None:
                break
            span = parent
        return None
