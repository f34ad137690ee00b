"""Tests of pure code. They can neither start a Redis nor connect to one."""

import pytest
import redis
import redis.asyncio

from tests.support.redis_server import RedisServer


def refuse(*_, **__):
    pytest.fail("A test that needs Redis belongs in tests/with_redis.")


@pytest.fixture(scope="session")
def redis_url():
    refuse()


@pytest.fixture(scope="package", autouse=True)
def no_redis():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RedisServer, "start", refuse)
        for client in (redis, redis.asyncio):
            patch.setattr(client.connection.AbstractConnection, "__init__", refuse)
        yield


@pytest.fixture(autouse=True)
def no_private_server(isolated_environment, monkeypatch):
    monkeypatch.setenv("CLAWVM_PRIVATE_SERVER", "off")
