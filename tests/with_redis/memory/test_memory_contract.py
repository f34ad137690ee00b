"""The fitting contract holds while memory changes under a session."""

import copy
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clawvm import BudgetError
from tests.support.contract import (
    RULE_ROLES,
    assert_contract,
    assert_same_request,
    extends,
    floors_of,
    most_tokens_of,
    text_of,
)
from tests.support.histories import continuations, opening, system, user, words
from tests.support.memory import model_calls
from tests.support.replicas import replica

# Our tools, labels, notes and safety margins together take less than this.
OVERHEAD_AT_MOST = 1_000


class Harness:
    def __init__(self, clients, style, budget):
        self.clients, self.style, self.budget = clients, style, budget
        self.history, self.kept, self.prompts = [], [], {}
        self.pinned, self.retired_rules = {}, []
        self.previous, self.may_break, self.serial = None, False, 0

    @property
    def session(self):
        return self.clients[0].session("s", user="u1", budget=self.budget)

    def add(self, messages):
        self.history += copy.deepcopy(messages)
        self.kept += messages
        if self.style == "append":
            self.session.append(messages)

    def write(self, scope, type_, op, tokens):
        """Always from the client that is not taking the turn."""
        vm, self.serial = self.clients[1], self.serial + 1
        own = vm.session("s", user="u1").memory
        memory = {"shared": vm.shared, "user": vm.user("u1"), "session": own}[scope]
        tokens = min(tokens, 60) if type_ in ("constraint", "plan") else tokens
        text, page = f"fact {self.serial}: {words(tokens, self.serial)}", memory.get(type_)
        if not page or op == "append":
            memory.append(type_, text, type=type_)
        elif op == "replace":
            memory.replace(type_, text, version=page.version)
        else:
            memory.archive(type_, version=page.version)
        if type_ in ("constraint", "plan"):
            now, sent_as = memory.get(type_), system if type_ == "constraint" else user
            self.pinned[scope, type_] = now and sent_as(now.content)
        if type_ == "constraint":
            self.may_break = True
            self.retired_rules += [page.content] if page and op != "append" else []

    def model(self, name, arguments):
        self.add(model_calls(self.session, name, **arguments))

    def switch_client(self):
        self.clients = self.clients[::-1]

    def compact(self):
        self.session.compact()

    def turn(self):
        sent = {"full": self.history, "keeps": self.kept, "append": None}[self.style]
        pinned = [message for message in self.pinned.values() if message]
        try:
            prompt = self.session.assemble(sent)
        except BudgetError:
            floors = most_tokens_of(floors_of(self.history) + pinned)
            assert floors + OVERHEAD_AT_MOST > self.budget
            return
        assert_contract(prompt, self.history, self.budget, pinned=pinned)
        assert not prompt.faults
        rules = "\n".join(text_of(m) for m in prompt.messages if m["role"] in RULE_ROLES)
        assert not [old for old in self.retired_rules if old in rules]
        if self.previous and not extends(prompt, self.previous):
            assert prompt.repack or prompt.cache_break in ("repair", "rule", "shape")
            assert prompt.repack in (None, "overflow", "compact")
            assert prompt.cache_break != "rule" or self.may_break
        assert_same_request(prompt, self.prompts.setdefault(prompt.turn, prompt))
        self.previous, self.kept, self.may_break = prompt, copy.deepcopy(prompt.messages), False


writes = st.tuples(
    st.just("write"),
    st.sampled_from(["shared", "user", "session"]),
    st.sampled_from(["constraint", "plan", "preference", "evidence"]),
    st.sampled_from(["append", "replace", "archive"]),
    st.sampled_from([5, 60, 900]),
)
others = st.sampled_from(
    [
        ("switch_client",),
        ("compact",),
        ("model", "memory_read", {"query": "green river"}),
        ("model", "memory_read", {"page": "evidence"}),
        ("model", "memory_write", {"page": "learnt", "content": "Likes tea."}),
    ]
)
changes = st.lists(st.one_of(writes, writes, others), min_size=1, max_size=3)
rounds = st.lists(st.tuples(changes, continuations(), st.booleans()), min_size=5, max_size=10)


@pytest.mark.parametrize("style", ["full", "keeps", "append"])
@settings(max_examples=settings().max_examples // 5)
@given(budget=st.sampled_from([900, 1_500, 2_500, 6_000, 30_000]), script=rounds)
def test_the_contract_holds_with_memory(redis_url, style, budget, script):
    namespace = uuid.uuid4().hex
    with replica(redis_url, namespace) as one, replica(redis_url, namespace) as two:
        harness = Harness([one, two], style, budget)
        harness.add(opening())
        for actions, messages, turn_between in script:
            for action, *arguments in actions:
                getattr(harness, action)(*arguments)
            if turn_between:
                harness.turn()
            harness.add(messages)
            harness.turn()
    with replica(redis_url, namespace) as cold:
        session = cold.session("s", user="u1")
        assert session.history() == harness.history
        for turn, prompt in harness.prompts.items():
            assert_same_request(session.prompt_at(turn), prompt)
