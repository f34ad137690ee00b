"""The checker, against real rounds in which the library has been given a bug."""

import copy

import pytest

from tests.chaos.checker import check
from tests.chaos.rounds import Round


def kinds(record):
    return {violation.kind for violation in check(record)}


def is_caught(found, folders, **options):
    """A bug shows only if a fault or a race meets it, and no seed fixes the processes' timing."""
    rounds = (Round(seed=seed, workers=0, **options) for seed in range(1, 7))
    return any(found in kinds(each.play(folders.mktemp("planted"))) for each in rounds)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    round_ = Round(seed=1, faults=("kill_agent_after_commit", "fill_memory"), workers=0)
    return round_.play(tmp_path_factory.mktemp("sound"))


def test_a_round_without_a_bug_passes(sound):
    assert check(sound) == []


@pytest.mark.parametrize(
    ("bug", "faults", "found"),
    [
        ("swallowed_error", ["fill_memory"] * 3, "lost write"),
        ("ignored_key", ["kill_agent_after_commit"] * 24, "doubled write"),
        ("cut_transaction", [], "partial transaction"),
        ("unchecked_version", [], "lost update"),
        ("drifting_table", [], "replicas disagree"),
        ("doubled_budget", [], "broken contract"),
        ("unseen_user", [], "stale read"),
        ("kept_copies", [], "lost erasure"),
    ],
)
def test_a_planted_bug_is_caught(tmp_path_factory, bug, faults, found):
    between = 240 // (1 + len(faults))
    assert is_caught(found, tmp_path_factory, faults=tuple(faults), between=between, bug=bug)


def test_a_client_that_does_not_wait_for_replicas_is_caught(tmp_path_factory):
    setup = {"topology": "sentinel", "faults": ("fail_over_cut_off",), "bug": "ignored_replicas"}
    assert is_caught("lost write", tmp_path_factory, **setup)


def test_a_round_without_a_fault_fails(tmp_path):
    assert kinds(Round(seed=1, workers=0).play(tmp_path)) == {"idle run"}


def test_a_round_in_which_a_planned_fault_never_struck_fails(sound):
    assert kinds(sound | {"injected": ["fill_memory"]}) == {"idle run"}


def test_a_round_that_acknowledged_nothing_fails(sound):
    journal = [entry for entry in sound["journal"] if entry["event"] != "acknowledged"]
    assert kinds(sound | {"journal": journal}) == {"idle run"}


def test_a_write_that_nobody_made_is_caught(sound):
    record = copy.deepcopy(sound)
    record["final"]["pages"]["shared"]["notes"] = "z1."
    assert "stray write" in kinds(record)


def test_a_request_that_is_rebuilt_otherwise_is_caught(sound):
    record = copy.deepcopy(sound)
    next(iter(record["requests"]["a"].values()))["messages"].pop()
    assert kinds(record) == {"lost turn"}
