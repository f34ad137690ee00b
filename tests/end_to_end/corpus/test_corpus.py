"""Recorded sessions hold the contract and pass others' checks, and any process rebuilds them."""

import json

import pytest

from tests.support.changing_memory import assert_remembered, remember
from tests.support.contract import assert_contract, extends
from tests.support.histories import turns_of
from tests.support.outside_checks import OutsideChecks
from tests.support.replicas import delete_snapshots, digest, digests_in_new_process


@pytest.mark.parametrize(
    ("customer_service", "budget"),
    [(True, 5_000), (False, 32_000), (False, 100_000)],
    ids=["customer service", "coding at 32k", "coding at 100k"],
)
def test_every_recorded_session(
    vm, redis_url, namespace, corpus, subtests, customer_service, budget
):
    paths = sorted((corpus / "chat").glob("*.json"))
    paths = [path for path in paths if path.name.startswith("tau") == customer_service]
    assert paths

    for path in paths:
        with subtests.test(path.name):
            recording = json.loads(path.read_text(encoding="utf-8"))
            sent = replay(vm.session(path.stem, budget=budget), recording, budget)

            expected = (digest(recording["messages"]), list(sent.values()))
            assert digests_in_new_process(redis_url, namespace, path.stem, sent) == expected
            delete_snapshots(redis_url, namespace)
            assert digests_in_new_process(redis_url, namespace, path.stem, sent) == expected


def replay(session, recording, budget):
    """Returns the digest of each turn's request, by turn."""
    messages, sent, previous = recording["messages"], {}, None
    outside = OutsideChecks("openai", {"messages": messages, "tools": recording.get("tools")})
    for turn, history in enumerate(turns_of(messages)):
        remember(session.memory, turn)
        prompt = session.assemble(history, tools=recording.get("tools"))
        assert_contract(prompt, history, budget)
        outside.check(prompt.request, history)
        assert previous is None or prompt.cache_break or extends(prompt, previous)
        sent[prompt.turn], previous = digest(prompt.request), prompt
    assert_remembered(prompt)
    assert outside.passed_mistral
    session.append(messages[len(history) :])
    return sent
