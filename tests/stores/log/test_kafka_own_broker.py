"""Security and outages, on a broker that no other test shares."""

import asyncio
import base64
import json
import shlex
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiokafka.conn import OAuthAuthenticator
from confluent_kafka import admin as kafka

from memstream.errors import SetupError, Unavailable
from memstream.kafka import Connection, KafkaAccess
from memstream.producer import Producer
from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import Settings
from memstream_workers.app.topics import render_topics
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Applied, DeadLetter
from memstream_workers.services.changes.publishing import publish_reading
from support.logs import (
    RecordingFollower,
    RecordingSink,
    drained,
    eventually,
    kafka_settings,
    newest_letters,
    numbered,
    record,
    running,
)
from support.stack import Stack


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("secure"), secure=True) as stack:
        stack.start("kafka")
        yield stack


def token(life_s=600):
    claims = {"sub": "memstream", "iat": time.time() - 900, "exp": time.time() + life_s}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


class Issuer(BaseHTTPRequestHandler):
    """An OAuth token endpoint. Each path has tokens of its own life, or its own status."""

    def do_POST(self):
        form = self.rfile.read(int(self.headers["content-length"]))
        sent = base64.b64decode(self.headers["authorization"].removeprefix("Basic "))
        known = (sent, form) == (b"memstream:memstream-secret", b"grant_type=client_credentials")
        life_s = {"/expired": -600, "/brief": 0}.get(self.path, 600)
        self.server.asked += 1
        self.send_response(503 if self.path == "/down" else 200 if known else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token(life_s), "expires_in": life_s}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def issuer():
    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.asked, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def access(broker, listener, mechanism=None):
    """The producer's arguments. With `kafka_` in front, they are the workers' settings."""
    folder = broker.state / "kafka"
    options = {"brokers": f"127.0.0.1:{broker.ports[listener]}"}
    if listener.endswith("ssl"):
        options["ca"] = folder / "broker.crt"
    if mechanism:
        return options | {
            "sasl": mechanism,
            "username": "memstream",
            "password": "memstream-secret",
        }
    return options | {"cert": folder / "memstream.crt", "key": folder / "memstream.key"}


def settings_for(options):
    named = {f"kafka_{name}": value for name, value in options.items() if name != "brokers"}
    prefix = f"t{uuid.uuid4().hex[:10]}"
    return Settings(
        kafka=options["brokers"],
        kafka_prefix=prefix,
        kafka_partitions=2,
        kafka_replication=1,
        **named,
    )


def administer(broker, script):
    """Do what the output of `memstream topics` asks, and nothing more."""
    admin = kafka.AdminClient({"bootstrap.servers": broker.kafka})
    kinds = {"--topic": kafka.ResourceType.TOPIC, "--group": kafka.ResourceType.GROUP}
    for line in script.splitlines():
        words = shlex.split(line, comments=True)

        def given(flag, words=words):
            return [words[at + 1] for at, word in enumerate(words) if word == flag]

        if "--create" in words:
            config = dict(setting.split("=") for setting in given("--config"))
            sizes = [int(*given(flag)) for flag in ("--partitions", "--replication-factor")]
            done = admin.create_topics([kafka.NewTopic(*given("--topic"), *sizes, config=config)])
        elif "--add" in words:
            done = admin.create_acls(
                [
                    kafka.AclBinding(
                        kind,
                        name,
                        kafka.ResourcePatternType.LITERAL,
                        *given("--allow-principal"),
                        "*",
                        operation.replace("Configs", "_Configs").upper(),
                        kafka.AclPermissionType.ALLOW,
                    )
                    for flag, kind in kinds.items()
                    for name in given(flag)
                    for operation in given("--operation")
                ]
            )
        else:
            continue
        for future in done.values():
            future.result()


