"""A scripted model for workers, on loopback."""

import contextlib
import json
import queue
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import Loopback


class Endpoint(Loopback):
    """Holds each request until the test replies."""

    def __init__(self):
        super().__init__(Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.replies = queue.Queue(), queue.Queue()

    def asked(self):
        return self.requests.get(timeout=60)

    def reply(self, content, finish_reason="stop"):
        choice = {"message": {"content": content}, "finish_reason": finish_reason}
        self.replies.put((200, {"choices": [choice]}))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.put((self.path, self.headers["Authorization"], body))
        status, reply = self.server.replies.get()
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
