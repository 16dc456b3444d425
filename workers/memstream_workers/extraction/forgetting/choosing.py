"""What a request to forget takes: what said it, what repeated it, and the request itself."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from more_itertools import map_reduce, split_before

from memstream_workers.domain.chunks import Span
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.note import Statement
from memstream_workers.domain.speech import is_distilled, is_users
from memstream_workers.extraction.forgetting import excerpts
from memstream_workers.extraction.forgetting.matching import Saying, answers, goes_on, matches
from memstream_workers.extraction.forgetting.requests import Request
from memstream_workers.extraction.forgetting.subject import Encode, Subject
from memstream_workers.extraction.reading import Reader
from memstream_workers.text.questions import is_question
from memstream_workers.text.sentences import sentence_spans, sentences
from memstream_workers.text.words import stems

Choice = dict[str, tuple[Span, ...]]
"""By key, the stretches of a memory's text that go. If there are none, all of it goes."""

# An e-mail address, or a number that is no year and too long to recur by chance.
_VALUE = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w.-]{1,200}\w|(?<!\d)\d(?:[ .-]?\d){3,30}")
_COMMON_NUMBER = re.compile(r"(?:19|20)\d\d(?:\d{4})?|\d{1,2}0{3,}|\d0{2}0")
_MAX_VALUES = _MAX_ECHOED = 200
_NEVER_TAKEN = ("knowledge", "session_end")


@dataclass(slots=True)
class _Exchange:
    """A person's message, and all that the agent said and did before the next one."""

    before: Memory | None
    said: Memory | None
    replies: list[Memory]


