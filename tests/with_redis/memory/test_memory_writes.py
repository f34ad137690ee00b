"""Pages, versions, conflicts and transactions."""

import pytest

from clawvm import ConflictError, InvalidInputError, WriteRejectedError
from tests.support.memory import contents_of, everything_in, first_request, found
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.replicas import replica


@pytest.fixture
def memory(vm):
    return vm.user("u1")


@pytest.mark.parametrize(
    "scope",
    [lambda vm: vm.shared, lambda vm: vm.user("u1"), lambda vm: vm.session("s", user="u1").memory],
    ids=["shared", "user", "session"],
)
def test_a_page_lives_the_same_life_in_every_scope(vm, redis_url, namespace, scope):
    memory = scope(vm)
    assert memory.get("notes") is None
    memory.append("notes", "Prefers tea.")
    memory.append("notes", "Moved house.")
    page = memory.get("notes")
    assert (page.content, page.version, page.type) == (
        "Prefers tea.\nMoved house.",
        2,
        "preference",
    )
    memory.replace("notes", "Prefers coffee.", version=2)
    memory.archive("notes", version=3)
    assert (memory.get("notes"), memory.list()) == (None, [])
    assert memory.create("notes", "Back.", type="evidence").versions == {"notes": 5}

    with replica(redis_url, namespace) as other:
        history = scope(other).history("notes")
    assert [page.op for page in history] == ["append", "append", "replace", "archive", "create"]
    assert [page.version for page in history] == [1, 2, 3, 4, 5]
    assert [history[0].content, history[2].content] == ["Prefers tea.", "Prefers coffee."]


def test_a_merge_is_deep_and_needs_the_version_only_to_change_a_field(memory):
    memory.merge("profile", {"home": {"city": "Oslo"}, "pets": 1})
    memory.merge("profile", {"home": {"city": "Oslo", "zip": "0150"}})
    for change in ({"home": {"city": "Bergen"}}, {"home": "none"}, {"pets": True}):
        with pytest.raises(ConflictError) as refused:
            memory.merge("profile", change)
        assert refused.value.code == "DESTRUCTIVE_OP"
    memory.merge("profile", {"home": {"city": "Bergen"}}, version=2)
    assert memory.get("profile").content == {"home": {"city": "Bergen", "zip": "0150"}, "pets": 1}
    assert memory.history("profile")[0].content == {"home": {"city": "Oslo"}, "pets": 1}


def test_content_is_never_shared_with_the_caller(memory):
    given = {"tags": ["a"]}
    with memory.transaction() as tx:
        tx.create("profile", given)
        given["tags"].append("b")
    memory.get("profile").content["tags"].append("c")
    assert memory.get("profile").content == {"tags": ["a"]}


@pytest.mark.parametrize(
    "content", ["", "\x00\n", "half \ud83d", {}, {"n": 10**35, "z": None, "a": [1.5, "\udc80"]}]
)
def test_unusual_content_comes_back_exactly(vm, redis_url, namespace, content):
    vm.shared.create("odd", content)
    with replica(redis_url, namespace) as other:
        assert other.shared.get("odd").content == content
        first_request(other.session("s")).encode()
        assert found(other.session("s"), "odd") == ["odd"]


@pytest.mark.parametrize(
    ("write", "code"),
    [
        (lambda m: m.create("notes", "x"), "ALREADY_EXISTS"),
        (lambda m: m.replace("notes", "x"), "DESTRUCTIVE_OP"),
        (lambda m: m.archive("notes"), "DESTRUCTIVE_OP"),
        (lambda m: m.replace("notes", "x", version=1), "VERSION_CONFLICT"),
        (lambda m: m.archive("notes", version=1), "VERSION_CONFLICT"),
    ],
)
def test_a_conflict_carries_what_a_retry_needs(memory, redis_url, namespace, write, code):
    memory.append("notes", "mine")
    with replica(redis_url, namespace) as other:
        other.user("u1").append("notes", "theirs")
    with pytest.raises(ConflictError) as refused:
        write(memory)
    error = refused.value
    assert (error.code, error.version, error.content) == (code, 2, "mine\ntheirs")
    memory.replace("notes", error.content + "!", version=error.version)
    assert memory.get("notes").content == "mine\ntheirs!"


