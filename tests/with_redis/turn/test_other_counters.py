"""The budget holds under the counter that the caller names."""

from tests.support.contract import assert_contract, assert_same_request
from tests.support.histories import agent_history, step, tool, turns_of
from tests.support.replicas import replica


def characters(text):
    return len(text)


def test_the_budget_holds_under_the_callers_counter(redis_url, namespace):
    history = agent_history(30) + step("large", 20_000)

    with replica(redis_url, namespace, counter=characters) as vm:
        session = vm.session("s", budget=12_000)
        for sent in turns_of(history):
            assert_contract(session.assemble(sent, tools=[tool()]), sent, 12_000, characters)


def test_a_new_counter_recounts_what_is_stored(vm, redis_url, namespace):
    history = agent_history(20)
    before = vm.session("s", budget=12_000).assemble(history, tools=[tool()])

    with replica(redis_url, namespace, counter=characters) as other:
        session = other.session("s", budget=12_000)
        recounted = session.assemble(history, tools=[tool()])
        assert_contract(recounted, history, 12_000, characters)
        assert_same_request(session.prompt_at(1), before)

    history += step(20)
    session = vm.session("s", budget=12_000)
    prompt = session.assemble(history, tools=[tool()])
    assert_contract(prompt, history, 12_000)
    assert_same_request(session.prompt_at(2), recounted)
    assert session.history() == history


def test_two_unnamed_counters_are_not_taken_for_one(redis_url, namespace):
    history = agent_history(20)

    for counter in (lambda text: len(text) // 8, lambda text: len(text)):
        with replica(redis_url, namespace, counter=counter) as vm:
            prompt = vm.session("s", budget=12_000).assemble(history)
        assert_contract(prompt, history, 12_000, counter)
