"""A token and TLS to Milvus, and the AWS credential chain."""

import ipaddress
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from memstream.errors import Unavailable
from memstream_workers.app.connections import open_store
from memstream_workers.app.doctor import examine
from memstream_workers.app.settings import load_settings
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.stores.cold.buckets import open_bucket

TOKEN = "root:Sesame-4471"
ENCODED_TOKEN = "cm9vdDpTZXNhbWUtNDQ3MQ=="


def certificate(path):
    """Self-signed, for 127.0.0.1. Returns its key and itself, as PEM."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={path.stem}")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    path.write_bytes(signed.public_bytes(pem))
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private, path.read_bytes()


class Gate(grpc.GenericRpcHandler):
    """Checks the token as a Milvus server does, and passes the call on to Lite."""

    def __init__(self, lite):
        self.lite = lite

    def service(self, call):
        def forward(request, context):
            if dict(call.invocation_metadata).get("authorization") != ENCODED_TOKEN:
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "auth check failure")
            try:
                return self.lite.unary_unary(call.method)(request)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.unary_unary_rpc_method_handler(forward)


@pytest.fixture(scope="module")
def tls(stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    certificate(folder / "other.pem")
    credentials = grpc.ssl_server_credentials([certificate(folder / "ca.pem")])
    with grpc.insecure_channel(stack.milvus.removeprefix("http://")) as lite:
        server = grpc.server(ThreadPoolExecutor(2), [Gate(lite)])
        port = server.add_secure_port("127.0.0.1:0", credentials)
        server.start()
        yield SimpleNamespace(uri=f"https://127.0.0.1:{port}", folder=folder)
        server.stop(0).wait()


def settings_for(tls, token=TOKEN, ca="ca.pem"):
    return load_settings(
        data=tls.folder,
        model="none",
        milvus=tls.uri,
        milvus_prefix=f"t{uuid.uuid4().hex}",
        milvus_token=token,
        milvus_ca=tls.folder / ca,
    )


def test_milvus_is_written_and_read_with_a_token_over_tls(tls):
    hot = open_store(settings_for(tls), tls.uri).hot
    try:
        hot.put_scope_metas({"a" * 32: ScopeMetadata("tenant", "scope", hot=3)})
        assert hot.scope_metas(["a" * 32])["a" * 32].hot == 3
    finally:
        hot.milvus.close()


@pytest.mark.parametrize(
    "wrong", [{"token": "root:Guess-9"}, {"ca": "other.pem"}, {"ca": "absent"}]
)
def test_a_wrong_token_or_ca_is_refused_and_the_doctor_says_where_to_look(tls, wrong):
    found = next(each for each in examine(settings_for(tls, **wrong)) if each.part == "milvus")
    (setting,) = wrong
    assert (found.level, f"MEMSTREAM_MILVUS_{setting.upper()}" in found.message) == ("error", True)
    assert "Guess-9" not in found.message


def test_s3_credentials_come_from_a_profile_in_a_file(stack, tmp_path, monkeypatch):
    env = stack.env("minio")
    (tmp_path / "credentials").write_text(
        "[default]\naws_access_key_id = nobody\naws_secret_access_key = nothing-at-all\n"
        f"[memory]\naws_access_key_id = {env['AWS_ACCESS_KEY_ID']}\n"
        f"aws_secret_access_key = {env['AWS_SECRET_ACCESS_KEY']}\n"
    )
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "no-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", stack.minio)

    with pytest.raises(Unavailable, match="InvalidAccessKeyId"):
        open_bucket(env["MEMSTREAM_COLD"]).put("folder/name", b"kept")
    monkeypatch.setenv("AWS_PROFILE", "memory")
    bucket = open_bucket(env["MEMSTREAM_COLD"])
    bucket.put("folder/name", b"kept")
    assert bucket.get("folder/name") == b"kept"
