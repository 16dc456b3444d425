import json


def test_escaped_json_is_shown_as_text_and_fetched_as_sent(embedded, scope):
    client, text = embedded.client, json.dumps({"city": "哈尔滨", "weather": "大雪"})
    event = {"scope": scope, "id": "it", "kind": "tool_result", "role": "tool", "text": text}
    client.send([event], wait="searchable")

    assert "哈尔滨" in client.search(scope, "哈尔滨 大雪").hits[0].text
    assert "哈尔滨" in client.context(scope, "哈尔滨 大雪").text
    assert client.fetch(scope, ["it"]).memories[0].text == text
