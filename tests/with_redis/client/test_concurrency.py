"""Threads, forks and replicas can share a store and a session."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.contract import assert_contract, assert_same_request, text_of
from tests.support.histories import agent_history, opening, play, step, turns_of, user
from tests.support.replicas import replica


@pytest.fixture(params=["one client", "two replicas"])
def clients(request, vm, redis_url, namespace):
    with replica(redis_url, namespace) as other:
        yield [vm, vm if request.param == "one client" else other] * 2


def together(work, arguments):
    """Run `work` on each argument in a thread of its own, all starting at once."""
    barrier = threading.Barrier(len(arguments))

    def start(argument):
        barrier.wait(timeout=60)
        return work(argument)

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(start, arguments))


def test_threads_keep_their_sessions_apart(vm):
    def converse(name):
        history = [user(f"I am {name}."), *agent_history(20)[2:]]
        session = vm.session(name, budget=3_000)
        play(session, history, 3_000)
        assert session.history() == history

    together(converse, list("abcdef"))


def test_racing_with_the_same_input_makes_one_turn(clients):
    sessions = [client.session("s", budget=3_000) for client in clients]

    for turn, history in enumerate(turns_of(agent_history(25)), start=1):
        prompts = together(lambda session, sent=history: session.assemble(sent), sessions)
        for prompt in prompts:
            assert prompt.turn == turn
            assert_same_request(prompt, prompts[0])

    assert all(session.history() == history for session in sessions)


def test_racing_with_other_input_gives_each_its_own_request(clients):
    def converse(number):
        session, outcomes = clients[number].session("s", budget=3_000), []
        for steps in range(8, 16):
            history = [*agent_history(steps), user(f"from thread {number}")]
            prompt = session.assemble(history)
            assert_contract(prompt, history, 3_000)
            assert sum("from thread" in text_of(m) for m in prompt.messages) == 1
            outcomes.append(prompt)
        return outcomes

    prompts = [prompt for outcomes in together(converse, range(4)) for prompt in outcomes]

    assert sorted(prompt.turn for prompt in prompts) == list(range(1, 33))
    for prompt in prompts:
        assert_same_request(clients[0].session("s", budget=3_000).prompt_at(prompt.turn), prompt)


def test_racing_appends_all_land_in_order(clients):
    def write(number):
        session = clients[number].session("s", budget=3_000)
        for count in range(15):
            session.append([user(f"{number} {count}")])

    together(write, range(4))

    stored = [text_of(m).split() for m in clients[0].session("s", budget=3_000).history()]
    for number in "0123":
        assert [int(count) for writer, count in stored if writer == number] == list(range(15))


def test_racing_appends_with_one_key_land_once(clients):
    sessions = [client.session("s", budget=3_000) for client in clients]

    together(lambda session: session.append(opening(), key="request-17"), sessions)

    assert sessions[0].history() == opening()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_client_works_on_both_sides_of_a_fork(vm):
    shared = vm.session("shared", budget=3_000)
    shared.assemble(opening())

    def child():
        play(vm.session("child", budget=3_000), agent_history(30), 3_000)
        shared.assemble(opening() + step(0))
        vm.close()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    play(vm.session("parent", budget=3_000), agent_history(30, tokens=200), 3_000)
    process.join(timeout=60)

    assert process.exitcode == 0
    assert vm.session("child", budget=3_000).history() == agent_history(30)
    assert shared.assemble(agent_history(2)).turn == 3
