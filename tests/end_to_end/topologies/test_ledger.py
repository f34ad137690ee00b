"""Limits, audit records and claims, on Sentinel and Cluster."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from clawvm import AccessDeniedError, LimitExceededError
from clawvm.store import audit
from tests.support.fixtures.topologies import *  # noqa: F403
from tests.support.histories import user
from tests.support.ledger import measured, records, set_limit, used


def test_a_limit_holds_over_every_shard_and_erasing_frees_room(vm, other):
    set_limit(vm, 50_000)
    stored = []
    with pytest.raises(LimitExceededError):
        for name in map(str, range(30)):
            vm.session(name).append([user("x" * 2_000)])
            stored.append(name)
    assert 45_000 < used(vm) == measured(vm) <= 50_000
    with pytest.raises(LimitExceededError):
        other.session("more").append([user("x" * 2_000)])
    for name in stored:
        assert vm.erase_session(name)
    other.session("more").append([user("x" * 2_000)])

    listed = records(vm)
    assert [each["action"] for each in listed] == ["erase_session"] * len(stored) + ["settings"]
    assert records(vm, 5) == listed[:5]
    vm.engine.run(audit.add(vm.engine.log, vm.engine.namespace, listed))
    assert records(vm) == listed


def test_of_two_who_claim_at_once_one_wins(vm, other):
    def claim(client, session, name):
        with suppress(AccessDeniedError):
            return client.claim_session(session, user=name, guest="guest") and name

    for session in map(str, range(10)):
        vm.session(session, user="guest", remember=True).append([user("Hello.")])
        with ThreadPoolExecutor() as pool:
            (winner,) = filter(None, pool.map(claim, (vm, other), [session] * 2, ("ann", "bob")))
        assert other.session(session, user=winner).history() == [user("Hello.")]
    assert len(records(vm, actions=["claim"])) == 10
    vm.erase_user("ann")
    vm.erase_user("bob")
    assert vm.erase_user("guest") is False and used(vm) == 0
