"""The note model: the multilingual encoder with our adapter and heads. See its model card."""

from collections.abc import Callable, Mapping
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from memstream.errors import SetupError
from memstream_workers.domain.chunks import Span
from memstream_workers.domain.note import Sense, Verdict
from memstream_workers.extraction.clauses import has_stray_pronoun, unquoted
from memstream_workers.extraction.reading import Reading
from memstream_workers.extraction.words import any_of, pattern, whole_words
from memstream_workers.models.encoder import MULTILINGUAL, Encoder

WEIGHTS = Path(__file__).with_name("note_model.safetensors")
PROBE = "The ferry leaves at dawn."
"""The weights hold its vector, which tells whether an encoder is the one that they fit."""

FLAGS = (
    *("lasts", "against", "change", "leans", "hands_over"),
    *("rule", "safety", "past", "temporary", "forget", "optout", "todo", "done"),
)
RELATIONS = ("beside", "repeats", "ends")
TAGS = ("thing", "who", "value", "joint")
CHOICES = {
    "kind": ("constraint", "preference", "fact", "decision", "lesson"),
    "topic": (
        *("about", "work", "people", "health", "food", "leisure", "travel", "shopping"),
        *("communication", "tools", "routines", "other"),
    ),
    "slot": (
        *("", "name", "age", "birthday", "home", "origin", "employer", "job", "school"),
        *("status", "phone", "email", "car", "diet", "value"),
    ),
}
_WISHES: tuple[Literal["forget", "optout"], ...] = ("forget", "optout")
_SURE_OF_WISH = 1
_MAY_BE_A_RULE = -3.5
# In real prompts these mark two rules in five, and under one passing order in a hundred.
_STANDING_WORDS = pattern(
    r"\b" + any_of("always never whenever from_now_on going_forward in_(?:the_)?future every_time")
)
_STANDING_WORDS_ODDS = 2.0
_SURE_OF_SAFETY = 2.25
"""With how plainly it lasts, so that a doubtful note does not lead every prompt."""
_SURE_OF_SLOT = 0.7
_CLEAR = 1
"""Scores further above the bar than this differ by chance."""
_MIN_CLAUSE_CHARS = 3
_PAIR_TOKENS = 64

Floats = NDArray[np.float32]
Genre = Literal["order", "project", "taste", "person"]
"""Each has a bar of its own. Talk about a project is full of near misses, and talk about a person
is not, so one bar would lose many tastes for the sake of a few decisions."""


