"""The proxy while its Redis is down, through the providers' own SDKs."""

import json
import uuid
from contextlib import ExitStack

import pytest

from clawvm import ClawVM, InvalidInputError
from clawvm.proxy.settings import ProxySettings
from tests.support.chats import (
    ASK,
    BUDGET,
    RULE,
    STATUS_ERRORS,
    Chat,
    each_api,
    each_mode,
    read,
    reading,
    results_in,
    shown,
)
from tests.support.outages import ANNS_RULE, BOBS_RULE, SHARED_RULE, frozen, killed, write_rules
from tests.support.providers import Call, Endpoint, Reply
from tests.support.redis_server import RedisServer
from tests.support.service import Service, grant
from tests.support.waiting import wait_until

GRANTS = [grant("agent", "shop", "agent"), grant("stranger", "elsewhere", "agent")]
CONTINUE = {"CLAWVM_PROXY_ON_OUTAGE": "continue"}
DEGRADED, UNSEEN = "x-clawvm-degraded", "x-clawvm-rules-unseen"
WRITE = Call("memory_write", {"page": "drink", "content": "Likes jasmine tea."})


@pytest.fixture(scope="module")
def store():
    with RedisServer("--appendfsync", "always") as server:
        with ClawVM(server.url, "shop") as vm:
            write_rules(vm)
        yield server


@pytest.fixture
def vm(store):
    with ClawVM(store.url, "shop") as vm:
        yield vm


