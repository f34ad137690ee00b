"""Snapshots save time and change nothing else."""

import pytest
import redis

from clawvm import ClawVM
from tests.support.contract import assert_same_request, text_of
from tests.support.histories import (
    assistant,
    call,
    exchange,
    opening,
    read_text,
    result,
    step,
    system,
    user,
)
from tests.support.replicas import keys_of, replica

BUDGET = 2_500
DAMAGE = {
    "intact": lambda stored: stored,
    "deleted": lambda stored: None,
    "garbage": lambda stored: b"\xff\x00 not a snapshot",
    "cut short": lambda stored: stored[: len(stored) // 2],
    "one digit changed": lambda stored: stored.replace(b"[[1,", b"[[3,"),
}


@pytest.fixture(scope="module")
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture(scope="module")
def recording(redis_url, client):
    """A long session's history and prompts, and a backup of its keys."""
    history, prompts = opening(), {}
    with replica(redis_url, "long-session") as vm:
        session = vm.session("s", budget=BUDGET)
        session.append(history)
        for number in range(420):
            new = step(number, 20) if number % 4 else exchange(number, 20)
            if number == 5:
                rule = system("Answer in Norwegian.")
                new = [assistant(None, call("a")), rule, result("a", "Done.")]
            history += new
            session.append(new)
            if number % 20 == 0:
                prompt = session.assemble()
                prompts[prompt.turn] = prompt
    return history, prompts, {key: client.dump(key) for key in keys_of(client, "long-session")}


@pytest.fixture
def reopen(redis_url, client, recording):
    """Restores the recorded session, treats its snapshot, and opens it in a new client."""
    opened = []

    def reopen(damage):
        for key, value in recording[2].items():
            client.restore(key, 0, value, replace=True)
        (key,) = keys_of(client, "long-session", ":snapshot")
        stored = client.getdel(key)
        treated = DAMAGE[damage](stored)
        assert (treated == stored) == (damage == "intact")
        if treated:
            client.set(key, treated)
        opened.append(ClawVM(redis_url, namespace="long-session"))
        return opened[-1].session("s", budget=BUDGET)

    yield reopen
    for vm in opened:
        vm.close()


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_past_is_the_same(recording, reopen, damage):
    history, prompts, _ = recording
    session = reopen(damage)

    assert session.history() == history
    assert text_of(history[5]) in read_text(session, "m5")
    for turn, prompt in prompts.items():
        assert_same_request(session.prompt_at(turn), prompt)


def compact(session, history):
    session.compact()
    return session.assemble(history)


NEXT_TURNS = {
    "grow": lambda session, history: session.assemble([*history, user("And then?")]),
    "compact": compact,
    "edit an early message": lambda session, history: session.assemble(history[:40]),
}


@pytest.mark.parametrize("next_turn", NEXT_TURNS)
def test_the_next_turn_is_the_same(recording, reopen, next_turn):
    expected = NEXT_TURNS[next_turn](reopen("deleted"), recording[0])

    assert_same_request(NEXT_TURNS[next_turn](reopen("intact"), recording[0]), expected)


def test_a_long_session_opens_without_reading_its_whole_stream(client, reopen):
    session = reopen("intact")
    (log,) = keys_of(client, "long-session", ":session:s:log")
    # A reader that reached this far back would find no session.
    client.xtrim(log, maxlen=client.xlen(log) // 3, approximate=False)

    session.append([user("And then?")])
    prompt = session.assemble()

    expected = reopen("deleted")
    expected.append([user("And then?")])
    assert_same_request(prompt, expected.assemble())
