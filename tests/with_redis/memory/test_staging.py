"""Staged writes are durable at once, and committed exactly once at the next boundary."""

import itertools
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from clawvm import StoreUnavailableError, WriteRejectedError
from tests.support.histories import exchange, opening
from tests.support.memory import contents_of, everything_in, first_request
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.replicas import replica

STAGE_AND_DIE = """
import os, signal, sys
from clawvm import ClawVM
with ClawVM(*sys.argv[1:]).session("s", user="u1").stage("user") as tx:
    tx.append("notes", "Moved house.")
os.kill(os.getpid(), signal.SIGKILL)
"""


def stage_note(vm, text="Moved house.", scope="user", **options):
    session = vm.session("s", user="u1")
    with session.stage(scope, **options) as tx:
        tx.append("notes", text)
    return session


@pytest.mark.parametrize("boundary", ["compact", "reset", "close", "assemble"])
@pytest.mark.parametrize("scope", ["session", "user", "shared"])
def test_each_boundary_commits_a_stage_once(vm, redis_url, namespace, boundary, scope):
    session = stage_note(vm, scope=scope)
    with replica(redis_url, namespace) as other:
        theirs = other.session("s", user="u1")
        memory = {"session": theirs.memory, "user": other.user("u1"), "shared": other.shared}[scope]
        assert memory.get("notes") is None
        getattr(session, boundary)(*[opening()] * (boundary == "assemble"))
        assert contents_of(memory) == {"notes": "Moved house."}
        assert first_request(theirs).count("Moved house.") == 1
        assert memory.get("notes").version == 1


def test_a_killed_process_leaves_its_stage_to_whoever_comes_next(vm, redis_url, namespace):
    died = subprocess.run([sys.executable, "-c", STAGE_AND_DIE, redis_url, namespace])
    assert died.returncode == -signal.SIGKILL

    def take_over(_):
        with replica(redis_url, namespace) as other:
            return first_request(other.session("s", user="u1"))

    with ThreadPoolExecutor(6) as pool:
        assert [each.count("Moved house.") for each in pool.map(take_over, range(6))] == [1] * 6
    assert contents_of(vm.user("u1")) == {"notes": "Moved house."}


def test_a_boundary_cut_off_after_any_reply_still_commits_once():
    with RedisServer() as server, Relay(server) as relay:
        for replies in itertools.count():
            relay.drops_reply = lambda: False
            with replica(relay.url, f"n{replies}", timeout=0.3) as vm:
                session, passed = stage_note(vm), iter([False] * replies)
                relay.drops_reply = lambda passed=passed: next(passed, True)
                try:
                    session.close()
                    break
                except StoreUnavailableError:
                    pass
            with replica(server.url, f"n{replies}") as other:
                assert not other.session("s", user="u1").assemble(opening()).rejected
                assert contents_of(other.user("u1")) == {"notes": "Moved house."}
    assert replies >= 2


def test_stages_commit_in_order_and_once_for_each_key(vm):
    stage_note(vm, "one", key="k")
    stage_note(vm, "two")
    stage_note(vm, "one", key="k").close()
    stage_note(vm, "one", key="k").close()
    assert contents_of(vm.user("u1")) == {"notes": "one\ntwo"}


def test_a_stage_that_lost_a_race_is_reported_once_and_changes_nothing(vm):
    memory, session = vm.user("u1"), vm.session("s", user="u1")
    memory.create("notes", "first")
    with session.stage("user") as tx:
        tx.append("other", "x")
        tx.replace("notes", "mine", version=1)
    memory.append("notes", "theirs")
    session.compact()

    prompt = session.assemble(opening())
    (rejected,) = prompt.rejected
    assert (rejected.code, rejected.page, rejected.index) == ("VERSION_CONFLICT", "notes", 1)
    assert contents_of(memory) == {"notes": "first\ntheirs"}
    assert not session.assemble(opening() + exchange(1)).rejected
    assert session.prompt_at(prompt.turn).rejected == prompt.rejected


def test_the_quota_is_checked_at_commit(redis_url, namespace):
    with replica(redis_url, namespace, pin_quota=20) as vm:
        session = vm.session("s")
        with session.stage() as tx:
            tx.create("rule", "word " * 50, type="constraint")
        assert [each.code for each in session.assemble(opening()).rejected] == ["QUOTA_EXCEEDED"]


@pytest.mark.parametrize(
    ("scope", "content", "sources", "code"),
    [
        ("session", 7, [], "SCHEMA_INVALID"),
        ("user", "x", [], "SCOPE_DENIED"),
        ("session", "x", ["m9"], "PROVENANCE_MISSING"),
        ("shared", "refused", [], "POLICY_DENIED"),
    ],
)
def test_other_checks_raise_when_staging(redis_url, namespace, scope, content, sources, code):
    with replica(redis_url, namespace, validators=[lambda w: w.content != "refused"]) as vm:
        session = vm.session("without-a-user")
        with pytest.raises(WriteRejectedError) as refused, session.stage(scope) as tx:
            tx.append("notes", content, sources=sources)
        assert refused.value.code == code
        assert [each.code for each in session.assemble(opening()).rejected] == [code]
        assert vm.shared.list() == session.memory.list() == []


@pytest.mark.parametrize("scope", ["session", "user"])
def test_a_stage_does_not_bring_back_a_page_erased_after_it(vm, redis_url, namespace, scope):
    session = stage_note(vm, "stagedsecret", scope)
    memory = session.memory if scope == "session" else vm.user("u1")
    memory.erase("notes")
    assert [each.code for each in session.assemble(opening()).rejected] == ["ERASED"]
    assert "stagedsecret" not in repr(everything_in(redis_url, f"*{namespace}*"))
    stage_note(vm, "afterwards", scope).close()
    assert contents_of(memory) == {"notes": "afterwards"}


def test_a_stage_commits_once_even_if_it_is_settled_after_its_receipt_has_ended():
    with RedisServer() as server, Relay(server) as relay, server.client() as admin:
        with replica(relay.url, "n", timeout=0.3) as vm:
            session = stage_note(vm)
            relay.drops_reply = lambda: bool(admin.keys("*:user:u1:receipts"))
            with pytest.raises(StoreUnavailableError):
                session.close()
        assert "stage_settled" not in repr(everything_in(server.url))
        assert admin.delete(*admin.keys("*:receipt*")) == 2
        with replica(server.url, "n") as other:
            other.session("s", user="u1").close()
            assert contents_of(other.user("u1")) == {"notes": "Moved house."}


def test_settled_stages_leave_no_lasting_receipts_or_guards(vm, redis_url, namespace):
    with redis.Redis.from_url(redis_url) as client:

        def entries_after_stages():
            for _ in range(5):
                stage_note(vm).close()
            for key in client.keys(f"*{namespace}*:receipt-expiry"):  # A week passes.
                client.zadd(key, dict.fromkeys(client.zrange(key, 0, -1), 1))
            stage_note(vm).close()
            kinds = ("receipts", "guards")
            return [sum(map(client.hlen, client.keys(f"*{namespace}*:{kind}"))) for kind in kinds]

        assert entries_after_stages() == entries_after_stages()
