"""Message lists, as sent to OpenAI's and Anthropic's APIs.

They carry no ids, so ids come from content. They survive a renamed file, a longer version of the
list, and a damaged line that is mended later.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from memstream.errors import InvalidInput
from memstream.importers.base import Located, Outcome, Skip, digest, first_of
from memstream.importers.columns import value_of
from memstream.importers.messages import Part, is_message, parts_of
from memstream.importers.speakers import speaker_of
from memstream.importers.transcript import Transcript, guarded

SESSION_KEYS = ("session", "session_id", "conversation_id", "thread_id")
"""Ids are made of these. A session that is spelled otherwise is honoured, but changes no id."""
_MAX_OPENING = 50


def find_messages(record: dict[str, Any]) -> list[Any] | None:
    """The list of messages in a run's record, whatever its member is called."""
    lists = [record.get("messages"), *record.values()]
    found = next((v for v in lists if isinstance(v, list) and any(map(is_message, v))), None)
    if found is not None and isinstance(record.get("system"), str | list):
        return [{"role": "system", "content": record["system"]}, *found]
    return found


class MessageList:
    """Takes messages one by one, and holds back only the opening, which names the session."""

    def __init__(
        self, openings: Counter[str], about: dict[str, Any], *, agent: str | None = None
    ) -> None:
        """`openings` is shared within a file, where runs that start alike are still separate."""
        self._openings, self._about, self._agent = openings, about, agent
        self._session = first_of(about, *SESSION_KEYS, "id")
        self._others: dict[str, Transcript] = {}
        self._held: list[tuple[int, Any]] = []
        self._transcript: Transcript | None = None
        self._seed = ""
        self._repeats: Counter[int] = Counter()
        self._tools: set[str | None] = set()

    def add(self, line: int, message: Any) -> Iterator[Located]:
        if self._transcript:
            yield from ((line, o) for o in guarded(self._convert(self._transcript, message)))
            return
        self._held.append((line, message))
        answered = _role(message) == "assistant" and any(_role(m) == "user" for _, m in self._held)
        if answered or len(self._held) >= _MAX_OPENING:
            yield from self.close()

    def close(self) -> Iterator[Located]:
        held, self._held = self._held, []
        if not held:
            return
        # The opening's ids leave out the first answer, which a shorter version may lack.
        question = next((message for _, message in held if _role(message) == "user"), held[0][1])
        start = digest(self._session, _content(question))
        self._openings[start] += 1
        self._seed = digest(start, self._openings[start])
        name = digest(self._seed, _content(held[-1][1]))
        named = value_of("session", self._about) if self._session is None else self._session
        session = f"chat-{name[:16]}" if named is None else named
        try:
            self._transcript = Transcript(session, value_of("time", self._about))
        except InvalidInput as error:
            yield held[0][0], Skip(f"imported without the run's {error}", damaged=True)
            self._transcript = Transcript(session)
        for line, message in held:
            if message is held[-1][1] and _role(message) == "assistant":
                self._seed = name
            yield from self.add(line, message)

    def _convert(self, transcript: Transcript, message: Any) -> Iterator[Outcome]:
        parts = parts_of(message, self._tools)
        self._tools.update(part.tool for part in parts if isinstance(part, Part))
        content = digest([(p.kind, p.role, p.text.strip()) for p in parts if isinstance(p, Part)])
        short = int(content[:15], 16)  # A number takes a third of the memory.
        self._repeats[short] += 1
        speaker, unplaced = speaker_of(message)
        yield from unplaced
        if self._session is None and (session := value_of("session", message)) is not None:
            transcript = self._others.setdefault(str(session), Transcript(session))
        yield from transcript.add(
            f"chat:{digest(self._seed, content, self._repeats[short])}",
            parts,
            value_of("time", message),
            actor=speaker,
            agent=self._agent,
            scope=value_of("scope", message) or value_of("scope", self._about),
        )


def _role(message: object) -> object:
    return message.get("role") if isinstance(message, dict) else None


def _content(message: Any) -> object:
    def read() -> Iterator[Outcome]:
        yield from ({"text": p.text.strip()} for p in parts_of(message) if isinstance(p, Part))

    return [outcome["text"] for outcome in guarded(read()) if isinstance(outcome, dict)]