@pytest.mark.parametrize(
    ("write", "code"),
    [
        (lambda tx: tx.append("bad", 7), "SCHEMA_INVALID"),
        (lambda tx: tx.merge("bad", "text"), "SCHEMA_INVALID"),
        (lambda tx: tx.create("bad", {"x": object()}), "SCHEMA_INVALID"),
        (lambda tx: tx.create("bad", {"x": float("nan")}), "SCHEMA_INVALID"),
        (lambda tx: tx.create("bad", "x", type="rule"), "SCHEMA_INVALID"),
        (lambda tx: tx.create("bad", "x", sources="notes"), "SCHEMA_INVALID"),
        (lambda tx: tx.replace("notes", "x", version="2"), "SCHEMA_INVALID"),
        (lambda tx: tx.merge("notes", {"a": 1}), "SCHEMA_INVALID"),
        (lambda tx: tx.append("notes", "x", type="constraint"), "SCHEMA_INVALID"),
        (lambda tx: tx.create("bad", "x", sources=["nowhere"]), "PROVENANCE_MISSING"),
        (lambda tx: tx.replace("absent", "x", version=1), "NOT_FOUND"),
        (lambda tx: tx.replace("notes", "x", version=1), "VERSION_CONFLICT"),
        (lambda tx: tx.create("bad", "word " * 17_000, type="constraint"), "QUOTA_EXCEEDED"),
    ],
)
def test_a_rejected_transaction_changes_nothing_and_names_the_operation(
    memory, redis_url, namespace, write, code
):
    memory.create("notes", "first")
    with pytest.raises(WriteRejectedError) as refused, memory.transaction() as tx:
        tx.append("notes", "unsaid")
        write(tx)
        tx.create("other", "unsaid")
    assert (refused.value.code, refused.value.index) == (code, 1)
    assert repr(refused.value.page) in str(refused.value)
    assert contents_of(memory) == {"notes": "first"}
    stored = repr(everything_in(redis_url, f"*{namespace}*"))
    assert code in stored, "the rejection is not in the journal"
    assert "unsaid" not in stored


def test_a_transaction_sees_its_own_writes_and_is_dropped_by_an_exception(memory):
    with memory.transaction() as tx:
        tx.create("a", "one")
        tx.replace("a", "two", version=1)
        tx.create("b", "from a", sources=["a"])
    assert tx.receipt.versions == {"a": 2, "b": 1}
    with pytest.raises(InvalidInputError):
        tx.append("a", "too late")
    with pytest.raises(KeyError), memory.transaction() as tx:
        tx.append("a", "abandoned")
        raise KeyError
    assert contents_of(memory) == {"a": "two", "b": "from a"}


def test_a_key_commits_once_and_only_for_the_same_operations(memory, redis_url, namespace):
    def submit(memory, text):
        with memory.transaction(key="request-17") as tx:
            tx.create("order", text)
            tx.append("notes", text)
        return tx.receipt

    first = submit(memory, "once")
    memory.append("notes", "later")
    with replica(redis_url, namespace) as other:
        assert submit(other.user("u1"), "once") == submit(memory, "once") == first
    with pytest.raises(WriteRejectedError) as refused:
        submit(memory, "something else")
    assert refused.value.code == "KEY_REUSED"
    assert contents_of(memory) == {"order": "once", "notes": "once\nlater"}


def test_a_rejected_transaction_does_not_use_up_its_key(memory):
    with pytest.raises(ConflictError), memory.transaction(key="k") as tx:
        tx.replace("notes", "x", version=1)
    with memory.transaction(key="k") as tx:
        tx.create("notes", "x")
    assert contents_of(memory) == {"notes": "x"}


def test_a_write_whose_reply_is_lost_is_stored_once():
    with RedisServer() as server, Relay(server) as relay, replica(relay.url, "n") as vm:
        vm.shared.append("notes", "one")
        drops = iter([True])
        relay.drops_reply = lambda: next(drops, False)
        assert vm.shared.append("notes", "two").versions == {"notes": 2}
        assert not list(drops)
        assert contents_of(vm.shared) == {"notes": "one\ntwo"}


