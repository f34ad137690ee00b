import pytest

from tests.support.redis_server import RedisServer


@pytest.fixture
def server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client
