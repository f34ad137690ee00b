import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.proxy.chats import BUDGET, Chat
from tests.support.providers import Endpoint
from tests.support.redis_server import RedisServer, free_port
from tests.support.service import Service, grant

TENANT = "proxied"
GRANTS = [
    grant("admin", TENANT, "admin"),
    grant("agent", TENANT, "agent"),
    grant("colleague", TENANT, "agent"),
    grant("read", TENANT, "read"),
    grant("ann", TENANT, "agent", "ann"),
    grant("bob", TENANT, "agent", "bob"),
    grant("stranger", "elsewhere", "agent"),
]


@pytest.fixture(scope="package")
def store():
    """Of their own, so that a test can search all that it holds."""
    with RedisServer() as server:
        yield server


@pytest.fixture(scope="package")
def endpoints():
    with Endpoint() as usual, Endpoint() as other:
        yield usual, other


@pytest.fixture(scope="package")
def replicas(store, endpoints):
    usual, other = endpoints
    upstreams = [
        {"provider": "anthropic", "model": "routed-*", "url": other.url},
        {"model": "*-large", "budget": 32_000},
        {"model": "routed-*", "budget": 2_000},
        {"model": "toolless", "memory_tools": False},
        {"model": "down", "url": f"http://127.0.0.1:{free_port()}/v1"},
    ]
    flags = ("--upstream", f"{usual.url}/v1", "--budget", BUDGET)
    settings = {"CLAWVM_UPSTREAMS": json.dumps(upstreams)}
    services = [Service(store.url, GRANTS, flags, **settings) for _ in range(2)]
    with ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            list(pool.map(stack.enter_context, services))
        yield services


@pytest.fixture(autouse=True)
def endpoint(endpoints, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for each in endpoints:
        each.reset(limit=BUDGET)
    yield endpoints[0]
    for each in endpoints:
        each.raise_errors()


@pytest.fixture
def provider():
    return "openai"


@pytest.fixture
def stream():
    return False


@pytest.fixture
def name():
    return uuid.uuid4().hex[:12]


@pytest.fixture
def new_chat(replicas, provider, stream, name):
    """Each test is another caller, by its provider key, and so has unnamed sessions of its own."""

    def new_chat(services=replicas, **options):
        return Chat(provider, services, stream, **{"key": f"sk-{name}"} | options)

    return new_chat


@pytest.fixture
def chat(new_chat, name):
    return new_chat(session=name)
