"""Bad upstreams and bad requests give errors in the provider's shape, and harm no session."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chats import (
    ASK,
    BUDGET,
    PROVIDERS,
    SDK_ERRORS,
    STATUS_ERRORS,
    Chat,
    each_mode,
    each_provider,
    error_of,
    events_of,
    read,
    reading,
    results_in,
    shown,
)
from tests.support.histories import words
from tests.support.providers import MODEL, Failure, Reply, in_order
from tests.support.providers.blocks import said, thinking
from tests.support.service import Service


async def never(*_):
    await asyncio.Event().wait()


def last_error(chat):
    """The error that a request ends in, whether as its body or as its stream's last event."""
    response = chat.post()
    if response.status_code != 200:
        return response.status_code, error_of(chat.provider, response.json())
    *before, last = events_of(response)
    assert "[DONE]" not in before and "message_stop" not in response.text
    assert chat.provider == "openai" or "event: error\n" in response.text
    return 200, error_of(chat.provider, last)


def assert_usable(chat, endpoint):
    endpoint.model = in_order("Recovered.")
    chat.send()
    chat.say("Go on.")
    assert chat.text == "Recovered." and shown(endpoint.requests[-1]).count("Recovered.") == 1


@pytest.fixture(scope="module")
def impatient(store, endpoints):
    """Set up from the environment alone, and with no tokens."""
    settings = {"CLAWVM_UPSTREAM": f"{endpoints[0].url}/v1", "CLAWVM_BUDGET": str(BUDGET)}
    with Service(store.url, CLAWVM_UPSTREAM_TIMEOUT="1", **settings) as service:
        yield service


def test_a_429_after_three_seconds_reaches_the_client(replicas, endpoint):
    def ask(chat):
        with pytest.raises(STATUS_ERRORS) as caught:
            chat.say()
        return caught.value.response

    headers = {"retry-after": "11", "x-ratelimit-reset-tokens": "6m0s"}
    endpoint.model = in_order(Failure(429, "Slow down.", headers, delay=3))
    chats = [Chat(provider, replicas, stream) for provider in PROVIDERS for stream in (False, True)]
    with ThreadPoolExecutor(4) as pool:
        for response in pool.map(ask, chats):
            assert response.status_code == 429 and headers.items() <= dict(response.headers).items()
            assert response.json()["error"]["message"] == "Slow down."


def test_an_upstream_that_stalls_is_given_up(impatient, endpoint):
    def chats(stream):
        return [Chat(p, [impatient], stream, caller=None).add(f"{stream} {p}") for p in PROVIDERS]

    def model(request):
        return Reply(words(40), hold=never) if "True" in shown(request) else never()

    endpoint.model = model
    stalled = chats(False) + chats(True)
    with ThreadPoolExecutor(4) as pool:
        assert [status for status, _ in pool.map(last_error, stalled)] == [504, 504, 200, 200]
    for chat in stalled:
        assert_usable(chat, endpoint)


@each_provider
@each_mode
def test_an_upstream_that_is_down(chat, endpoint):
    chat.add(ASK).options["model"] = "down"
    status, error = last_error(chat)
    assert status == 502 and "connection" in error["message"]
    chat.options["model"] = MODEL
    assert_usable(chat, endpoint)


@each_provider
@each_mode
@pytest.mark.parametrize("hidden", [False, True], ids=["first round", "after a hidden round"])
def test_an_upstream_that_dies_mid_reply(chat, endpoint, stream, hidden):
    def model(request):
        if hidden and not results_in(request):
            return Reply("Looking.", [read()])
        return Reply(f"Half {words(40)}", cut_after=5)

    endpoint.model = model
    assert last_error(chat.add(ASK))[0] == (200 if stream else 502)
    with pytest.raises(SDK_ERRORS):
        chat.send()
    assert_usable(chat, endpoint)
    assert "Half" not in shown(endpoint.requests[-1])


@each_provider
@each_mode
def test_an_error_in_a_later_round_reaches_the_client(chat, endpoint, stream):
    refusal = Failure(429, "Slow down.", {"retry-after": "3"})
    endpoint.model = in_order(Reply("Looking.", [read()]), refusal)
    status, error = last_error(chat.add(ASK))
    assert (status, error["message"]) == (200 if stream else 429, "Slow down.")
    assert_usable(chat, endpoint)


