"""A named session after its guest has logged in."""

import pytest

from clawvm import ClawVM
from tests.support.chats import STATUS_ERRORS, read, shown
from tests.support.fixtures.proxy import TENANT
from tests.support.providers import Reply, in_order


def test_a_named_session_goes_on_under_the_users_own_token(new_chat, name, store, endpoint):
    endpoint.model = in_order(Reply(calls=[read()]), Reply("We do."), Reply("Welcome."))
    guest = new_chat(session=name)
    guest.say("Do you ship zebras?")
    with ClawVM(store.url, TENANT) as vm:
        assert vm.claim_session(name, user="ann")
        ann = new_chat(session=name, caller="ann", key="sk-another")
        ann.messages = list(guest.messages)
        ann.say("I have logged in.")
        assert ann.session == name and "zebras" in shown(endpoint.requests[-1])
        assert vm.session(name, user="ann").history()[-1]["content"] == "I have logged in."
    with pytest.raises(STATUS_ERRORS) as refused:
        guest.say("I am the guest again.")
    assert refused.value.status_code == 403
