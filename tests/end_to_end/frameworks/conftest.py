import os

import pytest

from tests.support.redis_server import RedisServer


@pytest.fixture
def store():
    """A Redis of the test's own, which loses nothing when it is killed."""
    with RedisServer("--appendfsync", "always") as server:
        yield server


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("LANGSMITH_", "LANGCHAIN_", "LOGFIRE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