@each_provider
@each_mode
def test_floors_that_cannot_fit_are_a_context_length_error(chat, endpoint, provider):
    chat.add(ASK)
    fitting = chat.options, chat.messages
    rules = words(2 * BUDGET)
    if provider == "openai":
        chat.messages = [{"role": "system", "content": rules}, *chat.messages[1:]]
    else:
        chat.options = chat.options | {"system": rules}
    status, error = last_error(chat)
    assert (status, error["type"]) == (400, "invalid_request_error") and not endpoint.requests
    assert error.get("code") == "context_length_exceeded" or provider == "anthropic"
    assert error["message"].startswith("prompt is too long") or provider == "openai"
    assert "over the limit of 4,000: system" in error["message"]
    chat.options, chat.messages = fitting
    assert_usable(chat, endpoint)


@each_provider
@each_mode
def test_reported_usage_corrects_the_estimate(chat, endpoint):
    endpoint.model, endpoint.multiplier = reading, 1.6
    chat.add(ASK)
    for _ in range(10):
        chat.send()
        chat.answer()
    assert not endpoint.refusals
    assert max(request.tokens for request in endpoint.requests) > BUDGET / 2


@each_provider
@each_mode
def test_an_overflow_upstream_is_retried_smaller(chat, endpoint):
    endpoint.limit = 2_000
    for turn in range(10):
        chat.add(f"Part {turn}.").messages.append(
            {"role": "assistant", "content": words(300, turn)}
        )
    chat.say()
    assert chat.text == "Done." and [r.status for r in endpoint.requests] == [400, 200]


@each_provider
def test_retries_are_bounded(chat, endpoint):
    endpoint.model = in_order(Failure(400, "prompt is too long"))
    for turn in range(10):
        chat.add(f"Part {turn}.").messages.append(
            {"role": "assistant", "content": words(300, turn)}
        )
    assert last_error(chat.add(ASK))[0] == 400 and len(endpoint.requests) <= 3


@each_mode
@pytest.mark.parametrize("provider", ["anthropic"])
def test_thinking_signed_before_the_proxy_was_there_is_dropped(chat, endpoint):
    chat.add(ASK).messages.append(said("assistant", thinking(), "Earlier."))
    chat.say("Go on.")
    chat.say("And on.")
    assert [request.status for request in endpoint.requests] == [400, 200, 200]


@each_provider
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff",
        b'{"model": "scripted"}',
        b'{"model": "scripted", "messages": "hello"}',
        b'{"model": "scripted", "messages": []}',
        b'{"model": "scripted", "messages": [7]}',
        b'{"model": "scripted", "messages": [{"content": "No role."}]}',
        b'{"model": "scripted", "messages": [{"role": "user", "content": 7}]}',
        b'{"model": "scripted", "messages": [{"role": "user", "content": "Hi."}], "tools": 7}',
        b'{"model": "scripted", "messages": [{"role": "user", "content": "Hi."}], "tools": [7]}',
        b'{"model": [], "messages": [{"role": "user", "content": "Hi."}]}',
        b"[" * 500 + b"]" * 500,
    ],
    ids=lambda body: repr(body[-30:]),
)
def test_a_malformed_request(new_chat, provider, body):
    response = new_chat().post(content=body)
    assert response.status_code in (400, 413) and error_of(provider, response.json())


@pytest.mark.parametrize("provider", ["anthropic"])
def test_counting_tokens_passes_unfitted(chat, endpoint):
    request = {"model": MODEL, "messages": [{"role": "user", "content": words(2 * BUDGET)}]}
    counted = chat.client.messages.count_tokens(**request)
    assert json.loads(endpoint.requests[0].raw) == request
    assert counted.input_tokens == endpoint.requests[0].tokens > BUDGET


@each_provider
@each_mode
def test_a_full_store_refuses_the_next_request_but_not_a_reply_that_is_paid_for(
    chat, endpoint, store
):
    def model(request):
        if not results_in(request):
            return Reply(calls=[read()])
        redis.config_set("maxmemory", 1)
        return "Found."

    endpoint.model = model
    with store.client() as redis:
        try:
            chat.say()
            assert chat.text == "Found." and last_error(chat.add("Go on."))[0] == 503
        finally:
            redis.config_set("maxmemory", 0)
    assert_usable(chat, endpoint)
