import itertools
import json
import os
import re
import subprocess
import sys
from functools import partial

import pytest
import redis

from clawvm import ClawVM
from clawvm.replay.runner import replay
from clawvm.store import snapshots
from clawvm.store.keys import PARTITIONS, Keys, Scope
from tests.support.command import Command
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.with_redis.replay.test_replay import reading_session

USER = "ü:{1}"


@pytest.fixture
def clawvm(redis_url, namespace):
    return Command(redis_url, namespace)


@pytest.fixture
def file(clawvm, vm, tmp_path):
    vm.shared.create("rule", "Never on Fridays.", type="constraint")
    memory = vm.user(USER)
    memory.merge("profile", {"big": 2**70, "odd": "\ud800 日本"})
    memory.create("secret", "Hidden.")
    for number in range(105):
        with memory.transaction(key=f"k{number}") as tx:
            tx.append("notes", f"Note {number}.")
    session = vm.session("s", user=USER, budget=3000)
    list(replay(reading_session(12), session))
    memory.erase("secret")
    session.memory.erase("m2")
    with session.stage(scope="user") as tx:
        tx.append("notes", "Staged.")
    clawvm("export", tmp_path / "backup.jsonl")
    return tmp_path / "backup.jsonl"


def everything(vm):
    session = vm.session("s", user=USER)
    pages = [
        page for name in ("notes", "profile", "secret") for page in vm.user(USER).history(name)
    ]
    pages += vm.shared.list()
    prompts = [session.prompt_at(turn) for turn in range(1, 13)]
    return [(page, page.content) for page in pages], session.history(), prompts


def test_an_empty_redis_gets_the_same_pages_histories_and_prompts(file, vm):
    with RedisServer() as server, ClawVM(server.url, "copy") as copy:
        clawvm = Command(server.url, "copy")
        clawvm("import", file)
        assert clawvm.json("verify")["scopes"] == 3
        assert everything(copy) == everything(vm)
        assert clawvm("export").stdout.splitlines()[1:] == file.read_text().splitlines()[1:]
        with copy.user(USER).transaction(key="k0") as tx:
            tx.append("notes", "Note 0.")
        copy.session("s", user=USER).close()
        assert copy.user(USER).get("notes").content.endswith("Note 104.\nStaged.")
        assert [scope["created"] for scope in clawvm.json("import", file)["scopes"]] == [False] * 3
        copy.erase_user(USER)
        assert clawvm.json("verify")["scopes"] == 1


def test_a_damaged_file_or_a_taken_scope_writes_nothing(file, redis_url, namespace):
    clawvm, lines = Command(redis_url, f"{namespace}-2"), file.read_text().splitlines(True)
    newer = lines[0].replace('"version":1', '"version":2')
    bad = file.with_name("bad.jsonl")
    for each in (lines[:-1], lines[:3] + lines[4:], lines * 2, [newer, *lines[1:]], [], ["[1]"]):
        bad.write_text("".join(each))
        assert "bad.jsonl, line" in clawvm("import", bad, code=2).stderr
    clawvm("memory", "write", "other", "Data.", "--user", USER)
    assert USER in clawvm("import", file, code=1).stderr
    assert clawvm.json("verify")["scopes"] == 1


def test_a_stage_committed_during_an_export_is_restored_once(tmp_path):
    with RedisServer() as server, Relay(server) as relay:
        for reply in itertools.count(1):
            namespace, file, replies = f"n{reply}", tmp_path / f"{reply}.jsonl", itertools.count(1)
            with ClawVM(server.url, namespace) as vm:
                vm.user(USER).create("notes", "Stored.")
                session = vm.session("s", user=USER)
                with session.stage("user") as tx:
                    tx.append("notes", "Staged.")
                relay.drops_reply = partial(close_at, reply, replies, session)
                Command(relay.url, namespace)("export", file)
            Command(server.url, f"{namespace}-copy")("import", file)
            with ClawVM(server.url, f"{namespace}-copy") as copy:
                copy.session("s", user=USER).close()
                assert copy.user(USER).get("notes").content.count("Staged.") == 1
            if next(replies) <= reply:  # The export was over before that reply.
                break
    assert reply > 3


