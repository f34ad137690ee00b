"""The three adapters while their Redis is down."""

import json
from contextlib import ExitStack

import pytest

from clawvm import (
    AccessDeniedError,
    AsyncClawVM,
    ClawVM,
    InvalidInputError,
    StoreUnavailableError,
)
from clawvm.core.errors import LimitExceededError
from clawvm.store.tenants import TenantSettings
from tests.support.fixtures.providers import endpoint  # noqa: F401
from tests.support.frameworks.conversations import FRAMEWORKS, ID, LangChain, PydanticAI
from tests.support.frameworks.script import ASK, Call, Script, reads
from tests.support.outages import ANNS_RULE, BOBS_RULE, SHARED_RULE, frozen, killed, write_rules
from tests.support.waiting import wait_until

WRITE = [Call("memory_write", {"page": "drink", "content": "Likes jasmine tea."})]
each_framework = pytest.mark.parametrize("Framework", FRAMEWORKS)


@pytest.fixture
def vm(store):
    with ClawVM(store.url, timeout=1) as vm:
        write_rules(vm)
        yield vm


@pytest.fixture
def new_chat(vm, endpoint):  # noqa: F811
    def new_chat(Framework=LangChain, client=vm, **options):
        return Framework(client, endpoint, **{"user": "ann", "on_outage": "continue"} | options)

    return new_chat


@each_framework
@pytest.mark.parametrize(("down", "stream"), [(killed, False), (frozen, True)])
def test_a_run_goes_on_with_its_rules_and_is_stored_once_afterwards(
    Framework, down, stream, new_chat, store, vm
):
    chat = new_chat(Framework, AsyncClawVM(store.url, timeout=1) if stream else vm)
    chat.say("Hello.", stream=stream)
    assert chat.mark is None
    with down(store):
        assert chat.say(ASK, *reads(0, 9), WRITE, "Fini.", stream=stream) == "Fini."
    assert chat.mark == {"rules_unseen": []}
    assert all(each in chat.shown for each in (ASK, SHARED_RULE, ANNS_RULE, "was not saved"))
    assert BOBS_RULE not in chat.shown and "ClawVM ok" not in chat.shown

    wait_until(lambda: chat.say("And now?", stream=stream) and not chat.mark, "it is back")
    stored = json.dumps(vm.session(ID, user="ann").history())
    assert [stored.count(f"log {n} line 0:") for n in range(9)] == [1] * 9
    assert vm.user("ann").get("drink") is None


@each_framework
def test_redis_dying_before_the_reply_loses_no_reply(Framework, new_chat, store):
    with ExitStack() as outage:
        chat = new_chat(Framework)
        assert chat.say(ASK, lambda: outage.enter_context(killed(store)) or "Fini.") == "Fini."


@each_framework
def test_by_default_it_fails(Framework, vm, endpoint, store):  # noqa: F811
    chat = Framework(vm, endpoint)
    chat.say(ASK)
    with killed(store), pytest.raises(StoreUnavailableError):
        chat.say("Go on.")
    with pytest.raises(InvalidInputError, match="on_outage"):
        Framework(vm, endpoint, on_outage="ignore")


@pytest.mark.parametrize("Framework", [LangChain, PydanticAI])
def test_a_degraded_request_that_overflows_is_fitted_again(Framework, vm, store):
    Harness, script = Framework.harness, Script([*reads(0, 5), "Read."])
    agent = Harness(script, Harness.adapter(vm, budget=4_000, on_outage="continue"))
    agent.run(ASK)
    script.steps = [Harness.overflow("Too much."), "Fini."]
    with killed(store):
        assert agent.run("Go on.") == "Fini."
    assert script.requests[-1].tokens < script.requests[-2].tokens


def test_the_rules_are_those_of_the_latest_turn(new_chat, store, vm):
    chat = new_chat()
    chat.say("Hello.")
    vm.shared.append("refunds", "Never name a date.")
    vm.shared.create("tone", "Be brief, " * 50, type="constraint", structured="Be brief.")
    vm.user("ann").erase("health")
    chat.say("Go on.")
    with killed(store):
        chat.say("And on.")
    assert all(each in chat.shown for each in (SHARED_RULE, "Never name a date.", "Be brief"))
    assert ANNS_RULE not in chat.shown


def test_nobody_gets_the_rules_or_the_session_of_another(new_chat, store, vm):
    new_chat().say("Hello.")
    new_chat(user="bob", session="bobs").say("Hello.")
    vm.erase_user("bob")
    with killed(store):
        with pytest.raises(AccessDeniedError):
            new_chat(user="bob").say("Hello.")
        bobs = new_chat(user="bob", session="bobs")
        bobs.say("Hello again.")
        assert SHARED_RULE in bobs.shown
        assert ANNS_RULE not in bobs.shown and BOBS_RULE not in bobs.shown
        assert bobs.mark == {"rules_unseen": ["session", "user"]}
        with pytest.raises(StoreUnavailableError, match="has not seen the tenant's rules"):
            new_chat(client=ClawVM(store.url)).say("Hello.")


def test_a_refused_password_or_a_damaged_store_is_no_outage(new_chat, store):
    chat = new_chat()
    chat.say("Hello.")
    with store.client(single_connection_client=True) as redis:
        redis.config_set("requirepass", "another")
        redis.client_kill_filter(_type="normal")
        with pytest.raises(StoreUnavailableError):
            chat.say("Go on.")
        redis.config_set("requirepass", "")
        (log,) = redis.keys(f"*:session:{ID}:log")
        redis.xadd(log, {"id": "0", "commit": "not JSON"}, "0-*")
        with pytest.raises(StoreUnavailableError) as refused:
            chat.say("Go on.")
    assert refused.value.code == "STORE_FORMAT"


def test_a_limit_is_no_outage(new_chat, vm):
    chat = new_chat()
    chat.say("Hello.")
    vm.engine.run(vm.engine.log.tenants.write("default", TenantSettings(stored_bytes=1)))
    with pytest.raises(LimitExceededError):
        chat.say("Go on.")


def test_the_span_of_a_degraded_turn_says_so(new_chat, store, exporter):
    chat = new_chat()
    chat.say("Hello.")
    with killed(store):
        chat.say("Go on.")
    turns = [span for span in exporter.get_finished_spans() if span.name == "clawvm.turn"]
    assert [span.attributes.get("clawvm.degraded") for span in turns] == [None, True]
