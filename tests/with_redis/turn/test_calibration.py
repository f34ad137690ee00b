"""A budget holds under another vendor's tokeniser once the caller reports what it said."""

import anthropic
import openai
import pytest

from clawvm.engine.inspection import Inspector
from tests.support.dialects import DIALECTS
from tests.support.histories import agent_history, user
from tests.support.providers import Failure, in_order
from tests.support.providers.blocks import said, thinking
from tests.support.replicas import replica
from tests.support.sdk_agents import ASK, as_json, reading

BUDGET = 4_000
REFUSED = (anthropic.BadRequestError, openai.BadRequestError)


def calibrations(vm):
    return [row for row in Inspector(vm.engine).log("agent") if "calibrated" in row.values()]


@pytest.mark.parametrize("format", DIALECTS)
def test_reported_usage_keeps_a_dearer_tokeniser_within_the_budget(endpoint, new_agent, vm, format):
    endpoint.model, endpoint.limit, endpoint.multiplier = reading, BUDGET, 1.4
    agent = new_agent(format, BUDGET)
    for number in range(20):
        usage = agent.step().usage
        forms = [usage, as_json(usage), endpoint.requests[-1].tokens]
        agent.session.report_usage(forms[number % 3])
    assert not endpoint.refusals
    assert calibrations(vm)
    assert max(request.tokens for request in endpoint.requests) > 0.8 * BUDGET
    # Reasoning is estimated from its encrypted size, which the endpoint does not count.
    slack = 1.3 if format == "responses" else 1.15
    for request, prompt in zip(endpoint.requests[1:], agent.prompts[1:], strict=True):
        assert prompt.tokens <= slack * request.tokens
        # A repack changes the mix of text, so the ratio is out of date until the next report.
        assert prompt.repack or request.tokens <= prompt.tokens


@pytest.mark.parametrize("format", DIALECTS)
def test_an_overflow_is_corrected_for_every_client(
    endpoint, new_agent, vm, redis_url, namespace, format
):
    endpoint.model, endpoint.limit, endpoint.multiplier = reading, BUDGET, 1.4
    agent = new_agent(format, BUDGET)
    with replica(redis_url, namespace) as other:
        sessions = [agent.session, other.session("agent", budget=BUDGET, format=format)]
        for _ in range(22):
            try:
                agent.step()
            except REFUSED as error:
                assert agent.session.report_error(error) is True
            sessions.reverse()
            agent.session = sessions[0]
    # Responses does not say by how much a request was too long, so it may take several tries.
    assert 1 <= len(endpoint.refusals) <= (4 if format == "responses" else 1)
    assert len(calibrations(vm)) == len(endpoint.refusals)


@pytest.mark.parametrize("form", [lambda error: error.body, str], ids=["body", "text"])
@pytest.mark.parametrize("format", DIALECTS)
def test_an_overflow_is_recognised_from_its_body_or_text(endpoint, new_agent, format, form):
    agent = new_agent(format, BUDGET)
    agent.add(*agent.dialect.write(agent_history(9)[2:]))
    endpoint.limit, endpoint.multiplier = BUDGET, 1.4
    with pytest.raises(REFUSED) as refused:
        agent.step()
    assert agent.session.report_error(form(refused.value)) is True
    assert agent.dialect.rules.tokens(agent.assemble().request) * 1.4 < endpoint.requests[0].tokens


@pytest.mark.parametrize("format", DIALECTS)
def test_other_errors_change_nothing(endpoint, new_agent, vm, format):
    limited = "Rate limit reached: Limit 30000, Requested 45000 tokens per min (TPM)."
    endpoint.model = in_order(Failure(429, limited), Failure(400, "max_tokens: too large"))
    agent = new_agent(format, BUDGET)
    for _ in range(2):
        with pytest.raises((anthropic.APIStatusError, openai.APIStatusError)) as failed:
            agent.step()
        assert agent.session.report_error(failed.value) is False
    assert agent.assemble() == agent.prompts[0]
    assert not calibrations(vm)


