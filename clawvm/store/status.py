"""Asking Redis about itself, for the probes, the metrics and `clawvm doctor`."""

from __future__ import annotations

from clawvm.core.errors import StoreUnavailableError
from clawvm.store.effects import Op
from clawvm.store.keys import MANIFEST
from clawvm.store.log import Log


def ping(log: Log, server: str | None = None) -> Op[None]:
    """Raise `StoreUnavailableError` unless Redis, or the server with this URL, answers."""
    if server is None:
        yield from log.link.send(("PING",))
    else:
        yield from log.link.send_to(server, ("PING",))


def primaries(log: Log) -> Op[list[str]]:
    """List the URLs of the servers that take writes: one, or one for each shard."""
    return log.link.primaries()


def info(log: Log, server: str, *sections: str) -> Op[dict[str, str]]:
    """Read the fields of a server's INFO."""
    text = yield from log.link.send_to(server, ("INFO", *sections))
    lines = text.decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def setting(log: Log, server: str, name: str) -> Op[str | None]:
    """Read one of a server's settings. Return None where CONFIG is denied, as it often is."""
    try:
        reply = yield from log.link.send_to(server, ("CONFIG", "GET", name))
    except StoreUnavailableError:
        return None
    return str(reply[1].decode()) if reply else None


def clock(log: Log) -> Op[tuple[float, bool]]:
    """Read Redis's time, and whether ClawVM has ever written to it."""
    (seconds, micros), has_data = yield from log.link.send(("TIME",), ("EXISTS", MANIFEST))
    return int(seconds) + int(micros) / 1e6, bool(has_data)


def earliest_due(log: Log) -> Op[float | None]:
    """Find when the first background work is or was due. Return None if there is none."""
    outboxes = [partition.outbox for partition in (yield from log.partitions())]
    firsts = yield from log.link.send(*(("ZRANGE", key, 0, 0, "WITHSCORES") for key in outboxes))
    return min((float(first[1]) for first in firsts if first), default=None)
