"""A user's export holds nothing of the other people who came through the proxy."""

import json

import pytest

from clawvm import ClawVM
from clawvm.engine.inspection import Inspector
from tests.support.fixtures.proxy import TENANT
from tests.support.histories import user
from tests.support.providers import Failure, in_order
from tests.support.waiting import wait_until


@pytest.fixture
def vm(store):
    with ClawVM(store.url, TENANT) as vm:
        yield vm


def test_those_who_used_the_same_name_are_left_out(new_chat, endpoint, name, vm):
    endpoint.model = in_order(Failure(401), "Hello.")
    new_chat(session=name, key="sk-first").add("I failed first.").post()
    # The proxy frees the name after it has answered.
    log = Inspector(vm.engine).log
    wait_until(lambda: sum(e["event"] == "name_held" for e in log(name)) == 2, "the name is free")
    new_chat(session=name).say("I am the guest.")
    new_chat(session=name, key="sk-third").say("I came third.")
    vm.claim_session(name, user=name)
    (session,) = vm.export_user(name)["sessions"]
    assert [message["text"] for message in session["messages"]] == ["I am the guest."]
    assert session["messages_withheld"] == 1


def test_people_who_share_a_users_token_are_left_out(new_chat, endpoint, name, vm):
    endpoint.model = in_order("Hello.")
    for person in ("first", "second"):
        chat = new_chat(session=f"{name}-{person}", caller="bob")
        chat.headers["X-ClawVM-Remember"] = "true"
        chat.say(f"Said in {name}.", user=person)
    export = vm.export_user("bob")
    assert name not in json.dumps(export) and export["sessions_withheld"] >= 2


def test_an_operator_can_say_which_end_user_is_the_user(new_chat, endpoint, name, vm):
    endpoint.model = in_order("Hello.")
    for person in ("first", "second"):
        chat = new_chat(session=f"{name}-{person}", caller="bob")
        chat.headers["X-ClawVM-Remember"] = "true"
        chat.say(f"{person} in {name}.", user=f"{name}-{person}")
        helper = vm.engine.session(f"{name}-{person}/helper", user="bob", parent=f"{name}-{person}")
        vm.engine.run(helper.append([user(f"Task of {person} in {name}.")], None))
    assert name not in json.dumps(vm.export_user("bob"))
    log = Inspector(vm.engine).log(f"{name}-first")
    (group,) = (event["group"] for event in log if event["event"] == "remembering")
    exported = json.dumps(vm.export_user("bob", speakers=[group]))
    assert f"Task of first in {name}" in exported and f"second in {name}" not in exported
