"""Reading the cases, and scoring what the chooser makes of them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Content, Header, Memory
from memstream_workers.extraction.forgetting.choosing import Chooser
from memstream_workers.extraction.forgetting.excerpts import without
from memstream_workers.extraction.forgetting.requests import request_in
from memstream_workers.extraction.forgetting.subject import Encode
from memstream_workers.extraction.reading import Reader

_LINE = re.compile(r"([ua])([-+?~]) (?:([A-Z][a-z]{1,9}): )?(.+)")
_BRACKETED = re.compile(r"\[[^\]]*\]")


@dataclass(frozen=True)
class Turn:
    episode: Memory
    mark: str
    stays: str
    """The text that should be left."""


def read(part: str) -> Iterator[list[Turn]]:
    text = Path(__file__).with_name(f"{part}.txt").read_text("utf-8")
    for case in text.split("\n\n"):
        turns: list[Turn] = []
        session = 0
        for line in case.splitlines():
            session += line == "--"
            if line != "--" and not line.startswith("#"):
                turns.append(_turn(line, len(turns), session))
        if turns:
            yield turns


def _turn(line: str, number: int, session: int) -> Turn:
    if (found := _LINE.fullmatch(line)) is None:
        raise ValueError(f"not a turn: {line!r}")
    speaker, mark, actor, text = found.groups()
    stays = {"+": "", "~": _BRACKETED.sub("", text)}.get(mark, text)
    said = re.sub(r"[\[\]]", "", text) if mark == "~" else text
    role = "user" if speaker == "u" else "assistant"
    content = Content(f"e{number}", said, number, f"s{session}", role=role, actor=actor)
    return Turn(
        Memory(Header(memory_key(content.id), number, number, "", 0, 0), content), mark, stays
    )


def left(episodes: list[Memory], reader: Reader, encode: Encode | None) -> dict[str, str]:
    """By id, the text that is still shown once each request has acted."""
    shown = {episode.header.key: episode for episode in episodes}
    for key in list(shown):
        if key in shown and (request := request_in(shown[key], reader)):
            for taken, spans in (
                Chooser(request, reader, encode).choose([*shown.values()], []).items()
            ):
                whole = shown.pop(taken)
                if spans:
                    text = without(whole.content.text, spans)
                    shown[taken] = replace(
                        whole, content=msgspec.structs.replace(whole.content, text=text)
                    )
    return {episode.content.id: episode.content.text for episode in shown.values()}


def errors(turns: list[Turn], shown: dict[str, str]) -> Iterator[tuple[str, Turn]]:
    for turn in turns:
        has, wants = (
            Counter(t.split()) for t in (shown.get(turn.episode.content.id, ""), turn.stays)
        )
        if turn.mark != "?":
            yield from [("left", turn)] if has - wants else []
            yield from [("taken", turn)] if wants - has else []
