"""The base of the model endpoints that tests script."""

import threading
from http.server import ThreadingHTTPServer


class LocalEndpoint(ThreadingHTTPServer):
    """It serves on loopback, in a thread, while it is entered."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
