import pytest

from memstream import wire
from memstream_workers.services.caller import Caller
from memstream_workers.services.write import feedback
from support.decoding import files_holding

ASKED = "where is the spare key"


@pytest.fixture
async def keys(bench):
    await bench.send(
        {"id": "shed", "text": "The spare key is in the shed."},
        {"id": "pot", "text": "A spare key lies under the pot by the door."},
        {"id": "bread", "text": "Buy rye bread on Fridays."},
    )


async def give(bench, **fields):
    await bench.settle()
    request = wire.FeedbackRequest(scope=bench.scope.name, **fields)
    return await feedback.give(bench.parts.services.recall, bench.writing, Caller(), request)


async def hits(bench, text=ASKED):
    return {hit.id: hit for hit in (await bench.search(text, explain=True)).hits}


async def test_a_vote_counts_most_for_a_like_query(bench, keys):
    first, second, _ = await hits(bench)
    receipt = await give(bench, helpful=[second, "nothing"], useless=[first], query=ASKED)
    assert receipt.unknown == ["nothing"]
    again = await hits(bench, "Where is the spare key?")
    assert next(iter(again)) == second
    elsewhere = await hits(bench, "shed door paint")
    assert abs(elsewhere[second].explain.get("feedback", 0)) < again[second].explain["feedback"] / 5


async def test_no_amount_of_praise_beats_a_real_match(bench, keys):
    for _ in range(20):
        await give(bench, helpful=["bread"])
    await bench.touch("bread")
    found = await hits(bench)
    assert list(found)[-1] == "bread"
    assert 0.5 < found["bread"].importance < 1


async def test_being_returned_does_not_move_a_score(bench, keys):
    before = await hits(bench)
    bench.clock.now += 7200
    await bench.touch("pot")
    assert (await hits(bench))["pot"].score == before["pot"].score


async def test_it_decides_what_stays_hot(bench, keys):
    await give(bench, helpful=["pot"], wrong=["shed"])
    await bench.tier(after_days=10)
    assert await bench.tiers() == {"pot": "hot", "shed": "cold", "bread": "hot"}
    await bench.tier(after_days=25)
    assert await bench.tiers() == {"pot": "hot", "shed": "cold", "bread": "cold"}


async def test_it_survives_all_but_a_forget(bench, keys):
    await give(bench, wrong=["shed"], query="quokka " + ASKED)
    moved = (await hits(bench))["shed"].explain["feedback"]
    assert moved < 0
    await give(bench, wrong=["shed"], query="quokka " + ASKED)
    await bench.tier(after_days=31)
    await bench.restart()
    assert (await hits(bench))["shed"].explain["feedback"] == pytest.approx(moved)
    assert not files_holding(bench.folder, "quokka")

    exported = await bench.export()
    bench.scope = type(bench.scope)(bench.scope.tenant, bench.scope.name + "-copy")
    await bench.restore(exported)
    assert (await hits(bench))["shed"].explain["feedback"] == pytest.approx(moved)
    await bench.forget(ids=["shed"])
    await bench.send({"id": "shed", "text": "The spare key is in the shed."})
    assert "feedback" not in (await hits(bench))["shed"].explain


@pytest.mark.parametrize("fields", [{}, {"helpful": ["a"], "wrong": ["a"]}])
def test_each_id_takes_one_verdict(fields):
    with pytest.raises(ValueError, match="each as only one"):
        wire.FeedbackRequest(scope="s", **fields)