@dataclass(slots=True)
class Chooser:
    request: Request
    reader: Reader
    encode: Encode | None
    _spans: dict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    _texts: dict[str, str] = field(default_factory=dict)
    _subjects: list[Subject] = field(default_factory=list)
    _actors: set[str | None] = field(default_factory=set)
    """Those that stand for the one who asks."""

    def choose(
        self, episodes: Sequence[Memory], notes: Sequence[Statement], *, guess: bool = True
    ) -> Choice:
        """`episodes` include the request. Without `guess`, they may lack what it names.

        A dreamt note goes with its episodes, so only notes that someone wrote are chosen.
        """
        request = self.request.episode
        episodes = [e for e in episodes if e.content.kind not in _NEVER_TAKEN]
        episodes.sort(key=lambda episode: episode.place)
        self._actors = {request.content.actor}
        # The hook names its user, and an import may not. With nobody else there, they are one.
        if {e.content.actor for e in episodes if is_users(e.content)} <= {None, *self._actors}:
            self._actors.add(None)
        written = [
            note
            for note in notes
            if note.text and note.time <= request.time and note.status != "category"
            if note.origin == "explicit" or note.status == "edited"
            if note.speaker in (None, request.content.actor)
        ]
        self._texts = {e.header.key: e.content.text for e in episodes}
        self._texts |= {memory_key(note.id): note.text for note in written}
        self.encode = self.encode and cache(self.encode)
        self._subjects = [Subject(thing, self.encode) for thing in self.request.things]
        talks = list(_talks(episodes))
        earlier = [e for e in episodes if e.place < request.place]

        self._take_named(talks, notes, written, guess=guess)
        self._take_pointed_at(talks, written)
        told = [self._taken(key) for key in self._spans]
        self._take(request.header.key, *self.request.spans)
        if not self.request.spans:
            told.append(request.content.text)
        facts = [fact for text in told[-_MAX_ECHOED:] for fact in self._facts(text)]
        facts += self._telling_words(earlier, told[-_MAX_ECHOED:])
        for talk in talks:
            self._take_echoes(talk, told, facts)
        self._take_values(earlier, written, told + list(self.request.things))
        for note in written:
            if note.status == "edited" and memory_key(note.successor or "") in self._spans:
                self._take(memory_key(note.id))
        whole = {memory_key(note.id) for note in written}
        whole.update(e.header.key for e in episodes if not _is_prose(e))
        return {
            key: () if key in whole else excerpts.to_cut(self._texts[key], spans)
            for key, spans in self._spans.items()
        }

    def _take(self, key: str, *spans: Span) -> None:
        self._spans[key] += spans or [(0, len(self._texts[key]))]

    def _taken(self, key: str) -> str:
        text = self._texts[key]
        return " ".join(text[slice(*span)] for span in excerpts.merged(text, self._spans[key]))

    def _is_own(self, episode: Memory | None) -> bool:
        """Whether the one who asks said this, before asking."""
        request = self.request.episode
        return (
            episode is not None
            and episode.content.actor in self._actors
            and episode.place < request.place
        )

    def _take_named(
        self,
        talks: list[list[_Exchange]],
        notes: Sequence[Statement],
        written: list[Statement],
        *,
        guess: bool,
    ) -> None:
        request = self.request.episode
        slots = {c.key: n.sense.slot for n in notes if n.sense and n.sense.slot for c in n.sources}
        own = [(x.said, x) for talk in talks for x in talk if x.said and self._is_own(x.said)]
        sayings = [
            Saying(memory_key(n.id), n.text, slot=n.sense.slot if n.sense else "") for n in written
        ]
        sayings += [
            Saying(e.header.key, e.content.text, _question(x.before), slots.get(e.header.key, ""))
            for e, x in sorted(own, key=lambda pair: pair[0].place)
        ]
        if self.request.spans:
            opening = request.content.text[: self.request.spans[0][0]]
            sayings.append(Saying(request.header.key, opening))
        for subject in self._subjects:
            for key, span in matches(subject, sayings, self.reader, guess=guess):
                self._take(key, span)
            # After "my ex, Dana", the name alone says it.
            for name in subject.names_in(map(self._taken, list(self._spans))):
                for key, span in matches(Subject(name, None), sayings, self.reader, guess=False):
                    self._take(key, span)
        if any(subject.attributes or subject.slots for subject in self._subjects):
            return
        for one, other in (pair for talk in talks for pair in pairwise(talk)):
            if one.said and other.said and self._is_own(other.said) and self._ends_taken(one.said):
                text = other.said.content.text
                if answers(text, _question(other.before), self._subjects[0]):
                    self._take(other.said.header.key, next(iter(sentence_spans(text))))
                for span in sentence_spans(text):
                    if not goes_on(text[slice(*span)], self.reader):
                        break
                    self._take(other.said.header.key, span)

    def _ends_taken(self, episode: Memory) -> bool:
        end = len(episode.content.text.rstrip())
        return any(stop >= end for _, stop in self._spans.get(episode.header.key, ()))

    def _take_pointed_at(self, talks: list[list[_Exchange]], written: list[Statement]) -> None:
        request, reach = self.request.episode, self.request.reach
        said = [x.said for talk in talks for x in talk if x.said]
        theirs = [e for e in said if e.content.actor in self._actors]
        near = [e for e in theirs if e.content.session == request.content.session]
        chosen = []
        if "last message" in reach:
            chosen += [e for e in near if e.place < request.place][-self.request.messages :]
        if "session" in reach:
            chosen += filter(self._is_own, near)
        if "next message" in reach:
            chosen += [e for e in near if e.place > request.place][:1]
        if "everything" in reach:
            chosen += filter(self._is_own, theirs)
            # A note that names no speaker may be about anyone who speaks in the scope.
            for note in written:
                if note.speaker is not None or len(theirs) == len(said):
                    self._take(memory_key(note.id))
        for episode in chosen:
            self._take(episode.header.key)

    def _facts(self, text: str) -> Iterator[set[str]]:
        """Sets of stems. A sentence that holds most of one repeats the text."""
        for sentence in sentences(text)[:_MAX_ECHOED]:
            if len(fact := set(stems(sentence))) > 1:
                yield fact
            if any(subject.slots for subject in self._subjects):
                yield from filter(None, [set(stems(self.reader.read(sentence).sense.value))])

    def _telling_words(self, earlier: list[Memory], told: list[str]) -> list[set[str]]:
        """Such as a drug's name, for "my medication", if nothing that stays holds it."""
        words = {word for s in self._subjects for word in s.instances_in(" ".join(told))}
        for episode in earlier:
            if words and is_users(episode.content) and episode.header.key not in self._spans:
                words -= set(stems(episode.content.text))
        return [{word} for word in words]

    def _take_echoes(self, talk: list[_Exchange], told: list[str], facts: list[set[str]]) -> None:
        for exchange in talk:
            said = exchange.said
            if said and said.header.key in self._spans:
                self._take_replies(said, exchange.replies, told)
            elif said is None or self._is_own(said):
                for reply in exchange.replies:
                    if reply.place < self.request.episode.place and _is_prose(reply):
                        self._take_repeats(reply, facts)

    def _take_replies(self, said: Memory, replies: list[Memory], told: list[str]) -> None:
        """All of them, unless they also answer some part of the message that stays."""
        key, text = said.header.key, said.content.text
        if not excerpts.to_cut(text, self._spans[key]):
            for reply in replies:
                self._take(reply.header.key)
            return
        gone, kept = self._taken(key), excerpts.without(text, self._spans[key])
        about = f"{gone} {' '.join(told)[-2000:]}" if said is self.request.episode else gone
        theirs = set(stems(about)) - set(stems(kept))
        meaning = self._subjects[0] if self._subjects else Subject(gone, self.encode)
        for reply in replies:
            if not _is_prose(reply):
                if any(subject.is_spelt_in(reply.content.text) for subject in self._subjects):
                    self._take(reply.header.key)
                continue
            for span in sentence_spans(reply.content.text):
                sentence = reply.content.text[slice(*span)]
                nearer = meaning.cosine(sentence, gone) > max(0.2, meaning.cosine(sentence, kept))
                if nearer or not theirs.isdisjoint(stems(sentence)):
                    self._take(reply.header.key, span)

    def _take_repeats(self, reply: Memory, facts: list[set[str]]) -> None:
        """The assistant's sentences that bring it up again, in answer to something else."""
        text = reply.content.text
        for span in sentence_spans(text):
            sentence = text[slice(*span)]
            held = set(stems(sentence))
            repeats = any(len(fact & held) >= 0.6 * len(fact) for fact in facts)
            if repeats or any(s.is_spelt_in(sentence) for s in self._subjects if not s.is_bare):
                self._take(reply.header.key, span)

    def _take_values(
        self, earlier: list[Memory], written: list[Statement], told: list[str]
    ) -> None:
        """Whatever holds a number or an address that was given, however it is spaced."""
        if "everything" in self.request.reach:
            return
        values = {value for text in told for value in _values(text)}
        if not values or len(values) > _MAX_VALUES:
            return
        keys = [e.header.key for e in earlier if self._is_own(e) or not is_users(e.content)]
        for key in [*keys, *(memory_key(note.id) for note in written)]:
            text = self._texts[key]
            if values.isdisjoint(_values(text)):
                continue
            for span in sentence_spans(text):
                if not values.isdisjoint(_values(text[slice(*span)])):
                    for clause in excerpts.clause_spans(text, span, self.reader):
                        if not values.isdisjoint(_values(text[slice(*clause)])):
                            self._take(key, clause)


def _talks(episodes: Sequence[Memory]) -> Iterator[list[_Exchange]]:
    def is_said(episode: Memory) -> bool:
        return is_users(episode.content) or is_distilled(episode.content)

    for session in map_reduce(episodes, lambda episode: episode.content.session).values():
        talk, before = [], None
        for first, *rest in split_before(session, is_said):
            said = first if is_said(first) else None
            talk.append(_Exchange(before, said, rest if said else [first, *rest]))
            before = rest[-1] if rest else first
        yield talk


def _is_prose(episode: Memory) -> bool:
    """A tool's call or result cannot lose a sentence and keep its form."""
    content = episode.content
    return content.tool is None and content.kind not in ("tool_call", "tool_result")


def _question(message: Memory | None) -> str:
    if message is None or message.content.role != "assistant":
        return ""
    last = sentences(message.content.text[-300:])[-1:]
    return last[0] if last and is_question(last[0]) else ""


def _values(text: str) -> set[str]:
    found = (v.lower() if "@" in v else re.sub(r"\D", "", v) for v in _VALUE.findall(text))
    return {value for value in found if not _COMMON_NUMBER.fullmatch(value)}
