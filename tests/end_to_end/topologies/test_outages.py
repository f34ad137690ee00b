"""An adapter through an outage and an erasure, on Sentinel and Cluster."""

import json

import pytest

from clawvm import ClawVM
from clawvm.store.keys import PARTITIONS, Keys, Scope
from tests.support.frameworks.conversations import ID, PydanticAI
from tests.support.outages import ANNS_RULE, SHARED_RULE, frozen, write_rules
from tests.support.topologies import Cluster, Sentinel
from tests.support.waiting import wait_until


@pytest.mark.parametrize("Topology", [Sentinel, Cluster])
def test_a_primary_with_no_successor_is_an_outage(Topology):
    with Topology(replicas=0) as store, ClawVM(store.url, timeout=2) as vm:
        write_rules(vm)
        chat = PydanticAI(vm, None, user="ann", on_outage="continue")
        chat.say("I like pears.")
        with frozen(store.primary(Keys(Scope("default", "session", ID), PARTITIONS).log)):
            for _ in range(2):
                chat.say("I like plums.")
                assert chat.mark and SHARED_RULE in chat.shown and ANNS_RULE in chat.shown
        wait_until(lambda: chat.say("And now?") and not chat.mark, "it is back")
        session = vm.session(ID, user="ann")
        assert json.dumps(session.history()).count("plums") == 2

        vm.erase_user("ann")
        chat.say("Hello.")
        assert "plums" not in json.dumps(session.history())
