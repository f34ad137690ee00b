"""Messages expire by age, in sessions that are still in use."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clawvm.admin.verification import verify_namespace
from clawvm.engine.erasure.messages import made_from_any
from clawvm.engine.listing import table_of
from clawvm.engine.session import as_owner
from clawvm.engine.tasks.facts import FactsTask
from tests.support.contract import shown
from tests.support.dialects import DIALECTS
from tests.support.fixtures.own_redis import *  # noqa: F403
from tests.support.histories import assistant, call, result, step, system, text, user, words
from tests.support.memory import keys_holding, model_calls
from tests.support.retention import days_ago, gone, sweep
from tests.with_redis.turn.test_coding_agents import CLAUDE_MD, RULE
from tests.with_redis.workers.test_facts import Scripted, fact

NEW = [assistant("Anything else?"), user("Yes, the invoice.")]


@pytest.fixture
def secret(namespace):
    return f"Secret{namespace[-10:]}"


def table(vm, session="s"):
    return vm.engine.run(table_of(vm.engine.log, vm.engine.context.scope("session", session)))


@pytest.mark.parametrize("format", DIALECTS)
def test_old_messages_go_and_are_not_stored_again(vm, redis_url, secret, format):
    dialect, session = DIALECTS[format], vm.session("s", budget=3_000, format=format)
    old = [system(), user(f"I am {secret}."), assistant(None, call("c", path=secret))]
    old.append(result("c", f"{secret}\n{words(4_000)}"))
    with days_ago(31):
        session.assemble(dialect.write(old))
    with days_ago(29.999):
        session.assemble(dialect.write(old + NEW))
    assert gone(sweep(vm, messages=30).messages) == {"s": ["m1", "m2", "m3"]}
    assert keys_holding(redis_url, secret) == []

    prompt = session.assemble(dialect.write([*old, *NEW, assistant("Sent."), user("Thanks.")]))
    dialect.assert_sendable(prompt, 3_000)
    assert "the invoice" in json.dumps(prompt.messages)
    assert keys_holding(redis_url, secret) == []
    assert not sweep(vm, messages=30).messages
    assert not verify_namespace(vm.engine).problems


def test_many_messages_go_in_few_commits(vm):
    with days_ago(31):
        vm.session("s").append([user("Go."), *(m for n in range(300) for m in step(n, 3))])
    before = table(vm).seq
    assert sweep(vm, messages=30).counts()["messages"] == 601
    assert table(vm).seq == before + 2


def test_the_request_that_an_agent_works_on_stays_until_it_is_over(vm):
    session = vm.session("s")
    with days_ago(31):
        session.append([user("Audit the ledger."), *step(1)])
    with days_ago(2):
        session.append(step(2))
    assert gone(sweep(vm, messages=30).messages) == {"s": ["m2", "m3"]}
    assert "Audit the ledger." in shown(session.assemble().messages)
    session.append(NEW)
    assert gone(sweep(vm, messages=1).messages) == {"s": ["m1", "m4", "m5"]}


def test_standing_instructions_stay_without_the_users_words(vm, redis_url, secret):
    session = vm.session("s", format="anthropic")
    old = [system(), user([CLAUDE_MD, text(f"I am {secret}.")]), assistant("Hello.")]
    old += [system("Answer in French."), user("Go on.")]
    with days_ago(31):
        session.assemble(old)
    (expired,) = sweep(vm, messages=30).messages
    assert (expired.whole, expired.in_part) == (["m2", "m4"], ["m1"])
    request = json.dumps([(prompt := session.assemble(old + NEW)).system, prompt.messages])
    assert RULE in request and "Answer in French." in request and "Never deploy" in request
    assert keys_holding(redis_url, secret) == []
    assert not sweep(vm, messages=29).messages
    assert not verify_namespace(vm.engine).problems


def test_an_edit_does_not_make_the_messages_after_it_young(vm, redis_url, secret):
    session, rest = vm.session("s"), [assistant(f"Hello, {secret}."), user("Thanks.")]
    with days_ago(31):
        session.assemble([user("Hi."), *rest])
    session.assemble([user("Good day."), *rest, *NEW])
    assert gone(sweep(vm, messages=30).messages) == {"s": ["m1", "m2", "m3", "m5", "m6"]}
    assert keys_holding(redis_url, secret) == []
    assert session.history()[0] == user("Good day.")


def test_the_same_words_said_again_later_stay(vm):
    session = vm.session("s")
    with days_ago(31):
        session.assemble([user("Hi."), assistant("Ready?"), user("Yes.")])
    later = [user("Good day."), assistant("Shall I pay?"), user("Yes."), *NEW]
    session.assemble(later)
    assert gone(sweep(vm, messages=30).messages) == {"s": ["m1", "m2", "m3"]}
    assert session.history() == later


def test_copies_and_drawn_facts_go_too(vm, redis_url, secret):
    monday, friday = (vm.session(name, user="ann", remember=True) for name in ("monday", "friday"))
    with days_ago(31):
        monday.append([user(f"My hotel is {secret}."), assistant("Noted.")])
        monday.close()
    task = FactsTask(Scripted([fact(f"The hotel is {secret}.")], lambda: None), 1)
    vm.engine.run(task.run(vm.engine.run(as_owner(vm.engine.context, "monday"))))
    assert vm.user("ann").list()
    assert secret in shown(friday.assemble([user("Which is my hotel?")]).messages)
    reply, answer = model_calls(friday, "memory_read", page="m1@monday")
    friday.append([reply, answer | {"content": answer["content"] + "\nchanged by the harness"}])
    assert gone(sweep(vm, messages=30).messages) == {"monday": ["m1", "m2"]}
    assert keys_holding(redis_url, secret) == [] == vm.user("ann").list()


def test_another_tenant_is_left_alone(store):
    with store.new_client(namespace="other") as other:
        with days_ago(31):
            for vm in (store.vm, other):
                vm.session("s").append([user("Hi.")])
        assert gone(sweep(store.vm, messages=30).messages) == {"s": ["m1"]}
        assert other.session("s").history() == [user("Hi.")]


@given(st.sets(st.integers(1, 1_200)), st.integers(1, 1_200), st.integers(0, 300))
@settings(max_examples=20)
def test_the_patterns_of_an_erasure_match_only_its_own_messages(scattered, first, count):
    numbers = scattered | set(range(first, first + count))
    pattern = re.compile("|".join(made_from_any(numbers)) or "$^")
    assert {n for n in range(1, 2_000) if pattern.match(f"m{n}/~notes")} == numbers
