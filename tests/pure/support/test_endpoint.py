"""The real SDKs take the local endpoint for their provider."""

import asyncio
import json
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

import anthropic
import httpx
import openai
import pytest

from tests.support.histories import user, words
from tests.support.paths import ROOT
from tests.support.providers import MODEL, Call, Endpoint, Failure, Reply, in_order
from tests.support.providers.blocks import function_output, marked, said, tool_result
from tests.support.waiting import wait_until

HI = user("Hi")
CHAT = {"model": MODEL, "messages": [HI]}
MESSAGES = CHAT | {"max_tokens": 100}
ARGUMENTS = {"path": "a long name, naïvely spelled.txt"}
FULL = Reply(
    "Let me read both of those files.",
    [Call("read_file", ARGUMENTS, "a"), Call("read_file", {}, "b")],
    thinking="Two files are enough to tell.",
    redacted=True,
)


def test_a_chat_stream_adds_up_to_the_plain_reply(endpoint, openai_client):
    endpoint.model = in_order(FULL)
    plain = openai_client.chat.completions.create(**CHAT)
    type(plain).model_validate(plain.to_dict())
    options = {"include_usage": True}
    with openai_client.chat.completions.stream(**CHAT, stream_options=options) as stream:
        streamed = stream.get_final_completion()
    for completion in (plain, streamed):
        message = completion.choices[0].message
        assert message.content == FULL.text
        calls = [(call.id, json.loads(call.function.arguments)) for call in message.tool_calls]
        assert calls == [("a", ARGUMENTS), ("b", {})]
        assert completion.usage.prompt_tokens == endpoint.requests[0].tokens


def test_a_responses_stream_is_in_the_sdks_types_and_adds_up_to_its_reply(endpoint, openai_client):
    endpoint.model = in_order(replace(FULL, calls=[*FULL.calls, Call("patch", "*** Begin Patch")]))
    events = list(openai_client.responses.create(model=MODEL, input="Hi", stream=True))
    spelled = defaultdict(str)
    for event in events:
        assert type(event).model_validate(event.to_dict()).type == event.type
        if event.type.endswith(".delta"):
            spelled[event.output_index] += event.delta
    texts = [FULL.thinking, FULL.text, json.dumps(ARGUMENTS), "{}", "*** Begin Patch"]
    assert list(spelled.values()) == texts
    done = [event.item for event in events if event.type == "response.output_item.done"]
    assert done == events[-1].response.output


def test_a_messages_stream_adds_up_to_a_reply_that_can_be_sent_back(endpoint, anthropic_client):
    endpoint.model = in_order(FULL)
    plain = anthropic_client.messages.create(**MESSAGES)
    type(plain).model_validate(plain.to_dict())
    with anthropic_client.messages.stream(**MESSAGES) as stream:
        streamed = stream.get_final_message()
    blocks = [block.to_dict(exclude_none=True) for block in streamed.content]
    assert blocks == plain.to_dict()["content"]

    rest = [said("assistant", *blocks), said("user", tool_result("a"), tool_result("b"))]
    anthropic_client.messages.create(**MESSAGES | {"messages": [HI, *rest]})
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        anthropic_client.messages.create(**MESSAGES | {"messages": [user("Ho"), *rest]})


def test_reasoning_must_come_back_as_it_was_issued(endpoint, openai_client):
    endpoint.model = in_order(FULL)
    response = openai_client.responses.create(model=MODEL, input="Hi")
    type(response).model_validate(response.to_dict())
    thought, message, *calls = response.to_dict()["output"]

    def send(*items):
        outputs = [function_output("a"), function_output("b")]
        openai_client.responses.create(model=MODEL, input=[HI, *items, *calls, *outputs])

    send(thought, message)
    send()
    for wording, items in {
        "required following item": [thought],
        "required 'reasoning' item": [message],
        "could not be verified": [thought | {"encrypted_content": "other"}, message],
    }.items():
        with pytest.raises(openai.BadRequestError, match=wording):
            send(*items)


