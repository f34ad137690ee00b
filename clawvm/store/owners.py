"""Finding the users who own sessions, without reading any session."""

from __future__ import annotations

from collections import defaultdict
from urllib.parse import unquote

from clawvm.store.effects import Op
from clawvm.store.keys import Scope, escape
from clawvm.store.log import Log


def sessions_by_owner(log: Log, namespace: str) -> Op[dict[str, set[Scope]]]:
    """Map each user who has sessions to them. No key lists the owners, so this scans."""
    owned: dict[str, set[Scope]] = defaultdict(set)
    pattern = f"clawvm:{{p*}}:{escape(namespace)}:owner:*:sessions"
    for primary in (yield from log.link.primaries()):
        cursor = None
        while cursor != b"0":
            scan = ("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 5_000, "TYPE", "set")
            cursor, found = yield from log.link.send_to(primary, scan)
            if not (names := [name.decode() for name in found]):
                continue
            members = yield from log.link.send(*(("SMEMBERS", name) for name in names))
            for name, paths in zip(names, members, strict=True):
                user = unquote(name.split(":")[-2])
                owned[user].update(Scope.from_path(path.decode()) for path in paths)
    return owned