@pytest.mark.parametrize(
    ("listener", "mechanism"),
    [
        ("ssl", None),
        ("sasl_plaintext", "SCRAM-SHA-256"),
        ("sasl_ssl", "SCRAM-SHA-512"),
        ("sasl_ssl", "PLAIN"),
        ("sasl_ssl", "OAUTHBEARER"),
    ],
)
async def test_the_printed_topics_and_acls_are_all_it_takes(
    broker, issuer, opened, listener, mechanism
):
    options = access(broker, listener, mechanism)
    if mechanism == "OAUTHBEARER":
        options |= {"token_url": issuer.url, "sasl_extensions": {"logicalCluster": "lkc-7"}}
    settings = settings_for(options)
    with pytest.raises(SetupError, match=r"refuses to create it.*`memstream topics`"):
        await open_log(settings).start()
    producing = "--add --allow-principal User:memstream --operation Write --topic"
    administer(broker, f"{render_topics(settings)}\n{producing} {settings.events_topic}")
    await asyncio.sleep(0.5)  # A broker learns of ACLs a moment after they are acknowledged.

    log = await opened(open_log(settings))
    async with Producer(topic=settings.events_topic, **options) as producer:
        await producer.send({"scope": "kiln", "text": "over a secure line"})
    sink, follower = RecordingSink(), RecordingFollower()
    async with running(log.consume(sink)), running(log.follow(follower)):
        await drained(log)
        await eventually(lambda: follower.confirmations)
        await log.announce([Applied(0, 1, [])])
        await eventually(lambda: follower.announced)
    assert sink.texts == ["over a secure line"]
    await log.trim(await log.acked())
    await log.bury([DeadLetter("any", 0, 0, 1.0, "a test", b"")])
    assert len(await newest_letters(log, 5)) == 1
    assert (await log.share("refine"))(0)
    await publish_reading(log, "scope.exported", [kiln := Scope("default", "kiln")])
    ((_, [(_, change)]),) = (
        await log.changes.read((await log.changes.kept(kiln.key)).spans)
    ).items()
    assert b"scope.exported" in change


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"password": "not-the-password"}, "does not accept"),
        ({"ca": None, "tls": True}, "certificate verify failed"),
        ({"ca": "no-such-file.crt"}, "cannot load MEMSTREAM_KAFKA_CA"),
    ],
)
async def test_wrong_credentials_are_a_setup_error(broker, wrong, cause):
    options = access(broker, "sasl_ssl", "SCRAM-SHA-512") | wrong
    with pytest.raises(SetupError, match=cause) as refusal:
        await open_log(settings_for(options)).start()
    assert options["password"] not in str(refusal.value)
    with pytest.raises(SetupError, match=cause):
        await Producer(**options).__aenter__()


@pytest.mark.parametrize(
    ("path", "password", "error", "cause"),
    [
        ("/", "not-the-password", SetupError, "answers 401"),
        ("/expired", "memstream-secret", SetupError, "refuses the token"),
        ("/down", "memstream-secret", Unavailable, "answers 503"),
    ],
)
async def test_a_token_that_is_not_to_be_had_is_explained(
    broker, issuer, path, password, error, cause
):
    options = access(broker, "sasl_ssl", "OAUTHBEARER")
    options |= {"token_url": issuer.url + path, "password": password, "timeout_s": 2}
    with pytest.raises(error, match=cause):
        await Producer(**options).__aenter__()


def tokens(**settings):
    named = {f"kafka_{name}": value for name, value in settings.items()}
    options = Connection(KafkaAccess(kafka="127.0.0.1", kafka_sasl="OAUTHBEARER", **named)).options
    return options["sasl_oauth_token_provider"], options["security_protocol"]


@pytest.mark.parametrize(("path", "asked"), [("/", 1), ("/brief", 2)])
async def test_a_token_is_kept_only_while_it_is_young(issuer, path, asked):
    source, _ = tokens(
        token_url=issuer.url + path, username="memstream", password="memstream-secret"
    )
    before = issuer.asked
    assert await source.token() and await source.token()
    assert issuer.asked - before == asked


async def test_a_token_file_is_read_again_when_it_is_replaced(tmp_path):
    source, _ = tokens(token_file=tmp_path / "token")
    for text in ("first", "second"):
        (tmp_path / "token").write_text(f"\ufeff{text}\r\n")
        assert await source.token() == text


