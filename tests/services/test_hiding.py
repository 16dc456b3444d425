"""What a spoken request hides stays hidden, until a person brings it back or erases it."""

import pytest

from memstream.errors import NotFound
from memstream.hidden import ReviewRequest
from memstream.notes import AddNote
from memstream_workers.domain.identity import Scope
from memstream_workers.extraction.fallback import FALLBACK
from memstream_workers.services.caller import Caller
from memstream_workers.services.notes import editing
from memstream_workers.services.notes.snapshot import read_notes
from memstream_workers.services.read.copying import copy_of
from memstream_workers.services.write import hidden
from support.bench import Crash
from support.loading import with_bodies

TALK = {
    "jazz": "I like jazz. My locker code is 7731. I live in Cork.",
    "again": "Remember that my locker code is 7731.",
    "a-echo": "Saved: 7731.",
    "tea": "I like tea.",
}
REQUEST = {"request": "Please forget my locker code."}
LEFT = {"jazz": "I like jazz. I live in Cork.", "tea": "I like tea."}
NOTES = {"I like jazz.", "I live in Cork.", "I like tea."}


async def say(bench, texts, *, revive=True, **fields):
    """An id that starts with `a-` is the assistant's."""
    for id_, text in texts.items():
        role = "assistant" if id_.startswith("a-") else "user"
        await bench.send(
            {"id": id_, "text": text, "role": role, "session": "s"} | fields, revive=revive
        )
    await bench.settle()


async def dream(bench, **options):
    await bench.settle()
    await bench.parts.dreamer.dream(bench.scope, **options)


async def shown(bench):
    """The episodes that a search can return, which must be those that a new reader finds."""
    hits = (await bench.search("", limit=100, layers=["episode"])).hits
    stored = {
        id_: s.content.text for id_, s in (await bench.memories()).items() if not s.header.hidden
    }
    assert {hit.id: hit.text for hit in hits} == stored
    return stored


async def derived(bench):
    snapshot = await read_notes(bench.parts.headers, bench.scope)
    notes = {s.text for s in snapshot.statements.values() if s.status == "current"}
    return notes, " ".join(summary.content.text for summary in snapshot.summaries)


async def requests(bench):
    return (await hidden.list_hidden(bench.parts.headers, bench.scope, 10, None)).requests


async def bring_back(bench):
    (request,) = await requests(bench)
    await hidden.bring_back(bench.parts.headers, bench.parts.submitter, bench.scope, request.id)


async def assert_hidden(bench):
    await dream(bench)
    notes, summaries = await derived(bench)
    assert (await shown(bench), notes) == (LEFT, NOTES)
    assert summaries and "7731" not in summaries
    (request,) = await requests(bench)
    assert (request.text, request.episodes) == (REQUEST["request"], 4)


async def assert_back(bench):
    await dream(bench)
    assert await shown(bench) == TALK | REQUEST and await requests(bench) == []
    assert (await derived(bench))[0] >= {*NOTES, "My locker code is 7731."}


@pytest.fixture
async def asked(bench):
    await say(bench, TALK)
    await dream(bench)
    assert "7731" in (await derived(bench))[1]
    await bench.tier(after_days=31)
    await say(bench, REQUEST)
    await dream(bench)
    return bench


async def test_it_holds_in_both_tiers_through_a_replay_a_resend_and_an_import(asked):
    await assert_hidden(asked)
    await asked.tier(after_days=31)
    assert set((await asked.tiers()).values()) == {"cold"}
    await asked.restart()
    await say(asked, TALK | REQUEST)
    await say(asked, TALK | REQUEST | {"again": "My locker code is 7731!"}, revive=False)
    await dream(asked, again=True)
    await assert_hidden(asked)
    await bring_back(asked)
    await assert_back(asked)


async def test_a_request_that_was_brought_back_never_acts_again(asked):
    while_hidden = await asked.export()
    await bring_back(asked)
    await asked.restart()
    await say(asked, TALK | REQUEST, revive=False)
    await asked.restore(while_hidden)
    await dream(asked, again=True)
    await assert_back(asked)

    export, asked.scope = await asked.export(), Scope("default", f"{asked.scope.name}-copy")
    await asked.restore(export)
    await assert_back(asked)


