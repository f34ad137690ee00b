"""A loopback relay in front of a test server, which counts traffic and can lose replies."""

import contextlib
import select
import socket

from tests.support.loopback import Loopback


class Relay(Loopback):
    """Cuts the connection in place of passing a reply on, whenever `drops_reply()` is true."""

    def __init__(self, server):
        super().__init__(self._serve)
        self.url = f"redis://127.0.0.1:{self.server_port}"
        self.drops_reply = lambda: False
        self.round_trips = self.bytes_received = 0
        self._server_socket = str(server.socket)

    def _serve(self, client, *_):
        with socket.socket(socket.AF_UNIX) as server, contextlib.suppress(ConnectionError):
            server.connect(self._server_socket)
            previous = server
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(65_536)
                if not data or (source is server and self.drops_reply()):
                    return
                self.round_trips += source is client and previous is server
                self.bytes_received += len(data) if source is server else 0
                previous = source
                (client if source is server else server).sendall(data)
