"""Replays a recall set with feedback on half of its questions.

    python -m benchmarks.feedback FOLDER [REWORDED.json]

A caller reads 20 hits, and calls the evidence among them helpful and the rest of the first ten
useless. The other half then shows the harm, and the same questions in other words the help.
REWORDED.json maps questions to other words for them. Without it, a rule rewords them: it drops
the function words and every third keyword, and turns the rest round.
"""

import json
import random
import sys
from pathlib import Path

from memstream import Client
from memstream_workers.cli.scratch import scratch_server
from memstream_workers.evaluation.recall import Question, find_sets, loaded, percent
from memstream_workers.text.stopwords import STOP_WORDS

_READ, _COUNTED = 20, 10


def reworded(question: str) -> str:
    words = [word for word in question.rstrip("?").split() if word.lower() not in STOP_WORDS]
    kept = [word for number, word in enumerate(words, 1) if number % 3]
    return f"Remind me: {' '.join(kept[len(kept) // 2 :] + kept[: len(kept) // 2])}"


def replay(client: Client, folder: Path, wordings: dict[str, str]) -> None:
    [labelled] = find_sets(folder)
    questions = [question for question in labelled.questions if question.evidence]
    random.Random(0).shuffle(questions)
    judged, others = questions[::2], questions[1::2]
    groups = {
        "the other half": [(q, q.query) for q in others],
        "the same words": [(q, q.query) for q in judged],
        "reworded by rule": [(q, reworded(q.query)) for q in judged],
        "reworded by the file": [(q, wordings[q.query]) for q in judged if q.query in wordings],
    }
    with loaded(client, labelled.events) as (scopes, cursor):

        def hits(question: Question, text: str, limit: int) -> list[str]:
            scope, now = scopes[question.scope], question.now
            found = client.search(
                scope, text, now=now, limit=limit, layers=["episode"], after=cursor
            )
            return [hit.id for hit in found.hits]

        def recall() -> dict[str, float]:
            return {
                name: percent([q.score(hits(q, text, _COUNTED), {}) for q, text in group])
                for name, group in groups.items()
                if group
            }

        before = recall()
        for question in judged:
            read = hits(question, question.query, _READ)
            cursor = client.feedback(
                scopes[question.scope],
                query=question.query,
                helpful=[id_ for id_ in read if id_ in question.evidence],
                useless=[id_ for id_ in read[:_COUNTED] if id_ not in question.evidence],
            ).cursor
        for name, after in recall().items():
            print(f"{name:<22}{len(groups[name]):5} questions  {before[name]:5.1f} → {after:5.1f}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    given = json.loads(Path(sys.argv[2]).read_bytes()) if sys.argv[2:] else {}
    with scratch_server() as server, Client(server.url) as connected:
        replay(connected, Path(sys.argv[1]), given)
