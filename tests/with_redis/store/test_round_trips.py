"""What a call costs in round trips, counted at the socket with the connection's handshake."""

import pytest

from clawvm import ClawVM
from tests.support.contract import shown
from tests.support.dialects import DIALECTS
from tests.support.histories import system, user
from tests.support.memory import model_calls
from tests.support.new_clients import STYLES, Agent, write_memory
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.workers import Worker, catch_up


@pytest.fixture(scope="module")
def server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def relay(server):
    with Relay(server) as relay:
        yield relay


@pytest.fixture
def new_client(relay, namespace):
    return lambda: ClawVM(relay.url, namespace)


@pytest.fixture
def vm(new_client):
    with new_client() as vm:
        write_memory(vm)
        yield vm


@pytest.fixture
def cost(relay, exporter):
    """Runs a step. Returns its result, its round trips, and how often its turn was decided."""

    def cost(step, *arguments, **options):
        exporter.clear()
        before = relay.round_trips
        outcome = step(*arguments, **options)
        turns = [span for span in exporter.get_finished_spans() if span.name == "clawvm.turn"]
        decisions = sum(span.attributes["clawvm.attempts"] for span in turns)
        return outcome, relay.round_trips - before, decisions

    return cost


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("format", DIALECTS)
def test_a_new_client_decides_once_in_four_round_trips(vm, new_client, cost, format, style):
    agent, repacks = Agent(format, style), 0
    agent.run_past_repacks(vm)
    while repacks < 2:
        if agent.steps % 5 == 0:
            agent.read(vm, page="m3" if agent.steps % 2 else "user:orders")
        else:
            agent.work()
        with new_client() as new:
            assert cost(agent.send, new)[1] <= 4
        with new_client() as new:
            prompt, trips, decisions = cost(agent.turn, new)
        # A question is decided again after its search.
        asks = agent.steps % 7 == 0
        assert trips <= 4, (agent.steps, trips, prompt.repack)
        assert decisions <= 1 + asks, (agent.steps, prompt.repack)
        assert prompt.request == agent.session(vm).prompt_at(prompt.turn).request
        repacks += bool(prompt.repack)


def test_a_first_turn_reads_memory_in_one_round_trip(vm, new_client, cost):
    with new_client() as new:
        prompt, *spent = cost(Agent().turn, new)
        assert spent == [3, 1]
        assert "Never force-push." in shown(prompt.messages)
        assert cost(Agent(name="another").turn, new)[1:] == (2, 1)


@pytest.mark.parametrize(
    "arguments", [{"page": "m3"}, {"page": "user:orders"}, {"query": "refunded order"}]
)
def test_a_new_client_reads_a_page_in_three_round_trips(vm, new_client, cost, arguments):
    agent = Agent()
    agent.run_past_repacks(vm)
    with new_client() as new:
        answers, trips, _ = cost(agent.read, new, **arguments)
    # A search first finds the pages, and they are then read like any other.
    assert trips == 3 + ("query" in arguments)
    assert answers[0]["content"] == agent.read(vm, **arguments)[0]["content"]


@pytest.mark.parametrize("style", ["whole", "kept"])
def test_a_warm_turn_takes_one_round_trip_and_a_repack_two(vm, cost, style):
    agent, seen = Agent(style=style), set()
    agent.run_past_repacks(vm, 1)
    for _ in range(25):
        prompt, trips, _ = cost(agent.turn, vm)
        seen.add((bool(prompt.repack), trips))
        agent.work()
    assert (True, 2) in seen
    # A kept request's new messages are looked up, in case they are ours.
    assert seen <= {(False, 1), (True, 2), *([(False, 2)] if style == "kept" else [])}


def test_replicas_that_take_turns_in_rotation_need_four_round_trips(vm, new_client, cost):
    agent = Agent()
    agent.run_past_repacks(vm, 1)
    with new_client() as other:
        for client in [other, vm] * 10:
            assert cost(agent.turn, client)[1] <= 4
            agent.work()


def test_a_new_client_leaves_unread_what_its_turn_does_not_use(vm, new_client, relay):
    with vm.user("ada").transaction() as own:
        own.create("dump", "0123456789 " * 100_000)
    agent = Agent()
    agent.work(40_000)
    agent.run_past_repacks(vm)
    if agent.steps % 7 == 0:  # A question would search all of the history.
        agent.turn(vm)
        agent.work()
    before = relay.bytes_received
    with new_client() as new:
        assert not agent.turn(new).repack
    assert relay.bytes_received - before < 150_000


def test_a_long_log_is_loaded_in_one_round_trip_wherever_its_snapshot_lies(vm, new_client, cost):
    for number in range(230):
        with vm.user("bob").transaction() as own:
            own.create(f"page {number}", "text")
        if number % 100 in (0, 29, 98, 99):
            with new_client() as new:
                assert cost(new.user("bob").get, "none")[1] == 1
                assert len(new.user("bob").list()) == number + 1


def test_a_repack_reads_a_workers_extract_in_place_of_a_very_large_page(namespace):
    with RedisServer() as server, Relay(server) as relay, server.client() as client:
        agent = Agent()
        with ClawVM(server.url, namespace) as vm, Worker(server.url):
            agent.work(60_000)
            agent.run_past_repacks(vm, 1)
            catch_up(client)
            agent.session(vm).compact()
        with ClawVM(relay.url, namespace) as new:
            assert agent.turn(new).repack == "compact"
        assert relay.round_trips <= 4
        assert relay.bytes_received < 200_000


def test_a_store_with_another_number_of_partitions_is_read_where_it_lies():
    with RedisServer() as server, server.client() as client:
        client.set("clawvm:manifest", '{"format": 1, "partitions": 1}')
        agent = Agent()
        with ClawVM(server.url) as vm:
            write_memory(vm)
        for turn in (1, 2):
            with ClawVM(server.url) as new:
                prompt = agent.turn(new)
            assert prompt.turn == turn and "Never force-push." in shown(prompt.messages)
            agent.work()
        assert set(client.keys("clawvm:{p0}:*")) == set(client.keys("clawvm:{*"))


@pytest.mark.parametrize("use", ["history", "prompt_at", "branch"])
def test_many_reads_of_old_revisions_are_fetched_together_in_the_client_that_served(vm, cost, use):
    session, history = vm.session("reader", budget=8_000), [system(), user("Go.")]
    session.memory.create("notes", "First.")
    for number in range(30):
        session.memory.append("notes", f"Fact {number}.")
        session.assemble(history)
        history += model_calls(session, "memory_read", f"read_{number}", page="notes")
    session.assemble([*history, *(user(f"Later {n}: {'word ' * 40}") for n in range(700))])
    uses = {
        "history": session.history,
        "prompt_at": lambda: session.prompt_at(30),
        "branch": lambda: session.assemble([*history, user("Instead.")]),
    }
    assert cost(uses[use])[1] < 12
