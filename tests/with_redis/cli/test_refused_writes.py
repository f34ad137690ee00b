"""Backups and the other reading commands work on a Redis that refuses writes."""

import resource
import shlex
import sys
from contextlib import ExitStack

import pytest

from clawvm import ClawVM, StoreUnavailableError
from clawvm.replay.runner import replay
from tests.support.command import Command
from tests.support.redis_server import RedisServer
from tests.support.waiting import wait_until
from tests.with_redis.replay.test_replay import reading_session

READING = [
    ["export"],
    ["export", "--markdown"],
    ["verify"],
    ["sessions"],
    ["pages", "s"],
    ["log", "s"],
    ["faults"],
    ["explain", "s"],
    ["memory", "list"],
    ["memory", "list", "--session", "s"],
    ["memory", "read", "rule"],
]


def full(server, _):
    server.client().config_set("maxmemory", 1)


def short_of_replicas(server, _):
    server.client().config_set("min-replicas-to-write", 1)


def failed_dump(server, _):
    client = server.client()
    (server.folder / "dump.rdb").mkdir()
    client.config_set("save", "3600 1000000")
    client.bgsave()
    wait_until(lambda: client.info()["rdb_last_bgsave_status"] == "err", "the dump fails")


def failed_append(server, _):
    if sys.platform != "linux":
        pytest.skip("it limits another process's file size")
    server.stop()
    # With the signal ignored, a write past the limit is an error and does not kill the server.
    script = server.folder / "server.sh"
    script.write_text(f"#!/bin/sh\ntrap '' XFSZ\nexec {shlex.quote(server.binary)} \"$@\"\n")
    script.chmod(0o700)
    server.binary = str(script)
    server.start()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, 1))
    client = server.client()
    client.set("other", "x")
    wait_until(lambda: client.info()["aof_last_write_status"] == "err", "the append fails")


def replica(server, stack):
    server.client().config_set("repl-diskless-sync-delay", 0)
    other = stack.enter_context(RedisServer("--replicaof", "127.0.0.1", server.port))
    wait_until(lambda: other.client().info()["master_link_status"] == "up", "it has synced")
    return other.url


def reading_user(server, _):
    server.client().execute_command("ACL SETUSER reader on >pw %R~* +@read +@connection")
    return server.url.replace("//", "//reader:pw@")


@pytest.mark.parametrize(
    "refuse", [full, short_of_replicas, failed_dump, failed_append, replica, reading_user]
)
def test_reading_commands_give_the_same_answers(refuse):
    with RedisServer(tcp=True) as server, ExitStack() as stack:
        with ClawVM(server.url) as vm:
            vm.shared.create("rule", "Never on Fridays.", type="constraint")
            list(replay(reading_session(4), vm.session("s", user="u", budget=3000)))
        before = [Command(server.url)(*command).stdout for command in READING]
        url = refuse(server, stack) or server.url
        with ClawVM(url) as vm, pytest.raises(StoreUnavailableError):
            vm.shared.create("more", "Text.")
        assert [Command(url)(*command).stdout for command in READING] == before
        broken = {full: ["memory"], failed_dump: ["persistence"], failed_append: ["persistence"]}
        checks = Command(url).json("doctor", code=int(refuse in broken))["checks"]
        assert [c["check"] for c in checks if c["status"] == "fail"] == broken.get(refuse, [])


def test_an_empty_redis_that_refuses_writes_is_read_as_empty():
    with RedisServer("--min-replicas-to-write", 1) as server:
        assert Command(server.url).json("sessions") == []
        assert Command(server.url).json("verify")["ok"]
