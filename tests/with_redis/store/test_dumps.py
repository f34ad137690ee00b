"""Scopes on their way out of Redis and back: dumps and restores in chunks."""

import pytest
import redis

from clawvm import StoreUnavailableError
from clawvm.engine.engine import SyncEngine
from clawvm.store.archive.dumps import dump_scope
from clawvm.store.archive.restore import restore_scope
from clawvm.store.keys import Scope
from tests.support.command import Command
from tests.support.histories import user
from tests.support.interruptions import KilledError, watched
from tests.support.replicas import keys_of

HISTORY = [user(f"Line {number} of zebra_4471.") for number in range(450)]


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
def engine(redis_url, namespace):
    with SyncEngine.create(redis_url, namespace) as engine:
        yield engine


@pytest.fixture
def scope(namespace):
    return Scope(namespace, "session", "s")


@pytest.fixture
def session(vm):
    session = vm.session("s", user="ann")
    for first in range(0, len(HISTORY), 2):
        session.append(HISTORY[first : first + 2])
    return session


@pytest.fixture
def dump(session, vm, engine, scope):
    """Of a session that has since been erased."""
    dump = engine.run(dump_scope(engine.log, scope))
    vm.erase_session("s")
    return dump


def restore_until(engine, dump, round_trips):
    left = iter(range(round_trips))

    def kill(_):
        if next(left, None) is None:
            raise KilledError

    try:
        return engine.run(watched(restore_scope(engine.log, dump), kill))
    except KilledError:
        return False


def test_a_killed_restore_shows_nothing_and_a_repeat_finishes_it(
    dump, session, engine, client, redis_url, namespace
):
    command, round_trips = Command(redis_url, namespace), 0
    while not restore_until(engine, dump, round_trips := round_trips + 1):
        assert session.history() == []
        assert command.json("verify")["scopes"] == 0
        assert all(client.ttl(key) > 0 for key in keys_of(client, namespace, ":session:s:*"))

    assert round_trips > 8
    assert session.history() == HISTORY
    assert command.json("verify")["problems"] == []
    lasting = [key for key in keys_of(client, namespace) if ":audit:" not in str(key)]
    assert {client.ttl(key) for key in lasting} == {-1}


def test_erasure_reaches_what_a_killed_restore_left(dump, vm, engine, client, namespace):
    restore_until(engine, dump, 6)
    assert keys_of(client, namespace, ":restoring")

    vm.erase_session("s")

    assert keys_of(client, namespace, ":session:s:*") == []


def test_a_restore_that_lost_chunks_publishes_nothing(dump, session, engine, client, namespace):
    seen = []

    def lose_the_first_chunks(effect):
        seen.append(effect)
        if len(seen) == 7:
            client.delete(*keys_of(client, namespace, ":restoring"))

    with pytest.raises(StoreUnavailableError, match="Run it again"):
        engine.run(watched(restore_scope(engine.log, dump), lose_the_first_chunks))

    assert session.history() == []


def test_a_dump_of_a_busy_scope_is_as_of_one_commit(session, engine, scope):
    def add_one(effect):
        if effect.commands[0][0] == "HMGET":
            session.append([user("More.")])

    dump = engine.run(watched(dump_scope(engine.log, scope), add_one))

    pages = dump.table().transcript.next_page - 1
    assert len(HISTORY) <= pages < len(session.history())
    assert {ref for ref in dump.texts if "/" not in ref} == {f"m{n + 1}" for n in range(pages)}


def test_a_dump_holds_nothing_that_was_erased_while_it_was_read(session, engine, scope):
    erased = []

    def erase_one(effect):
        """After the chunk that holds it was read, during each of the first reads."""
        if "m99" in effect.commands[0] and len(erased) < 4:
            erased.append(f"m{100 + len(erased)}")
            session.memory.erase(erased[-1])

    dump = engine.run(watched(dump_scope(engine.log, scope), erase_one))

    assert len(erased) == 4
    assert not any(b"zebra" in dump.texts[page] for page in erased)
