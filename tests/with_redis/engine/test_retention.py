"""Erasing idle sessions. It has no public call: whatever schedules it uses these operations."""

import time

from clawvm.engine.erasure.erasing import erase_if_idle, idle_sessions
from tests.support.histories import opening
from tests.support.memory import contents_of

DAY = 86_400


def test_only_idle_sessions_with_nothing_staged_are_erased(vm, monkeypatch):
    run, context = vm.engine.run, vm.engine.context
    vm.user("u1").create("notes", "Kept.")
    sessions = {name: vm.session(name, user="u1") for name in ("idle", "staged", "resumed")}
    for session in sessions.values():
        session.assemble(opening())
    with sessions["staged"].stage("user") as tx:
        tx.append("notes", "Unsaved.")
    assert run(idle_sessions(context, DAY)) == []

    later = time.time() + 2 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert sorted(run(idle_sessions(context, DAY))) == sorted(sessions)
    sessions["resumed"].memory.append("scratch", "Back after the listing.")
    assert [name for name in sessions if run(erase_if_idle(context, name, DAY))] == ["idle"]
    assert [name for name, session in sessions.items() if not session.history()] == ["idle"]
    assert contents_of(vm.user("u1")) == {"notes": "Kept."}
