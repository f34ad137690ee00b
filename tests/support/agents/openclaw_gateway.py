"""OpenClaw's gateway as a real process, and a chat client for it."""

import json
import subprocess
import uuid
from contextlib import ExitStack

from websockets.sync.client import connect

from tests.support.redis_server import free_port
from tests.support.waiting import wait_until

_TOKEN = "dummy-gateway-token"
# It can take over two minutes to start while other suites share the cores.
_HANG = 600


class Gateway:
    """`with Gateway(desk) as gateway:` runs one with the desk's configuration."""

    def __init__(self, desk):
        self._desk, self._log, self._events = desk, desk.temporary / "gateway.log", []

    def __enter__(self):
        port = free_port()
        command = ["openclaw", "gateway", "run", "--bind", "loopback", "--port", str(port)]
        with ExitStack() as stack, self._log.open("wb") as log:
            process = subprocess.Popen(
                [*command, "--token", _TOKEN],
                env=self._desk.variables | {"NO_COLOR": "1"},
                cwd=self._desk.project,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            stack.callback(process.wait)
            stack.callback(process.terminate)
            wait_until(lambda: process.poll() is not None or self._ready(), "it is ready", _HANG)
            assert process.poll() is None, self.log
            self._socket = stack.enter_context(
                connect(f"ws://127.0.0.1:{port}", max_size=None, max_queue=None, ping_interval=None)
            )
            self._greet()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def log(self):
        return self._log.read_text()

    def say(self, chat, text):
        """Send a message or a slash command, and return the reply or the error that is shown."""
        run = uuid.uuid4().hex
        self.call("chat.send", sessionKey=f"agent:main:{chat}", message=text, idempotencyKey=run)
        while True:
            frame = self._events.pop(0) if self._events else self._receive()
            event = frame["payload"] if frame.get("event") == "chat" else {}
            if event.get("runId") == run and event["state"] in ("final", "error", "aborted"):
                blocks = event.get("message", {}).get("content", [])
                return event.get("errorMessage") or "".join(b.get("text", "") for b in blocks)

    def call(self, method, **params):
        id = uuid.uuid4().hex
        self._socket.send(json.dumps({"type": "req", "id": id, "method": method, "params": params}))
        while (frame := self._receive()).get("id") != id:
            self._events.append(frame)
        assert frame["ok"], frame
        return frame["payload"]

    def _ready(self):
        return "[gateway] ready" in self.log

    def _greet(self):
        self._receive()  # A challenge, which a client on loopback with the token need not sign.
        self.call(
            "connect",
            minProtocol=4,
            maxProtocol=4,
            client={"id": "gateway-client", "version": "1", "platform": "linux", "mode": "backend"},
            role="operator",
            scopes=["operator.admin"],
            auth={"token": _TOKEN},
        )

    def _receive(self):
        return json.loads(self._socket.recv(_HANG))
