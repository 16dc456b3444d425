"""The back end that asks a language model, and believes only what it can trace to episodes."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from more_itertools import divide

from memstream_workers.domain.memory import Content, Header, Memory
from memstream_workers.domain.speech import DECLARED_KINDS, is_distilled, is_users
from memstream_workers.extraction import quoting, summaries
from memstream_workers.extraction.backend import (
    Excerpt,
    Extraction,
    Finding,
    Guidance,
    ModelFailed,
    Summary,
)
from memstream_workers.extraction.lessons import echoes
from memstream_workers.extraction.record.requests import MAX_TITLE_CHARS
from memstream_workers.extraction.record.talk import is_conversation
from memstream_workers.extraction.words import shorten, terms
from memstream_workers.models import prompts
from memstream_workers.models.chat import ATTEMPTS, Chat
from memstream_workers.models.default import DefaultBackend
from memstream_workers.models.prompts import clipped
from memstream_workers.models.readers import Readers
from memstream_workers.models.refusals import Unexplained, Unusable
from memstream_workers.support import metrics

logger = logging.getLogger(__name__)

_REQUEST_CHARS = 8000
_OVERLAP = 2
_HARMLESS = Memory(Header("", 0, 0, "", 0, 0), Content("", "Good morning.", role="user"))


class LanguageModel:
    batch = 40
    is_free = False

    def __init__(self, chat: Chat, readers: Readers) -> None:
        self._chat = chat
        self._readers = readers
        self._default = DefaultBackend(readers)

    async def prepared(self) -> bool:
        return True

    async def read(self, excerpts: Sequence[Excerpt], guidance: Guidance) -> Extraction:
        # What someone asked to have remembered is kept in their words, whatever a model thinks.
        reading = await self._readers.run(partial(quoting.read, excerpts, infer=False))
        settled = {
            source.header.key
            for finding in reading.findings
            if (source := finding.sources[-1]).content.kind in DECLARED_KINDS
            or is_distilled(source.content)
        }
        for excerpt in excerpts:
            asking = _Asking(self._chat, guidance, excerpt.new - settled)
            for shown in _windows([e for e in excerpt.episodes if e.header.key not in settled]):
                await asking.read(shown)
            reading.findings += asking.findings
            if failed := frozenset(asking.failed.keys() - asking.answered):
                rescued = await self._default.read([replace(excerpt, new=failed)], guidance)
                reading.findings += rescued.findings
                reading.handed_over += len(failed)
                causes = "; ".join(sorted({asking.failed[key] for key in failed}))
                logger.warning("the default back end read %d episodes: %s", len(failed), causes)
        await self._readers.file(reading, guidance.categories)
        return reading

    async def summarise(self, episodes: Sequence[Memory]) -> Summary | None:
        """The model words the title and the summary of the default back end's record.

        Those are not worth a stalled scope, so any failure leaves them as they are.
        """
        if (quoted := await self._default.summarise(episodes)) is None:
            return None
        shown = [episode for episode in episodes if is_conversation(episode)]
        shown = shown[:50] + shown[50:][-50:]
        while sum(len(clipped(episode)) for episode in shown) > _REQUEST_CHARS:
            del shown[len(shown) // 2]
        if not shown:
            return quoted
        try:
            answer = await self._chat.ask(*prompts.for_summary(shown), prompts.Abstract)
        except ModelFailed as error:
            logger.warning("the default back end wrote a summary: %s", error)
            metrics.SUMMARIES_HANDED_OVER.inc()
            return quoted
        worded = {
            "title": shorten(" ".join(answer.title.split()), MAX_TITLE_CHARS),
            "summary": shorten(" ".join(answer.summary.split()), summaries.MAX_SUMMARY_CHARS),
        }
        sources = {episode.header.key: episode for episode in (*shown, *quoted.sources)}
        return Summary(quoted.record.model_copy(update=worded), tuple(sources.values()))


@dataclass(slots=True)
class _Asking:
    """The requests about one excerpt."""

    chat: Chat
    guidance: Guidance
    new: frozenset[str]
    findings: list[Finding] = field(default_factory=list)
    answered: set[str] = field(default_factory=set)
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, by the key of each episode that failed even alone."""

    async def read(self, shown: Sequence[Memory], *, is_part: bool = False) -> None:
        """If the guidance insists, what fails is asked again in halves, down to one episode."""
        if not any(e.header.key in self.new and _may_yield(e) for e in shown):
            return
        try:
            self.findings += await self._extract(shown, 1 if is_part else ATTEMPTS)
            self.answered.update(episode.header.key for episode in shown)
        except (Unusable, Unexplained) as error:
            if not self.guidance.insist:
                raise
            if isinstance(error, Unexplained):
                # In an outage this raises too, and the pass waits with nothing handed over.
                with suppress(Unusable):
                    await self._extract([_HARMLESS], 1)
            if is_part and len(shown) == 1:
                self.failed[shown[0].header.key] = str(error)
                return
            for half in divide(2, shown):
                await self.read(list(half), is_part=True)

    async def _extract(self, shown: Sequence[Memory], attempts: int) -> list[Finding]:
        question = prompts.for_notes(shown, self.guidance)
        answer = await self.chat.ask(*question, prompts.Notes, attempts)
        paths = {c.name.casefold(): c.path for c in self.guidance.categories} | {prompts.NONE: ""}
        findings = []
        for note in answer.notes:
            if not all(1 <= number <= len(shown) for number in note.episodes):
                raise Unusable("the model cited an episode that it was not shown")
            finding = _traced(note, shown)
            if finding is None:
                metrics.DREAM_NOTES.labels("rejected").inc()
            elif any(source.header.key in self.new for source in finding.sources):
                findings.append(replace(finding, path=paths.get((note.category or "").casefold())))
        return findings


