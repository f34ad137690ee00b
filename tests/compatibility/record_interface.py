"""Add what is new to the listing: python -m tests.compatibility.record_interface"""

import sys

from tests.compatibility.interface import facts
from tests.compatibility.interface.current import current_listing
from tests.support.redis_server import RedisServer


def record(path, current):
    released = facts.read(path)
    if broken := facts.breaks(released, current):
        sys.exit("\n".join(["Nothing was recorded, as this would break programs:", *broken]))
    facts.write(path, facts.extended(released, current))


if __name__ == "__main__":
    with RedisServer() as server:
        record(facts.RELEASED, current_listing(server.url))
