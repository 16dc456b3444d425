"""Fits the weights of `ranking/rescoring.py`, and scores them with each conversation left out.

    python -m benchmarks.ranking SETS --cache DIR [--write]

SETS is what `memstream eval` takes. Only questions over sessions of several short turns fit the
weights. The others are only scored.
"""

import argparse
import json
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Content, Header, PackedMemory
from memstream_workers.domain.packing import pack
from memstream_workers.evaluation.recall import Question, find_sets
from memstream_workers.index.index import Index
from memstream_workers.models.deep import DEFAULT_MODEL, load_deep_model
from memstream_workers.ranking import rescoring
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import Ranking

SEED = 0
LIMIT = 10
# The first stage's weight in the loss is fixed. Left free, it drops keywords, which the labelled
# sets can spare and texts in other scripts cannot.
FIRST_STAGE = 0.08
# An answer is good enough among the first hits, so its rivals count for less than in a softmax.
RIVALS = 1 / 40
RIDGE = 0.001
UNWEIGHTED = {}


@dataclass
class Case:
    labelled: str
    question: Question
    index: Index
    query: Query

    def __post_init__(self):
        ranking = Ranking([self.index], self.query, UNWEIGHTED)
        shortlist, pool = ranking.shortlist, ranking.pool
        self.share = 1 / len(self._wanted())
        session_turns = np.median(np.bincount(pool.sessions)[pool.sessions])
        self.is_fitted = bool(shortlist) and shortlist.brevity == 1 and session_turns > LIMIT // 2
        if not self.is_fitted:
            return
        places, self.first_stage = shortlist.places, shortlist.first_stage
        self.measures = shortlist.measures()
        found = np.array([self._evidence(pool.content(at)) for at in places.tolist()])
        self.answers = [found == one for one in sorted(self._wanted().intersection(found))]
        self.rivals = ~np.isin(found, list(self._wanted()))

    def recall(self, weights):
        ranking = Ranking([self.index], self.query, weights)
        best = ranking.best(ranking.wanted & ranking.relevant, LIMIT)
        return self.share * len(
            self._wanted() & {self._evidence(ranking.pool.content(at)) for at in best}
        )

    def _wanted(self):
        return set(self.question.evidence or self.question.evidence_sessions)

    def _evidence(self, content):
        return content.id if self.question.evidence else content.session or ""


def read_cases(labelled, model, cache):
    contents = [Content.of(event, event.id) for event in labelled.events]
    path = cache / f"{model.id}.pickle"
    known = pickle.loads(path.read_bytes()) if path.exists() else {}
    for content in contents:
        if ("memory", content.text) not in known:
            known["memory", content.text] = model.embed_memories([content])[0]
    for question in labelled.questions:
        if ("query", question.query) not in known:
            known["query", question.query] = model.embed_query(question.query)
    path.write_bytes(pickle.dumps(known))

    memories = {}
    for n, (event, content) in enumerate(zip(labelled.events, contents, strict=True), 1):
        header = Header(memory_key(content.id), n, n, "", 0, 0)
        memory = PackedMemory(header, content, pack(known["memory", content.text]))
        memories.setdefault(event.scope, []).append(memory)
    indexes = {scope: Index.of(own) for scope, own in memories.items()}
    for question in labelled.questions:
        now, until = (moment and moment.timestamp() for moment in (question.now, question.until))
        query = Query(question.query, now or 0, until=until, deep=known["query", question.query])
        yield Case(labelled.name, question, indexes[question.scope], query)


def fit(cases):
    """One row for each piece of evidence on a shortlist. The loss is convex for single turns."""
    cases = [case for case in cases if case.is_fitted]
    rows = [(case, answer) for case in cases for answer in case.answers]
    if not rows:
        return {}
    names = list(cases[0].measures)
    measures = _padded([np.stack([case.measures[name] for name in names], 1) for case, _ in rows])
    start = FIRST_STAGE * _padded([case.first_stage for case, _ in rows])
    answers = _padded([answer for _, answer in rows])
    rivals = RIVALS * _padded([case.rivals for case, _ in rows])
    shares = np.array([case.share for case, _ in rows]) / len(cases)

    def loss(weights):
        scores = start + measures @ weights
        odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -300))
        right, every = odds * answers, odds * (answers + rivals)
        right_sum, every_sum = right.sum(axis=1), every.sum(axis=1)
        slopes = shares[:, None] * (every / every_sum[:, None] - right / right_sum[:, None])
        value = shares @ np.log(every_sum / right_sum) + RIDGE * weights @ weights
        return value, np.tensordot(slopes, measures) + 2 * RIDGE * weights

    weights = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x / FIRST_STAGE
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def _padded(arrays):
    padded = np.zeros((len(arrays), rescoring.SIZE, *arrays[0].shape[1:]))
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return padded


def left_out(cases, name):
    """A set's cases in order, each with weights that were fitted without its conversation."""
    own = [case for case in cases if case.labelled == name]
    fitted = {case.question.scope for case in own if case.is_fitted}
    weights = {
        scope: fit([c for c in cases if (c.labelled, c.question.scope) != (name, scope)])
        for scope in fitted
    }
    whole = fit(cases) if any(case.question.scope not in fitted for case in own) else None
    return [(case, weights.get(case.question.scope, whole)) for case in own]


def report(cases):
    print("| Set | First stage alone | Each conversation left out | Gain, 95% interval |")
    print("|---|---|---|---|")
    random = np.random.default_rng(SEED)
    for name in dict.fromkeys(case.labelled for case in cases):
        pairs = [(c.recall(UNWEIGHTED), c.recall(weights)) for c, weights in left_out(cases, name)]
        before, after = 100 * np.array(pairs).T
        gains = random.choice(after - before, (1000, len(pairs))).mean(axis=1)
        low, high = np.percentile(gains, [2.5, 97.5])
        print(f"| {name} | {before.mean():.1f} | {after.mean():.1f} | {low:.1f} to {high:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the vectors")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    model = load_deep_model(options.model)
    cases = [c for each in find_sets(options.sets) for c in read_cases(each, model, options.cache)]
    report(cases)
    weights = json.dumps(fit(cases), indent=2) + "\n"
    print(weights)
    if options.write:
        Path(rescoring.__file__).with_name("weights.json").write_text(weights)


if __name__ == "__main__":
    main()
