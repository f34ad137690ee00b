"""An overflow is mended however it arrives, and a budget follows the model's window."""

import pytest

from tests.support.chats import (
    ASK,
    assert_one_stream,
    each_api,
    each_mode,
    each_provider,
    events_of,
)
from tests.support.histories import words
from tests.support.providers import PROVIDERS, Failure, Reply
from tests.support.providers.wire import event
from tests.support.service import Service

TOO_LONG = "This model's maximum context length was passed."
_MESSAGE = {"id": "m", "role": "assistant", "content": [], "usage": {"input_tokens": 1}}


def sse(provider, data):
    name = f"event: {data['type']}\n".encode() if provider == "anthropic" else b""
    return name + b"data:" + event(data).partition(b"data:")[2]


def opening(provider, text=""):
    if provider == "openai":
        choice = {"index": 0, "delta": {"role": "assistant", "content": text}}
        return [sse(provider, {"id": "c", "choices": [choice]})]
    block = {"type": "content_block_start", "index": 0}
    block["content_block"] = {"type": "text", "text": text}
    start = {"type": "message_start", "message": _MESSAGE}
    return [sse(provider, each) for each in ([start, block] if text else [start])]


def too_long(provider):
    return sse(provider, PROVIDERS[provider].error_body(400, TOO_LONG))


@pytest.fixture
def long_chat(chat):
    for turn in range(8):
        chat.add(f"Part {turn}.").messages.append(
            {"role": "assistant", "content": words(300, turn)}
        )
    return chat.add(ASK)


@each_api
@each_mode
@pytest.mark.parametrize("failure", [Failure(413, "Too big."), Failure(500, TOO_LONG)], ids=str)
def test_an_overflow_with_another_status_is_mended(long_chat, endpoint, failure):
    endpoint.model = lambda request: "Done." if request.number else failure
    long_chat.send()
    first, second = endpoint.requests
    assert long_chat.text == "Done." and second.tokens < first.tokens


@each_provider
@pytest.mark.parametrize("stream", [True])
@pytest.mark.parametrize("opened", [False, True])
def test_an_overflow_inside_a_stream_is_mended(long_chat, endpoint, provider, opened):
    events = [b": waiting\n\n", *(opening(provider) if opened else ()), too_long(provider)]
    endpoint.model = lambda request: "Done." if request.number else Reply(events=events)
    assert_one_stream(provider, events_of(long_chat.post()))
    first, second = endpoint.requests
    assert second.tokens < first.tokens


@each_provider
@pytest.mark.parametrize("stream", [True])
@pytest.mark.parametrize(("text", "calls"), [("Half", 1), ("", 3)])
def test_one_that_comes_late_or_stays_reaches_the_client(
    long_chat, endpoint, provider, text, calls
):
    endpoint.model = lambda _: Reply(events=[*opening(provider, text), too_long(provider)])
    assert long_chat.post().content.endswith(too_long(provider))
    assert len(endpoint.requests) == calls


def test_with_no_budget_it_is_half_the_models_window(store, endpoint, new_chat):
    budgets = {"gpt-4o": 64_000, "openai/gpt-4o": 64_000, "gpt-4.1": 128_000, "our-own": 32_000}
    with Service(store.url, flags=("--upstream", f"{endpoint.url}/v1")) as service:
        for model, budget in [*budgets.items()] * 2:
            chat = new_chat([service], caller=None)
            chat.say(model=model)
            assert chat.response_headers["x-clawvm-budget"] == str(budget)
        endpoint.limit = None
        for model, whole in (("gpt-4o", True), ("our-own", False)):
            chat = new_chat([service], caller=None)
            for turn in range(8):
                chat.add("More.").messages.append(
                    {"role": "assistant", "content": words(5_000, turn)}
                )
            chat.say(model=model)
            assert (endpoint.requests[-1].tokens > 32_000) == whole
        assert service.log.count("The budget for 'gpt-4o' is 64,000") == 1


def test_a_default_budget_gives_way_to_floors_that_the_model_takes(store, endpoint, new_chat):
    endpoint.limit, ask = None, "word " * 40_000
    with Service(store.url, flags=("--upstream", f"{endpoint.url}/v1")) as service:
        chat = new_chat([service], caller=None)
        chat.say(ask, model="our-own")
    assert ask in str(endpoint.requests[-1].body)
    assert 40_000 < int(chat.response_headers["x-clawvm-budget"]) < 50_000
