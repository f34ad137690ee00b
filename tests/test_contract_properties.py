"""The contract holds over generated histories, edits, budgets and ways to hold a history."""

import copy
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clawvm import BudgetError, ClawVM, ToolPolicy
from tests.support.contract import (
    RULE_ROLES,
    answered_calls,
    assert_contract,
    assert_same_request,
    extends,
    floors_of,
    most_tokens_of,
)
from tests.support.histories import (
    PINNED_TOOL,
    continuations,
    opening,
    read_page,
    system,
    tool,
    user,
)

# Our tools, the notes and the safety margins together take less than this.
OVERHEAD_AT_MOST = 900
# The same for the call that a pinned result keeps in the request, with its other results.
PINNED_OVERHEAD_AT_MOST = 300


class Harness:
    """An agent loop that checks each request against its own record of the history."""

    def __init__(self, connect, style, budget):
        self.connect, self.style, self.budget = connect, style, budget
        self.clients = [connect(), connect()]
        self.session_id = uuid.uuid4().hex
        self.history, self.kept, self.tools = [], [], None
        self.cut = 0
        self.prompts = {}
        self.previous = None

    @property
    def session(self):
        return self.clients[0].session(self.session_id, budget=self.budget)

    def add(self, messages):
        self.history += copy.deepcopy(messages)
        self.kept += messages
        if self.style == "append":
            self.session.append(messages)

    def rewrite(self, fraction, keep_rest):
        """Drop the history from some message on, or put another message in its place."""
        position = 1 + int(fraction * (len(self.history) - 1))
        rest = self.history[position + 1 :] if keep_rest else []
        edited = [user(f"edit {len(self.prompts)}")] if keep_rest or position == 1 else []
        history = self.history[:position] + edited + rest
        # What an edit behind a reset shows is not specified.
        if self.style != "append" and position > self.cut:
            self.history, self.kept = history, copy.deepcopy(history)

    def change_system(self):
        if self.style != "append":
            self.history[0] = self.kept[0] = system(f"It is turn {len(self.prompts)}.")

    def change_tools(self):
        self.tools = [tool(f"tool_{len(self.prompts)}")]

    def change_budget(self, budget):
        self.budget = budget

    def switch_client(self):
        self.clients = self.clients[::-1]

    def restart(self):
        self.clients[0].close()
        self.clients[0] = self.connect()

    def read(self, page):
        self.add(list(read_page(self.session, f"m{page}")))

    def compact(self):
        self.session.compact()

    def reset(self):
        self.session.reset()
        self.cut = len(self.history)

    def repeat(self):
        pass

    def turn(self):
        hidden, visible = self.history[: self.cut], self.history[self.cut :]
        visible = [m for m in hidden if m["role"] in RULE_ROLES] + visible
        pinned = [
            m for call, m in answered_calls(visible) if call["function"]["name"] == PINNED_TOOL
        ]
        sent = {"full": self.history, "keeps": self.kept, "append": None}[self.style]
        untouched = copy.deepcopy(sent)
        try:
            prompt = self.session.assemble(sent, tools=self.tools)
        except BudgetError:
            floors = most_tokens_of(floors_of(visible) + pinned, self.tools)
            assert floors + OVERHEAD_AT_MOST + PINNED_OVERHEAD_AT_MOST * len(pinned) > self.budget
        else:
            assert_contract(prompt, visible, self.budget, pinned=pinned)
            assert not prompt.faults
            assert self.previous is None or prompt.cache_break or extends(prompt, self.previous)
            assert_same_request(prompt, self.prompts.setdefault(prompt.turn, prompt))
            self.previous, self.kept = prompt, copy.deepcopy(prompt.messages)
        assert sent == untouched
        assert self.session.history() == self.history

    def check_record(self):
        self.restart()
        session = self.session
        assert session.history() == self.history
        assert list(self.prompts) == list(range(1, len(self.prompts) + 1))
        for turn, prompt in self.prompts.items():
            assert_same_request(session.prompt_at(turn), prompt)


budgets = st.sampled_from([700, 1_500, 2_500, 5_000]) | st.integers(500, 8_000)
additions = st.tuples(st.just("add"), continuations())
others = st.one_of(
    st.tuples(st.just("rewrite"), st.floats(0, 1), st.booleans()),
    st.tuples(st.just("change_budget"), budgets),
    st.tuples(st.just("read"), st.integers(1, 12)),
    st.sampled_from(
        ["change_system", "change_tools", "switch_client", "restart", "compact", "reset", "repeat"]
    ).map(lambda name: (name,)),
)
rounds = st.lists(st.tuples(additions, st.lists(others, max_size=2)), min_size=4, max_size=10)


@pytest.mark.parametrize("style", ["full", "keeps", "append"])
@settings(max_examples=settings().max_examples // 3)
@given(budget=budgets, script=rounds)
def test_the_contract_holds(redis_url, style, budget, script):
    policies = {PINNED_TOOL: ToolPolicy(pinned=True)}
    harness = Harness(lambda: ClawVM(redis_url, "generated", tool_policies=policies), style, budget)
    try:
        harness.add(opening())
        for addition, changes in script:
            for action, *arguments in [addition, *changes]:
                getattr(harness, action)(*arguments)
                harness.turn()
        harness.check_record()
    finally:
        for client in harness.clients:
            client.close()
