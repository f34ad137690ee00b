"""The stream is the only source of truth, holds no text, and is never misread."""

import json

import pytest
import redis

from clawvm import BudgetError, StoreUnavailableError
from clawvm.store.embedded.private_server import PrivateServer
from tests.support.contract import assert_contract, text_of
from tests.support.histories import (
    agent_history,
    assistant,
    call,
    opening,
    play,
    read_page,
    read_text,
    result,
    step,
    system,
    text,
    tool,
    user,
)
from tests.support.private_server import wait_until_stopped
from tests.support.redis_server import RedisServer
from tests.support.replicas import keys_of, replica


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


def add_entry(client, namespace, **body):
    """Write to the session's stream as a later version of the library might."""
    (log,) = keys_of(client, namespace, ":session:s:log")
    commit = {"v": 1, "at": 0, "writer": "a later version", "events": []} | body
    client.xadd(log, {"id": "0123456789abcdef", "commit": json.dumps(commit)}, id="0-*")


def test_no_stream_entry_holds_user_text(vm, client, namespace):
    long = "PRIVATE words\n" * 2_000
    marked = text("PRIVATE") | {"cache_control": {"type": "ephemeral"}}
    history = [system("PRIVATE"), user([marked]) | {"name": "PRIVATE"}]
    for number in range(6):
        history += [assistant("PRIVATE", call("a", PRIVATE=long[:3_000])), result("a", long)]
        history += [result("nobody", "PRIVATE"), system(f"PRIVATE {number}"), user("PRIVATE")]
    session = vm.session("s", budget=3_000)
    play(session, history, 3_000, [tool(description="PRIVATE")])
    session.append([*read_page(session, "m3"), *read_page(session, "PRIVATE")], key="PRIVATE")
    session.assemble()
    session.compact()
    with pytest.raises(BudgetError):
        session.assemble([*history[:5], user(long)])
    session.reset()
    session.close()

    streams = [key for key in keys_of(client, namespace) if client.type(key) == b"stream"]
    entries = [entry for key in streams for entry in client.xrange(key)]
    assert len(entries) > 10
    assert "PRIVATE" not in repr(entries)


def test_stream_ids_are_gapless(vm, client, namespace):
    play(vm.session("s", budget=3_000), agent_history(10), 3_000)

    (log,) = keys_of(client, namespace, ":session:s:log")
    assert [id_.decode() for id_, _ in client.xrange(log)] == [f"0-{n}" for n in range(1, 12)]


def test_opening_and_reading_a_session_writes_nothing(vm, client, namespace):
    assert vm.session("s", budget=3_000).history() == []

    assert keys_of(client, namespace) == []


@pytest.mark.parametrize(
    "entry",
    [{"events": [{"event": "invented_later"}]}, {"v": 999}, {"events": [{"event": "branched"}]}],
    ids=["unknown event", "newer version", "damaged event"],
)
def test_an_entry_that_cannot_be_read_is_an_error(vm, client, redis_url, namespace, entry):
    vm.session("s", budget=3_000).assemble(opening())
    add_entry(client, namespace, **entry)

    with replica(redis_url, namespace) as cold:
        for reader in (vm, vm, cold):
            session = reader.session("s", budget=3_000)
            with pytest.raises(StoreUnavailableError) as caught:
                session.assemble(agent_history(1))
            assert caught.value.code == "STORE_FORMAT"
            with pytest.raises(StoreUnavailableError):
                session.history()


def test_an_unknown_optional_event_is_passed_over(vm, client, namespace):
    session = vm.session("s", budget=3_000)
    session.assemble(opening())
    add_entry(client, namespace, events=[{"event": "invented_later", "optional": True}])

    assert session.assemble(agent_history(1)).messages == agent_history(1)


@pytest.mark.parametrize("manifest", ['{"format": 999, "partitions": 64}', "damaged"])
def test_a_manifest_that_cannot_be_read_is_an_error(manifest):
    with RedisServer() as server, server.client() as client, replica(server.url, "n") as vm:
        client.set("clawvm:manifest", manifest)

        with pytest.raises(StoreUnavailableError) as caught:
            vm.session("s", budget=3_000).assemble(opening())

        assert caught.value.code == "STORE_FORMAT"
        assert client.keys() == [b"clawvm:manifest"]


def test_a_client_notices_that_its_log_was_replaced(vm, client, redis_url, namespace):
    session = vm.session("s", budget=3_000)
    play(session, agent_history(3), 3_000)
    client.delete(*keys_of(client, namespace))
    other_history = [user("Another conversation."), *agent_history(3, tokens=50)[2:]]
    with replica(redis_url, namespace) as other:
        play(other.session("s", budget=3_000), other_history, 3_000)

    assert session.assemble().messages == session.history() == other_history


def test_a_client_carries_on_after_a_restore_from_backup(vm, client, redis_url, namespace):
    session, history = vm.session("s", budget=3_000), agent_history(20)
    play(session, history[:10], 3_000)
    backup = {key: client.dump(key) for key in keys_of(client, namespace)}
    session.assemble(history)
    for key, value in backup.items():
        client.restore(key, 0, value, replace=True)

    history += step(20)
    assert_contract(session.assemble(history), history, 3_000)

    with replica(redis_url, namespace) as other:
        assert other.session("s", budget=3_000).history() == history


def test_a_pointer_is_read_after_the_private_server_restarts():
    history = agent_history(30)
    with replica(None, "n") as vm:
        prompt = vm.session("s", budget=1_500).assemble(history)
    assert history[3] not in prompt.messages
    wait_until_stopped(PrivateServer())

    with replica(None, "n") as vm:
        assert text_of(history[3]) in read_text(vm.session("s", budget=1_500), "m3")
