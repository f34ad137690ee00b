"""A loopback relay in front of the S3 server, which keeps an upload from ending."""

import contextlib
import re
import select
import socket
import threading
from concurrent.futures import Future
from urllib.parse import urlsplit

from tests.support.loopback import Loopback

_TIMEOUT = b"HTTP/1.1 504 Gateway Timeout\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


class SlowUploads(Loopback):
    """Holds back the last byte of the first PUT until `finish()`, even if its sender is gone.

    With `times_out`, the sender gets the 504 of an impatient gateway meanwhile.
    """

    def __init__(self, s3, *, times_out=False):
        super().__init__(self._serve)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._times_out = times_out
        endpoint = urlsplit(s3.environment["AWS_ENDPOINT"])
        self._address = endpoint.hostname, endpoint.port
        self.holding, self._finishing, self._answer = threading.Event(), threading.Event(), Future()

    def __exit__(self, *_):
        self._finishing.set()
        super().__exit__()

    def finish(self):
        """Returns the server's answer."""
        self._finishing.set()
        return self._answer.result(30)

    def _serve(self, client, *_):
        with socket.create_connection(self._address) as server, contextlib.suppress(OSError):
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(65_536)):
                    return
                if source is client and data.startswith(b"PUT ") and not self.holding.is_set():
                    self._hold(_whole_request(client, data), client, server)
                    return
                (client if source is server else server).sendall(data)

    def _hold(self, request, client, server):
        server.sendall(request[:-1])
        self.holding.set()
        if self._times_out:
            client.sendall(_TIMEOUT)
        self._finishing.wait()
        server.sendall(request[-1:])
        self._answer.set_result(server.recv(65_536))


def _whole_request(client, start):
    """The client sends its headers at once."""
    head, _, body = start.partition(b"\r\n\r\n")
    length = int(re.search(rb"(?i)content-length: (\d+)", head)[1])
    return start + client.recv(length - len(body), socket.MSG_WAITALL)
