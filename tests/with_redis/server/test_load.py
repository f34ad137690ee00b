"""What the service does with too many turns, large bodies and large lists."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.providers import Endpoint
from tests.support.service import Service
from tests.support.waiting import wait_until

MB = 2**20
ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture(scope="module")
def provider():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def http(redis_url, provider):
    flags = ("--upstream", f"{provider.url}/v1")
    with Service(redis_url, (), flags, CLAWVM_MAX_TURNS="1", CLAWVM_NAMESPACE="load") as service:
        yield service()


def test_past_the_limit_turns_are_refused_in_the_callers_shape(http, provider):
    reached, opened = threading.Event(), threading.Event()

    async def slow_model(_):
        reached.set()
        await asyncio.to_thread(opened.wait, 30)
        return "Done."

    provider.model = slow_model
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(http.post, "/v1/chat/completions", json=ASK)
        assert reached.wait(30)
        paths = ("/v1/sessions/s/turns", "/v1/chat/completions", "/v1/messages")
        ours, chat, messages = refused = [http.post(path, json=ASK) for path in paths]
        others = [http.get(path) for path in ("/healthz", "/readyz", "/metrics", "/v1/sessions")]
        opened.set()
    assert {(each.status_code, each.headers["retry-after"]) for each in refused} == {(503, "1")}
    assert ours.json()["code"] == "OVERLOADED"
    assert chat.json()["error"]["code"] == "overloaded"
    assert messages.json()["type"] == "error"
    assert {each.status_code for each in (*others, first.result())} == {200}
    # A turn that fails gives its place back too.
    assert http.post("/v1/sessions/s/turns", json={"messages": [{}]}).status_code == 422
    assert http.post("/v1/sessions/s/turns", json=ASK).status_code == 200


def pages_of(http, path):
    cursor = {}
    while cursor is not None:
        answer = http.get(path, params=cursor)
        yield answer
        cursor = {"cursor": after} if (after := answer.json()["next_cursor"]) else None


def test_a_list_is_cut_by_bytes_and_loses_nothing(http):
    texts = ["a " * MB, "b " * MB, "c " * 3 * MB, "d", "e"]
    messages = [{"role": "user", "content": text} for text in texts]
    assert http.post("/v1/sessions/long/messages", json={"messages": messages}).status_code == 204
    pages = [each.json()["items"] for each in pages_of(http, "/v1/sessions/long/history")]
    assert pages == [messages[:1], messages[1:2], messages[2:3], messages[3:]]


@pytest.mark.parametrize("path", ["/v1/users/u/memory", "/v1/sessions/t/stages"])
def test_too_many_operations_are_refused_before_any_is_validated(http, path):
    answer = http.post(path, json={"operations": [{"op": "unknown"}] * 100_001})
    assert (answer.status_code, answer.json()["index"]) == (413, 100_000)


def test_a_large_body_is_checked_like_a_small_one(http):
    good = {"op": "append", "page": "p", "content": "x " * MB}
    answer = http.post("/v1/users/u/memory", json={"operations": [good, good | {"page": 7}]})
    assert answer.status_code == 422
    assert "operations.1.append.page" in answer.json()["detail"]
    headers = {"content-type": "application/json"}
    broken = http.post("/v1/users/u/memory", content=b'{"a": "' + b"x" * 2 * MB, headers=headers)
    assert broken.status_code == 400
    assert http.post("/v1/users/u/memory", json={"operations": [good]}).status_code == 200


def test_past_the_bytes_in_flight_a_body_is_refused_until_others_end(redis_url):
    head = "POST /v1/sessions/s/messages HTTP/1.1\r\nHost: localhost\r\n"
    head += "Content-Type: application/json\r\nContent-Length: 10000\r\n\r\n"
    with Service(redis_url, CLAWVM_MAX_BODY_BYTES="10000", CLAWVM_NAMESPACE="bytes") as service:
        http = service()

        def status():
            return http.post("/v1/sessions/s/turns", json=ASK).status_code

        with ExitStack() as stalled:
            for _ in range(9):
                address = http.base_url.host, http.base_url.port
                stalled.enter_context(socket.create_connection(address)).sendall(head.encode())
            wait_until(lambda: status() == 503, "a refusal")
        wait_until(lambda: status() == 200, "room")
