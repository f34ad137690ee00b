"""See from outside whether a private server is running."""

import os

from clawvm.store.embedded import server_keeper
from tests.support.waiting import wait_until


def wait_until_stopped(server):
    def is_free():
        lock = server_keeper.open_lock(server.home / "redis" / server_keeper.SERVER_LOCK)
        try:
            return server_keeper.try_lock(lock, shared=True)
        finally:
            server_keeper.unlock(lock)
            os.close(lock)

    wait_until(is_free, "the server and its keeper have ended")
