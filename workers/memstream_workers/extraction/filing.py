"""Filing statements under users' own categories, whether or not they would last otherwise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from more_itertools import map_reduce
from msgspec.structs import replace as replace_sense

from memstream_workers.domain.memory import Memory
from memstream_workers.domain.speech import DECLARED_KINDS, is_users
from memstream_workers.extraction import clauses
from memstream_workers.extraction.backend import Excerpt, Extraction, Finding
from memstream_workers.extraction.reading import Reader, read_whole
from memstream_workers.extraction.wishes import wishes_in
from memstream_workers.extraction.words import terms
from memstream_workers.text.words import words

PathOf = Callable[[str], str | None]
"""The path of the category that a sentence matches, if any."""


def file(extraction: Extraction, path_of: PathOf, excerpts: Sequence[Excerpt] = ()) -> None:
    """Also adds what people said in the excerpts that matches, and is no finding yet."""
    extraction.findings = [
        _filed(finding, path_of(finding.text))
        if finding.path is None and finding.kind != "lesson"
        else finding
        for finding in extraction.findings
    ]
    found = map_reduce(extraction.findings, lambda finding: finding.sources[-1].header.key)
    for excerpt in excerpts:
        for episode in excerpt.episodes:
            key, content = episode.header.key, episode.content
            if key in excerpt.new and is_users(content) and content.kind not in DECLARED_KINDS:
                extraction.findings += _others(
                    episode, found.get(key, []), extraction.reader, path_of
                )


def _filed(finding: Finding, path: str | None) -> Finding:
    return replace(finding, path=path, weak=finding.weak and path is None)


def _others(
    episode: Memory, found: list[Finding], reader: Reader, path_of: PathOf
) -> Iterator[Finding]:
    own = clauses.own_sentences(episode.content.text)
    kept = [_bare(finding.text) for finding in found]
    for index, wish in enumerate(wishes_in(own)):
        for part in () if wish else _unquoted(clauses.unglued(own[index]), kept, reader):
            if not terms(part) or (path := path_of(part)) is None:
                continue
            before = (reader.read(clauses.unglued(sentence)) for sentence in own[: index + 1])
            if any(reading.hands_over and not reading.lasts for reading in before):
                return
            reading = read_whole(reader, part)
            # A remark that would not last by itself binds nobody, and retires nothing.
            sense = replace_sense(reading.sense, change=False, rule=False, slot="", value="")
            yield Finding(
                clauses.as_sentence(part),
                "fact",
                (episode,),
                episode.content.actor,
                reading=replace(reading, sense=sense),
                path=path,
            )


def _unquoted(sentence: str, kept: list[str], reader: Reader) -> list[str]:
    """The sentence, or those of its clauses that no finding holds."""

    def is_new(text: str) -> bool:
        return not any(_bare(text) in other or other in _bare(text) for other in kept)

    if is_new(sentence):
        return [sentence]
    return list(filter(is_new, clauses.cut(sentence, reader.read(sentence).joints)))


def _bare(text: str) -> str:
    return " ".join(words(text))
