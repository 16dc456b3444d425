import json

from memstream.tools import Tools


def test_a_timeline_feedback_and_the_turns_around_a_hit(deployment, scope):
    client = deployment.client
    texts = ["Good morning.", "Order 5120 is now RP-77.", "Noted.", "RP-77 was lost.", "Goodbye."]
    events = [{"scope": scope, "id": n, "session": "s", "text": t} for n, t in enumerate(texts)]
    client.send(events, wait="searchable")

    line = client.timeline(scope, "order 5120")
    assert [(step.id, step.via) for step in line.memories] == [
        ("1", ["5120"]),
        ("3", ["5120", "RP-77"]),
    ]
    [left] = client.timeline(scope, "order 5120", hops=0).unfollowed
    assert (left.link, left.via, left.reason, left.memories) == ("RP-77", ["5120"], "hops", 1)

    cursor = client.feedback(scope, helpful=["3"], query="order 5120").cursor
    hit = client.search(scope, "order 5120", explain=True, after=cursor).hits[1]
    assert (hit.id, hit.via) == ("3", ["5120", "RP-77"])
    assert hit.explain["feedback"] > 0

    def lines(name, **arguments):
        text = Tools(client, scope).call(name, arguments).text
        return [json.loads(line) for line in text.splitlines() if line.startswith("{")]

    [best] = lines("search_memory", query="5120", limit=1)
    assert (best["session"], best["relevance"] > 0.8) == ("s", True)
    assert [turn["text"] for turn in lines("fetch_memory", id=best["id"], around=2)] == texts[:4]
