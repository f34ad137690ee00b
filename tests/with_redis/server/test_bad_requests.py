import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clawvm.server.body_limits import Nesting
from tests.support.service import Service, token


def status_of_unfinished(service, framing, start=b"", caller="agent"):
    """The body never ends, so an answer shows that it was not waited for."""
    head = (
        "POST /v1/sessions/s/turns HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {token(caller)}\r\nContent-Type: application/json\r\n"
        f"{framing}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection:
        connection.sendall(head.encode() + start)
        return int(connection.recv(4096).split()[1])


def test_a_body_is_refused_before_it_has_arrived(redis_url, grants):
    with Service(redis_url, grants, CLAWVM_MAX_BODY_BYTES="1000") as service:
        assert status_of_unfinished(service, "Content-Length: 1001") == 413
        chunks = (b"200\r\n" + b" " * 0x200 + b"\r\n") * 2
        assert status_of_unfinished(service, "Transfer-Encoding: chunked", chunks) == 413
        assert status_of_unfinished(service, "Content-Length: 1000", b"[" * 111) == 413
        assert status_of_unfinished(service, "Content-Length: 1000", caller="unknown") == 401
        body = json.dumps({"query": "[" * 200}).ljust(1000)
        headers = {"Content-Type": "application/json"}
        assert (
            service("read").post("/v1/sessions/s/recall", content=body, headers=headers).is_success
        )


def depth_of(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


TRICKY = st.text('\\"[]{}n\n', max_size=6)
VALUES = st.recursive(TRICKY, lambda v: st.lists(v) | st.dictionaries(TRICKY, v), max_leaves=10)


@given(VALUES, st.integers(1, 9))
def test_depth_is_measured_however_the_body_is_cut(value, size):
    body, nesting = json.dumps(value).encode(), Nesting()
    depths = [nesting.deepest_in(body[at : at + size]) for at in range(0, len(body), size)]
    assert max(depths) == depth_of(value)


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"{", 400, "not valid JSON"),
        (b'{"user": "\xff"}', 400, "parsing"),
        (b'{"budget": ' + b"9" * 5_000 + b"}", 400, "parsing"),
        (b"", 422, "body"),
        (b"[]", 422, "body"),
        (b'{"budgit": 5}', 422, "budgit"),
        (b'{"budget": true}', 422, "budget"),
        (b'{"user": "\\ud800"}', 422, "user"),
        (b'{"format": "morse"}', 422, "morse"),
        (b'{"messages": []}', 422, "empty"),
        (b'{"messages": [7]}', 422, "0"),
        (b'{"messages": [{"role": "user", "content": "x", "n": NaN}]}', 422, "nan"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_is_explained(service, name, body, status, says):
    headers = {"Content-Type": "application/json"}
    response = service("agent").post(f"/v1/sessions/{name}/turns", content=body, headers=headers)
    assert (response.status_code, response.json()["code"]) == (status, "INVALID_INPUT")
    assert says in response.json()["detail"]


def test_other_mistakes_are_problems_too(service):
    agent = service("agent")
    for response, status in [
        (agent.post("/v1/sessions/s/turns", data={"a": "form"}), 415),
        (agent.get("/v1/sessions/%FF/history"), 400),
        (agent.get("/v1/sessions/s/history?user=%FF"), 400),
        (agent.get(f"/v1/sessions/{'s' * 1_025}/history"), 413),
        (agent.post("/v1/sessions/s/turns?user=a", json={"user": "b"}), 422),
        (agent.get("/v2/sessions"), 404),
        (agent.patch("/v1/sessions"), 405),
    ]:
        assert response.status_code == response.json()["status"] == status
        assert response.headers["Content-Type"] == "application/problem+json"
