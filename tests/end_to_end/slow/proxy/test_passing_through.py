"""What the proxy must leave as it is, in both directions."""

import asyncio
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from socket import create_connection

import pytest

from tests.support.chats import (
    ASK,
    ROUTES,
    STATUS_ERRORS,
    each_mode,
    each_provider,
    events_of,
    read,
    results_in,
    sdk,
    tool_names,
    unmarked,
)
from tests.support.histories import words
from tests.support.providers import MODEL, PROVIDERS, Failure, Reply, in_order
from tests.support.waiting import wait_until

pytestmark = each_provider


@each_mode
def test_unknown_fields_and_the_providers_headers_pass_and_ours_do_not(chat, endpoint, provider):
    headers = {"x-request-id": "req_7", "x-ratelimit-remaining-tokens": "12"}
    endpoint.model = in_order(Reply("Größe ✓", headers=headers))
    unknown = {"zeta": {"b": [1.5, None], "a": "é"}, "alpha": 2**70}
    beta = {"anthropic-beta": "a,b", "openai-organization": "org-1"}
    chat.say(extra_body=unknown, extra_headers=beta, extra_query={"beta": "true"})

    (request,) = endpoint.requests
    assert json.dumps({key: request.body[key] for key in unknown}) == json.dumps(unknown)
    assert request.path.endswith("?beta=true") and beta.items() <= request.headers.items()
    key = request.headers.get("x-api-key") or request.headers["authorization"]
    assert key.removeprefix("Bearer ") == chat.key
    assert not [name for name in request.headers if "clawvm" in name]
    assert request.headers["host"] == endpoint.url.removeprefix("http://")
    assert chat.text == "Größe ✓" and chat.usage[0] == request.tokens
    assert {name: chat.response_headers[name] for name in headers} == headers


def test_eighteen_turns_on_two_replicas_repeat_the_earlier_content_exactly(
    new_chat, endpoint, provider
):
    chat = new_chat()
    schema = {"type": "object", "properties": {"zürich": {}, "århus": {}}, "required": []}
    tool = {"name": "look", "description": "Nachsehen ✓", "input_schema": schema}
    if provider == "openai":
        tool = {"function": {"parameters": schema, "name": "look"}, "type": "function"}
    chat.options["tools"] = [tool]
    endpoint.model = lambda request: f"答え {request.number} 🙂"
    sessions, asked = set(), []
    for turn in range(18):
        asked.append({"content": [{"text": f"Größe {turn} 日本", "type": "text"}], "role": "user"})
        chat.messages.append(asked[-1])
        chat.send()
        sessions.add(chat.session)

    bodies = [unmarked(request.body) for request in endpoint.requests]
    assert len(bodies) == 18 and len(sessions) == 1
    for before, after in pairwise(bodies):
        assert json.dumps(after | {"messages": after["messages"][:-2]}) == json.dumps(before)
    assert json.dumps([m for m in bodies[-1]["messages"] if m["role"] == "user"]) == json.dumps(
        asked
    )
    assert json.dumps(bodies[-1]["tools"][0]) == json.dumps(tool)


@each_mode
@pytest.mark.parametrize("status", [401, 429, 503, 529])
def test_an_error_passes_with_its_headers_and_is_not_retried(chat, endpoint, provider, status):
    endpoint.model = in_order(Failure(status, "No.", {"retry-after": "7"}), "Yes.")
    with pytest.raises(STATUS_ERRORS) as caught:
        chat.say()
    response = caught.value.response
    assert (response.status_code, response.headers["retry-after"]) == (status, "7")
    assert response.content == json.dumps(PROVIDERS[provider].error_body(status, "No.")).encode()
    chat.send()
    assert chat.text == "Yes." and len(endpoint.requests) == 2


def test_the_model_list_passes(chat, endpoint, provider):
    assert chat.client.models.list().data == sdk(provider, endpoint.url).models.list().data
    with pytest.raises(STATUS_ERRORS) as caught:
        chat.client.models.retrieve("no such")
    assert caught.value.response.json() == PROVIDERS[provider].error_body(404, "Not found")
    assert endpoint.requests[-1].path == "/v1/models/no%20such"