def test_the_limit_and_the_usage_follow_the_multiplier(endpoint, openai_client, anthropic_client):
    long = words(500)
    request = {"model": MODEL, "messages": [said("user", marked(long))]}
    tokens = anthropic_client.messages.count_tokens(**request).input_tokens
    endpoint.multiplier, endpoint.limit = 2, 2 * tokens
    usage = anthropic_client.messages.create(**request, max_tokens=1).usage
    assert usage.input_tokens + usage.cache_creation_input_tokens == 2 * tokens

    endpoint.limit -= 1
    with pytest.raises(anthropic.BadRequestError, match=f"too long: {2 * tokens} tokens > "):
        anthropic_client.messages.create(**request, max_tokens=1)
    with pytest.raises(openai.BadRequestError, match="maximum context length") as chat:
        openai_client.chat.completions.create(model=MODEL, messages=[user(long)])
    with pytest.raises(openai.BadRequestError, match="exceeds the context window") as responses:
        openai_client.responses.create(model=MODEL, input=long)
    assert chat.value.code == responses.value.code == "context_length_exceeded"


def test_a_script_can_fail_or_cut_a_reply(endpoint, anthropic_client):
    endpoint.model = in_order(Failure(429, headers={"retry-after": "7"}), Reply("Hi", cut_after=2))
    with pytest.raises(anthropic.RateLimitError) as limited:
        anthropic_client.messages.create(**MESSAGES)
    assert limited.value.response.headers["retry-after"] == "7"
    assert limited.value.body["error"]["type"] == "rate_limit_error"

    url, lines = f"{endpoint.url}/v1/chat/completions", []
    with httpx.Client(trust_env=False) as client:
        with (
            client.stream("POST", url, json=CHAT | {"stream": True}) as response,
            pytest.raises(httpx.RemoteProtocolError),
        ):
            lines.extend(filter(None, response.iter_lines()))
        with pytest.raises(httpx.RemoteProtocolError):
            client.post(url, json=CHAT)
    assert len(lines) == 2


def test_a_client_that_hangs_up_is_recorded(endpoint, openai_client):
    gone = threading.Event()
    hold = lambda: asyncio.to_thread(gone.wait, 60)  # noqa: E731
    endpoint.model = in_order(Reply(words(5_000), hold=hold, pause=0.01))
    with openai_client.chat.completions.create(**CHAT, stream=True) as stream:
        next(stream)
    gone.set()
    wait_until(lambda: endpoint.requests[0].abandoned, "the endpoint notices")


def test_both_sdks_list_the_model(openai_client, anthropic_client):
    for client in (openai_client, anthropic_client):
        assert [model.id for model in client.models.list()] == [MODEL]


def test_two_hundred_streams_are_open_at_once(endpoint):
    everyone = asyncio.Barrier(200)
    endpoint.model = in_order(Reply("Done.", hold=everyone.wait))
    connections = [
        HTTPConnection(endpoint.url.removeprefix("http://"), timeout=60) for _ in range(200)
    ]
    for connection in connections:
        connection.request("POST", "/v1/chat/completions", json.dumps(CHAT | {"stream": True}))
    for connection in connections:
        with closing(connection):
            assert connection.getresponse().read().endswith(b"[DONE]\n\n")


def test_an_error_in_a_script_fails_the_test():
    with (
        pytest.raises(ZeroDivisionError),
        Endpoint(lambda request: 1 / 0) as endpoint,
        pytest.raises(httpx.TransportError),
    ):
        httpx.post(f"{endpoint.url}/v1/chat/completions", json=CHAT, trust_env=False)


def test_as_a_process_it_reports_the_bytes_and_headers_it_got():
    command = [sys.executable, "-m", "tests.support.providers", "--model", "builtins:repr"]
    raw = '{"model":  "m", "messages": [{"content": "Å", "role": "user"}]}'
    root = ROOT
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            with httpx.Client(base_url=url, trust_env=False) as client:
                reply = client.post("/v1/chat/completions", content=raw, headers={"X-Tag": "7"})
                (recorded,) = client.get("/requests").json()
        finally:
            process.kill()
    assert reply.json()["choices"][0]["message"]["content"].startswith("Request(")
    assert (recorded["raw"], recorded["headers"]["x-tag"]) == (raw, "7")