def test_a_refused_signature_is_left_out_of_the_next_request(endpoint, new_agent):
    endpoint.model = reading
    agent = new_agent("anthropic", BUDGET)
    agent.step()
    agent.add(said("assistant", thinking(signature="from another model"), "Go on?"), user(ASK))
    with pytest.raises(anthropic.BadRequestError, match="Invalid `signature`") as refused:
        agent.step()
    assert agent.session.report_error(refused.value) is True
    agent.step()
    agent.step()
    assert len(endpoint.refusals) == 1


def test_an_overflow_that_no_request_would_mend_changes_nothing(vm):
    session = vm.session("agent", budget=32_000)
    session.assemble(agent_history(20))
    assert not session.report_error("exceed context limit: 6500 + 200000 > 200000")
    assert not calibrations(vm)
    while session.report_error("context_length_exceeded"):
        smallest = session.assemble(agent_history(20))
    assert smallest.tokens < 1_000
    session.reset()
    assert session.assemble([*agent_history(20), user("word " * 5_000)]).tokens > 5_000


def test_usage_that_says_little_of_the_tokeniser_does_not_set_the_ratio(vm):
    session = vm.session("agent", budget=32_000)
    session.assemble([user(ASK)])
    ran_code = [{"type": "server_tool_use", "name": "code_execution"}]
    session.report_usage({"usage": {"input_tokens": 9_000, "iterations": 3}, "content": ran_code})
    assert not calibrations(vm)
    session.report_usage({"usage": {"input_tokens": 2_700}})
    assert calibrations(vm)[-1]["scale"] < 1_600


TOO_LONG = "prompt is too long: {} tokens > 2000 maximum"


def test_what_is_learned_of_one_model_leaves_the_others_alone(vm):
    session, history = vm.session("agent", budget=16_000), agent_history(20)
    whole = session.assemble(history, model="large")
    assert session.report_error(TOO_LONG.format(session.assemble(history, model="small").tokens))

    for _ in range(2):
        assert session.assemble(history, model="small").tokens < 2_100
        assert session.assemble(history, model="large").messages == whole.messages


def test_an_overflow_is_forgotten_and_more_slowly_each_time_it_recurs(vm):
    session, history, refused = vm.session("agent", budget=16_000), agent_history(20), []
    for turn in range(100):
        history.append(user(f"Go on, {turn}."))
        if (tokens := session.assemble(history).tokens) > 2_100:
            refused.append(turn)
            assert session.report_error(TOO_LONG.format(tokens))
    first, second, third = refused
    assert 20 <= second - first < (third - second) / 1.5


def test_one_odd_report_is_bounded_and_lapses(vm):
    session, history = vm.session("agent", budget=16_000), agent_history(10)
    counted = session.assemble(history).tokens
    for _ in range(3):
        session.report_usage(counted + 50_000)

    assert counted < session.assemble(history).tokens < 1.6 * counted + 700
    for turn in range(30):
        history.append(user(f"Go on, {turn}."))
        prompt = session.assemble(history)
    assert prompt.tokens == vm.session("twin", budget=16_000).assemble(history).tokens


def test_a_confirmed_ratio_stays(vm):
    session, history = vm.session("agent", budget=16_000), agent_history(10)
    counted = session.assemble(history).tokens
    for turn in range(40):
        if turn < 2:
            session.report_usage(int(counted * 1.3))
        history.append(user("Go on."))
        prompt = session.assemble(history)
    assert prompt.tokens > counted * 1.3


@pytest.mark.parametrize("report", ["usage", "overflow"])
def test_floors_within_the_budget_always_go_out(vm, report):
    session, history = vm.session("agent", budget=8_000), agent_history(15)
    tokens = session.assemble(history).tokens
    session.report_usage(tokens * 4) if report == "usage" else session.report_error(
        TOO_LONG.format(tokens)
    )
    ask = user("word " * 7_000)

    prompt = session.assemble([*history, ask])

    assert prompt.messages[-1] == ask and prompt.tokens <= 8_000


def test_an_overflow_that_says_how_far_over_it_was_is_mended_in_one_try(vm):
    session, history = vm.session("agent", budget=32_000), agent_history(20)
    refused = session.assemble(history).tokens
    # The provider counts twice as many tokens as we do, and takes half of them.
    assert session.report_error(f"prompt too long; exceeded max context length by {refused} tokens")
    assert session.assemble(history).tokens <= refused // 2