async def test_an_export_carries_it_even_over_an_older_export(bench):
    await say(bench, TALK)
    await dream(bench)
    before = await bench.export()
    await say(bench, REQUEST)
    await dream(bench)
    after, name = await bench.export(), bench.scope.name
    await bench.restore(before)
    await assert_hidden(bench)
    for copy, exports in (("new", [after]), ("old", [before, after])):
        bench.scope = Scope("default", f"{name}-{copy}")
        for export in exports:
            await bench.restore(export)
        await assert_hidden(bench)
        await bring_back(bench)
        await assert_back(bench)


@pytest.mark.parametrize("seed", range(4))
async def test_a_crash_in_the_middle_changes_nothing(bench, seed):
    bench.rng.seed(seed)
    await say(bench, TALK)
    await dream(bench)
    await say(bench, REQUEST)
    bench.fault = 0, Crash()
    await assert_hidden(bench)
    bench.fault = 0, Crash()
    await bring_back(bench)
    await assert_back(bench)
    assert bench.faults == 2


async def test_the_copy_and_erasure_show_it_until_it_is_erased(asked):
    services = asked.parts.services
    copy = await copy_of(services.scopes, asked.scope)
    said = [each for session in copy.sessions for each in session.episodes]
    assert [each.hidden for each in said] == [each.id not in LEFT for each in said]
    assert "· hidden\n\n> Saved: 7731." in copy.markdown()
    (request,) = await requests(asked)
    assert (await services.erasures.of(asked.scope)).hidden == request.episodes + request.notes

    review = ReviewRequest(scope=asked.scope.name, id=request.id)
    gone = await hidden.erase(services.recall, services.scopes, Caller(), review)
    assert (gone.episodes, gone.notes) == (4, 1)
    await say(asked, TALK, revive=False)
    await say(asked, {"jazz": TALK["jazz"]})
    assert await asked.texts() == LEFT and b"7731." not in await asked.export()
    assert (await services.erasures.of(asked.scope)).hidden == 0
    with pytest.raises(NotFound):
        await hidden.bring_back(services.scopes, services.submitter, asked.scope, request.id)


@pytest.mark.parametrize(
    "selection", [{"containing": "7731"}, {"session": "s"}, {"ids": ["jazz", "again", "a-echo"]}]
)
async def test_a_forget_reaches_what_is_hidden(asked, selection):
    await asked.forget(**selection)
    stored = with_bodies(asked.store, asked.scope).memories.values()
    assert not [each for each in stored if "7731" in each.content.text]


async def test_what_comes_after_the_request(asked):
    await say(asked, {"a-reply": "I have forgotten 7731."})
    assert await shown(asked) == LEFT
    await say(asked, {"late": "The locker code is 7731, by the way."}, time=asked.clock.now - 60)
    news = {"new": "My new locker code is 9024.", "a-new": "Noted."}
    await say(asked, news)
    await dream(asked)
    assert await shown(asked) == LEFT | news


async def test_a_request_leaves_the_rest_of_its_message_and_of_the_reply(bench):
    await say(bench, {"pin": "My PIN is 4412.", "both": "Please forget my PIN. Where is Lima?"})
    await dream(bench)
    await say(bench, {"a-reply": "Your PIN is forgotten. Lima is in Peru."})
    await dream(bench)
    assert await shown(bench) == {"both": "Where is Lima?", "a-reply": "Lima is in Peru."}


async def test_a_part_comes_back_alone_if_the_rest_has_changed(asked):
    await say(asked, {"jazz": "I like opera."})
    await bring_back(asked)
    assert {"I like opera.", "My locker code is 7731. "} <= set((await shown(asked)).values())


async def test_a_note_that_someone_wrote_is_hidden_and_not_destroyed(bench):
    parts = bench.parts
    for text in ("The user's locker code is 7731.", "The user likes tea."):
        request = AddNote(scope=bench.scope.name, text=text)
        await editing.add(parts.headers, parts.submitter, bench.scope, request, FALLBACK)
    await say(bench, REQUEST)
    await dream(bench)
    assert (await derived(bench))[0] == {"The user likes tea."}
    await bring_back(bench)
    await dream(bench)
    assert len((await derived(bench))[0]) == 2
