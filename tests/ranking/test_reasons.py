import pytest

from memstream_workers.ranking.reasons import DESCRIPTIONS, reasons
from memstream_workers.ranking.rescoring import WEIGHTS
from support.samples import DAY, NOW, filler, index_of, memory, search

pytestmark = pytest.mark.usefixtures("with_and_without_model")


def test_every_fitted_signal_is_described():
    assert WEIGHTS.keys() <= DESCRIPTIONS.keys()


def test_a_hit_gains_only_by_what_it_has():
    index = index_of(
        *filler(),
        memory("holds", "The dentist moved my appointment.", session="a", time=NOW - DAY),
        memory("beside", "Oh no, what a nuisance.", session="a", time=NOW - DAY + 1),
        memory("alike", "My dental checkup went well."),
    )
    hits = {hit.memory.content.id: hit for hit in search(index, "dentist appointment", limit=60)}
    gains = {}
    for id_, hit in hits.items():
        found = reasons(hit.signals)
        assert sum(each.share for each in found) == pytest.approx(hit.score, abs=1e-4)
        gains[id_] = [each.about for each in found if each.share > 0]

    assert [id_ for id_ in hits if hits[id_].signals.get("words", 0) > 0] == ["holds"]
    assert [id_ for id_ in hits if hits[id_].signals.get("topic", 0) > 0] == ["beside"]
    assert gains["holds"][0] == "the query's words"
    assert gains["beside"][0] == "the turns around it"
    assert set(gains["alike"][:2]) == {"similar words", "its meaning"}


@pytest.mark.parametrize("share", [1, -1])
def test_each_signal_has_a_sentence_either_way(share):
    assert all(reason.text for reason in reasons(dict.fromkeys(DESCRIPTIONS, share)))
