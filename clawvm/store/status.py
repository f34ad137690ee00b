"""Asking Redis about itself, for the probes, the metrics and `clawvm doctor`."""

from __future__ import annotations

from contextlib import suppress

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


def has_data(log: Log) -> Op[bool]:
    """Say whether ClawVM has ever written to this Redis."""
    return bool((yield from log.link.send(("EXISTS", MANIFEST)))[0])


def fullness(log: Log) -> Op[float]:
    """Return the share of its maxmemory that the fullest server uses, or 0 if that is unknown."""
    shares = [0.0]
    for server in (yield from primaries(log)):
        with suppress(StoreUnavailableError):  # Some ACLs deny INFO.
            memory = yield from info(log, server, "memory")
            used = int(memory["used_memory"]) - int(memory.get("mem_not_counted_for_evict", 0))
            if most := int(memory.get("maxmemory", 0)):
                shares.append(used / most)
    return max(shares)
