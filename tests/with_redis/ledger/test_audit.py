"""Who wrote and erased what."""

import asyncio
import getpass
import time

import pytest

from clawvm import AsyncClawVM, ClawVM
from clawvm.core.actors import acting_as
from clawvm.core.audit import KEEP_SECONDS, MOST_RECORDS, record
from clawvm.store import audit, erasure_markers
from tests.support.command import Command
from tests.support.histories import assistant, call, user
from tests.support.ledger import records, set_limit, who
from tests.support.memory import everything_in
from tests.support.relay import Relay

ANN = "ann@example.com"


@pytest.fixture
def command(redis_url, namespace):
    return Command(redis_url, namespace)


def test_the_actor_is_the_nearest_that_is_named(vm, redis_url, namespace, monkeypatch):
    vm.shared.append("p", "By the account.")
    monkeypatch.setenv("CLAWVM_ACTOR", "cron")
    with ClawVM(redis_url, namespace) as cron:
        cron.shared.append("p", "By the variable.")

    async def bill():
        async with AsyncClawVM(redis_url, namespace, actor="billing") as billing:
            await billing.shared.append("p", "By the argument.")
            with acting_as("carol"):
                await billing.shared.append("p", "By the block.")

    asyncio.run(bill())
    actors = [actor for _, actor in who(vm)]
    assert actors == ["carol", "billing", "cron", f"os:{getpass.getuser()}"]


def test_a_staged_write_is_its_stagers_and_a_turn_has_no_record(vm, redis_url, namespace, command):
    with acting_as("stager"), vm.session("s", user=ANN).stage("user") as writes:
        writes.append("notes", "Likes tea.")
    with ClawVM(redis_url, namespace, actor="agent") as other:
        other.session("s", user=ANN).assemble([user("Hello.")])
    assert who(vm) == [("write", "stager")]
    actors = {event["event"]: event["actor"] for event in command.json("log", "s")}
    assert (actors["write_staged"], actors["turn_taken"]) == ("stager", "agent")


def test_a_rule_is_one_before_or_after_the_change(vm, command):
    with acting_as("carol"):
        vm.shared.create("refunds", "Never over 100.", type="constraint")
        vm.shared.create("other", "Anything.")
    with acting_as("dan"):
        vm.shared.replace("refunds", "Whatever.", version=1, type="preference")
        vm.shared.erase("refunds")
    assert who(vm, page="refunds") == [("erase_page", "dan"), ("rule", "dan"), ("rule", "carol")]
    shown = command("audit", "--action", "rule", "--actor", "dan", "--since", "1h").stdout
    assert "shared, replace refunds" in shown and "carol" not in shown
    assert command.json("audit", "--until", "2020-01-01")["items"] == []
    assert "Choose from rule" in command("audit", "--action", "rules", code=2).stderr
    assert "--since must be" in command("audit", "--since", "soon", code=2).stderr


def test_an_erased_user_is_found_by_an_id_that_is_stored_nowhere(store):
    vm, session = store.vm, store.vm.session(f"chat of {ANN}", user=ANN)
    with acting_as(f"oidc:{ANN}"):
        session.assemble([user("I am allergic.")])
        write = call("w", "memory_write", page="allergic", content="Allergic.", scope="user")
        session.handle_tool_calls(assistant(None, write))
    vm.session("no memory", user="bob").append([user("Hello.")])
    with store.server.client() as client, acting_as("token:privacy"):
        client.config_set("maxmemory", 1)
        session.memory.erase("m1")
        assert vm.erase_user(ANN) and vm.erase_user("bob")
        client.config_set("maxmemory", 0)

    *erasures, (action, actor) = who(vm, user=ANN)
    kinds = ("erase_user", "erase_session", "erase_message")
    assert erasures == [(kind, "token:privacy") for kind in kinds]
    assert action == "model_write" and who(vm, actor=f"oidc:{ANN}") == [(action, actor)]
    assert who(vm, user="bob")[0] == ("erase_user", "token:privacy")
    assert f"user {ANN}" in store.clawvm("audit", "--user", ANN).stdout
    stored = repr(everything_in(store.url)).lower()
    assert "example.com" not in stored and "allergic" not in stored


def test_a_busy_model_pushes_out_only_its_own_records(vm, namespace):
    vm.shared.create("rule", "Be brief.", type="constraint")
    vm.erase_user(ANN)
    most = MOST_RECORDS["model_write"]
    earlier = [record("model_write", namespace) for _ in range(most)]
    expired = record("erase_user", namespace)
    expired["id"] = f"{int((time.time() - KEEP_SECONDS - 5) * 1e6)}-00000000"
    vm.engine.run(audit.add(vm.engine.log, namespace, [*earlier, expired]))
    write = call("w", "memory_write", page="notes", content="More.")
    vm.session("s").handle_tool_calls(assistant(None, write))

    kept = records(vm, 2 * most)
    assert [each["action"] for each in kept] == ["model_write"] * most + ["erase_user", "rule"]
    assert len(records(vm, session="s")) == 1


def test_pages_of_a_listing_follow_each_other(vm, command):
    for number in range(4):
        vm.shared.create(f"p{number}", "Text.", type=("constraint", "preference")[number % 2])
        vm.shared.erase(f"p{number}")
    whole, paged, more = command.json("audit")["items"], [], []
    for _ in range(3):
        page = command.json("audit", "--limit", 3, *more)
        paged, more = paged + page["items"], ["--cursor", page["next_cursor"]]
    assert paged == whole and len(whole) == 8 and page["next_cursor"] is None
    assert "cursor must be" in command("audit", "--cursor", "x", code=2).stderr


def test_a_change_that_is_sent_twice_has_one_record(store):
    with Relay(store.server) as relay, ClawVM(relay.url, actor="a") as vm:
        vm.session("s").memory.append("p", "One.")
        for change in (
            lambda: vm.session("s").memory.append("p", "Two."),
            lambda: set_limit(vm, 9),
        ):
            drops = iter([True])
            relay.drops_reply = lambda drops=drops: next(drops, False)
            change()
    assert who(store.vm) == [("settings", "a"), ("write", "a"), ("write", "a")]


def test_a_backup_carries_the_records_and_the_markers_of_erasures(store, tmp_path):
    def markers():
        return store.engine.run(erasure_markers.dump(store.engine.log, "default"))

    store.vm.session("s", user=ANN).append([user("Hello.")])
    with acting_as("carol"):
        store.vm.shared.create("rule", "Be brief.", type="constraint")
        store.vm.erase_user(ANN)
    before, marked, whole = records(store.vm), markers(), Command(store.url, None)
    whole("backup", tmp_path.as_uri() + "/backups")
    with store.server.client() as client:
        client.flushall()
    for _ in range(2):
        whole("restore", tmp_path.as_uri() + "/backups")
    with store.new_client() as vm:
        after = records(vm)
    assert [each["action"] for each in after[:3]] == ["restore", "restore", "import"]
    assert after[3:] == before
    assert markers() == marked != {}


def test_an_imported_transcript_is_on_record_and_the_log_shows_by_whom(vm, command, tmp_path):
    (tmp_path / "chat.json").write_text('[{"role": "user", "content": "Hello."}]')
    with acting_as("carol"):
        for _ in range(2):
            command("import", tmp_path / "chat.json", "--session", "s")
    assert who(vm, session="s") == [("import", "carol")]
    assert "carol" in command("log", "s").stdout
