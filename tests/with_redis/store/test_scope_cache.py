"""The cache of scopes is bounded by bytes."""

import base64
import gc
import os
import tracemalloc

import pytest
import redis

from clawvm import ClawVM, InvalidInputError
from tests.support.redis_server import RedisServer

MB = 2**20


def ask(text):
    return [{"role": "user", "content": text}]


def screenshot():
    url = "data:image/png;base64," + base64.b64encode(os.urandom(200_000)).decode()
    return ask([{"type": "image_url", "image_url": {"url": url}}])


def retained_by(work):
    tracemalloc.start()
    try:
        work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("way", ["written", "resent", "read"])
def test_idle_sessions_stay_within_the_bound(vm, redis_url, namespace, monkeypatch, way):
    histories = [screenshot() for _ in range(30)]
    for number, history in enumerate(histories if way != "written" else ()):
        vm.session(str(number)).assemble(history)
    monkeypatch.setenv("CLAWVM_CACHE_BYTES", str(2 * MB))
    with ClawVM(redis_url, namespace) as small:
        small.session("first").assemble(ask("Hi"))

        def use_all():
            for number, history in enumerate(histories):
                small.session(str(number)).assemble(None if way == "read" else history)

        assert retained_by(use_all) < 2 * MB


def reads_besides_commits(server, work):
    with redis.Redis.from_url(server.url) as client:
        client.config_resetstat()
        work()
        return {"cmdstat_get", "cmdstat_hmget"} & set(client.info("commandstats"))


def test_hundreds_of_short_sessions_stay_cached():
    def turns(text):
        for name in map(str, range(300)):
            session = vm.session(name, user=name)
            session.append(ask(text))

    with RedisServer() as server, ClawVM(server.url) as vm:
        turns("Hi")
        assert not reads_besides_commits(server, lambda: turns("Again"))


def test_a_scope_larger_than_the_cache_stays_cached_beside_a_small_one():
    def turns():
        for name, history in histories.items():
            history += [{"role": "assistant", "content": "Seen."}, *ask("And now?")]
            assert vm.session(name).assemble(history).messages[-1] == history[-1]

    histories = {"large": screenshot(), "small": ask("Hi")}
    with RedisServer() as server, ClawVM(server.url, cache_bytes=200_000) as vm:
        turns()
        assert not reads_besides_commits(server, turns)


def test_everything_works_with_next_to_no_cache(redis_url, namespace):
    with ClawVM(redis_url, namespace, cache_bytes=1) as vm:
        vm.user("ann").create("tea", "Ann drinks rooibos.")
        for name in "aba":
            session = vm.session(name, user="ann")
            session.append(ask("Tea?"))
            assert "rooibos" in str(session.assemble().messages)
        assert session.recall("rooibos").hits
        assert vm.erase_user("ann")
        assert session.history() == []


@pytest.mark.parametrize("size", [0, -1, 1.5, "1G"])
def test_a_bad_size_is_named(redis_url, size):
    with pytest.raises(InvalidInputError, match="cache_bytes"):
        ClawVM(redis_url, cache_bytes=size)


def test_each_session_is_charged_for_the_shared_rules_that_it_shows(redis_url, namespace):
    with ClawVM(redis_url, namespace, cache_bytes=MB) as vm:
        vm.shared.create("rules", "Extraordinarily circumspect. " * 2_000, type="constraint")
        vm.session("first").assemble(ask("Hi"))

        def use_many():
            for number in range(60):
                vm.session(str(number)).assemble(ask("Hi"))

        assert retained_by(use_many) < MB
