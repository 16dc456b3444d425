"""An embedding endpoint that answers at once, with vectors that mean nothing, or with a fault."""

import base64
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import numpy as np
import orjson

from support.serving import LocalEndpoint

_VECTORS = 4096


class InstantEndpoint(LocalEndpoint):
    """`fault` is given each request's texts. It may block, or return (status, body, headers)."""

    request_queue_size = 128

    def __init__(self, dim=64):
        super().__init__(_Handler)
        self.fault = lambda texts: None
        self.become(0, dim)

    def become(self, model, dim):
        self._table = np.random.default_rng(model).standard_normal((_VECTORS, dim), np.float32)

    def vector(self, text):
        row = self._table[zlib.crc32(text.encode()) % _VECTORS]
        return row / np.linalg.norm(row)

    def items(self, texts):
        """The last comes first, as the protocol allows."""
        rows = (self._table[zlib.crc32(text.encode()) % _VECTORS] for text in texts)
        found = [{"embedding": base64.b64encode(row).decode()} for row in rows]
        return [item | {"index": index} for index, item in enumerate(found)][::-1]

    @property
    def texts(self):
        """All that it was sent, without each request's probe."""
        return [text for request in self.requests for text in request["input"][1:]]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, orjson.JSONDecodeError):  # The client has gone.
            super().handle()

    def do_POST(self):
        request = orjson.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request | {"path": self.path, "headers": self.headers})
        texts = request["input"]
        status, body, *headers = self.server.fault(texts) or (200, self.server.items(texts))
        data = body.encode() if isinstance(body, str) else orjson.dumps({"data": body})
        self.send_response(status)
        for name, value in {"content-length": len(data), **dict(*headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
