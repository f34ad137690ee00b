"""Sessions leave Redis for the archive, and any use brings them back whole."""

import asyncio
import itertools

import pytest
import redis

from clawvm import AccessDeniedError, ArchiveError, AsyncClawVM, ClawVM, InvalidInputError
from clawvm.engine.archiving import archive_session
from clawvm.engine.engine import SyncEngine
from clawvm.store.archive.dumps import dump_scope
from clawvm.store.archive.reading import bring_back
from clawvm.store.effects import Send
from clawvm.store.keys import PARTITIONS, Keys, Scope
from tests.support.histories import assistant, user, words
from tests.support.interruptions import KilledError, watched
from tests.support.memory import everything_in

SCOPE = Scope("default", "session", "s")
HISTORY = [user("The code is zebra_4471."), assistant("Noted."), user(words(300))]


@pytest.fixture
def session(store):
    session = store.vm.session("s", user="ann", budget=3_000)
    session.assemble(HISTORY)
    session.memory.create("plan", "Ship it.", type="plan")
    return session


def dumped(store):
    return store.engine.run(dump_scope(store.engine.log, SCOPE))


def test_a_session_comes_back_exactly_as_it_was(store, session):
    before, prompt = dumped(store), session.prompt_at(1)

    assert "Archived 1 session" in store.clawvm("archive", "--idle", "0s").stdout

    assert "zebra" not in repr(everything_in(store.url, "*"))
    assert "zebra" in store.archived_text()
    assert store.objects()[0].stat().st_mode & 0o077 == 0
    with store.new_client() as vm:
        assert vm.session("s", user="ann", budget=3_000).prompt_at(1) == prompt
    assert dumped(store) == before


def test_a_stub_takes_under_4_kb(store, session):
    store.archive()
    with store.server.client() as client:
        assert sum(map(client.memory_usage, client.keys("*:session:s:*"))) < 2_000


def test_only_idle_sessions_of_the_namespace_go(store, session):
    with store.new_client(namespace="other") as vm:
        vm.session("t").append(HISTORY)

    assert store.clawvm.json("archive", "--idle", "1h")["archived"] == []
    assert store.clawvm.json("archive", "--idle", "0s")["archived"] == [
        {"namespace": "default", "session": "s"}
    ]
    assert store.clawvm.json("archive", "--idle", "0s", "--all-namespaces")["archived"] == [
        {"namespace": "other", "session": "t"}
    ]


def test_a_listing_brings_nothing_back(store, session):
    (before,) = store.clawvm.json("sessions")
    store.archive()
    assert store.clawvm.json("sessions") == [before | {"archived": True}]
    assert store.archived() == {"s"}


@pytest.mark.parametrize("known", ["as live", "as absent", "not"])
def test_an_archived_session_keeps_its_owner(store, known):
    with store.new_client() as vm:
        if known == "as absent":
            assert vm.session("s", user="ann").history() == []
        (vm if known == "as live" else store.vm).session("s", user="ann").append(HISTORY)
        store.archive()

        with pytest.raises(AccessDeniedError):
            vm.session("s", user="bo").append([user("Mine now.")])
        store.archive()
        vm.session("s", user="ann").append([assistant("Done.")])

    assert store.vm.session("s", user="ann").history() == [*HISTORY, assistant("Done.")]


def test_many_async_callers_bring_it_back_at_once(store, session):
    store.archive()

    async def append(number):
        async with AsyncClawVM(store.url) as vm:
            await vm.session("s", user="ann").append([user(f"Number {number}.")])

    async def all_at_once():
        await asyncio.gather(*map(append, range(6)))

    asyncio.run(all_at_once())
    assert len(session.history()) == len(HISTORY) + 6


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        (lambda path: path.unlink(), "ARCHIVE_MISSING"),
        (lambda path: path.write_bytes(b""), "ARCHIVE_DAMAGED"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9] + b"123456789"), "ARCHIVE_DAMAGED"),
    ],
)
def test_a_missing_or_damaged_object_is_an_error_and_never_a_new_session(
    store, session, harm, code
):
    store.archive()
    (path,) = store.objects()
    good = path.read_bytes()
    harm(path)

    for use in (session.history, session.assemble, lambda: session.append([user("Hello?")])):
        with pytest.raises(ArchiveError) as raised:
            use()
        assert raised.value.code == code
    assert [each["code"] for each in store.clawvm.json("verify", code=1)["problems"]] == [code]
    assert path.name in store.clawvm("export", code=1).stderr

    path.write_bytes(good)
    assert session.history() == HISTORY


