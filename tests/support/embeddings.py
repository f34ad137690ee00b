"""A scripted embeddings endpoint on loopback, whose vectors know a few subjects."""

import contextlib
import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import Loopback

SUBJECTS = [
    {"pet", "beagle", "dog"},
    {"vehicle", "saab", "car"},
    {"allergy", "peanuts"},
    {"instrument", "cello"},
]
_OTHER_DIMENSIONS = 252


def vector(text, model):
    """Words of one subject point the same way, and each model has its own ways."""
    values = [0.0] * (len(SUBJECTS) + _OTHER_DIMENSIONS)
    words = set(re.findall(r"\w+", text.lower()))
    for index, subject in enumerate(SUBJECTS):
        values[index] = float(bool(words & subject))
    if not any(values):
        values[len(SUBJECTS) + zlib.crc32(text.encode()) % _OTHER_DIMENSIONS] = 1.0
    turn = zlib.crc32(model.encode()) % len(values)
    return values[turn:] + values[:turn]


class Embeddings(Loopback):
    """Answers at once, unless a test sets `status` or clears `open`."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.texts, self.keys = [], set()
        self.status, self.refused = 200, "\0"
        self.open = threading.Event()
        self.open.set()

    def __exit__(self, *_):
        self.open.set()
        super().__exit__()

    def variables(self, model="small"):
        return {
            "CLAWVM_EMBEDDING_URL": self.url,
            "CLAWVM_EMBEDDING_MODEL": model,
            "CLAWVM_EMBEDDING_DEADLINE": "60",
            "no_proxy": "127.0.0.1",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.texts += body["input"]
        server.keys.add(self.headers["Authorization"])
        server.open.wait()
        status = 400 if any(server.refused in text for text in body["input"]) else server.status
        data = [
            {"index": index, "embedding": vector(text, body["model"])}
            for index, text in enumerate(body["input"])
        ]
        with contextlib.suppress(ConnectionError):
            self.send_response(status if self.path == "/v1/embeddings" else 404)
            self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(json.dumps({"data": data[::-1]}).encode())

    def log_message(self, *_):
        pass