@pytest.fixture(scope="module")
def upstream():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture(autouse=True)
def endpoint(upstream, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    upstream.reset(limit=BUDGET)
    yield upstream
    upstream.raise_errors()


def serving(store, endpoint, **variables):
    flags = ("--upstream", f"{endpoint.url}/v1", "--budget", BUDGET)
    return Service(store.url, GRANTS, flags, **variables)


@pytest.fixture(scope="module")
def service(store, upstream):
    with serving(store, upstream, **CONTINUE) as service:
        yield service


@pytest.fixture
def new_chat(service, endpoint):
    def new_chat(provider="openai", stream=False, **options):
        usual = {"session": uuid.uuid4().hex, "user": "ann"}
        return Chat(provider, [service], stream, **usual | options)

    def is_back():
        probe = new_chat()
        probe.say()
        return DEGRADED not in probe.response_headers

    wait_until(is_back, "the service has seen Redis again")
    endpoint.reset(limit=BUDGET)
    return new_chat


def status_of(chat):
    with pytest.raises(STATUS_ERRORS) as refused:
        chat.say()
    return refused.value.status_code


def go_on_until_stored(chat):
    wait_until(lambda: chat.say("And now?") and DEGRADED not in chat.response_headers, "it is back")


@each_api
@each_mode
def test_a_long_chat_goes_on_within_its_budget_and_is_stored_once_afterwards(
    provider, stream, new_chat, store, endpoint, vm
):
    chat, endpoint.model = new_chat(provider, stream), reading
    chat.say()
    assert DEGRADED not in chat.response_headers
    with killed(store):
        for _ in range(14):
            chat.answer().send()
            assert chat.response_headers[DEGRADED] == "true"
            assert UNSEEN not in chat.response_headers
    text = shown(endpoint.requests[-1])
    assert all(each in text for each in (RULE, ASK, SHARED_RULE, ANNS_RULE, "paged out"))
    assert BOBS_RULE not in text
    assert not endpoint.refusals

    endpoint.model = lambda _: "Done."
    go_on_until_stored(chat.answer())
    stored = json.dumps(vm.session(chat.session, user="ann").history())
    assert [stored.count(f"file_{n} begins") for n in range(15)] == [1] * 15
    assert stored.count(ASK) == 1


def test_nobody_gets_the_rules_or_the_session_of_another(new_chat, store, endpoint, vm):
    name = uuid.uuid4().hex
    vm.session(name, user="ann").memory.create("case", "Case 7 is sealed.", type="constraint")
    anns = new_chat(session=name)
    anns.say()
    with killed(store):
        anns.say("Go on.")
        assert "Case 7" in shown(endpoint.requests[-1])

        assert status_of(new_chat(session=name, user="bob")) == 403

        other_key = new_chat(session=name, key="sk-another")
        other_key.say()
        assert "Case 7" not in shown(endpoint.requests[-1])
        assert other_key.response_headers[UNSEEN] == "session"

        newcomer = new_chat(session=None, user="carol")
        newcomer.say()
        text = shown(endpoint.requests[-1])
        assert SHARED_RULE in text and ANNS_RULE not in text
        assert newcomer.response_headers[UNSEEN] == "session, user"

        assert status_of(new_chat(caller="stranger")) == 503


@each_api
@each_mode
def test_redis_dying_before_the_reply_loses_no_reply_and_saves_no_write(
    provider, stream, new_chat, store, endpoint, vm
):
    with ExitStack() as outage:

        def model(request):
            if request.number == 0:
                outage.enter_context(killed(store))
            return [Reply(calls=[WRITE]), Reply(calls=[WRITE, read()]), "Sorry."][request.number]

        chat, endpoint.model = new_chat(provider, stream), model
        chat.say()
    assert chat.text == "Sorry." and not chat.calls
    results = list(results_in(endpoint.requests[-1]).values())
    assert len(results) == 3 and all("memory is unavailable" in each for each in results)
    assert "was not saved" in results[1]
    assert stream or chat.response_headers[DEGRADED] == "true"
    assert vm.user("ann").get("drink") is None


def test_a_degraded_request_that_overflows_is_fitted_again(new_chat, store, endpoint):
    chat, endpoint.model = new_chat(), reading
    chat.say()
    for _ in range(6):
        chat.answer().send()
    with killed(store):
        endpoint.limit = 2_000
        chat.answer().send()
    assert len(endpoint.refusals) == 1 and chat.calls
    assert SHARED_RULE in shown(endpoint.requests[-1])


def test_only_one_request_waits_for_a_frozen_redis(new_chat, store, service, vm):
    chat = new_chat()
    chat.say()
    with frozen(store):
        chat.say("First.")
        # Waiting for Redis takes longer than this client does.
        chat.options["timeout"] = 4
        for _ in range(5):
            chat.say("Again.")
            assert chat.response_headers[DEGRADED] == "true"
        assert service().get("/readyz").status_code == 200
    go_on_until_stored(chat)
    stored = json.dumps(vm.session(chat.session, user="ann").history())
    assert (stored.count("First."), stored.count("Again.")) == (1, 5)
    logged = [json.loads(line) for line in service.log.splitlines() if '"degraded"' in line]
    assert (logged[-1]["level"], logged[-1]["namespace"]) == ("warning", "shop")


def test_a_request_that_goes_on_from_a_stored_response_is_passed_on(new_chat, store, endpoint):
    chat = new_chat("responses")
    first = chat.say()
    with killed(store):
        chat.messages = []
        chat.say("Go on.", previous_response_id=first.id)
    assert chat.response_headers[DEGRADED] == "true"
    assert endpoint.requests[-1].body["previous_response_id"] == first.id


def test_a_full_redis_is_no_outage(new_chat, store):
    chat = new_chat()
    chat.say()
    with store.client() as redis:
        redis.config_set("maxmemory", 1)
        try:
            assert status_of(chat) == 503
        finally:
            redis.config_set("maxmemory", 0)


def test_by_default_it_fails_and_a_replica_that_never_reached_redis_is_not_ready(store, endpoint):
    with serving(store, endpoint) as failing:
        chat = Chat("openai", [failing], session=uuid.uuid4().hex)
        chat.say()
        with killed(store), serving(store, endpoint, **CONTINUE) as new:
            assert status_of(chat) == status_of(Chat("openai", [new])) == 503
            assert failing().get("/readyz").status_code == new().get("/readyz").status_code == 503
    assert len(endpoint.requests) == 1


def test_another_value_is_refused(monkeypatch):
    monkeypatch.setenv("CLAWVM_PROXY_ON_OUTAGE", "ignore")
    with pytest.raises(InvalidInputError, match=r"CLAWVM_PROXY_ON_OUTAGE.*'fail' or 'continue'"):
        ProxySettings.from_environment(None, None)
