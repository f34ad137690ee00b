"""The engine's views for tenants, and the rules that every caller of a model shares."""

import pytest

from clawvm import ClawVM, InvalidInputError, WriteRejectedError
from clawvm.client.sync import Memory
from clawvm.engine.engine import SyncEngine
from clawvm.engine.model_call import RETRIES, ModelCall
from tests.support.histories import agent_history, user
from tests.support.redis_server import RedisServer

OVERFLOW = "context length exceeded"


def test_a_view_keeps_to_its_own_namespace(vm, redis_url):
    name = f"{vm.engine.namespace}-other"
    other = vm.engine.view(name)
    other.run(other.session("s").assemble([user("Theirs")]))
    assert vm.session("s").history() == []
    with ClawVM(redis_url, name) as theirs:
        assert theirs.session("s").history() == [user("Theirs")]
    with pytest.raises(InvalidInputError, match="namespace"):
        vm.engine.view("")


def test_a_view_that_may_not_pin_leaves_its_engine_free_to(vm):
    vm.shared.create("first", "Be kind.", type="constraint")
    limited = vm.engine.view(vm.engine.namespace, may_pin=False)
    with pytest.raises(WriteRejectedError):
        Memory(limited, limited.shared_memory()).create("second", "Be brief.", type="constraint")
    vm.shared.create("second", "Be brief.", type="constraint")


def retries(engine, session, call):
    """Refuse each request until the call gives up, and count those after the first."""
    for count in range(10):
        engine.run(session.assemble(agent_history(40)))
        if not engine.run(call.refused(OVERFLOW)):
            return count
    return None


@pytest.mark.parametrize(("attempt", "left"), [(1, RETRIES), (RETRIES, 1), (RETRIES + 1, 0)])
def test_a_refused_call_is_retried_only_so_often(vm, attempt, left):
    session = vm.engine.session("s")
    assert retries(vm.engine, session, ModelCall(session, attempt=attempt)) == left


def test_a_call_that_cannot_be_retried_still_teaches_the_session(vm):
    engine, session = vm.engine, vm.engine.session("s")
    call = ModelCall(session)
    refused = engine.run(session.assemble(agent_history(40)))
    call.stop_retrying()
    assert not engine.run(call.refused(OVERFLOW))
    assert engine.run(session.assemble(agent_history(40))).tokens < refused.tokens


def test_a_store_that_is_down_hides_neither_a_reply_nor_the_providers_error():
    with RedisServer() as server:
        engine = SyncEngine.create(server.url, timeout=0.2)
        session = engine.session("s")
        engine.run(session.assemble([user("Hello")]))
    with engine:
        call = ModelCall(session)
        assert engine.run(call.replied(1_000)) is None
        assert engine.run(call.refused(OVERFLOW)) is False
