"""Model-written summaries, from a real worker and a scripted endpoint on loopback."""

import pytest

from tests.support.command import Command
from tests.support.contract import shown
from tests.support.histories import exchange, user, words
from tests.support.memory import keys_holding
from tests.support.redis_server import RedisServer
from tests.support.task_sessions import (
    BUDGET,
    after_repack,
    assert_verifies,
    client_of,
    overflowing,
    pages_with,
    report,
    times_logged,
)
from tests.support.worker_model import Endpoint
from tests.support.workers import Worker, catch_up

LABEL = "(summary by a model)"


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def server(endpoint):
    options = "--summary-url", endpoint.url, "--summary-model", "small", "--lease", "20s"
    with RedisServer() as server, Worker(server.url, *options, CLAWVM_SUMMARY_KEY="test-key"):
        yield server


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client
        catch_up(client)


@pytest.fixture
def vm(server, namespace):
    with client_of(server, namespace) as vm:
        yield vm


@pytest.fixture
def word(namespace):
    return f"zebra_{namespace[-12:]}"


@pytest.fixture
def history(word):
    return report(word, tool="run")


@pytest.fixture
def session(vm, endpoint, history, word):
    """The worker has asked for a summary of its page m3, and is waiting for it."""
    session = vm.session("s", budget=BUDGET)
    session.assemble(history)
    path, authorization, body = endpoint.asked()
    assert (path, authorization) == ("/v1/chat/completions", "Bearer test-key")
    assert body["model"] == "small"
    assert word in body["messages"][-1]["content"]
    return session


def test_a_slow_summary_waits_for_a_repack_and_loses_no_message(
    session, endpoint, server, client, history, word, namespace
):
    history += exchange(1, tokens=20)
    before = session.assemble(history)
    endpoint.reply(f"All is well with {word}.")
    catch_up(client)
    assert session.history() == history
    assert session.assemble(history).messages == before.messages
    text = after_repack(session, history)
    assert f"{LABEL} All is well with {word}." in text
    assert "question 1?" in text
    assert_verifies(server, namespace)
    session.memory.erase("m3")
    assert keys_holding(server.url, word) == []


def test_a_slow_summariser_holds_up_no_other_task(session, vm, endpoint, client, namespace):
    other = vm.session("other", budget=BUDGET)
    for number in range(60):
        other.append([user(f"Line {number}.")])
    other.assemble([user(words(2_200))])

    catch_up(client, ["outbox", "notes", "snapshot"])

    assert pages_with("notes", client, namespace, "other")
    assert times_logged("snapshot_taken", client, namespace, "other")
    endpoint.reply("All is well.")  # To the request that has been waiting all along.
    catch_up(client)
    assert pages_with("summary", client, namespace) == {"m3"}


def test_a_failing_summariser_is_parked_alone(
    session, vm, endpoint, server, client, history, namespace
):
    endpoint.replies.put((503, {}))
    for number in range(4):
        history += exchange(number, tokens=20)
        session.assemble(history)
        endpoint.asked()
        endpoint.replies.put((503, {}))
    catch_up(client)
    session.assemble(history + exchange(9, tokens=20))
    catch_up(client)

    report = " ".join(Command(server.url)("doctor").stdout.split())
    assert "1 parked" in report and "(summaries: EndpointError)" in report
    assert f"m{len(history) + 1}" in pages_with("notes", client, namespace)
    vm.erase_session("s")
    assert keys_holding(server.url, f"{namespace}:session:s") == []


def test_a_passing_server_error_is_retried(session, endpoint, client, namespace):
    endpoint.replies.put((502, {}))
    endpoint.asked()
    endpoint.reply("All is well.")
    catch_up(client)
    assert pages_with("summary", client, namespace) == {"m3"}


def test_a_summary_that_ends_after_a_reset_stays_hidden(session, endpoint, client, history, word):
    session.reset()
    endpoint.reply(f"All is well with {word}.")
    catch_up(client)
    assert word not in after_repack(session, history + exchange(1))


@pytest.mark.parametrize("erased", ["page", "session", "session, whose id is used again"])
def test_a_summary_that_ends_after_an_erasure_is_dropped(
    session, vm, endpoint, server, client, word, erased
):
    assert session.memory.erase("m3") if erased == "page" else vm.erase_session("s")
    if "again" in erased:
        session.assemble(report("okapi_9"))
    endpoint.reply(f"All is well with {word}.")
    # A task takes its jobs in turn, so this one comes after.
    vm.session("later", budget=BUDGET).assemble(report("okapi_9", tool="run"))
    endpoint.asked()
    endpoint.reply("")
    catch_up(client)
    assert keys_holding(server.url, word) == []
    session.append(overflowing([]))
    assert LABEL not in shown(session.assemble().messages)


def test_a_429_and_then_an_empty_reply_leave_the_model_free_forms(
    session, endpoint, server, client, history, word, namespace
):
    endpoint.replies.put((429, {"error": {"message": "Rate limit reached"}}))
    endpoint.asked()
    assert times_logged("summarised", client, namespace) == 0
    endpoint.reply("")
    catch_up(client)
    text = after_repack(session, history)
    assert "[m3 run" in text
    assert LABEL not in text
    assert keys_holding(server.url, "Rate limit") == []


@pytest.mark.parametrize(
    "summary",
    ["It is all in src/made_up.py.", "Order 5521 is late.", words(1_200)],
    ids=["invented path", "invented number", "not shorter"],
)
def test_an_unfit_summary_is_not_used(session, endpoint, client, history, namespace, summary):
    endpoint.reply(summary)
    catch_up(client)
    assert times_logged("summarised", client, namespace) == 1
    assert not pages_with("summary", client, namespace)
    assert LABEL not in after_repack(session, history)
