import time
from unittest import mock

import pytest

from clawvm import ClawVM, WriteRejectedError
from tests.support.command import Command
from tests.support.memory import model_writes
from tests.support.redis_server import RedisServer

ASK = [{"role": "user", "content": "Which tea?"}]


@pytest.fixture
def clawvm(redis_url, namespace):
    return Command(redis_url, namespace)


def test_overwriting_a_page_needs_its_version(clawvm, vm):
    clawvm("memory", "write", "rule", "One.", "--type", "constraint")
    assert "--version 1" in clawvm("memory", "write", "rule", "Two.", code=1).stderr
    clawvm("memory", "write", "rule", "-", "--version", 1, stdin=b"[red]\x1b[2J\r\nTwo.\r\n")
    clawvm("memory", "write", "rule", "Three.", "--version", 1, code=1)
    assert clawvm("memory", "read", "rule").stdout == "[red]\\x1b[2J\nTwo.\n"
    assert clawvm.json("memory", "read", "rule")["content"] == "[red]\x1b[2J\nTwo."
    assert clawvm("memory", "list").stdout.split()[6:10] == ["rule", "2", "constraint", "hard"]


def test_an_object_page_stays_an_object(clawvm, vm):
    vm.shared.merge("profile", {"city": "Oslo"})
    clawvm("memory", "write", "profile", "Bern", "--version", 1, code=2)
    clawvm("memory", "write", "profile", '{"city": "Bern"}', "--version", 1)
    assert vm.shared.get("profile").content == {"city": "Bern"}


@pytest.mark.parametrize(
    "arguments",
    [
        "memory read absent",
        "memory list --session absent",
        "memory list --user u --session s",
        "memory write page text --type other",
        "erase idle 30",
        "import absent.md",
        "export absent/backup.jsonl",
    ],
)
def test_bad_input_exits_with_2(clawvm, arguments):
    assert clawvm(*arguments.split(), code=2).stdout == ""


def test_erasing_a_page_a_message_a_session_and_a_user(clawvm, vm):
    vm.user("u").create("notes", "Tea.")
    for name in "st":
        vm.session(name, user="u").append(ASK)
    assert clawvm.json("erase", "page", "notes", "--user", "u")["erased"]
    clawvm("erase", "page", "m1", "--session", "s")
    assert vm.session("s", user="u").history()[0]["content"] == "[erased]"
    assert [clawvm.json("erase", "session", "s")["erased"] for _ in "12"] == [True, False]
    clawvm("erase", "user", "u")
    assert clawvm.json("sessions") == []


def test_idle_sessions_go_once_their_staged_writes_are_committed():
    with RedisServer() as server, server.client() as client, ClawVM(server.url) as vm:
        clawvm = Command(server.url)
        vm.session("plain").append(ASK)
        for scope in ("user", "session"):
            with vm.session("staged", user="u").stage(scope=scope) as tx:
                tx.append("notes", "Tea.")
        assert clawvm.json("erase", "idle", "1h")["erased"] == []
        with mock.patch("time.time", return_value=time.time() + 7_200):
            client.config_set("maxmemory", 1)
            swept = clawvm.json("erase", "idle", "1h", code=1)
            assert swept == {"erased": ["plain"], "kept": ["staged"]}
            client.config_set("maxmemory", 0)
            assert clawvm.json("erase", "idle", "1h")["erased"] == ["staged"]
        assert vm.user("u").get("notes").content == "Tea."


def test_log_pages_and_explain_describe_memory(clawvm, vm):
    vm.shared.create("rule", "Be brief.", type="constraint")
    session = vm.session("s", user="u")
    with session.stage(scope="user") as tx:
        tx.append("notes", "Green tea.")
    session.assemble(ASK)
    session.memory.create("later", "Milk.")
    with pytest.raises(WriteRejectedError):
        session.memory.replace("later", "Sugar.")
    vm.user("u").erase("notes")
    log = clawvm("log", "s").stdout
    for line in ("for user memory", "create later, preference", "DESTRUCTIVE_OP: replace session:"):
        assert line in log
    pages = {row["page"]: row for row in clawvm.json("pages", "s")}
    assert (pages["shared:rule"]["pin"], pages["user:notes"]["erased"]) == ("hard", True)
    assert "(unsent)" in clawvm("pages", "s").stdout
    assert "shared:rule" in clawvm("explain", "s").stdout


def test_doctor_names_risky_settings_without_config_or_the_password():
    risky = "--appendonly no --maxmemory 64mb --maxmemory-policy allkeys-lru"
    with RedisServer(*risky.split(), tcp=True, password="hunter2") as server:
        with server.client() as client:
            client.execute_command("ACL", "SETUSER", "default", "-config")
        report = Command(server.url.replace("//", "//:hunter2@")).json("doctor", code=1)
        assert {each["check"]: each["status"] for each in report["checks"]} == {
            "connection": "ok",
            "version": "ok",
            "persistence": "warn",
            "eviction": "fail",
            "memory": "ok",
            "replicas": "ok",
            "jobs": "ok",
            "archive": "ok",
        }
        refused = Command(server.url.replace("//", "//:hunter3@"))("doctor", code=1)
        assert "hunter" not in f"{report}{refused}"


@pytest.mark.parametrize(("denied", "said"), [("config", "CONFIG is denied"), ("info", "unknown")])
def test_doctor_passes_a_server_that_denies_a_command(denied, said):
    with RedisServer() as server, server.client() as client:
        client.execute_command("ACL", "SETUSER", "default", f"-{denied}")
        assert said in Command(server.url)("doctor").stdout


def test_an_edit_is_seen_undone_archived_and_brought_back(clawvm, vm):
    memory, scope = vm.user("u"), ("--user", "u")
    memory.create("drinks", "Tea.\nVersion 9")
    memory.replace("drinks", {"drink": "gin"}, version=1)
    printed = clawvm("memory", "history", "drinks", *scope).stdout
    assert "    Tea.\n    Version 9\nVersion 2" in printed
    clawvm("memory", "revert", "drinks", "--to", 1, "--version", 1, *scope, code=1)
    assert clawvm.json("memory", "revert", "drinks", "--to", 1, *scope)["version"] == 3
    clawvm("memory", "archive", "drinks", "--version", 2, *scope, code=1)
    assert "--to 3" in clawvm("memory", "archive", "drinks", *scope).stdout
    assert memory.get("drinks") is None
    assert "already archived" in clawvm("memory", "archive", "drinks", *scope, code=2).stderr
    clawvm("memory", "revert", "drinks", "--to", 3, *scope)
    versions = clawvm.json("memory", "history", "drinks", *scope)
    assert [each["op"] for each in versions[2:]] == ["replace", "archive", "create"]
    assert versions[-1]["content"] == "Tea.\nVersion 9"
    for command in (["history"], ["archive"], ["revert", "--to", 1]):
        assert "no page 'absent'" in clawvm("memory", *command, "absent", code=2).stderr


def test_a_history_names_who_wrote_each_version(clawvm, redis_url, namespace):
    with ClawVM(redis_url, namespace, actor="oidc:eve") as eves:
        eves.user("u").create("p", "Tea.")
        model_writes(eves.session("s", user="u"), page="p", content="Gin.")
    printed = clawvm("memory", "history", "p", "--user", "u").stdout
    assert "create by oidc:eve" in printed and "append by the model" in printed
    assert clawvm.json("memory", "history", "p", "--user", "u")[0]["actor"] == "oidc:eve"
