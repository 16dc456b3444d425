"""A local chat endpoint that answers from a script, to inject faults."""

import json
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from support.serving import LocalEndpoint


def completion(content, finish="stop", tokens=100):
    text = content if isinstance(content, str) else json.dumps(content)
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return 200, json.dumps({"choices": [choice], "usage": {"total_tokens": tokens}})


def found(*notes):
    """Each note is its text and then the numbers that it cites."""
    fields = {"kind": "fact", "subject": "", "one_value": False}
    return completion({"notes": [fields | {"text": t, "episodes": cited} for t, *cited in notes]})


def choice(finish="stop", **message):
    return 200, json.dumps({"choices": [{"message": message, "finish_reason": finish}]})


TRICKLE = 200, None
FILTERED = 400, json.dumps({"error": {"code": "content_filter", "message": "I keep be"}})


class Scripted(LocalEndpoint):
    """Each request for notes takes a step: (status, body), or a function that returns one."""

    def __init__(self):
        super().__init__(_Handler)
        self.steps = deque()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        material = json.loads(request["messages"][1]["content"])
        if "known_subjects" in material:
            self.server.requests.append(request | material | {"headers": self.headers})
            step = self.server.steps.popleft() if self.server.steps else (410, "no more script")
        else:
            said = " ".join(episode["text"] for episode in material["episodes"])
            step = completion({"title": "A talk", "summary": said})
        status, body = step() if callable(step) else step
        self.send_response(status if self.path == "/v1/chat/completions" else 404)
        self.send_header("retry-after", "0")
        self.end_headers()
        with suppress(ConnectionError):
            while body is None:
                self.wfile.write(b" ")
                time.sleep(0.02)
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
