"""The default back end's notes: the speaker's own words, chosen and cut by a reader."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from memstream_workers.domain.memory import Memory
from memstream_workers.domain.note import ASSISTANT, Sense
from memstream_workers.domain.speech import DECLARED_KINDS, is_distilled, is_users
from memstream_workers.extraction import clauses, exchanges, items
from memstream_workers.extraction.backend import Excerpt, Extraction, Finding
from memstream_workers.extraction.fallback import is_readable
from memstream_workers.extraction.lessons import lessons
from memstream_workers.extraction.reading import Reader, Reading, Remembering, read_whole
from memstream_workers.extraction.wishes import wishes_in
from memstream_workers.extraction.words import all_stems, names, pattern
from memstream_workers.text.questions import holds_question, is_question
from memstream_workers.text.words import count_words

_MAX_DECLARED_CHARS = 1000
_MAX_QUESTION_CHARS = 200
_MAX_FRAGMENT_WORDS = 8
_QUESTION_DOUBT = 0.75
"""A question makes a poor note, so it must say more plainly that something lasts."""
_NAMES_A_CHOICE = pattern(r"\b(?:prefer(?! some)|(?:would|'d) (?:much )?rather)\b")
_OPINIONS = all_stems("my taste preference opinion mind")


def read(excerpts: Sequence[Excerpt], reader: Reader, *, infer: bool = True) -> Extraction:
    """Without `infer`, only what needs no judgement: wishes, declared kinds and imported notes.

    Open items are found either way, since no language model is asked for them.
    """
    extraction, reader = Extraction(reader), Remembering(reader)
    for excerpt in excerpts:
        found = list(lessons(excerpt.episodes)) if infer else []
        messages: list[Memory] = []
        orders = items.orders(excerpt.episodes)
        for episode in excerpt.episodes:
            content, new = episode.content, episode.header.key in excerpt.new
            if is_users(content):
                if new and infer and not reader.trained and content.kind not in DECLARED_KINDS:
                    extraction.unreadable += not is_readable(content.text)
                if new or any(previous.header.key in excerpt.new for previous in messages[-1:]):
                    turn = _Turn(episode, messages[-2:], reader)
                    found += turn.findings(infer, is_order=episode.header.key in orders)
            elif content.kind == "decision" and content.role == "assistant" and new:
                found += _declared(episode, ASSISTANT, reader)
            elif is_distilled(content) and new:
                found += _declared(episode, content.actor, reader)
            if content.kind == "message":
                messages.append(episode)
        found += list(items.of_the_assistant(excerpt.episodes, found))
        extraction.findings += [
            finding
            for finding in found
            if any(source.header.key in excerpt.new for source in finding.sources)
        ]
    return extraction


class _Turn:
    """One message of a person, and up to two messages before it."""

    def __init__(self, episode: Memory, earlier: Sequence[Memory], reader: Reader) -> None:
        self._episode = episode
        self._earlier = earlier
        self._previous = earlier[-1] if earlier else None
        self._reader = reader

    def findings(self, infer: bool, *, is_order: bool) -> list[Finding]:
        content = self._episode.content
        own = clauses.own_sentences(content.text)
        if content.kind in DECLARED_KINDS and not any(wishes_in(own)):
            return _declared(self._episode, content.actor, self._reader)
        readings = self._until_handover(own)
        own = own[: len(readings)]
        found: list[Finding] = []
        accepted = None
        if infer and self._previous is not None and self._previous.content.role == "assistant":
            accepted = exchanges.accepted_proposal(self._previous, self._episode)
        for index, wish in enumerate(wishes_in(own)):
            if wish is None and infer and not (accepted and index == 0):
                self._infer(own, index, readings[index].among(len(own)), found)
            elif wish is not None and wish.action == "remember":
                pointed_at = own[index - 1] if index else own[1] if len(own) > 1 else ""
                found += self._remembered(wish.what or pointed_at)
        if any(map(_is_mere_taste, found)) and self._gives_reasons():
            # As notes, they would not say what they are reasons for, and would outlive it.
            found = [replace(f, weak=True) if _is_mere_taste(f) else f for f in found]
        read = list(zip(own, readings, strict=True))
        found = items.with_items(found, self._episode, read, is_order=is_order)
        return ([accepted] if accepted else []) + list({f.text: f for f in found}.values())

    def _gives_reasons(self) -> bool:
        """Whether its speaker has just stated a taste, and was asked why."""
        if len(self._earlier) < 2:
            return False
        said, asked = self._earlier
        if not is_users(said.content) or said.content.actor != self._episode.content.actor:
            return False
        if not exchanges.asks_why(asked):
            return False
        stated = _Turn(said, (), self._reader).findings(infer=True, is_order=False)
        return any(each.kind == "preference" and not each.weak for each in stated)

    def _until_handover(self, own: list[str]) -> list[Reading]:
        readings = (self._reader.read(clauses.unglued(sentence)) for sentence in own)
        return list(takewhile(lambda reading: reading.lasts or not reading.hands_over, readings))

    def _infer(self, own: list[str], index: int, reading: Reading, found: list[Finding]) -> None:
        sentence = clauses.unglued(own[index])
        if sentence.endswith((":", "：")):
            return  # It means nothing without the list that follows it.
        if holds_question(sentence[-2:]):
            reading = replace(reading, score=reading.score - _QUESTION_DOUBT)
        if _only_announces_a_change(sentence, reading):
            return
        if reading.leans and index:
            self._continue(clauses.unglued(own[index - 1]), sentence, reading, found)
        elif not index and (answer := self._answer(sentence, reading)):
            found.append(answer)
        elif reading.lasts or _settles(sentence, reading):
            found += [self._quote(*part) for part in self._lasting_clauses(sentence, reading)]
        elif reading.may_last and _may_be_borne_out(reading):
            found.append(replace(self._quote(sentence, reading), weak=True))

    def _lasting_clauses(self, sentence: str, whole: Reading) -> list[tuple[str, Reading]]:
        """When in doubt it does not cut, since the rest may hold a condition or an exception."""
        if not whole.joints or whole.sense.rule:
            return [(sentence, whole)]
        parts = [(part, self._reader.read(part)) for part in clauses.cut(sentence, whole.joints)]
        if whole.sense.change and not any(reading.sense.slot for _, reading in parts):
            # "I used to like X, but now I prefer Y" is one statement.
            return [(sentence, whole)]
        lasting = [(part, reading) for part, reading in parts if reading.may_last]
        leans = any(r.leans and (r.may_last or not is_question(part)) for part, r in parts[1:])
        if lasting and not leans and not lasting[0][1].leans:
            return lasting
        # Uncut, it may say more than one change would end.
        return [(sentence, whole.uncut() if len(lasting) > 1 else whole)]

    def _continue(self, before: str, sentence: str, alone: Reading, found: list[Finding]) -> None:
        """A sentence such as "She can't have nuts", with the speaker's sentence before it."""
        kept = bool(found) and not found[-1].weak and clauses.as_sentence(before) == found[-1].text
        if kept and not alone.lasts:
            return
        text = f"{clauses.as_sentence(before)} {sentence}"
        joined = self._reader.read(text)
        if not (alone.lasts or (joined.lasts and alone.may_last)):
            return
        if kept and (joined.sense.change or not (alone.sense.slot or alone.kind == "constraint")):
            earlier = found.pop().reading
            joined = joined if joined.sense.change or earlier is None else earlier
        found.append(self._quote(text, joined))

    def _answer(self, sentence: str, alone: Reading) -> Finding | None:
        """A sentence such as "our new neighbour", with the question that it answers."""
        if not alone.leans and count_words(sentence) > _MAX_FRAGMENT_WORDS:
            return None
        if (asked := self._previous) is None or (question := _question(asked)) is None:
            return None
        if is_users(asked.content) and asked.content.actor == self._episode.content.actor:
            return None  # Nobody answers their own question.
        joined = self._reader.read(text := f"{question} — {sentence}")
        who = joined.sense.who
        leans = alone.leans or (who and not alone.sense.who and not names(sentence, who))
        if not leans or not (joined.lasts or alone.lasts):
            return None
        quote = self._quote(text, joined)
        return replace(quote, sources=(asked, self._episode))

    def _remembered(self, what: str) -> list[Finding]:
        """All of it is kept, clause by clause if one of them has a value that may change."""
        what = clauses.unglued(what)
        if not what or holds_question(what[-2:]):
            return []
        joints = self._reader.read(what).joints
        parts = [(part, self._reader.read(part)) for part in clauses.cut(what, joints)]
        if not any(r.sense.slot not in ("", "value") for _, r in parts) or any(
            reading.leans for _, reading in parts[1:]
        ):
            parts = [(what, read_whole(self._reader, what))]
        return [replace(self._quote(*part), asked=True) for part in parts]

    def _quote(self, text: str, reading: Reading) -> Finding:
        content = self._episode.content
        return Finding(
            clauses.as_sentence(text),
            reading.kind,
            (self._episode,),
            content.actor,
            corrects=content.kind == "correction",
            reading=reading,
        )


