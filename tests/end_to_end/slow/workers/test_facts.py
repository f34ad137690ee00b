"""Lasting facts, from a real worker and a scripted endpoint on loopback."""

import json

from clawvm import ClawVM
from tests.support.histories import user
from tests.support.memory import contents_of, keys_holding
from tests.support.redis_server import RedisServer
from tests.support.task_sessions import assert_verifies
from tests.support.waiting import wait_until
from tests.support.worker_model import Endpoint
from tests.support.workers import Worker, catch_up


def answer(town, **more):
    return json.dumps([{"fact": f"The user lives in {town}.", "cites": ["m1"], **more}])


def test_a_worker_draws_facts_from_closed_and_idle_sessions_and_erasure_wins():
    with Endpoint() as endpoint, RedisServer() as server, ClawVM(server.url) as vm:
        options = "--summary-url", endpoint.url, "--summary-model", "small", "--facts-after", "1s"
        memory = vm.user("ann")
        with Worker(server.url, *options), server.client() as client:
            for name, town, more in [
                ("closed", "Oslo", {}),
                ("idle", "Bergen", {"replaces": "f1"}),
            ]:
                session = vm.session(name, user="ann", remember=True)
                session.append([user(f"I live in {town}.")])
                if name == "closed":
                    session.close()
                assert town in str(endpoint.asked())
                endpoint.reply(answer(town, **more))
                wait_until(lambda town=town: town in str(contents_of(memory)), "it has the fact")
            assert len(memory.list()) == 1

            vm.session("late", user="ann", remember=True).append([user("I live in Narvik.")])
            endpoint.asked()
            vm.erase_session("late")
            vm.erase_session("closed")
            endpoint.reply(answer("Narvik"))
            catch_up(client, ("outbox", "facts"))
        assert list(contents_of(memory).values()) == ["The user lives in Bergen."]
        assert keys_holding(server.url, "Narvik") == keys_holding(server.url, "Oslo") == []
        assert_verifies(server)
