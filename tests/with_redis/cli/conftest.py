import pytest

from tests.support.command import Command


@pytest.fixture
def clawvm(redis_url, namespace):
    return Command(redis_url, namespace)
