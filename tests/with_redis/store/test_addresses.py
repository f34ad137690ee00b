"""A mistyped URL is refused, never read as another server or a weaker setting."""

import pytest

from clawvm import ClawVM, InvalidInputError
from clawvm.store.redis.address import Address


@pytest.mark.parametrize(
    "url",
    [
        "redis://127.0.0.1/3&wait_replicas=1",
        "redis://127.0.0.1/clawvm",
        "redis://127.0.0.1?wait_replicas=",
        "redis://127.0.0.1?wait_replica=1",
        "redis://127.0.0.1?protocol=3",
        "redis://127.0.0.1?decode_responses=True",
        "redis://default:1234/hunter2@127.0.0.1",
        "unix://:pa/hunter2@/x.sock",
        "redis+sentinel://127.0.0.1",
        "redis+sentinel://127.0.0.1/main&wait_replicas=1",
        "redis+cluster://127.0.0.1/2",
    ],
)
def test_it_is_refused_without_being_quoted(url):
    with pytest.raises(InvalidInputError) as raised:
        ClawVM(url)
    assert "hunter2" not in str(raised.value)


def test_each_kind_of_server_gets_its_own_login():
    address = Address.parse(
        "rediss+sentinel://:a@[::1]:1,b/main/2?sentinel_password=s&wait_replicas=1"
    )
    assert (address.seeds, address.wait_replicas) == ((("::1", 1), ("b", 26379)), 1)
    assert address.url(("c", 3)) == "rediss://:a@c:3/2"
    assert address.sentinel_url(("::1", 1)) == "rediss://:s@[::1]:1"