def test_a_process_with_another_folder_neither_archives_nor_erases(
    store, session, tmp_path, monkeypatch
):
    store.archive()
    store.vm.session("t").append(HISTORY)
    monkeypatch.setenv("CLAWVM_ARCHIVE_URL", (tmp_path / "elsewhere").as_uri())

    for command in (("archive", "--idle", "0s"), ("pages", "s"), ("erase", "session", "s")):
        assert "is not the archive of this Redis" in store.clawvm(*command, code=1).stderr

    assert store.clawvm.json("doctor", code=1)["checks"][-1]["status"] == "fail"

    store.clawvm("archive", "--adopt", "--idle", "0s")
    assert store.archived() == {"t"}


def test_with_no_archive_and_no_worker_the_error_says_what_to_set(store, session, monkeypatch):
    store.archive()
    monkeypatch.delenv("CLAWVM_ARCHIVE_URL")
    with store.new_client() as vm, pytest.raises(ArchiveError, match="CLAWVM_ARCHIVE_URL"):
        vm.session("s", user="ann").history()


@pytest.mark.parametrize(
    "url",
    ["archive", "file://archive", "http://x/y", "s3://key:hunter2@bucket/x", "s3://[", "s3://"],
)
def test_a_bad_url_is_refused_without_quoting_it(url, monkeypatch):
    monkeypatch.setenv("CLAWVM_ARCHIVE_URL", url)
    with pytest.raises(InvalidInputError, match=r"^CLAWVM_ARCHIVE_URL: The URL must") as raised:
        ClawVM("redis://127.0.0.1:1")
    assert "hunter2" not in str(raised.value)


def killed_at(step):
    steps = itertools.count()

    def kill(_):
        if next(steps) == step:
            raise KilledError

    return kill


@pytest.mark.parametrize("move", [archive_session, bring_back])
def test_a_kill_at_any_step_loses_nothing_and_hides_nothing_from_erasure(store, move):
    for step in itertools.count():
        scope = Scope("default", "session", f"s{step}")
        session = store.vm.session(scope.id)
        session.append(HISTORY)
        if move is bring_back:
            store.archive()
        try:
            store.engine.run(watched(move(store.engine.log, scope), killed_at(step)))
            break
        except KilledError:
            assert session.history() == HISTORY
            session.memory.erase("m1")
            assert "zebra" not in store.archived_text() + repr(everything_in(store.url, "*"))
    assert step > 5


@pytest.mark.parametrize("move", [archive_session, bring_back])
def test_a_write_or_an_erasure_at_any_step_holds(store, move):
    for step in itertools.count():
        scope, steps = Scope("default", "session", f"s{step}"), itertools.count()
        session = store.vm.session(scope.id)
        session.append(HISTORY)
        if move is bring_back:
            store.archive()

        def interfere(_, session=session, step=step, steps=steps):
            if next(steps) == step:
                session.append([assistant("Later.")])
                session.memory.erase("m1")

        store.engine.run(watched(move(store.engine.log, scope), interfere))
        if next(steps) <= step:
            break
        assert "zebra" not in store.archived_text() + repr(everything_in(store.url, "*"))
        assert session.history()[1:] == [*HISTORY[1:], assistant("Later.")]
    assert step > 5


def test_a_commit_that_was_archived_before_its_reply_came_is_stored_once(store, session):
    log_key = Keys(SCOPE, PARTITIONS).log

    def losing_the_reply(operation):
        answer, resume, lost = None, operation.send, False
        while True:
            try:
                effect = resume(answer)
            except StopIteration:
                return lost
            answer, resume = (yield effect), operation.send
            command = effect.commands[0] if isinstance(effect, Send) else ()
            if not lost and command[:1] == ("EVALSHA",) and log_key in command:
                store.archive()
                answer, resume, lost = redis.ConnectionError(), operation.throw, True

    with SyncEngine.create(store.url) as engine:
        append = engine.session("s", user="ann").append([user("Once.")], None)
        assert engine.run(losing_the_reply(append))
    assert session.history() == [*HISTORY, user("Once.")]


def test_a_session_with_staged_writes_stays(store, session):
    with session.stage(scope="user") as transaction:
        transaction.create("name", "Ann", type="preference")
    assert "Kept s" in store.clawvm("archive", "--idle", "0s").stdout
