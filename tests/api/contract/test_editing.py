"""Editing an episode, on both deployments."""

import pytest

from memstream import Conflict, InvalidInput, NotFound


def turns(scope, **fields):
    return [
        {"scope": scope, "session": "s", "id": f"t{n}", "text": f"Turn {n}.", **fields}
        for n in range(9)
    ]


def read(client, scope, id_):
    return client.fetch(scope, [id_]).memories[0]


@pytest.mark.parametrize("dated", [{}, {"time": "2026-03-01T09:00:00.1234567Z"}])
def test_an_edit_keeps_the_place_and_the_other_fields(deployment, scope, dated):
    client = deployment.client
    fields = {"actor": "Ines", "metadata": {"n": 2**62 + 1}, "ttl": "1d", **dated}
    client.send(turns(scope, **fields), wait="searchable")
    version = read(client, scope, "t6").version
    client.pin(scope, ["t6"])
    before = read(client, scope, "t6")

    after = client.edit(scope, "t6", version, text="The fuse is in bin R2.")

    changing = {"text", "length", "version", "importance"}
    assert after.model_dump(exclude=changing) == before.model_dump(exclude=changing)
    assert after.pinned
    page = client.session(scope, "s", limit=7)
    rest = client.session(scope, "s", page=page.next)
    assert [m.id for m in page.memories + rest.memories] == [f"t{n}" for n in range(9)]
    assert client.search(scope, "fuse").hits[0].version == after.version != version


def test_a_stale_edit_is_refused_and_a_repeated_one_is_not(deployment, scope):
    client = deployment.client
    client.send(turns(scope), wait="searchable")
    version = read(client, scope, "t1").version
    first = client.edit(scope, "t1", version, text="Mine.")
    assert client.edit(scope, "t1", version, text="Mine.").version == first.version
    with pytest.raises(Conflict, match="read it again"):
        client.edit(scope, "t1", version, text="Theirs.")
    tagged = client.edit(scope, "t1", first.version, metadata={"case": 4})
    assert (tagged.text, tagged.metadata) == ("Mine.", {"case": 4})

    client.forget(scope, metadata={"case": 4})
    with pytest.raises(NotFound):
        client.edit(scope, "t1", tagged.version, text="Back?")


def test_a_revived_id_is_edited_with_recording_off_and_an_import_leaves_it(deployment, scope):
    client = deployment.client
    client.send(turns(scope))
    client.forget(scope, ids=["t1"])
    client.send(turns(scope), wait="searchable")
    client.set_switches(scope, recording=False)
    for id_ in ("t1", "t2"):
        client.edit(scope, id_, read(client, scope, id_).version, text="Corrected.")
    client.set_switches(scope, recording=True)
    client.send(turns(scope), revive=False, wait="searchable")
    assert [m.text for m in client.fetch(scope, ["t1", "t2"]).memories] == ["Corrected."] * 2


def test_an_edit_is_masked_and_checked(embedded, scope):
    client = embedded.client
    client.send(turns(scope), wait="searchable")
    version = read(client, scope, "t1").version
    with pytest.raises(InvalidInput, match="give text or metadata"):
        client.edit(scope, "t1", version)
    for blank in ("", " \n", "<private>All of it.</private>"):
        with pytest.raises(InvalidInput, match="nothing to store"):
            client.edit(scope, "t1", version, text=blank)
    with pytest.raises(InvalidInput, match="notes/update"):
        client.edit(scope, client.add_note(scope, "Likes tea.").id, version, text="Coffee.")
    edited = client.edit(scope, "t1", version, text="postgres://app:hunter2hunter2@db/shop")
    assert "hunter2" not in edited.text
