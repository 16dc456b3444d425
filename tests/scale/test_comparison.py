"""The comparison with the peers asks each the same, and scores like with like."""

from benchmarks.speed import report
from benchmarks.speed.peers import measure

from memstream import Event
from memstream_workers.evaluation.recall import LabelledSet, Question
from memstream_workers.models.deep import DEFAULT_MODEL


class Hoarder:
    """Answers with all that it holds of the scope."""

    def __init__(self):
        self.held = []

    def add(self, events):
        self.held += events

    def search(self, question):
        return [event.id for event in self.held if event.scope == question.scope]


def test_a_peer_holds_nothing_from_after_a_questions_time():
    events = [
        Event(scope=scope, id=f"day{day}", text="Rain.", time=f"2025-01-0{day}T00:00:00Z")
        for scope in "ab"
        for day in (1, 3, 5)
    ]
    asked = {"query": "Weather?", "evidence": ["day1", "day3", "day5", "day7"]}
    questions = [
        Question(scope="a", **asked),
        Question(scope="b", until="2025-01-04T00:00:00Z", **asked),
        Question(scope="a", until="2025-01-02T00:00:00Z", **asked),
    ]
    peer = Hoarder()
    scores = dict(measure.recall(peer, LabelledSet("days", events, questions), range(3)))
    assert scores == {0: 0.75, 1: 0.5, 2: 0.25}
    assert len(peer.held) == 5


def test_a_peers_sample_is_set_beside_our_score_on_the_same_questions():
    ours = {"0": 1.0, "1": 0.5, "2": 0.5, "3": 1.0}
    systems = {report.system("memstream", DEFAULT_MODEL): ours, "Peer": {"1": 0.25, "2": 0.25}}
    table = report.tables({"recall": {"days": systems}})
    assert "| days | memstream, multilingual | 4 | 75.0 |" in table
    assert "| days | Peer | 2 | 25.0 | 50.0 | 25.0 to 25.0 |" in table