def close_at(reply, replies, session):
    """Commit the session's stage while that reply is on its way, and lose no reply."""
    if next(replies) == reply:
        session.close()
    return False


def test_a_full_redis_can_be_exported_and_verified(file):
    with RedisServer() as server, server.client() as client:
        clawvm = Command(server.url)
        clawvm("import", file)
        client.config_set("maxmemory", 1)
        assert json.loads(clawvm("export").stdout.splitlines()[-1])["scopes"] == 3
        assert clawvm.json("verify")["ok"]
        assert "writes are refused" in clawvm("doctor", code=1).stdout


def test_markdown_keeps_stored_text_inside_code(clawvm, file, vm):
    vm.shared.create("odd", "```\n# Heading \x1b[2J")
    text = clawvm("export", "--markdown").stdout
    assert "````text\n```\n# Heading \\x1b[2J\n````" in text
    assert ("Note 104." in text, "**user** (m1)" in text, "Hidden." in text) == (True, True, False)


def test_verify_catches_planted_damage(clawvm, file, redis_url, namespace):
    user = Keys(Scope(namespace, "user", USER), PARTITIONS)
    session = Keys(Scope(namespace, "session", "s"), PARTITIONS)
    with redis.Redis.from_url(redis_url) as client:
        table = snapshots.load(client.get(user.snapshot))
        rendering = next(ref for ref in client.hkeys(session.text) if re.search(rb"/~\d", ref))
        erased = table.memory.rows["secret"].head.ref
        note = table.memory.rows["notes"].head.ref
        del table.memory.rows["profile"]
        owned = session.partition.sessions_of(namespace, USER)
        for code, command, key, *arguments in [
            ("SNAPSHOT_MISMATCH", "SET", user.snapshot, snapshots.dump(table)),
            ("LOG_GAP", "XDEL", user.log, "0-7"),
            ("LOG_GAP", "XDEL", user.log, f"0-{client.xlen(user.log)}"),
            ("LOG_GAP", "DEL", session.log),
            ("LOG_UNREADABLE", "XADD", user.log, "0-*", "id", "x", "commit", "{"),
            ("TEXT_MISSING", "HDEL", user.text, note),
            ("TEXT_MISSING", "HDEL", session.text, "m3"),
            ("TEXT_MISSING", "HDEL", session.text, rendering),
            ("TEXT_UNREADABLE", "HSET", session.text, "m3", "{"),
            ("TEXT_NOT_ERASED", "HSET", user.text, erased, '"Hidden."'),
            ("UNLISTED", "SREM", owned, session.path),
            ("UNLISTED", "ZREM", user.partition.scopes(namespace), user.path),
        ]:
            intact = client.dump(key)
            client.execute_command(command, key, *arguments)
            assert code in [each["code"] for each in clawvm.json("verify", code=1)["problems"]]
            client.restore(key, 0, intact, replace=True)
    assert "no problems" in clawvm("verify").stdout


@pytest.mark.parametrize(
    "command", [["export", "--markdown"], ["export", "--user", "ann"], ["memory", "read", "city"]]
)
def test_piped_text_is_utf_8_in_any_locale(vm, redis_url, namespace, command):
    vm.shared.create("city", "Tromsø, 東京")
    vm.user("ann").create("city", "Tromsø, 東京")
    command = [sys.executable, "-m", "clawvm", *command, "--url", redis_url]
    variables = os.environ | {"PYTHONIOENCODING": "ascii", "CLAWVM_NAMESPACE": namespace}
    assert "Tromsø, 東京".encode() in subprocess.check_output(command, env=variables)
