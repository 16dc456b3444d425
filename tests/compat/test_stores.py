"""Every release's store, export and keys open whole, through the CLI and HTTP alone.

`expected.json` is what the release itself showed. A reply may gain fields, but not lose or change
one. Where dreaming is on, a later release may word its notes anew, so only people's are compared.
"""

import shutil
import tarfile
from contextlib import contextmanager

import pytest

from memstream import Client, Denied
from support.deployment import Deployment, eventually

from .releases import FIXTURES, RELEASES, SINCE_0_2, cut_to, read_json

# However old the fixtures grow, nothing in them is due to go cold.
AGELESS = {"cold_after": "36500d", "unimportant_cold_after": "36500d", "tier_every": "1d"}


class Opened:
    """A server that holds a release's data, from its store or from its export."""

    def __init__(self, server, release):
        self.server, self.release = server, release
        self.expected = read_json(release, "expected.json")
        self.scopes = self.expected["scopes"]
        self.client = Client(server.url, api_key=self.expected["keys"]["admin"])
        server.env["MEMSTREAM_API_KEY"] = self.expected["keys"]["admin"]
        server.http.headers["Authorization"] = f"Bearer {self.expected['keys']['admin']}"

    def get(self, path, **params):
        return self.server.http.get(f"/v1/{path}", params=params).raise_for_status().json()

    def run(self, *words):
        done = self.server.cli(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def read_memories(self):
        """Once, before any test: a read makes a cold memory hot."""
        self.memories = {}
        for scope, frozen in self.scopes.items():
            ids = [memory["id"] for memory in frozen["memories"]] + frozen["absent"]
            reply = self.client.fetch(scope, ids).model_dump(mode="json")
            assert not reply["partial"], reply["warnings"]
            self.memories[scope] = reply["memories"]


@contextmanager
def serving(folder, release, **settings):
    keys = shutil.copy(FIXTURES / release / "keys.json", folder)
    with Deployment(folder, keys_file=keys, **AGELESS | settings) as server:
        opened = Opened(server, release)
        with opened.client:
            yield opened


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


def unpacked(release, folder):
    with tarfile.open(FIXTURES / release / "store.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def store(release, tmp_path_factory):
    with serving(unpacked(release, tmp_path_factory.mktemp("store")), release) as opened:
        # The embedded log is one queue, so this waits for all that the release left unapplied.
        last = opened.client.send({"scope": "later", "text": "Upgraded."}, wait="searchable")
        assert not last.pending
        opened.verdict = opened.server.http.post("/v1/verify").json()
        opened.read_memories()
        yield opened


@pytest.fixture(scope="module")
def export(release, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("export"), release) as opened:
        opened.run("restore", FIXTURES / release / "export.jsonl.gz")
        opened.read_memories()
        yield opened


@pytest.fixture(params=["store", "export"])
def opened(request, release):
    return request.getfixturevalue(request.param)


def without(names, document):
    return {name: value for name, value in document.items() if name not in names}


def by_id(documents):
    return {document["id"]: document for document in documents}


def test_every_memory_has_every_field_and_no_other_came_back(opened):
    # Importance fades with age, and a restored memory arrives hot.
    changing = {"importance", "tier"}
    for scope, frozen in opened.scopes.items():
        wanted = [without(changing, memory) for memory in frozen["memories"]]
        assert cut_to(opened.memories[scope], wanted) == wanted
    found = by_id(opened.memories["workshop"])
    assert found["every-field"]["importance"] > found["leeds"]["importance"]


def test_every_session_is_whole(opened):
    for scope, frozen in opened.scopes.items():
        changing = {"title"} if frozen["switches"]["dreaming"] else set()
        wanted = [without(changing, session) for session in frozen["sessions"]]
        assert cut_to(opened.get("sessions", scope=scope)["sessions"], wanted) == wanted


def test_notes_keep_their_history_and_a_deleted_one_stays_deleted(opened):
    frozen = opened.scopes["workshop"]["notes"]
    assert {past["status"] for each in frozen for past in each["history"]} == {
        "merged",
        "superseded",
        "edited",
    }
    listed = by_id(opened.get("notes", scope="workshop")["notes"])
    assert listed.keys() == {each["note"]["id"] for each in frozen}
    for each in frozen:
        note = each["note"]
        assert cut_to(opened.get("notes/history", scope="workshop", id=note["id"]), each) == each
        assert note["text"] in opened.client.note_file("workshop", note["path"]).text


def test_dreaming_again_keeps_what_a_person_wrote(opened):
    frozen = [each["note"] for each in opened.scopes["diary"]["notes"]]
    written = {note["id"]: note["text"] for note in frozen if note["origin"] == "explicit"}
    opened.client.dream("diary")
    now = {note.id: note.text for note in opened.client.notes("diary").notes}
    assert written and written.items() <= now.items()
    assert "green tea" in " ".join(now.values())


def test_summaries_are_kept(opened):
    exported = opened.run("export", "--scope", "workshop", "-")
    summaries = opened.expected["summaries"]
    assert summaries and [text for text in summaries if text not in exported] == []


def test_switches_are_kept(opened):
    for scope, frozen in opened.scopes.items():
        assert cut_to(opened.get("switches", scope=scope), frozen["switches"]) == frozen["switches"]


def test_an_import_brings_back_nothing_that_was_forgotten(opened):
    for scope, frozen in opened.scopes.items():
        if ids := frozen["forgotten"]:
            events = [{"scope": scope, "id": id_, "text": "Imported again."} for id_ in ids]
            assert not opened.client.send(events, revive=False, wait="searchable").pending
            assert opened.client.fetch(scope, ids).memories == []


@pytest.mark.parametrize(
    ("scope", "query", "wanted"),
    [
        ("workshop", "firebrick", "every-field"),
        ("workshop", "备用钥匙", "chinese"),
        ("workshop", "barge", "queued"),
        ("diary", "when does the boat depart?", "ferry"),
    ],
)
def test_search_finds_old_memories_whatever_the_model(opened, scope, query, wanted):
    eventually(lambda: not opened.client.stats().unrefined, 240, every_s=0.5)
    assert opened.client.search(scope, query, layers=["episode"]).hits[0].id == wanted


def test_memories_are_in_the_tier_where_they_were_left(store):
    def tiers(memories):
        return {memory["id"]: memory["tier"] for memory in memories}

    assert set(tiers(store.scopes["workshop"]["memories"]).values()) == {"hot", "cold"}
    for scope, frozen in store.scopes.items():
        assert tiers(store.memories[scope]) == tiers(frozen["memories"])


def test_the_store_verifies(store):
    assert store.verdict.get("ok") and store.verdict["segments"] > 0, store.verdict


def test_dead_letters_are_kept(store):
    frozen = store.expected["letters"]
    assert frozen and cut_to(store.get("dead-letters")["letters"], frozen) == frozen


def test_keys_keep_their_tenant_level_and_scopes(store):
    secrets, ids = store.expected["keys"], ["theirs", "chinese"]
    with Client(store.server.url, api_key=secrets["neighbour"]) as neighbour:
        assert [memory.text for memory in neighbour.fetch("workshop", ids).memories] == [
            "We weave."
        ]
    with Client(store.server.url, api_key=secrets["reader"]) as reader:
        assert [memory.id for memory in reader.fetch("workshop", ids).memories] == ["chinese"]
        with pytest.raises(Denied):
            reader.fetch("diary", ["ferry"])
        with pytest.raises(Denied):
            reader.send({"scope": "workshop", "text": "Not allowed."})


def test_what_the_schema_leaves_out_is_still_served(store):
    for path in ("/console", "/openapi.json"):
        assert store.server.http.get(path).status_code == 200
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    accept = {"Accept": "application/json, text/event-stream"}
    reply = store.server.http.post("/mcp?scope=workshop", json=request, headers=accept)
    assert reply.status_code == 200 and "add_memory" in reply.text


since_0_2 = pytest.mark.parametrize("release", SINCE_0_2, indirect=True)


@since_0_2
def test_votes_still_count(opened):
    texts = {each["id"]: each["text"] for each in opened.scopes["workshop"]["memories"]}
    for verdict, ids in opened.expected["votes"].items():
        for id_ in ids:
            query = "where is the cobalt oxide?" if id_ == "voted-cold" else texts[id_]
            hits = opened.client.search("workshop", query, explain=True).hits
            (hit,) = (hit for hit in hits if hit.id == id_)
            assert hit.explain["feedback"] * (1 if verdict == "helpful" else -1) > 0, id_


@since_0_2
def test_an_import_undoes_no_edit(opened):
    sent, frozen = opened.expected["sent_before_edits"], opened.scopes["workshop"]
    events = [{"scope": "workshop", "id": id_, "text": text} for id_, text in sent.items()]
    assert not opened.client.send(events, revive=False, wait="searchable").pending
    found = opened.client.fetch("workshop", list(sent)).memories
    edited = {id_: by_id(frozen["memories"])[id_]["text"] for id_ in sent}
    assert {memory.id: memory.text for memory in found} == edited != sent


@since_0_2
def test_categories_are_kept(opened):
    found = opened.client.categories("workshop")
    assert [each.path for each in (*found.categories, *found.inherited)] == ["sizes.md", "fits.md"]


@since_0_2
def test_a_note_that_was_forgotten_by_asking_stays_so(opened):
    for again in (False, True):
        opened.client.dream("spoken", again=again)
        notes = opened.client.notes("spoken").notes
        assert [note.text for note in notes] == ["I'm allergic to sesame."]


def assert_what_people_did_stays(opened):
    frozen, client = opened.scopes["workshop"]["notes"], opened.client
    paths = {note.text: note.path for note in client.notes("workshop").notes}
    written = {each["note"]["text"] for each in frozen if each["note"]["origin"] == "explicit"}
    assert {"Deliveries come at noon.", "I'm allergic to peanuts and cashews."} <= written
    assert written <= paths.keys()
    assert [path for text, path in paths.items() if "cello" in text] == ["music.md"]
    assert not [text for text in paths if "jazz" in text or text == "I'm allergic to peanuts."]


@since_0_2
def test_dreaming_again_keeps_what_people_did_to_notes(opened):
    """Last, since it may word the other notes anew."""
    opened.client.set_switches("workshop", dreaming=True)
    opened.client.dream("workshop", again=True)
    assert_what_people_did_stays(opened)


@pytest.mark.parametrize("source", ["store", "export"])
def test_what_0_2_dreamt_is_read_again_unasked(source, tmp_path):
    """The store's last passes over diary and workshop are still in its log, unapplied."""
    episodes = {"archive": 120, "diary": 3, "muted": 1, "spoken": 4}
    with serving(unpacked("0.2.0", tmp_path) if source == "store" else tmp_path, "0.2.0") as opened:
        client = opened.client

        def all_were_read():
            read = opened.server.metric("memstream_dream_episodes_total", outcome="read")
            return read >= sum(episodes.values())

        if source == "export":
            opened.run("restore", FIXTURES / "0.2.0" / "export.jsonl.gz")
        eventually(all_were_read, 120, every_s=0.5)
        diary = {note.text for note in client.notes("diary").notes}
        assert {"The island has no shop.", "I always drink green tea."} <= diary
        assert [note.text for note in client.notes("spoken").notes] == ["I'm allergic to sesame."]

        # A scope whose dreaming was off has its turn once that is switched on.
        episodes["workshop"] = len(opened.scopes["workshop"]["memories"])
        assert not all_were_read()
        client.set_switches("workshop", dreaming=True)
        eventually(all_were_read, 120, every_s=0.5)
        assert_what_people_did_stays(opened)


@since_0_2
def test_a_scope_too_big_for_the_cache_is_searched_and_its_old_index_erased(release, tmp_path):
    with serving(unpacked(release, tmp_path), release, cache_bytes=100_000) as opened:
        client, cold = opened.client, opened.server.data / "cold"
        for id_, query in [("lot-7", "LOT-7007"), ("lot-111", "LOT-7111")]:
            found = client.search("archive", query)
            assert (found.hits[0].id, found.partial) == (id_, False)
        assert len(client.memories("archive", metadata={"shelf": 3}).memories) == 24

        indexes = [cold / path for path in opened.expected["indexes"]]
        assert indexes and client.forget("archive", ids=["lot-111"]).episodes == 1
        client.tier("archive")
        assert [path for path in indexes if path.exists()] == []
        assert client.search("archive", "LOT-7111").hits[0].id != "lot-111"