def test_a_stream_reaches_the_client_before_the_upstream_has_finished(chat, endpoint, provider):
    seen = threading.Event()
    text = words(60)
    endpoint.model = in_order(
        Reply(text, hold=lambda: asyncio.to_thread(seen.wait, 60), hold_after=5)
    )
    request = chat.options | {"messages": chat.add(ASK).messages, "stream": True}
    pieces = []
    with chat.api.create(**request, timeout=20) as stream:
        for event in stream:
            delta = (
                event.choices[0].delta if provider == "openai" else getattr(event, "delta", None)
            )
            if piece := getattr(delta, "content", None) or getattr(delta, "text", None):
                pieces.append(piece)
                seen.set()
    assert "".join(pieces) == text


@pytest.mark.parametrize("stream", [True])
def test_a_stream_has_the_events_that_the_upstream_would_send(chat, endpoint, provider):
    def without_ids(events):
        return [e if e == "[DONE]" else e | {"id": 0, "message": 0, "usage": 0} for e in events]

    endpoint.model = in_order(Reply(f"Line\u2028break \x85 {words(20)}"))
    proxied = chat.add(ASK).post()
    assert proxied.headers["content-type"].startswith("text/event-stream")
    headers = {"anthropic-version": "2023-06-01"}
    body = chat.options | {"messages": chat.messages, "stream": True}
    url = endpoint.url + endpoint.requests[0].path
    unproxied = chat.services[0]().post(url, json=body, headers=headers)
    assert without_ids(events_of(proxied)) == without_ids(events_of(unproxied))


@pytest.mark.parametrize("moment", ["waiting", "waiting for a stream", "streaming"])
def test_a_client_that_disconnects_cancels_the_upstream_call(chat, endpoint, replicas, moment):
    async def never(*_):
        await asyncio.Event().wait()

    endpoint.model = in_order(Reply(words(60), hold=never)) if moment == "streaming" else never
    fields = {"messages": chat.add(ASK).messages, "stream": moment != "waiting"}
    body = json.dumps(chat.options | fields).encode()
    headers = chat.headers | {"host": "127.0.0.1", "anthropic-version": "2023-06-01"}
    headers |= {"content-type": "application/json", "content-length": len(body)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with create_connection(("127.0.0.1", replicas[0].port), timeout=20) as connection:
        connection.sendall(f"POST {ROUTES[chat.provider]} HTTP/1.1\r\n{head}\r\n".encode() + body)
        wait_until(lambda: endpoint.requests, "the upstream is asked", 20)
        if moment == "streaming":
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
    wait_until(lambda: endpoint.requests[0].abandoned, "the upstream sees the hang-up", 20)

    endpoint.model = in_order("Again.")
    chat.send()
    assert chat.text == "Again."


def test_settings_are_chosen_by_provider_and_model(new_chat, endpoints, provider):
    def send(model):
        for each in endpoints:
            each.reset()
        chat = new_chat(session=f"{provider}-{model}")
        for turn in range(12):
            chat.add(f"Part {turn}.").messages.append(
                {"role": "assistant", "content": words(500, turn)}
            )
        # None of these may choose anything: only the operator does.
        wishes = {"X-ClawVM-Budget": "99999", "X-ClawVM-Upstream": endpoints[1].url}
        chat.say(model=model, extra_headers=wishes)
        ((where, request),) = [(n, r) for n, each in enumerate(endpoints) for r in each.requests]
        return where, request

    routed = int(provider == "anthropic")
    for model, upstream, least, most in [
        (MODEL, 0, 0, 4_000),
        ("routed-small", routed, 0, 2_000),
        ("routed-large", routed, 6_000, 32_000),
    ]:
        where, request = send(model)
        assert where == upstream and least < request.tokens <= most
    assert tool_names(send("toolless")[1]) == ["read_file"]


@pytest.mark.parametrize("stream", [True])
def test_streams_that_are_open_at_once_stay_apart(new_chat, endpoint):
    count = 12
    all_open = asyncio.Barrier(count)

    def model(request):
        if not results_in(request):
            return Reply(calls=[read(id="r1")], hold=all_open.wait)
        return results_in(request)["r1"]

    def ask(number):
        chat = new_chat()
        chat.say(f"Caller {number}.")
        return re.findall(r"Caller (\d+)\.", chat.text)

    endpoint.model = model
    with ThreadPoolExecutor(count) as pool:
        assert list(pool.map(ask, range(count))) == [[str(n)] for n in range(count)]
