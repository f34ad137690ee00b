"""Whether a Redis is fit to hold ClawVM's data. To add a check, add a function to `CHECKS`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

from clawvm.core.errors import ArchiveError, StoreUnavailableError
from clawvm.engine.engine import SyncEngine
from clawvm.store import outbox, status
from clawvm.store.archive import errands
from clawvm.store.redis.address import Address

Status = Literal["ok", "warn", "fail", "unknown"]
Verdict = tuple[Status, str]

_NEARLY_FULL = 0.8
_NAMED = 10
_WORST_FIRST = ("fail", "warn", "unknown", "ok")


class Result(NamedTuple):
    check: str
    status: Status
    detail: str


class _UndisclosedError(Exception):
    pass


class Server:
    """One server, as a check sees it. If it will not answer, the check's status is `unknown`."""

    def __init__(self, engine: SyncEngine, url: str) -> None:
        self.engine, self.url = engine, url

    def greet(self) -> None:
        """Ping the server. It may refuse if its disk fails, or to a read-only user."""
        try:
            self.engine.run(status.ping(self.engine.log, self.url))
        except StoreUnavailableError as error:
            if not any(word in str(error) for word in ("MISCONF", "no permissions")):
                raise

    def info(self, name: str) -> str:
        if name not in self.info_fields:
            raise _UndisclosedError(f"INFO does not give {name}")
        return self.info_fields[name]

    @cached_property
    def info_fields(self) -> dict[str, str]:
        return self.engine.run(status.info(self.engine.log, self.url))

    def setting(self, name: str) -> str | None:
        """Read one of the server's settings, or None if it will not say."""
        return self.engine.run(status.setting(self.engine.log, self.url, name))


def _version(server: Server) -> Verdict:
    if valkey := server.info_fields.get("valkey_version"):
        return "ok", f"Valkey {valkey}"
    version = server.info("redis_version")
    if int(version.partition(".")[0]) < 7:
        return "fail", f"Redis {version}; ClawVM needs Redis 7 or later, or Valkey"
    return "ok", f"Redis {version}"


def _persistence(server: Server) -> Verdict:
    if server.info_fields.get("rdb_last_bgsave_status") == "err":
        return "fail", "the last dump could not be written; check the disk"
    if server.info("aof_enabled") != "1":
        return "warn", "a crash loses all writes since the last dump, if any; set appendonly yes"
    if server.info("aof_last_write_status") != "ok":
        return "fail", "the append-only file cannot be written; check the disk"
    fsync = server.setting("appendfsync")
    if fsync == "no":
        return "warn", "append-only file, never synced; set appendfsync always"
    return "ok", f"append-only file, fsync {fsync or 'not known, as CONFIG is denied'}"


def _eviction(server: Server) -> Verdict:
    policy = server.info("maxmemory_policy")
    if policy == "noeviction":
        return "ok", policy
    if policy.startswith("volatile-"):
        return "ok", f"{policy}, which spares logs and text: they never expire"
    level: Status = "fail" if int(server.info("maxmemory")) else "warn"
    return level, f"{policy} deletes logs at maxmemory; set maxmemory-policy noeviction"


def _memory(server: Server) -> Verdict:
    used, cap = int(server.info("used_memory")), int(server.info("maxmemory"))
    if not cap:
        return "ok", f"{used / 2**20:,.1f} MB, with no maxmemory"
    share = f"{used / 2**20:,.1f} of {cap / 2**20:,.1f} MB ({used / cap:.0%})"
    if used >= cap:
        return "fail", f"{share}: writes are refused; archive or erase sessions, or raise maxmemory"
    return ("warn", f"{share}: nearly full") if used >= _NEARLY_FULL * cap else ("ok", share)


def _jobs(server: Server) -> Verdict:
    failures = server.engine.run(outbox.parked(server.engine.log))
    if not failures:
        return "ok", "none is parked"
    named = [f"session {s.id!r} in {s.namespace!r} ({task}: {f.error})" for task, s, f in failures]
    listed = ", ".join(sorted(named)[:_NAMED]) + (", ..." if len(named) > _NAMED else "")
    return "warn", f"{len(named)} parked after {outbox.MOST_TRIES} failures: {listed}"


def _replicas(server: Server) -> Verdict:
    address = server.engine.log.link.address
    have, wanted = int(server.info("connected_slaves")), address.wait_replicas
    if have < wanted:
        return "fail", f"{have} connected, but writes wait for {wanted}"
    if have > wanted and address.kind != "server":
        return "warn", f"{have} connected, and writes wait for {wanted}: a failover can lose some"
    return "ok", f"{have} connected, and writes wait for {wanted}"


def _archive(server: Server) -> Verdict:
    run, archive = server.engine.run, server.engine.log.archive
    if not run(archive.is_in_use()):
        if archive.objects:
            return "ok", f"{archive.objects.place}, not used yet"
        return "ok", "none, so every session stays in Redis; see CLAWVM_ARCHIVE_URL"
    if not archive.objects:
        if run(errands.has_worker(server.engine.log)):
            return "ok", "reached through the workers"
        return "fail", "it is in use, but neither CLAWVM_ARCHIVE_URL nor a worker leads to it"
    try:
        return "ok", run(archive.checked()).place
    except ArchiveError as error:
        return "fail", str(error)


CHECKS: dict[str, Callable[[Server], Verdict]] = {
    "version": _version,
    "persistence": _persistence,
    "eviction": _eviction,
    "memory": _memory,
    "replicas": _replicas,
    "jobs": _jobs,
    "archive": _archive,
}


def check_health(engine: SyncEngine) -> list[Result]:
    """Run every check, writing nothing. Of a cluster's shards, each check reports the worst."""
    link = engine.log.link
    try:
        servers = [Server(engine, url) for url in engine.run(status.primaries(engine.log))]
        for server in servers:
            server.greet()
    except StoreUnavailableError as error:
        return [Result("connection", "fail", str(error))]
    with suppress(StoreUnavailableError):
        if servers[0].info_fields.get("cluster_enabled") == "1" and not link.topology.sharded:
            return [Result("connection", "fail", "it is a cluster; use redis+cluster://")]
    results = [Result("connection", "ok", link.address.place)]
    for name, check in CHECKS.items():
        verdicts = [_verdict(check, server) for server in servers]
        results.append(Result(name, *min(verdicts, key=lambda each: _WORST_FIRST.index(each[0]))))
    return results


def _verdict(check: Callable[[Server], Verdict], server: Server) -> Verdict:
    try:
        level, detail = check(server)
    except (_UndisclosedError, StoreUnavailableError) as error:
        level, detail = "unknown", str(error)
    if level != "ok" and server.engine.log.link.topology.sharded and check not in (_jobs, _archive):
        detail = f"{Address.parse(server.url).place}: {detail}"
    return level, detail
