"""Every route that the app has refuses a bad token, and keeps tenants apart."""

import re
import time

import pytest
from fastapi.routing import iter_route_contexts

from clawvm import ClawVM
from clawvm.server.app import create_app
from clawvm.server.config import Config
from tests.support.access import bearer
from tests.support.histories import user
from tests.support.issuer import Issuer
from tests.support.mcp import LIST_TOOLS
from tests.support.memory import everything_in
from tests.support.providers import Endpoint, Reply
from tests.support.service import Service, grant, token
from tests.with_redis.server.test_access import BODIES

SECRET = "the zebra's secret"
OPEN = {"/healthz", "/readyz", "/metrics", "/", "/docs", "/openapi.json"}
OPEN |= {"/inspector/assets/{name}"}
ROUTES = sorted(
    (method, route.path_format)
    for route in iter_route_contexts(create_app(Config(url="redis://127.0.0.1:1")).routes)
    for method in route.methods or ()
    if route.path_format not in OPEN
)
NAMES = {"id": "s", "session": "s", "user": "ann", "page": "text", "turn": "1", "scope": "user"}
NAMES |= {"version": "1", "old": "1", "new": "1"}
SEARCH = {"name": "memory_search", "arguments": {"query": "zebra"}}
CHAT = {"model": "gpt-4o", "messages": [user("Hi.")]}
ALL_BODIES = BODIES | {
    "mcp": LIST_TOOLS | {"method": "tools/call", "params": SEARCH},
    "completions": CHAT,
    "responses": {"model": "gpt-4o", "input": "Hi."},
    "save": {"version": 1, "text": "new"},
    "revert": {"version": 1, "to": 1},
    "archive": {"version": 1},
}
every_route = pytest.mark.parametrize(("method", "path"), ROUTES)


@pytest.fixture(scope="module")
def home(redis_url, tenant):
    """A tenant with a secret in a session and in each kind of memory."""
    with ClawVM(redis_url, f"{tenant}-home") as vm:
        session = vm.session("s", user="ann", budget=8_000)
        for memory in (vm.shared, vm.user("ann"), session.memory):
            memory.create("text", SECRET, type="constraint")
        session.assemble([user(SECRET)])
    return f"{tenant}-home"


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as endpoint:
        endpoint.other_routes = lambda request: Reply(events=[])
        yield endpoint


@pytest.fixture(scope="module")
def served(redis_url, home, issuer, endpoint):
    grants = [
        grant("expired", home, "admin") | {"expires": "2020-01-01"},
        grant("stranger", f"{home}-not", "admin") | {"expires": "2999-01-01"},
    ]
    flags = ["--upstream", f"{endpoint.url}/v1"]
    with Service(redis_url, grants, flags, **issuer.variables(NAMESPACE_CLAIM="org")) as service:
        yield service


def send(service, method, path, signed):
    """Ask for the home tenant's data by its names, in each way that a route may take them."""
    url = re.sub(r"\{(\w+)\}", lambda found: NAMES.get(found[1], "1"), path)
    headers = bearer(signed) | {"X-ClawVM-Token": signed, "anthropic-version": "2023-06-01"}
    headers["Accept"] = "application/json, text/event-stream"
    body = ALL_BODIES.get(path.rpartition("/")[2], {}) if method in ("POST", "PUT") else None
    proxied = {"X-ClawVM-User": "ann", "X-ClawVM-Session": "s"}
    return [
        service().request(method, url, params=query, json=body, headers=headers | more)
        for query, more in [({}, {}), ({"user": "ann"}, proxied), (NAMES, {})]
    ]


@every_route
def test_a_route_refuses_an_expired_token_and_a_wrong_audience(served, issuer, home, method, path):
    for signed, says in [
        (token("expired"), "expired"),
        (issuer.token(org=home, exp=int(time.time()) - 1), "expired"),
        (issuer.token(org=home, aud="another"), "audience"),
    ]:
        for response in send(served, method, path, signed):
            assert response.status_code == 401
            assert method == "HEAD" or says in response.text


@every_route
def test_another_tenants_token_reaches_nothing(
    served, issuer, endpoint, redis_url, home, method, path
):
    before = everything_in(redis_url, f"*:{home}:*")
    for signed in (token("stranger"), issuer.token(org=f"{home}-nor")):
        for response in send(served, method, path, signed):
            assert response.status_code not in (401, 500)
            assert "zebra's" not in response.text
    assert not any(b"zebra's" in request.raw for request in endpoint.requests)
    assert everything_in(redis_url, f"*:{home}:*") == before


def test_the_same_requests_reach_the_secret_with_its_tenants_token(served, issuer, endpoint, home):
    signed = issuer.token(org=home)
    telling = {
        path
        for method, path in ROUTES
        if method == "GET" or path == "/v1/mcp"
        if any("zebra's" in response.text for response in send(served, method, path, signed))
    }
    assert telling >= {
        "/v1/sessions/{id}/history",
        "/v1/users/{user}/memory/{page}",
        "/v1/shared/memory",
        "/v1/mcp",
        "/inspector/request",
        "/inspector/memory",
        "/inspector/memory/editable",
        "/inspector/memory/text",
    }
    send(served, "POST", "/v1/chat/completions", signed)
    assert any(b"zebra's" in request.raw for request in endpoint.requests)
    endpoint.requests.clear()
