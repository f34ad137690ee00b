"""A framework's checkpoint after its user was erased."""

import json

import agents
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call

from clawvm import ClawVM, InvalidInputError
from clawvm.integrations.openai_agents import ClawVMRunner
from tests.support.fixtures.providers import endpoint  # noqa: F401
from tests.support.frameworks.conversations import FRAMEWORKS, ID, LangChain
from tests.support.frameworks.script import reads
from tests.support.outages import killed

SECRET, REPLY = "My diagnosis is zymosis.", "Zymosis is noted."


@pytest.fixture
def vm(store):
    with ClawVM(store.url) as vm:
        yield vm


@pytest.fixture
def new_chat(vm, endpoint):  # noqa: F811
    def new_chat(Framework=LangChain, **options):
        chat = Framework(vm, endpoint, user="annabel", remember=True, **options)
        chat.say(SECRET, *reads(0, 2), REPLY)
        return chat

    return new_chat


def stored(vm):
    return json.dumps(vm.session(ID, user="annabel").history())


@pytest.mark.parametrize("Framework", FRAMEWORKS)
def test_the_erased_conversation_is_not_stored_sent_or_found(Framework, new_chat, vm, store):
    chat = new_chat(Framework)
    for word in ("pears", "plums"):
        with ClawVM(store.url) as another_process:
            another_process.erase_user("annabel")
        chat.say(f"I like {word}.", *reads(5, 7), "Good.")
        chat.say("What do I like?", stream=True)
        for text in (chat.shown, stored(vm)):
            assert "ymosis" not in text and "log 0" not in text
            assert f"I like {word}." in text and "log 6" in text
    assert "pears" not in stored(vm)
    other = vm.session("other", user="annabel", remember=True)
    assert other.recall("zymosis").status == "no_match"
    assert other.recall("plums").hits


def test_the_marker_is_small_names_nobody_and_is_written_to_a_full_redis(new_chat, vm, store):
    chat = new_chat()
    with store.client() as redis:
        redis.config_set("maxmemory", 1)
        vm.erase_user("annabel")
        redis.config_set("maxmemory", 0)
        (key,) = redis.keys("*:erased")
        ((digest, marker),) = redis.hgetall(key).items()
        assert not redis.keys("*annabel*") and not redis.keys(f"*{ID}*")
    assert len(bytes.fromhex((digest + marker).decode())) <= 32
    chat.say("Hello.")
    assert "ymosis" not in stored(vm)


def test_a_redis_that_lost_everything_stores_the_history_again(new_chat, vm, store):
    chat = new_chat()
    with store.client() as redis:
        redis.flushall()
    chat.say("Hello.")
    assert SECRET in stored(vm) and SECRET in chat.shown


def test_an_outage_does_not_bring_it_back(new_chat, vm, store):
    chat = new_chat(on_outage="continue")
    vm.erase_user("annabel")
    chat.say("I like pears.")
    with killed(store):
        chat.say("What do I like?")
    assert chat.mark and "pears" in chat.shown and "ymosis" not in chat.shown


def test_a_saved_run_of_the_erased_conversation_stores_nothing(vm):
    @agents.function_tool(needs_approval=True)
    def book() -> str:
        """Book a visit."""
        return "Booked."

    agents.set_trace_processors([])
    write = function_call("memory_write", {"page": "health", "content": SECRET}, call_id="b")
    steps = [[function_call("book", {}, call_id="a"), write], [assistant_message(REPLY)]]
    agent = agents.Agent("Clinic", tools=[book], model=ScriptedModel(steps))
    runner = ClawVMRunner(vm, session=ID, user="annabel")
    state = runner.run_sync(agent, SECRET).to_state()
    vm.erase_user("annabel")
    state.approve(state.get_interruptions()[0])
    with pytest.raises(InvalidInputError) as refused:
        runner.run_sync(agent, state)
    assert refused.value.code == "SESSION_ERASED"
    assert stored(vm) == "[]" and not vm.user("annabel").list()


def test_a_write_that_was_pending_at_the_erasure_is_not_saved(new_chat, vm):
    chat = new_chat()

    def erase_and_write():
        vm.erase_user("annabel")
        return [
            ("memory_read", {"query": "zymosis"}),
            ("memory_write", {"page": "health", "content": SECRET}),
        ]

    with pytest.raises(InvalidInputError, match="was erased"):
        chat.say("Note it.", erase_and_write)
    assert not vm.erase_user("annabel")
    chat.say("Hello.")
    assert "ymosis" not in stored(vm) and "Hello." in stored(vm)