async def test_extensions_are_sent_with_the_token(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("ours")
    monkeypatch.setenv(
        "MEMSTREAM_KAFKA_SASL_EXTENSIONS", "logicalCluster=lkc-7, identityPoolId=a,b"
    )
    source, _ = tokens(token_file=tmp_path / "token")
    sent, _ = await OAuthAuthenticator(sasl_oauth_token_provider=source).step(None)
    assert sent == b"n,,\1auth=Bearer ours\1logicalCluster=lkc-7\1identityPoolId=a,b\1\1"


@pytest.mark.parametrize("wrong", ["lkc-7", "a=", "pool_id=7", "auth=x", {"a": "b\1c=d"}, ["a=b"]])
def test_an_extension_that_sasl_cannot_carry_is_refused(wrong):
    with pytest.raises(SetupError, match="expected name=value"):
        Producer("127.0.0.1", sasl="OAUTHBEARER", token_file="token", sasl_extensions=wrong)


def test_extensions_need_oauth():
    with pytest.raises(SetupError, match="needs the mechanism OAUTHBEARER"):
        Producer("127.0.0.1", sasl_extensions="logicalCluster=lkc-7")


async def test_msks_token_is_signed_with_the_aws_credentials(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "our-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "our-secret")
    source, protocol = tokens(aws_region="eu-west-1")
    signed = base64.urlsafe_b64decode(await source.token() + "==").decode()
    assert protocol == "SASL_SSL"
    assert all(word in signed for word in ("Connect", "our-key", "eu-west-1", "X-Amz-Signature"))


@pytest.mark.parametrize("sources", [{}, {"token_file": "token", "aws_region": "eu-west-1"}])
def test_oauth_needs_one_source_of_tokens(sources):
    with pytest.raises(SetupError, match="goes with one of"):
        Producer("127.0.0.1", sasl="OAUTHBEARER", **sources)


async def test_a_worker_without_its_groups_acl_is_told_so(broker, opened):
    settings = settings_for(access(broker, "ssl"))
    lines = render_topics(settings).splitlines()
    administer(broker, "\n".join(line for line in lines if "--group" not in line))
    await asyncio.sleep(0.5)
    log = await opened(open_log(settings))
    for job in (log.consume(RecordingSink()), log.share("refine")):
        with pytest.raises(SetupError, match="denied"):
            await job


async def test_a_producer_without_an_acl_is_told_so(broker):
    with pytest.raises(SetupError, match="denied"):
        await Producer(topic="theirs", **access(broker, "ssl")).__aenter__()


@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("pause", "resume")])
async def test_an_outage_refuses_writes_and_everything_resumes(broker, opened, fault, cure):
    settings = kafka_settings(broker, kafka_timeout="3s", kafka_session_timeout="6s")
    log = await opened(open_log(settings))
    share = await log.share("refine")
    sink, follower = RecordingSink(), RecordingFollower()
    async with (
        Producer(settings.kafka, topic=settings.events_topic, timeout_s=3) as producer,
        running(log.consume(sink)),
        running(log.follow(follower)),
    ):
        await log.append(numbered(100))
        await eventually(lambda: sink.entries)
        await asyncio.to_thread(getattr(broker, fault), "kafka")
        try:
            outcomes = await asyncio.gather(
                log.append([record("refused")]),
                producer.send({"scope": "kiln", "text": "refused"}),
                log.backlog(),
                open_log(settings).start(),
                return_exceptions=True,
            )
            confirmed = len(follower.confirmations)
            await asyncio.sleep(1)
            assert len(follower.confirmations) == confirmed
        finally:
            await asyncio.to_thread(getattr(broker, cure), "kafka")
        assert [type(outcome) for outcome in outcomes] == [Unavailable] * 4

        async def accepted():
            try:
                await log.append(numbered(100, start=100))
                return await producer.send({"scope": "kiln", "text": "200"})
            except Unavailable:
                return False

        await eventually(accepted)
        await eventually(lambda: set(sink.texts) - {"refused"} == set(map(str, range(201))))
        await drained(log)
        await log.announce([Applied(0, 1, [])])
        await eventually(lambda: follower.announced and len(follower.confirmations) > confirmed)
        await eventually(lambda: all(share(partition) for partition in range(4)))
