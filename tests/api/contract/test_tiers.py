"""Going cold, coming back, and being forgotten, on both deployments."""

import json
import time
from itertools import islice

import pytest

from memstream import InvalidInput
from support.deployment import SHARED, eventually
from support.samples import filler


def go_cold(client, scope):
    time.sleep(1.1)
    client.tier(scope)
    assert client.stats(scope).hot == 0


def ranked(client, scope, query, **options):
    hits = client.search(scope, query, layers=["episode"], **options).hits
    return [(hit.id, round(hit.score, 4)) for hit in hits]


def test_a_cold_memory_is_found_alike_and_becomes_hot(deployment, scope):
    client = deployment.client
    texts = ["The boiler was serviced.", "Lunch is at noon.", "A heater leaks in room 4."]
    events = [{"scope": scope, "id": str(n), "text": text} for n, text in enumerate(texts)]
    deployment.send_refined(*events)
    hot = ranked(client, scope, "heating repair")
    go_cold(client, scope)
    client.send(events, wait="searchable")
    assert (client.stats(scope).cold, client.stats(scope).unrefined) == (3, 0)

    assert [hit.tier for hit in client.search(scope, "lunch", limit=1).hits] == ["cold"]
    eventually(lambda: client.stats(scope).hot == 1)
    assert client.fetch(scope, ["1"]).memories[0].tier == "hot"
    assert ranked(client, scope, "heating repair") == hot
    eventually(lambda: client.stats(scope).hot == 3)
    assert client.stats(scope).unrefined == 0


def test_a_rewrite_of_a_cold_memory_replaces_it(deployment, scope):
    client, event = deployment.client, {"scope": scope, "id": "door"}
    client.send(event | {"text": "The door is oak."})
    go_cold(client, scope)
    client.send(event | {"text": "The door is steel."}, wait="searchable")
    assert (client.stats(scope).hot, client.stats(scope).cold) == (1, 0)
    assert [hit.text for hit in client.search(scope, "oak door").hits] == ["The door is steel."]


def test_forgetting_covers_both_tiers_and_only_a_live_write_undoes_it(deployment, scope):
    client = deployment.client
    events = [{"scope": scope, "id": id_, "text": f"Shed {id_}"} for id_ in ("cold", "kept", "hot")]
    client.send(events[:2])
    go_cold(client, scope)
    client.send(events[2])
    client.forget(scope, ids=["cold", "hot"])
    client.send(events, revive=False, wait="searchable")
    assert [hit.id for hit in client.search(scope, "shed").hits] == ["kept"]
    client.send(events[0], wait="searchable")
    assert {hit.id for hit in client.search(scope, "shed").hits} == {"kept", "cold"}


@pytest.mark.parametrize(
    ("selection", "left"),
    [
        ({"session": "s1"}, "c"),
        ({"actor": "Ana"}, "b"),
        ({"metadata": {"case": 7}}, "ac"),
        ({"session": "s1", "actor": "Ana"}, "bc"),
        ({"all": True}, ""),
        ({"ids": []}, "abc"),
    ],
)
def test_forgetting_by_selection(deployment, scope, selection, left):
    events = [
        {"id": "a", "session": "s1", "actor": "Ana"},
        {"id": "b", "session": "s1", "actor": "Ben", "metadata": {"case": 7, "other": 1}},
        {"id": "c", "session": "s2", "actor": "Ana", "metadata": {"case": 8}},
    ]
    beside = f"{scope}-b"
    deployment.client.send(
        e | {"scope": name, "text": "x"} for name in (scope, beside) for e in events
    )
    deployment.client.forget(scope, **selection)
    assert "".join(m.id for m in deployment.client.fetch(scope, list("abc")).memories) == left
    eventually(lambda: deployment.client.stats(beside).hot == 3)


@pytest.mark.parametrize(
    ("name", "selection"),
    [("", {"all": True}), ("x", {}), ("x", {"metadata": {}}), ("x", {"all": True, "ids": ["a"]})],
)
def test_an_unclear_forget_is_refused(embedded, name, selection):
    with pytest.raises(InvalidInput):
        embedded.client.forget(name, **selection)


FACTS = {
    "Which instrument is Ana learning?": "I started cello lessons in the spring.",
    "Where did Ana go on holiday?": "We spent our summer break in Sardinia.",
    "What pet does Ana have?": "My tortoise turned twelve today.",
    "What does Ana's brother do?": "My brother works as a lighthouse keeper.",
    "Which language is Ana studying?": "I am slowly getting better at Finnish.",
    "What is Ana allergic to?": "Walnuts make my throat swell.",
}


def own_conversation():
    """A session for each fact, in which it stands among small talk."""
    chatter, events, questions = iter(filler(12 * len(FACTS))), [], []
    for day, (query, fact) in enumerate(FACTS.items(), 1):
        texts = [each.content.text for each in islice(chatter, 12)]
        for turn, text in enumerate([*texts[:6], fact, *texts[6:]]):
            events.append(
                {"id": f"{day}:{turn}", "session": str(day), "actor": ("Ana", "Bo")[turn % 2]}
                | {"time": f"2026-03-0{day}T10:{turn:02}:00Z", "text": text}
            )
        questions.append({"query": query, "now": "2026-04-01T00:00:00Z", "evidence": [f"{day}:6"]})
    return events, questions


def real_conversation():
    def of_one_scope(name):
        lines = (SHARED / "recall" / "locomo" / name).read_text().splitlines()
        records = list(map(json.loads, lines))
        return [record for record in records if record["scope"] == records[0]["scope"]]

    return of_one_scope("events.jsonl"), of_one_scope("questions.jsonl")[::3]


CONVERSATIONS = [("embedded", own_conversation), ("cluster", own_conversation)]
CONVERSATIONS += [("embedded", real_conversation)] * SHARED.exists()


@pytest.mark.parametrize(("deployment", "conversation"), CONVERSATIONS, indirect=["deployment"])
def test_a_conversation_sent_twice_then_moved_cold(deployment, scope, tmp_path, conversation):
    client, (events, questions) = deployment.client, conversation()
    (tmp_path / "events.json").write_text(json.dumps([e | {"scope": scope} for e in events]))
    # Notes share the ranking's statistics, so none may come between the two rounds.
    client.set_switches(scope, dreaming=False)
    for _ in range(2):
        sent = deployment.cli("send", tmp_path / "events.json", "--wait", "searchable")
        assert sent.returncode == 0, sent.stderr
    assert client.stats(scope).hot == len(events)
    eventually(lambda: not client.stats(scope).unrefined, 240, 0.5)

    def answers():
        return [ranked(client, scope, q["query"], now=q["now"]) for q in questions]

    hot = answers()
    found = [
        {id_ for id_, _ in hits} & set(q["evidence"])
        for hits, q in zip(hot, questions, strict=True)
    ]
    assert sum(map(bool, found)) > 0.75 * len(found)
    time.sleep(1.1)
    client.tier(scope)
    assert client.stats(scope).cold == len(events)
    assert answers() == hot
