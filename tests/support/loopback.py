"""A server on a free loopback port, which answers from threads inside its `with` block."""

import threading
from http.server import ThreadingHTTPServer


class Loopback(ThreadingHTTPServer):
    """The handler decides the protocol. It is called with each connection's socket first."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
