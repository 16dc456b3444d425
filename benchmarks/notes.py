"""python -m benchmarks.notes DATA: the quality of notes, on what the note model has never seen.

DATA holds lasting/ and histories/. The people and repositories that trained the model or set its
bars are left out. With --tuning it scores those that set the bars instead, and lists its mistakes.
"""

import argparse
import asyncio
from pathlib import Path

from training.examples import HERE, read_lines
from training.public import PEOPLE, REPOSITORIES

from memstream import Event
from memstream_workers.cli.evaluating import history_report, note_report
from memstream_workers.evaluation import histories, notes
from memstream_workers.extraction.backend import Backend
from memstream_workers.models.default import DefaultBackend
from memstream_workers.models.encoder import MULTILINGUAL
from memstream_workers.models.readers import Readers

NAME = "the note model"


def is_scored(name: str, parts: dict[str, tuple[str, ...]], tuning: bool) -> bool:
    return name in parts["calibrate"] if tuning else all(name not in p for p in parts.values())


async def coding(backend: Backend, data: Path, tuning: bool) -> None:
    """All the prompts go into one scope, as if one person had typed them."""
    turns = read_lines(data / "lasting" / "coding.jsonl")
    turns = [turn for turn in turns if is_scored(turn["source"], REPOSITORIES, tuning)]
    events = [
        Event(scope="s", id=str(n), role="user", session=str(turn["session"]), text=turn["text"])
        for n, turn in enumerate(turns)
    ]
    (seen,) = await notes.dream_here(backend, [events], histories.EVENTS_A_PASS)
    print(f"coding: {len(turns):,} prompts")
    drawn = [
        (n, t) for n, t in enumerate(turns) if (t["label"], t["sampled"]) == ("passes", "random")
    ]
    junk = sum(str(n) in seen.ever for n, _ in drawn)
    print(f"  of the passing ones drawn at random, {junk} of {len(drawn)} kept")
    for label in ("passes", "rule", "topical"):
        ids = {str(n) for n, turn in enumerate(turns) if turn["label"] == label}
        kept, standing = len(ids & seen.ever), len(ids & seen.standing)
        print(f"  {label:<8}{kept} of {len(ids)} kept ({kept / len(ids):.1%}), {standing} standing")
        for id_ in sorted(ids & seen.ever if label == "passes" else ids - seen.ever) * tuning:
            print(f"    {'stands' * (id_ in seen.standing):<7}{turns[int(id_)]['text'][:200]!r}")


async def weeks(backend: Backend, data: Path, tuning: bool) -> None:
    found = histories.read_histories(data / "histories")
    found = [history for history in found if is_scored(history.scope, PEOPLE, tuning)]
    seen = await notes.dream_here(backend, [h.events for h in found], histories.EVENTS_A_PASS)
    print(history_report(histories.score("histories", NAME, found, seen), tuning))


async def sentences(backend: Backend, data: Path, tuning: bool) -> None:
    public = [data / "lasting" / f"{name}.jsonl" for name in ("chat", "persona", "languages")]
    for path in [HERE / "dev"] if tuning else [*public, HERE / "test"]:
        for name, cases in notes.find_cases(path).items():
            seen = await notes.dream_here(backend, [case.events for case in cases], 1)
            score = notes.score(name, NAME, cases, seen)
            print(note_report(score, tuning), flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    backend = DefaultBackend(Readers(MULTILINGUAL))
    for part in (coding, weeks, sentences):
        await part(backend, options.data, options.tuning)


if __name__ == "__main__":
    asyncio.run(main())
