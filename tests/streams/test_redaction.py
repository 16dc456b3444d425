import json
import random
import string

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.events import MAX_METADATA_BYTES, MAX_TEXT_BYTES, Event, parse_event
from memstream.redaction import redact_event


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "7Q" + "".join(random.Random(length).choices(alphabet, k=length - 2))


def pem(edge, label="RSA"):
    return f"-----{edge} {label} PRIVATE" + " KEY-----"


def mask(text):
    event, found = redact_event(Event(scope="s", text=text))
    return event.text, dict(found)


TOKENS = [
    ("aws_key", "AK" + "IA" + noise(16, string.ascii_uppercase)),
    ("memstream_key", "msk_" + "0a" * 4 + "_" + "3f" * 24),
    ("github_token", "gh" + "p_" + noise(36)),
    ("github_token", "github" + "_pat_" + noise(22) + "_" + noise(59)),
    ("gitlab_token", "gl" + "pat-" + noise(20)),
    ("anthropic_key", "sk-" + "ant-api03-" + noise(90)),
    ("openai_key", "sk-" + noise(48)),
    ("openai_key", "sk-" + "proj-" + noise(60) + "_" + noise(20)),
    ("stripe_key", "sk_" + "live_" + noise(24)),
    ("slack_token", "xo" + "xb-1234-5678-" + noise(24)),
    ("google_key", "AI" + "za" + noise(35)),
    ("huggingface_token", "hf" + "_" + noise(34)),
    ("package_token", "np" + "m_" + noise(36)),
    ("jwt", "ey" + "J" + noise(20) + ".ey" + "J" + noise(40) + "." + noise(43)),
    ("private_key", "\n".join([pem("BEGIN"), noise(64), noise(65), "Zg==", pem("END")])),
    ("private_key", "\n".join([pem("BEGIN", "OPENSSH"), noise(64), noise(30)])),
]
IN_CONTEXT = [
    ("password", "DB_PASSWORD={}", "swordfish"),
    ("password", "POSTGRES_PASSWORD: {}\nPORT: 5432", "swordfish"),
    ("password", "password: {}", "hunter2!"),
    ("password", '{{"user": "ann", "password": "{}"}}', 'two w0rds\\" more'),
    ("password", '"{{\\"password\\": \\"{}\\"}}"', "swordfish"),
    ("password", "connect(password='{}')", "swordfish"),
    ("password", "Server=db;Pwd={};Timeout=3", "hunter2"),
    ("password", "postgres://ann:{}@db:5432/shop", "p@ss:w0rd"),
    ("password", "redis://:{}@cache", "abc"),
    ("password", "curl -u ann:{} https://shop.test", "hunter2"),
    ("password", "mysql --password {} shop", "hunter2"),
    ("api_key", "aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
    ("api_key", "https://shop.test/?access_token={}&page=2", noise(32)),
    ("api_key", "X-Api-Key: {}", noise(32, "abcdef0123456789")),
    ("api_key", "https://shop.test/a?sv=1&sig={}", noise(44)),
    ("authorization", "Authorization: Basic {}", "YW5uOnB3ZA=="),
    ("authorization", "send Bearer {} along", noise(30)),
    ("authorization", "Cookie: {}\nHost: shop.test", "sid=" + noise(30)),
]
HARMLESS = [
    "Shed padlock code is 7731",
    "I forgot my password again. The secret: more butter.",
    "Password: required",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, order 112-9384756-1029384",
    "id 7acd37a8-2745-4b58-a8a9-46164b22ad9e call_oIHazX6yQrB8hUwl4cRilFKj",
    "a task-based-approach-to-2024-planning with sk-learn-compatible-estimators-v2",
    '{"max_tokens": 4096, "next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRw"}',
    "def login(password: str, token: Optional[str] = None): send(password=password)",
    "token = self.oauth2_client.fetch(); password = os.environ['DB']",
    "PASSWORD=${DB_PASSWORD} API_KEY=<your-key-here-123> PWD=/home/ann",
    '{"password": null, "old_password": ["a1"]}',
    "if password == expected1: pass",
    '"password": "Enter your password"',
    "http://localhost:8080/a@b and ssh://git@host:22/repo",
    f"It starts with {pem('BEGIN')} and ends with {pem('END')}.",
    "the bearer of-bad-news-and-other-things flew to ASIA",
]


@pytest.mark.parametrize(("kind", "secret"), TOKENS, ids=[kind for kind, _ in TOKENS])
def test_a_token_is_masked_in_prose_and_inside_json(kind, secret):
    assert mask(f"use {secret}, then go") == (f"use [masked:{kind}], then go", {kind: 1})
    text, _ = mask(json.dumps({"out": f"found\n{secret}"}))
    assert json.loads(text) == {"out": f"found\n[masked:{kind}]"}


@pytest.mark.parametrize(("kind", "frame", "secret"), IN_CONTEXT, ids=[c[1] for c in IN_CONTEXT])
def test_a_value_is_masked_by_what_precedes_it(kind, frame, secret):
    assert mask(frame.format(secret)) == (frame.format(f"[masked:{kind}]"), {kind: 1})


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_stays(text):
    assert mask(text) == (text, {})


def test_metadata_values_are_masked_by_shape_and_by_name():
    metadata = {
        "env": [{"db_password": "swordfish", "note": "key " + dict(TOKENS)["github_token"]}],
        "headers": {"Authorization": "Basic YW5uOnB3ZA==", "apiKey": noise(24)},
        "page_token": noise(24),
        "tokens": 12,
    }
    original = Event(scope="s", text="hi", metadata=metadata)
    event, found = redact_event(original)
    assert event.metadata == {
        "env": [{"db_password": "[masked:password]", "note": "key [masked:github_token]"}],
        "headers": {"Authorization": "[masked:authorization]", "apiKey": "[masked:api_key]"},
        "page_token": noise(24),
        "tokens": 12,
    }
    assert found.total() == 4
    assert original.metadata == metadata
    assert redact_event(event) == (event, {})


def test_an_event_at_its_limits_stays_within_them():
    secret = "redis://:abc@cache "
    metadata = {"a": secret + "x" * (MAX_METADATA_BYTES - len(secret) - 8)}
    assert len(orjson.dumps(metadata)) == MAX_METADATA_BYTES
    text = secret + "x" * (MAX_TEXT_BYTES - len(secret))
    event, found = redact_event(Event(scope="s", text=text, metadata=metadata))
    assert found == {"password": 2}
    assert "abc" not in event.text + event.metadata["a"]
    assert redact_event(parse_event(event.to_json())) == (event, {})


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "unit",
    ["eyJ-", "eyJaaaaaaaaa.", "sk-", "://a:", "token=", 'password="', "Bearer ", pem("BEGIN")],
)
def test_hostile_text_of_the_largest_size_is_finished(unit):
    # A quadratic pattern needs many minutes here.
    text, _ = mask(unit * (MAX_TEXT_BYTES // len(unit)))
    assert 0 < len(text) <= MAX_TEXT_BYTES


PIECES = [
    *(secret for _, secret in TOKENS),
    *(frame.format(secret) for _, frame, secret in IN_CONTEXT),
    *["password", "token", "Bearer ", "://", "=", ":", '"', "'", "@", " ", "\n", "\\n", "a1", "-"],
]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_masking_twice_changes_nothing(text):
    once, _ = mask(text)
    assert mask(once) == (once, {})