class NoteModel:
    """Thread-safe. Raises Unavailable or SetupError if its encoder cannot be loaded."""

    trained = True

    def __init__(self, encoder: str = MULTILINGUAL, weights: Mapping[str, Floats] | None = None):
        self._weights = {
            n: w.astype(np.float32) for n, w in (weights or load_file(WEIGHTS)).items()
        }
        self._bars = {n[4:]: w.item() for n, w in self._weights.items() if n.startswith("bar.")}
        adapter = {n: w for n, w in self._weights.items() if n.endswith((".down", ".up"))}
        self._encoder, self._plain = Encoder(encoder, adapter), Encoder(encoder)
        probe = self.pooled(PROBE)
        wanted = self._weights.get("probe", probe)
        if probe @ wanted < 0.9 * np.linalg.norm(probe) * np.linalg.norm(wanted):
            raise SetupError(f"the note model needs {MULTILINGUAL}, and {encoder} is another model")

    def pooled(self, text: str) -> Floats:
        pooled: Floats = self._encoder.read(text)[0].mean(axis=0)
        return pooled

    def odds(self, sentence: str) -> tuple[Genre, dict[str, float]]:
        """Its genre, and the log-odds of each of FLAGS."""
        return self._odds(sentence, self.pooled(unquoted(sentence)))

    def _odds(self, sentence: str, pooled: Floats) -> tuple[Genre, dict[str, float]]:
        odds = dict(zip(FLAGS, self._head("flags", pooled).tolist(), strict=True))
        kind, topic = (self._choose(name, pooled)[0] for name in ("kind", "topic"))
        if odds["rule"] > (_MAY_BE_A_RULE if kind == "constraint" else 0):
            worded = _STANDING_WORDS_ODDS * bool(_STANDING_WORDS.search(sentence))
            odds["rule"] += worded
            odds["lasts"] += worded + min(odds["rule"], 0) / 2
            return "order", odds
        if topic == "tools" or kind in ("decision", "lesson"):
            return "project", odds
        return "taste" if kind == "preference" else "person", odds

    def read(self, sentence: str) -> Reading:
        tokens, places = self._encoder.read(unquoted(sentence))
        pooled = tokens.mean(axis=0)
        genre, flags = self._odds(sentence, pooled)
        flags["lasts"] -= self._bars.get(genre, 0)
        tagged = (self._head("tags", tokens) > 0).T.tolist()
        spans = {name: _runs(places, marks) for name, marks in zip(TAGS, tagged, strict=True)}
        things, who, value = (
            tuple(dict.fromkeys(whole_words(sentence, *span) for span in spans[name]))
            for name in ("thing", "who", "value")
        )
        slot, sure = self._choose("slot", pooled)
        slot = slot if sure >= _SURE_OF_SLOT and value else ""
        wish = max(_WISHES, key=flags.__getitem__)
        return Reading(
            score=flags["lasts"],
            kind=self._choose("kind", pooled)[0],
            sense=Sense(
                things=things,
                topic=self._choose("topic", pooled)[0],
                who=" ".join(who),
                against=flags["against"] > 0,
                change=flags["change"] > 0,
                slot=slot,
                value=" ".join(value) if slot else "",
                rule=flags["rule"] > self._bars.get("rule", 0),
                safety=flags["safety"] + min(max(flags["lasts"], 0), 3) > _SURE_OF_SAFETY,
                past=flags["past"] > 0,
                temporary=max(flags["temporary"], flags["todo"]) > 0,
                todo=flags["todo"] > 0,
                done=flags["done"] > 0,
                clarity=min(int(flags["lasts"]), _CLEAR),
            ),
            leans=flags["leans"] > 0 or has_stray_pronoun(sentence, (*things, *who, *value)),
            hands_over=flags["hands_over"] > 0,
            wish=wish if flags[wish] > _SURE_OF_WISH else None,
            joints=tuple(span for span in spans["joint"] if _is_joint(sentence, *span)),
        )

    def relation_odds(self, earlier: str, later: str) -> Floats:
        """The log-odds of each of RELATIONS."""
        ids, split = joined(self._encoder.tokenize, earlier, later)
        tokens = self._encoder.states(ids)
        one, other = tokens[:split].mean(axis=0), tokens[split:].mean(axis=0)
        logits = self._head("relation", np.concatenate([one, other, one * other, abs(one - other)]))
        others = [np.logaddexp.reduce(np.delete(logits, at)) for at in range(len(logits))]
        return logits - np.array(others, np.float32)

    def relate(self, earlier: str, later: str) -> Verdict:
        _, repeats, ends = self.relation_odds(earlier, later)
        reached: dict[Verdict, float] = {"repeats": repeats, "ends": ends}
        reached |= {"may repeat": repeats} if repeats > ends else {}
        reached |= {"may end": ends}
        return next((v for v, odds in reached.items() if odds >= self._bars[v]), "beside")

    def meaning(self, text: str) -> bytes:
        """The signs of the plain encoder's vector. The adapter blurs what a text is about."""
        return np.packbits(self._plain.read(text)[0].mean(axis=0) > 0).tobytes()

    def _head(self, name: str, vectors: Floats) -> Floats:
        weight, bias = (self._weights[f"head.{name}.{part}"] for part in ("weight", "bias"))
        return vectors @ weight.T + bias

    def _choose(self, name: str, pooled: Floats) -> tuple[str, float]:
        """The likeliest choice, and its probability."""
        logits = self._head(name, pooled)
        return CHOICES[name][int(logits.argmax())], float(1 / np.exp(logits - logits.max()).sum())


def joined(
    tokenize: Callable[[str], tuple[list[int], list[Span]]], earlier: str, later: str
) -> tuple[list[int], int]:
    """The tokens of two statements as one text, and where those of the later one begin."""
    first, second = (tokenize(text)[0] for text in (earlier, later))
    first, second = (ids[:-1][:_PAIR_TOKENS] + ids[-1:] for ids in (first, second))
    return [*first, first[-1], *second[1:]], len(first)


def _runs(places: list[tuple[int, int]], marks: list[bool]) -> list[tuple[int, int]]:
    """Where each run of marked tokens starts and ends."""
    tokens = [
        (mark, place) for mark, place in zip(marks, places, strict=True) if place[1] > place[0]
    ]
    runs = ([place for _, place in run] for mark, run in groupby(tokens, lambda t: t[0]) if mark)
    return [(run[0][0], run[-1][1]) for run in runs]


def _is_joint(sentence: str, start: int, end: int) -> bool:
    """A cut inside a word, a number or a quotation would change what was said."""
    before, after = sentence[:start], sentence[end:]
    if min(len(before.strip()), len(after.strip())) < _MIN_CLAUSE_CHARS:
        return False
    quoted = any(before.count(mark) % 2 for mark in '"`') or any(
        before.count(opens) > before.count(closes) for opens, closes in ("“”", "«»", "「」", "()")
    )
    return not quoted and (after[0].isspace() or sentence[end - 1] in "，、；—")
