"""Counting a tenant's requests."""

from clawvm.engine.engine import SyncEngine
from clawvm.store.rates import count_request
from clawvm.store.tenants import TenantSettings
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.waiting import wait_until


def counter(engine, limit):
    engine.run(
        engine.log.tenants.write(engine.namespace, TenantSettings(requests_per_minute=limit))
    )
    return lambda: engine.run(count_request(engine.log, engine.namespace))


def test_a_minutes_worth_may_come_at_once_and_refusals_are_not_counted(redis_url, namespace):
    with SyncEngine.create(redis_url, namespace) as engine:
        count = counter(engine, 3)
        assert [count(), count(), count()] == [0, 0, 0]
        waits = [count() for _ in range(5)]
        assert waits == sorted(waits, reverse=True) and 0 < waits[-1] <= waits[0] <= 20
        assert 20 < counter(engine, 1)() <= 60
        assert counter(engine, 100)() == 0


def test_room_comes_back_with_time(redis_url, namespace):
    with SyncEngine.create(redis_url, namespace) as engine:
        count = counter(engine, 300)
        assert any(count() for _ in range(10_000))
        wait_until(lambda: count() == 0, "there is room")


def test_a_tenant_with_no_limit_costs_no_round_trip_and_no_key():
    with RedisServer() as server, Relay(server) as relay, SyncEngine.create(relay.url) as engine:
        assert engine.run(count_request(engine.log, "n")) == 0
        before = relay.round_trips
        assert not any(engine.run(count_request(engine.log, "n")) for _ in range(100))
        assert relay.round_trips - before <= 1
        with server.client() as client:
            assert client.keys() == []