def _traced(note: prompts.Note, shown: Sequence[Memory]) -> Finding | None:
    """Its sources are those it cites, and any other that it took a word from."""
    cited = [episode for number, episode in enumerate(shown, 1) if number in note.episodes]
    wording = set(terms(f"{note.text} {note.subject}"))
    held = {episode.header.key: set(terms(clipped(episode))) & wording for episode in shown}
    borrowed = wording.difference(*(held[episode.header.key] for episode in cited))
    sources = tuple(
        episode
        for number, episode in enumerate(shown, 1)
        if number in note.episodes or held[episode.header.key] & borrowed
    )
    spoken = [episode for episode in cited if is_users(episode.content)]
    if note.kind == "lesson":
        grounded = any(episode.content.kind == "tool_call" for episode in cited)
        vouched = [e for e in sources if e.content.kind == "tool_call" or is_users(e.content)]
    else:
        grounded = bool(spoken)
        vouched = [e for e in sources if is_conversation(e)]
    trusted = set().union(*(held[episode.header.key] for episode in vouched))
    from_tools = set().union(*held.values()) - trusted
    if not note.text or not grounded:
        return None
    # A lesson may name an error. Anything else that leans on a tool's words is not the user's.
    if note.kind != "lesson" and from_tools & set(terms(note.text)):
        return None
    outputs = (clipped(e) for e in shown if e.content.kind == "tool_result")
    calls = " ".join(clipped(e) for e in vouched)
    if note.kind == "lesson" and any(echoes(note.text, output, calls) for output in outputs):
        return None
    return Finding(
        " ".join(note.text.split()),
        note.kind,
        sources,
        speaker=spoken[-1].content.actor if spoken and note.kind != "lesson" else None,
        subject=note.subject[: prompts.MAX_SUBJECT_CHARS] or None if note.one_value else None,
        nature=note.nature,
    )


def _may_yield(episode: Memory) -> bool:
    return is_users(episode.content) or episode.content.kind == "tool_result"


def _windows(episodes: Sequence[Memory]) -> Iterator[Sequence[Memory]]:
    """Runs that fit a request. They overlap, so that an answer is read with its question."""
    start = size = 0
    for end, episode in enumerate(episodes):
        cost = len(clipped(episode)) + 50
        if size + cost > _REQUEST_CHARS:
            yield episodes[start:end]
            start = max(end - _OVERLAP, start + 1)
            size = sum(len(clipped(kept)) + 50 for kept in episodes[start:end])
        size += cost
    yield episodes[start:]