def test_sources_must_be_pages_that_the_writer_can_see(vm):
    vm.shared.create("policy", "Refunds take a week.")
    vm.user("u2").create("theirs", "Private.")
    session = vm.session("s", user="u1")
    first_request(session)
    session.memory.create("finding", "Slow.", type="evidence", sources=["m1", "shared:policy"])
    page = session.memory.get("finding")
    assert (page.sources, page.by, page.session) == (("m1", "shared:policy"), "application", "s")
    for source in ("m99", "theirs", "user:policy"):
        with pytest.raises(WriteRejectedError) as refused:
            session.memory.append("finding", "More.", sources=[source])
        assert refused.value.code == "PROVENANCE_MISSING"


def test_validators_see_each_write_and_can_refuse_it(redis_url, namespace):
    seen = []

    def no_cards(write):
        seen.append((write.op, write.scope, write.user, write.by))
        if write.page == "locked":
            raise WriteRejectedError("It is locked.", code="LOCKED")
        return "it holds a card number" if "4111" in write.content else None

    with replica(redis_url, namespace, validators=[no_cards]) as vm:
        memory = vm.user("u1")
        memory.append("notes", "Pays by card.")
        assert seen == [("append", "user", "u1", "application")]
        with pytest.raises(WriteRejectedError, match="card number") as refused:
            memory.append("notes", "4111 1111")
        assert refused.value.code == "POLICY_DENIED"
        with pytest.raises(WriteRejectedError) as refused:
            memory.append("locked", "x")
        assert refused.value.code == "LOCKED"
        assert contents_of(memory) == {"notes": "Pays by card."}


def test_the_quota_counts_each_scopes_pinned_floors_across_clients(redis_url, namespace):
    rule = "word " * 60
    with (
        replica(redis_url, namespace, pin_quota=100) as one,
        replica(redis_url, namespace, pin_quota=100) as two,
    ):
        assert two.shared.list() == []
        one.shared.create("a", rule, type="constraint")
        for write in (
            lambda: two.shared.create("b", rule, type="constraint"),
            lambda: two.shared.append("a", rule),
        ):
            with pytest.raises(WriteRejectedError) as refused:
                write()
            assert refused.value.code == "QUOTA_EXCEEDED"
        two.shared.create("soft", rule * 9)
        two.shared.create("short", rule * 9, type="constraint", structured="Be brief.")
        two.user("u1").create("b", rule, type="constraint")
        two.shared.archive("a", version=1)
        one.shared.create("b", rule, type="constraint")
        assert list(contents_of(one.shared)) == ["b", "short", "soft"]


NAMES = ["a", "A", "a:user:b", "a%3Auser%3Ab", "{p1}", "*", "a\n]", "\x00", " ", "é", "e\u0301"]
NAMES += ["m1", "user:a", "../a", "stage/1", "名" * 1_024]


def test_ids_of_any_characters_never_collide(vm, redis_url, namespace):
    for number, name in enumerate(NAMES):
        vm.user(name).create(name, f"mark{number}u")
        vm.session(name, user=name).memory.create(name, f"mark{number}s")
        vm.shared.create(name, f"common {number}")
        with replica(redis_url, namespace + name[:100]) as tenant:
            tenant.shared.create("only", name)
    vm.erase_user("*")
    vm.shared.erase("*")

    kept = {name: number for number, name in enumerate(NAMES) if name != "*"}
    assert contents_of(vm.shared) == {name: f"common {number}" for name, number in kept.items()}
    for name, number in kept.items():
        session = vm.session(name, user=name)
        request = first_request(session)
        assert f"mark{number}u" in request and f"mark{number}s" in request
        assert request.count("\nmark") == 2
        assert found(session, f"mark{number}u") == [name]
        with replica(redis_url, namespace + name[:100]) as tenant:
            assert contents_of(tenant.shared) == {"only": name}


@pytest.mark.parametrize("name", ["", None, 7, b"a", "x" * 1_025, "\ud83d"], ids=range(6))
def test_what_cannot_be_an_id_is_refused(vm, name):
    uses = [vm.user, vm.erase_user, vm.erase_session, vm.shared.get, vm.shared.history]
    for use in [*uses, vm.shared.erase, lambda name: vm.shared.append(name, "x")]:
        with pytest.raises(InvalidInputError):
            use(name)
