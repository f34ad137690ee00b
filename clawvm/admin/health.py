"""Whether a Redis is fit to hold ClawVM's data. To add a check, add a function to `CHECKS`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from clawvm.client.sync import ClawVM
from clawvm.core.errors import StoreUnavailableError
from clawvm.store import outbox

Status = Literal["ok", "warn", "fail", "unknown"]
Verdict = tuple[Status, str]

_NEARLY_FULL = 0.8
_NAMED = 10


class Result(NamedTuple):
    check: str
    status: Status
    detail: str


class _UndisclosedError(Exception):
    pass


class Server:
    """What a check may ask. If the server will not say, the check's status is `unknown`."""

    def __init__(self, vm: ClawVM) -> None:
        self.vm = vm

    def send(self, *command: str) -> Any:
        return self.vm._driver.run(self.vm._log.link.send(command))[0]

    def info(self, name: str) -> str:
        if name not in self.info_fields:
            raise _UndisclosedError(f"INFO does not give {name}")
        return self.info_fields[name]

    @cached_property
    def info_fields(self) -> dict[str, str]:
        lines = self.send("INFO").decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def setting(self, name: str) -> str | None:
        """None where CONFIG is denied, as it is on most managed services."""
        try:
            reply = self.send("CONFIG", "GET", name)
        except StoreUnavailableError:
            return None
        return str(reply[1].decode()) if reply else None


def _connection(server: Server) -> Verdict:
    try:
        server.send("PING")
    except StoreUnavailableError as error:
        return "fail", str(error)
    url = urlsplit(server.vm._log.link.url)
    return "ok", url.path if url.scheme == "unix" else url.netloc.rpartition("@")[2]


def _version(server: Server) -> Verdict:
    if valkey := server.info_fields.get("valkey_version"):
        return "ok", f"Valkey {valkey}"
    version = server.info("redis_version")
    if int(version.partition(".")[0]) < 7:
        return "fail", f"Redis {version}; ClawVM needs Redis 7 or later, or Valkey"
    return "ok", f"Redis {version}"


def _persistence(server: Server) -> Verdict:
    if server.info("aof_enabled") != "1":
        return "warn", "a crash loses all writes since the last dump, if any; set appendonly yes"
    if server.info("aof_last_write_status") != "ok":
        return "fail", "the append-only file cannot be written; check the disk"
    fsync = server.setting("appendfsync")
    if fsync == "no":
        return "warn", "append-only file, never synced; set appendfsync everysec or always"
    return "ok", f"append-only file, fsync {fsync or 'not known, as CONFIG is denied'}"


def _eviction(server: Server) -> Verdict:
    policy = server.info("maxmemory_policy")
    if policy == "noeviction":
        return "ok", policy
    if policy.startswith("volatile-"):
        return "ok", f"{policy}, which spares ClawVM's keys: none of them expires"
    status: Status = "fail" if int(server.info("maxmemory")) else "warn"
    return status, f"{policy} deletes logs at maxmemory; set maxmemory-policy noeviction"


def _memory(server: Server) -> Verdict:
    used, cap = int(server.info("used_memory")), int(server.info("maxmemory"))
    if not cap:
        return "ok", f"{used / 2**20:,.1f} MB, with no maxmemory"
    share = f"{used / 2**20:,.1f} of {cap / 2**20:,.1f} MB ({used / cap:.0%})"
    if used >= cap:
        return "fail", f"{share}: writes are refused; erase sessions or raise maxmemory"
    return ("warn", f"{share}: nearly full") if used >= _NEARLY_FULL * cap else ("ok", share)


def _jobs(server: Server) -> Verdict:
    failures = server.vm._driver.run(outbox.parked(server.vm._log))
    if not failures:
        return "ok", "none is parked"
    named = [f"session {s.id!r} in {s.namespace!r} ({f.error})" for s, f in failures.items()]
    listed = ", ".join(sorted(named)[:_NAMED]) + (", ..." if len(named) > _NAMED else "")
    return "warn", f"{len(named)} parked after {outbox.MOST_TRIES} failures: {listed}"


CHECKS: dict[str, Callable[[Server], Verdict]] = {
    "version": _version,
    "persistence": _persistence,
    "eviction": _eviction,
    "memory": _memory,
    "jobs": _jobs,
}


def check_health(vm: ClawVM) -> list[Result]:
    """It writes nothing."""
    server = Server(vm)
    results = [Result("connection", *_connection(server))]
    if results[0].status == "fail":
        return results
    for name, check in CHECKS.items():
        try:
            results.append(Result(name, *check(server)))
        except (_UndisclosedError, StoreUnavailableError) as error:
            results.append(Result(name, "unknown", str(error)))
    return results
