"""The fault observer, against turns in which the library has been given a bug."""

from clawvm.engine.session import SessionOps
from clawvm.turn.layout.memory_placer import MemoryPlacer
from clawvm.turn.layout.repack import Repack
from tests.support.histories import assistant, system, user, words

RULE = "Never deploy on Fridays."


def test_the_observer_catches_a_planner_that_drops_a_pin(vm, monkeypatch):
    session = vm.session("s", budget=2_000)
    history = [user("go"), system(RULE), assistant(words(3_000)), user("on")]
    floor_groups = Repack._floor_groups
    monkeypatch.setattr(
        Repack,
        "_floor_groups",
        lambda self: {p: b for p, b in floor_groups(self).items() if p != 2},
    )
    monkeypatch.setattr("clawvm.turn.layout.digest.NoteMaker._choose", lambda *_: {})

    prompt = session.assemble(history)
    later = session.assemble([*history, assistant("ok"), user("more")])

    for each in (prompt, later, session.prompt_at(1)):
        assert [(f.kind, f.page) for f in each.faults] == [("pinned_invariant_miss", "m2")]


def test_the_observer_catches_rules_that_a_compaction_loses(vm, monkeypatch):
    vm.shared.create("fridays", RULE, type="bootstrap")
    session, history = vm.session("s"), [user("hello")]
    session.assemble(history)
    monkeypatch.setattr(MemoryPlacer, "repacked", lambda *_: (None, None))

    session.compact()
    prompt = session.assemble(history)

    assert RULE not in str(prompt.messages)
    assert [fault.kind for fault in prompt.faults] == ["bootstrap_loss"]


def test_the_observer_catches_a_reset_that_commits_nothing(vm, monkeypatch):
    monkeypatch.setattr(SessionOps, "at_boundary", SessionOps.decide)
    session = vm.session("s", user="u1")
    session.assemble([user("hello")])
    with session.stage("user") as tx:
        tx.append("notes", "Moved house.")

    session.reset()

    assert vm.user("u1").get("notes") is None
    assert [fault.kind for fault in session.assemble([user("again")]).faults] == ["flush_miss"]
