"""Some servers that speak S3 refuse the checksums that AWS' own takes."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memstream_workers.stores.cold.buckets import open_bucket


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "memstream")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "memstream-secret")


def test_no_checksum_is_sent_unasked():
    sent = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_PUT(self):
            sent.extend(name.lower() for name in self.headers)
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-length", "0")
            self.send_header("connection", "close")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        open_bucket("s3://cold", f"http://127.0.0.1:{server.server_port}").put("a/b", b"text")
    assert "authorization" in sent
    assert [name for name in sent if "checksum" in name] == []
