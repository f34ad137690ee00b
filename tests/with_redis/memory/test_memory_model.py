"""Random operations from several clients agree with a simple model of the memory."""

import uuid

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from clawvm import ClawVM, WriteRejectedError
from tests.support.memory import found

WORDS = ["heron", "kestrel", "plover"]
SCOPES = ["shared", "user", "session"]
GONE = object()


class RefusedError(Exception):
    pass


def merged(old, new, may_change):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {k: merged(old[k], v, may_change) if k in old else v for k, v in new.items()}
    if old != new and not may_change:
        raise RefusedError("DESTRUCTIVE_OP")
    return new


def written(versions, op, content, version):
    """A page is the list of its versions' contents. Returns the next one."""
    current = versions[-1] if versions else GONE
    if current is GONE:
        if op in ("replace", "archive") or version is not None:
            raise RefusedError("NOT_FOUND")
        return content
    if op == "create":
        raise RefusedError("ALREADY_EXISTS")
    if op in ("replace", "archive") and version is None:
        raise RefusedError("DESTRUCTIVE_OP")
    if version not in (None, len(versions)):
        raise RefusedError("VERSION_CONFLICT")
    if op in ("replace", "archive"):
        return content if op == "replace" else GONE
    if type(current) is not type(content):
        raise RefusedError("SCHEMA_INVALID")
    return f"{current}\n{content}" if op == "append" else merged(current, content, bool(version))


def committed(pages, writes):
    """The pages after a transaction, and None or the code and index of its rejection."""
    after = dict(pages)
    for index, (op, page, content, version) in enumerate(writes):
        versions = after.get(page, [])
        try:
            after[page] = [*versions, written(versions, op, content, version)]
        except RefusedError as error:
            return pages, (str(error), index)
    return after, None


def submit(tx, writes):
    for op, page, content, version in writes:
        options = {} if version is None else {"version": version}
        getattr(tx, op)(page, *[content] * (op != "archive"), **options)


clients, scopes, pages = st.integers(0, 2), st.sampled_from(SCOPES), st.sampled_from("pq")
texts = st.sampled_from(WORDS)
objects = st.dictionaries(st.sampled_from("xy"), texts | st.dictionaries(st.just("z"), texts))
lags = st.sampled_from([0, 0, 0, 1, None])
operations = st.one_of(
    st.tuples(st.just("create"), pages, texts | objects, st.none()),
    st.tuples(st.just("append"), pages, texts, st.none()),
    st.tuples(st.just("merge"), pages, objects, st.none() | lags),
    st.tuples(st.just("replace"), pages, texts | objects, lags),
    st.tuples(st.just("archive"), pages, st.none(), lags),
)
transactions = st.lists(operations, min_size=1, max_size=2)


class Memories(RuleBasedStateMachine):
    def __init__(self, url):
        super().__init__()
        self.url, self.namespace = url, uuid.uuid4().hex
        self.clients = [ClawVM(url, self.namespace) for _ in range(3)]
        self.pages = {scope: {} for scope in SCOPES}
        self.keys, self.stages = {}, []

    def session(self, client):
        return self.clients[client].session("s", user="u1")

    def memory(self, client, scope):
        vm, own = self.clients[client], self.session(client).memory
        return {"shared": vm.shared, "user": vm.user("u1"), "session": own}[scope]

    def versioned(self, scope, operations):
        return [
            (op, page, content, None if lag is None else len(self.pages[scope].get(page, [])) - lag)
            for op, page, content, lag in operations
        ]

    @rule(client=clients, scope=scopes, operations=transactions, keyed=st.booleans())
    def commit(self, client, scope, operations, keyed):
        writes, key = self.versioned(scope, operations), uuid.uuid4().hex if keyed else None
        self.pages[scope], refusal = committed(self.pages[scope], writes)
        try:
            with self.memory(client, scope).transaction(key) as tx:
                submit(tx, writes)
        except WriteRejectedError as error:
            assert (error.code, error.index) == refusal
        else:
            assert refusal is None
            assert tx.receipt.versions == {w[1]: len(self.pages[scope][w[1]]) for w in writes}
            self.keys |= {key: (scope, writes, tx.receipt)} if key else {}

    @rule(client=clients, scope=scopes, page=pages, text=texts)
    def append(self, client, scope, page, text):
        self.commit(client, scope, [("append", page, text, None)], keyed=True)

    @rule(client=clients)
    def repeat_keys(self, client):
        for key, (scope, writes, receipt) in self.keys.items():
            with self.memory(client, scope).transaction(key) as tx:
                submit(tx, writes)
            assert tx.receipt == receipt

    @rule(client=clients, scope=scopes, operations=transactions)
    def stage(self, client, scope, operations):
        self.stages.append((scope, writes := self.versioned(scope, operations), set()))
        with self.session(client).stage(scope) as tx:
            submit(tx, writes)

    @rule(client=clients, boundary=st.sampled_from(["compact", "reset", "close"]))
    def boundary(self, client, boundary):
        getattr(self.session(client), boundary)()
        for scope, writes, erased in self.stages:
            if not erased & {write[1] for write in writes}:
                self.pages[scope], _ = committed(self.pages[scope], writes)
        self.stages = []

    @rule(client=clients, scope=scopes, page=pages)
    def erase(self, client, scope, page):
        versions = self.pages[scope].get(page, [])
        assert self.memory(client, scope).erase(page) == any(v is not GONE for v in versions)
        self.pages[scope][page] = [GONE] * len(versions)
        for staged_scope, _, erased in self.stages:
            erased |= {page} if staged_scope == scope else set()

    @rule(client=clients)
    def erase_user(self, client):
        self.clients[client].erase_user("u1")
        self.pages |= {"user": {}, "session": {}}
        self.keys = {key: used for key, used in self.keys.items() if used[0] == "shared"}
        self.stages = []

    @rule(client=clients)
    def restart(self, client):
        self.clients[client].close()
        self.clients[client] = ClawVM(self.url, self.namespace)

    @rule(client=clients, word=texts)
    def read(self, client, word):
        holders = []
        for scope, expected in self.pages.items():
            memory = self.memory(client, scope)
            live = {p: (len(v), v[-1]) for p, v in expected.items() if v and v[-1] is not GONE}
            assert {page.id: (page.version, page.content) for page in memory.list()} == live
            holders += [page for page, (_, content) in live.items() if word in str(content)]
            for page, versions in expected.items():
                for stored, content in zip(memory.history(page), versions, strict=True):
                    assert content is GONE or stored.content == content
        assert sorted(found(self.session(client), word)) == sorted(holders)

    def teardown(self):
        try:
            for client in range(3):
                self.read(client, WORDS[client])
        finally:
            for vm in self.clients:
                vm.close()


def test_clients_agree_with_the_model(redis_url):
    limits = settings(max_examples=settings().max_examples // 3, stateful_step_count=40)
    run_state_machine_as_test(lambda: Memories(redis_url), settings=limits)