def _is_mere_taste(finding: Finding) -> bool:
    """It is no rule, and does not name what its speaker would have instead."""
    sense = finding.reading.sense if finding.reading else Sense()
    matters = finding.asked or sense.rule or sense.safety or _NAMES_A_CHOICE.search(finding.text)
    return finding.kind == "preference" and not matters


def _only_announces_a_change(sentence: str, reading: Reading) -> bool:
    """As "My tastes have changed" does. The sentences around it say how."""
    if not reading.sense.change or count_words(sentence) > _MAX_FRAGMENT_WORDS:
        return False
    named = all_stems(" ".join(reading.sense.things))
    return bool(named) and named <= _OPINIONS


def _may_be_borne_out(reading: Reading) -> bool:
    """It may end an earlier note, or be a rule that its speaker will repeat."""
    sense = reading.sense
    return not reading.leans and (sense.change or sense.rule or bool(sense.slot))


def _settles(sentence: str, reading: Reading) -> bool:
    """A choice that follows a yes ends a discussion, however casually it is put."""
    is_choice = reading.kind == "decision" and bool(reading.sense.things)
    return is_choice and reading.may_last and exchanges.assents(sentence)


def _question(message: Memory) -> str | None:
    """The one that a reply answers. A tool's words are never quoted."""
    content = message.content
    if not is_users(content) and content.role != "assistant":
        return None
    asked = [s for s in clauses.sentences(content.text)[-2:] if is_question(s)]
    question = clauses.without_filler(clauses.unglued(asked[-1])) if asked else ""
    return question if 0 < len(question) <= _MAX_QUESTION_CHARS else None


def _declared(episode: Memory, speaker: str | None, reader: Reader) -> list[Finding]:
    content = episode.content
    text = " ".join(content.text[: 2 * _MAX_DECLARED_CHARS].lstrip("\ufeff").split())
    if len(text) > _MAX_DECLARED_CHARS:
        text = text[:_MAX_DECLARED_CHARS].rsplit(" ", 1)[0] + "…"
    if not any(map(str.isalnum, text)):
        return []
    text = clauses.without_filler(text) or text
    corrects, reading = content.kind == "correction", read_whole(reader, text)
    named = content.kind in ("preference", "decision") and reading.kind != "constraint"
    kind = content.kind if named else reading.kind
    return [Finding(text, kind, (episode,), speaker, corrects=corrects, reading=reading)]
