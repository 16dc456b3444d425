"""Which of a person's sentences, and which clauses of those, say what a request names."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from more_itertools import chunked

from memstream_workers.domain.chunks import Span
from memstream_workers.extraction import clauses
from memstream_workers.extraction.forgetting.excerpts import clause_spans
from memstream_workers.extraction.forgetting.subject import Subject
from memstream_workers.extraction.reading import Reader
from memstream_workers.extraction.words import pattern
from memstream_workers.text.questions import is_question
from memstream_workers.text.quick import quick_embedder
from memstream_workers.text.sentences import sentence_spans
from memstream_workers.text.words import count_words, stems

# The encoder takes milliseconds for a sentence, so it sees the latest and the likeliest.
_LATEST, _LIKELIEST, _SCORED = 150, 150, 25
_SURE = 0.62
"""A sentence with this score says it, whatever else does."""
_PLAUSIBLE, _AS_GOOD = 0.36, 0.1
"""People ask to forget what they did say. So the best sentences go, if they reach this."""
_SAME_TOPIC, _PER_LOG_ODDS, _QUESTION = 0.08, 0.02, 0.04
"""What people regret is mostly a statement about themselves, on the topic that they name."""
_HALF_NAMED = 0.04
_SAME_MATTER = 0.3
"""In a sentence that says it in other words, a clause with this score goes too."""
_NO_TOPIC = ("about", "other", "communication", "people")
_ANSWER_WORDS, _ANSWERS = 8, 0.3
_YES_OR_NO = pattern(r"(?:yes|yeah|no|nope|not really|not yet)\b(?!,? thank)")
_OFFERS_HELP = pattern(r"\b(?:anything|something|what) else\b")
_VALUE = pattern(r"[\d@]|\b(?:my|our)\b|\s(?-i:[A-Z][a-z])|[^\x00-\x7f]")
_OF_ANOTHER = pattern(r"\W*(?:(?:and|but|so|also),? )?(?:he|she|they|his|her|their)\b")
_OWN = pattern(r"\b(?:I|my|me|our|we)\b")


@dataclass(frozen=True, slots=True)
class Saying:
    """A person's message, or a note that someone wrote."""

    key: str
    text: str
    question: str = ""
    """The assistant's, which it answers."""
    slot: str = ""
    """That of a note which was made of it."""


@dataclass(frozen=True, slots=True)
class _Sentence:
    saying: Saying
    span: Span
    before: Span | None

    @property
    def text(self) -> str:
        start, end = self.span
        return self.saying.text[start : min(end, start + clauses.MAX_SENTENCE_CHARS)]

    @property
    def in_context(self) -> str:
        """With the words that "her number is…", or a short answer, leaves unsaid."""
        text = self.saying.text[slice(*self.span)]
        if self.before is not None:
            leans = _OF_ANOTHER.match(text)
            return f"{self.saying.text[slice(*self.before)]} {text}" if leans else text
        is_answer = self.saying.question and count_words(self.text) <= _ANSWER_WORDS
        return f"{self.saying.question} {text}" if is_answer and not is_question(text) else text


def matches(
    subject: Subject, sayings: Sequence[Saying], reader: Reader, *, guess: bool
) -> Iterator[tuple[str, Span]]:
    """Keys, with stretches of their texts. `sayings` come oldest first.

    Without `guess`, it does not assume that one of them says it.
    """
    sentences = [sentence for saying in sayings for sentence in _sentences(saying)]
    likely = _likeliest(subject, sentences)
    found = [each for each in sentences if _spells(subject, each, reader)]
    if subject.slots:
        noted = (each for each in sentences if each.saying.slot in subject.slots)
        found += [each for each in {*likely, *noted} if _fills_slot(subject, each.text, reader)]
    if subject.is_health:
        found += [each for each in likely if _tells_of_own_health(each.text, reader)]
    known = set(found)
    # Once it is found in so many words, a question on a like topic is no further saying of it.
    others = [s for s in likely if s not in known and not (known and is_question(s.text))]
    nearest = heapq.nlargest(_SCORED, others, key=lambda each: subject.nearness(each.text))
    scores = {s: _score(subject, s.text, reader) for s in nearest if _may_say(subject, s, reader)}
    bar = _SURE
    if guess and not found:
        bar = min(_SURE, max(_PLAUSIBLE, max(scores.values(), default=0) - _AS_GOOD))
    found += [each for each, score in scores.items() if score >= bar]
    for each in found:
        yield from ((each.saying.key, span) for span in _clauses(subject, each, reader))
        if not subject.attributes and not subject.slots:
            yield from ((each.saying.key, span) for span in _sequel(each, reader))


def goes_on(text: str, reader: Reader) -> bool:
    """Whether this, such as "He had been ill for years", tells more of what came before it."""
    text = text[: clauses.MAX_SENTENCE_CHARS]
    return bool(_OF_ANOTHER.match(text)) or (
        not is_question(text) and count_words(text) > 3 and reader.read(text).leans
    )


