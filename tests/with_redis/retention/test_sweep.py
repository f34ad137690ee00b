"""What a sweep reads and changes: with an archive, on a full Redis, and as a dry run."""

from contextlib import contextmanager

from clawvm.engine.archiving import archive_session
from clawvm.engine.inspection import Inspector
from clawvm.store.archive import garbage
from tests.support.histories import assistant, user
from tests.support.memory import everything_in, keys_holding, model_calls, model_searches
from tests.support.retention import DAY, days_ago, gone, sweep

SECRET = "Amarela"


def said(store, session, text, days, **options):
    with days_ago(days):
        store.vm.session(session, **options).append([user(text), assistant("Noted.")])


@contextmanager
def logs_read(store):
    """Collect the sessions whose logs Redis is asked for."""
    read = set()
    with store.server.client() as client, client.monitor() as monitor:
        yield read
        client.echo("done")
        while (command := monitor.next_command()["command"]) != "ECHO done":
            if command.startswith(("XRANGE", "XREVRANGE")) and ":session:" in command:
                read.add(command.split(":")[4])


def test_only_archived_sessions_with_something_expired_come_back(store):
    said(store, "old", SECRET, 31)
    said(store, "young", "Tea.", 29.999)
    said(store, "noted", "Tea.", 1)
    with days_ago(31):
        store.vm.session("noted").memory.create("page", SECRET)
    store.archive()
    report = sweep(store.vm, messages=30, pages=30)
    assert (gone(report.messages), gone(report.pages)) == (
        {"old": ["m1", "m2"]},
        {"noted": ["page"]},
    )
    assert store.archived() == {"young"}
    assert SECRET not in store.archived_text() and keys_holding(store.url, SECRET) == []


def test_a_later_sweep_opens_only_what_may_have_expired(store):
    for name, days in (("a", 31), ("b", 20), ("c", 5)):
        said(store, name, "Tea.", days)
    with logs_read(store) as read:
        sweep(store.vm, messages=30, pages=30)
    assert read == {"a", "b", "c"}
    said(store, "d", "Tea.", 0)
    with logs_read(store) as read:
        sweep(store.vm, messages=30, pages=30)
    assert read == {"d"}
    with logs_read(store) as read:
        assert gone(sweep(store.vm, messages=10).messages) == {"b": ["m1", "m2"]}
    assert read == {"b"}


def test_a_session_that_held_nothing_more_is_found_again_once_it_is_used(store):
    said(store, "s", "Tea.", 31)
    sweep(store.vm, messages=30)
    said(store, "s", "Coffee.", 0)
    with days_ago(-31):
        assert gone(sweep(store.vm, messages=30).messages) == {"s": ["m3", "m4"]}


def test_a_dry_run_changes_nothing_and_lists_what_then_goes(store):
    said(store, "archived", SECRET, 31)
    with days_ago(31):
        store.vm.user("ann").create("page", SECRET)
    store.archive()
    said(store, "live", SECRET, 31)
    before = everything_in(store.url), store.objects()
    planned = sweep(store.vm, dry_run=True, messages=30, pages=30)
    with days_ago(-2):
        idle = sweep(store.vm, dry_run=True, sessions=1, messages=30)
        assert store.clawvm.json("erase", "idle", "1d", "--dry-run")["erased"] == idle.sessions
    assert (idle.sessions, idle.messages) == (["archived", "live"], [])
    assert (everything_in(store.url), store.objects()) == before
    assert SECRET not in repr(planned)
    done = sweep(store.vm, messages=30, pages=30)
    assert (done.messages, done.pages) == (planned.messages, planned.pages)
    assert done.counts() == {"sessions": 0, "messages": 4, "pages": 1, "failed": 0}


def test_it_works_on_a_full_redis(store):
    said(store, "s", SECRET, 31, user="ann", remember=True)
    with days_ago(31):
        store.vm.user("ann").create("page", SECRET)
    with store.server.client() as client:
        client.config_set("maxmemory", 1)
    assert not sweep(store.vm, messages=30, pages=30).failed
    assert keys_holding(store.url, SECRET) == []


def test_a_missing_object_holds_up_nothing_else_and_is_tried_again(store):
    said(store, "monday", f"My hotel is {SECRET}.", 31, user="ann", remember=True)
    friday = store.vm.session("friday", user="ann", remember=True)
    friday.assemble([user("Which is my hotel?")])
    assert SECRET in model_searches(friday, "hotel")
    store.archive()
    store.vm.session("monday", user="ann").history()
    said(store, "other", "Tea.", 31)
    store.engine.run(garbage.collect(store.engine.log))
    objects = {path: path.read_bytes() for path in store.objects()}
    for path in objects:
        path.unlink()
    with store.new_client() as vm:
        report = sweep(vm, messages=30)
        assert [(each.id, each.code) for each in report.failed] == [("monday", "ARCHIVE_MISSING")]
        assert gone(report.messages) == {"other": ["m1", "m2"]}
        for path, body in objects.items():
            path.write_bytes(body)
        assert not sweep(vm, messages=30).failed
    assert SECRET not in store.archived_text() and keys_holding(store.url, SECRET) == []


def test_expiry_is_no_use_of_a_session(store):
    session = store.vm.session("s", user="ann")
    with days_ago(31):
        session.append([user("Note it.")])
        session.memory.create("own", "Tea.")
        write = {"page": "p", "scope": "user", "content": SECRET}
        session.append(model_calls(session, "memory_write", **write))
    before = Inspector(store.engine).sessions()
    assert sweep(store.vm, pages=30).counts()["pages"] == 2
    assert sweep(store.vm, messages=30).counts()["messages"] == 3
    assert Inspector(store.engine).sessions() == before
    scope = store.engine.context.scope("session", "s")
    assert store.engine.run(archive_session(store.engine.log, scope, 30 * DAY))
    with days_ago(-1 / 24):  # Redis lists the session by its own clock.
        assert sweep(store.vm, sessions=1 / 48).sessions == ["s"]
    assert not [key for key in keys_holding(store.url, "session:s") if b"oldest" in key]
