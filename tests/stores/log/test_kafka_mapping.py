import contextlib
import json

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.errors import InvalidInput
from memstream.events import parse_event
from memstream_workers.domain.log import DeadLetter
from memstream_workers.stores.log.kafka.mapping import (
    KEY_HEADER,
    apply_mapping,
    letter_fields,
    read_event,
    read_tombstone,
)
from memstream_workers.stores.log.kafka.sources import Constant, SourceTopic

STEPS = st.sampled_from(["a", "b", "0", "1", "-1", "-9", "", "²", "-"])
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(STEPS, inner, max_size=4),
    max_leaves=8,
)
PATHS = st.lists(STEPS, max_size=3)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("turns.-1.said", "later"),
        (["turns", 0, "said"], "first"),
        (["with.dot"], "dotted"),
        ("turns.0", '{"said":"first"}'),
        (Constant(const="fixed"), "fixed"),
    ],
)
def test_rules(rule, text):
    document = {
        "user": "ada",
        "with.dot": "dotted",
        "turns": [{"said": "first"}, {"said": "later"}],
    }
    mapping = {"scope": "user", "text": rule, "session": "turns.7.absent"}
    assert apply_mapping(mapping, document) == {"scope": "ada", "text": text}


def test_named_metadata_joins_a_mapped_object_and_leaves_the_constant_alone():
    shared = Constant(const={"app": "desk"})
    mapping = {"scope": "who", "text": "who", "metadata": shared, "metadata.who": "who"}
    assert apply_mapping(mapping, {"who": "ada"})["metadata"] == {"app": "desk", "who": "ada"}
    assert shared.const == {"app": "desk"}


@settings(derandomize=True, max_examples=100, deadline=None)
@given(DOCUMENTS, PATHS, PATHS, PATHS)
def test_any_document_gives_an_event_of_the_mapped_scope_or_a_reason(document, text, whole, one):
    mapping = {"scope": Constant(const="kiln"), "text": text, "metadata": whole, "metadata.x": one}
    with contextlib.suppress(InvalidInput):
        assert parse_event(apply_mapping(mapping, document)).scope == "kiln"


def source(mapping=None, **more):
    rules = {"scope": {"const": "kiln"}, "text": "body"} | (mapping or {})
    return SourceTopic(topic="chat", mapping=rules, **more)


def read(source, document, key=None, **headers):
    return read_event(source, json.dumps(document).encode(), list(headers.items()), key)


@pytest.mark.parametrize(
    ("rule", "key", "text"),
    [
        ({"expr": "join(' ', [a, absent, b][?@])"}, None, "x ÿ"),
        ({"expr": "{first: a}"}, None, '{"first":"x"}'),
        ({"expr": "key()"}, b"007", "007"),
        ({"expr": "key()"}, b"{not json", "{not json"),
        ({"expr": "key()"}, b'"quoted"', "quoted"),
        ({"expr": "key().id"}, b'{"id": 7}', "7"),
        ({"expr": "header('via')"}, b"\xff", "web"),
        ({"expr": "a", "values": {"x": "y"}}, None, "y"),
        ({"expr": "b", "values": {"x": "y"}}, None, "ÿ"),
        ({"expr": "n", "values": {"1": "one", "true": "yes"}}, None, "one"),
        ({"expr": "absent", "values": {"null": "nothing"}}, None, "nothing"),
    ],
)
def test_expressions(rule, key, text):
    assert read(source({"text": rule}), {"a": "x", "b": "ÿ", "n": 1}, key, via=b"web").text == text


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("join(' ', [body, n])", r"join\(\) takes array-string, and met number"),
        ("abs(body)", r"abs\(\) takes number, and met string"),
        ("body > n", "does not fit"),
        ("length(body, n)", "Expected 1 argument"),
        ("key()", "key is not UTF-8"),
        ("absent", "nothing at 'absent'"),
    ],
)
def test_an_expression_that_fails_names_its_field_and_quotes_no_value(expression, cause):
    with pytest.raises(InvalidInput, match=f"^text: .*{cause}") as raised:
        read(source({"text": {"expr": expression}}), {"body": "private", "n": 1}, b"\xff")
    assert "private" not in str(raised.value)


def test_skipping_follows_jmespaths_truth_and_needs_no_mapping():
    for flag in (True, 0, "no", [0], False, None, "", [], {}):
        is_kept = jmespath.search("!flag", {"flag": flag})
        assert bool(read(source(skip="flag"), {"body": "x", "flag": flag})) == is_kept
    plain = SourceTopic(topic="chat", skip="header('type') == 'ping'")
    assert read(plain, {}, type=b"ping") is None
    assert read(plain, {"scope": "kiln", "text": "x"}).text == "x"


def test_a_condition_hides_no_damaged_record_and_no_tombstone():
    for value in (b"{not json", b"", None):
        with pytest.raises(InvalidInput):
            read_event(source(skip="type != 'message'"), value)
    assert read_event(source(tombstones="skip"), None) is None


@pytest.mark.parametrize("field", ["id", "session", "scope"])
def test_a_tombstone_names_what_its_keys_records_were_stored_under(field):
    rules = {name: {"expr": f"key().{name}"} for name in ("id", "session")}
    rules["scope"] = {"expr": "join('/', [header('shop'), key().scope])"}
    chat, key = source(rules, tombstones=f"forget_{field}"), b'{"id":1,"session":2,"scope":"ada"}'
    event = read(chat, {"body": "x"}, key, shop=b"kiln")
    named = read_tombstone(chat, [("shop", b"kiln")], key)
    assert named.to_json() == {"text": "", "scope": "kiln/ada", field: getattr(event, field)}


@pytest.mark.parametrize("key", [None, b"", b'{"other": 1}', b'{"session": ""}'])
def test_a_tombstone_that_names_no_session_never_widens_to_its_scope(key):
    chat = source({"session": {"expr": "key().session"}}, tombstones="forget_session")
    with pytest.raises(InvalidInput, match="session: the tombstone has nothing"):
        read_tombstone(chat, [], key)


@pytest.mark.parametrize(
    ("mapping", "more", "cause"),
    [
        ({"text": {"expr": "a.["}}, {}, "chat: text: "),
        ({}, {"skip": "lower(a[1:])"}, r"chat: skip: JMESPath has no function lower\(\)"),
        ({"role": {"exp": "a"}}, {}, "rule for 'role' is malformed"),
        ({}, {"skip": ""}, "chat: skip: .*empty"),
        ({"id": "id"}, {"tombstones": "forget_id"}, r"'id' that calls key\(\)"),
        ({}, {"tombstones": "forget_scope"}, r"'scope' that calls key\(\)"),
        (
            {"id": {"expr": "key()"}, "scope": "user"},
            {"tombstones": "forget_id"},
            "'scope' that is",
        ),
    ],
)
def test_a_source_that_cannot_work_is_refused_at_the_start(mapping, more, cause):
    with pytest.raises(ValueError, match=cause):
        source(mapping, **more)


def test_a_letter_whose_text_fails_still_tells_a_forget_whose_it_is():
    chat = source({"id": {"expr": "key()"}, "text": {"expr": "abs(body)"}, "session": "thread"})
    value, headers = b'{"body": "x", "thread": "t"}', [(KEY_HEADER, b"7")]
    letter = DeadLetter("chat", 0, 0, 0, "", value, "default", headers=headers)
    assert letter_fields([chat], letter) == {"scope": "kiln", "id": "7", "session": "t"}