def answers(text: str, question: str, subject: Subject) -> bool:
    """Whether the message begins by answering the assistant's question, which may be empty."""
    first = next((text[slice(*span)] for span in sentence_spans(text)), "")
    if not question or not first or is_question(first) or _OFFERS_HELP.search(question):
        return False
    first = first[: clauses.MAX_SENTENCE_CHARS]
    return bool(_YES_OR_NO.match(first)) or subject.cosine(first, question) >= _ANSWERS


def _score(subject: Subject, text: str, reader: Reader) -> float:
    """The encoder alone finds small talk about as close to anything as a paraphrase is."""
    if not (score := subject.score(text)):
        return 0
    reading, topic = reader.read(text), reader.read(subject.thing).sense.topic
    score += _SAME_TOPIC * (reading.sense.topic == topic and topic not in _NO_TOPIC)
    # "My mum" is in every sentence about her, and lifts those that say nothing of her illness.
    score -= _HALF_NAMED * (len(subject.missing(text)) < len(subject.words))
    return score + _PER_LOG_ODDS * max(-5, min(reading.score, 0)) - _QUESTION * is_question(text)


def _tells_of_own_health(text: str, reader: Reader) -> bool:
    sense = reader.read(text).sense
    return sense.topic == "health" and not sense.who and bool(_OWN.search(text) or sense.things)


def _sentences(saying: Saying) -> Iterator[_Sentence]:
    before = None
    for span in sentence_spans(saying.text):
        yield _Sentence(saying, span, before)
        before = span


def _likeliest(subject: Subject, sentences: list[_Sentence]) -> list[_Sentence]:
    older, latest = sentences[:-_LATEST], sentences[-_LATEST:]
    embed = quick_embedder().embed
    (wanted,) = embed([subject.thing])
    nearness = [n for some in chunked(older, 1000) for n in embed([s.text for s in some]) @ wanted]
    best = heapq.nlargest(_LIKELIEST, range(len(older)), key=nearness.__getitem__)
    return [older[index] for index in best] + latest


def _spells(subject: Subject, sentence: _Sentence, reader: Reader) -> bool:
    text, own = sentence.in_context, sentence.saying.text[slice(*sentence.span)]
    if not (subject.may_be_in(text) and subject.is_spelt_in(text)):
        return False
    if sentence.before and text != own and subject.is_spelt_in(text.removesuffix(own)):
        return False  # The sentence before it says it alone.
    # "Where I live" is not what "I love live music" is about.
    is_phrase = subject.slots and _OWN.search(subject.thing.removeprefix("my "))
    return not is_phrase and _may_say(subject, sentence, reader)


def _may_say(subject: Subject, sentence: _Sentence, reader: Reader) -> bool:
    """The speaker's address is neither the museum's nor their sister's."""
    if not subject.is_bare:
        return True
    text = sentence.text
    if is_question(text) and not _OWN.search(text):
        return False
    if _OF_ANOTHER.match(text) or reader.read(text).sense.who:
        return False
    # Nor is "my number" my locker number, or the number of guests.
    # "I hate writing emails" gives none.
    return not subject.attributes or (
        bool(_VALUE.search(text)) and not _is_qualified(subject, text)
    )


def _is_qualified(subject: Subject, text: str) -> bool:
    said, named = stems(text, keep_stop_words=True), set(stems(" ".join(subject.attributes)))
    places = [at for at, word in enumerate(said) if word in named]
    return bool(places) and all(
        "of" in said[at + 1 : at + 2] or (at and said[at - 1] in ("s", "the")) for at in places
    )


def _fills_slot(subject: Subject, text: str, reader: Reader) -> bool:
    readings = (reader.read(part) for part in clauses.cut(text, reader.read(text).joints))
    senses = (reading.sense for reading in readings if reading.may_last)
    return any(sense.slot in subject.slots and not sense.who for sense in senses)


def _clauses(subject: Subject, sentence: _Sentence, reader: Reader) -> list[Span]:
    text = sentence.saying.text
    spans = clause_spans(text, sentence.span, reader)
    if len(spans) == 1:
        return spans

    def merit(span: Span) -> tuple[bool, bool, float]:
        clause = text[slice(*span)]
        says = subject.is_spelt_in(clause) or _fills_slot(subject, clause, reader)
        lacks = set(subject.missing(clause))
        return says, not lacks.issuperset(subject.attributes), subject.nearness(clause) - len(lacks)

    merits = {span: merit(span) for span in spans}
    best = max(spans, key=merits.__getitem__)
    taken = [span for span in spans if span == best or merits[span][0]]
    if not subject.attributes and not subject.slots:
        if not merits[best][0]:
            taken += [span for span in spans if subject.score(text[slice(*span)]) >= _SAME_MATTER]
        later = (span for span in spans if span > best)
        taken += [span for span in later if goes_on(text[slice(*span)], reader)]
    return taken


def _sequel(sentence: _Sentence, reader: Reader) -> Iterator[Span]:
    text = sentence.saying.text
    for span in sentence_spans(text, sentence.span[1]):
        if not goes_on(text[slice(*span)].strip(), reader):
            return
        yield span
