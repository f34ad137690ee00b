"""The contract holds over generated histories, edits, budgets, formats and ways to hold one."""

import copy
import uuid
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clawvm import BudgetError, ClawVM, ToolPolicy
from tests.support.contract import (
    RULE_ROLES,
    answered_calls,
    assert_same_request,
    floors_of,
    most_tokens_of,
)
from tests.support.dialects import DIALECTS, MANUAL_THINKING
from tests.support.histories import (
    PINNED_TOOL,
    assistant,
    call,
    continuations,
    opening,
    system,
    tool,
    user,
    words,
)
from tests.support.providers import anthropic, signatures

# Our tools, the notes and the safety margins together take less than this.
OVERHEAD_AT_MOST = 900
# The same for the call that a pinned result keeps in the request, with its other results.
PINNED_OVERHEAD_AT_MOST = 300


class Harness:
    """An agent loop that checks each request against its own record of the history."""

    def __init__(self, connect, dialect, style, budget, thinks):
        self.connect, self.style, self.budget = connect, style, budget
        self.dialect, self.thinks = dialect, thinks
        self.clients = [connect(), connect()]
        self.session_id = uuid.uuid4().hex
        self.history, self.kept, self.tools = [], [], None
        # Chat has its system text among the messages, and the others beside them.
        self.system = self.kept_system = system()["content"] if dialect.rules.SYSTEM else None
        self.start = 0 if self.system else 1
        self.cut = 0
        self.prompts = {}
        self.previous = None
        self.answerable = False
        self.store(dialect.write(opening()[1 - self.start :]))

    @property
    def session(self):
        return self.clients[0].session(
            self.session_id, budget=self.budget, format=self.dialect.format
        )

    def add(self, messages):
        self.store(self.written(messages))

    def written(self, messages):
        messages = self.dialect.write(messages)
        if self.thinks and self.answerable:
            self.dialect.think(messages, self.previous.request, words(30, len(self.prompts)))
        return messages

    def store(self, messages):
        self.history += copy.deepcopy(messages)
        self.kept += messages
        if self.style == "append":
            self.session.append(messages)

    def rewrite(self, fraction, keep_rest):
        """Drop the history from some message on, or put another message in its place."""
        position = self.start + int(fraction * (len(self.history) - self.start))
        rest = self.history[position + 1 :] if keep_rest else []
        edited = [user(f"edit {len(self.prompts)}")] if keep_rest or position == self.start else []
        history = self.history[:position] + edited + rest
        # What an edit behind a reset shows is not specified.
        if self.style != "append" and position > self.cut:
            self.history, self.kept = history, copy.deepcopy(history)

    def change_system(self):
        text = f"It is turn {len(self.prompts)}."
        if self.system:
            self.system = self.kept_system = text
        elif self.style != "append":
            self.history[0] = self.kept[0] = system(text)

    def change_tools(self):
        self.tools = [self.dialect.tool(tool(f"tool_{len(self.prompts)}"))]

    def change_budget(self, budget):
        self.budget = budget

    def switch_client(self):
        self.clients = self.clients[::-1]

    def restart(self):
        self.clients[0].close()
        self.clients[0] = self.connect()

    def read(self, page):
        reply = self.written([assistant(None, call("read_1", "memory_read", page=f"m{page}"))])
        answers = self.session.handle_tool_calls(reply[-1])
        assert [m["tool_call_id"] for m in self.dialect.read(answers)] == ["read_1"]
        self.store(reply + answers)

    def compact(self):
        self.session.compact()

    def reset(self):
        self.session.reset()
        self.cut = len(self.history)
        if all(message.get("role") in ("user", *RULE_ROLES) for message in self.history):
            # These open a new conversation, which is stored as it is spelled.
            self.kept = copy.deepcopy(self.history)

    def repeat(self):
        pass

    def turn(self):
        hidden = self.dialect.read(self.history[: self.cut], self.system)
        visible = self.dialect.read(self.history[self.cut :])
        visible = [m for m in hidden if m["role"] in RULE_ROLES] + visible
        pinned = [
            m for made, m in answered_calls(visible) if made["function"]["name"] == PINNED_TOOL
        ]
        sent = {"full": self.history, "keeps": self.kept, "append": None}[self.style]
        instructions = self.kept_system if self.style == "keeps" else self.system
        untouched = copy.deepcopy([sent, instructions, self.tools])
        self.answerable = False
        try:
            prompt = self.session.assemble(sent, tools=self.tools, system=instructions)
        except BudgetError:
            floors = most_tokens_of(floors_of(visible) + pinned, self.tools)
            assert floors + OVERHEAD_AT_MOST + PINNED_OVERHEAD_AT_MOST * len(pinned) > self.budget
        else:
            self.dialect.assert_contract(prompt, visible, self.budget, pinned=pinned)
            if self.dialect.format == "anthropic":
                self.check_thinking(prompt.request)
            # A generated agent may repeat a call whose result has left the request.
            assert {fault.kind for fault in prompt.faults} <= {"duplicate_tool", "refetch"}
            assert (
                self.previous is None
                or prompt.cache_break
                or self.dialect.extends(prompt, self.previous)
            )
            assert_same_request(prompt, self.prompts.setdefault(prompt.turn, prompt))
            self.previous, self.kept = prompt, copy.deepcopy(prompt.messages)
            if self.dialect.format == "responses" and visible[-1]["role"] == "assistant":
                # A known limit, which has its own test: a reply that grows after it was shrunk.
                self.kept = copy.deepcopy(self.history)
            self.kept_system, self.answerable = copy.deepcopy(prompt.system), True
        assert [sent, instructions, self.tools] == untouched
        assert self.session.history() == self.history

    def check_thinking(self, request):
        signatures.verify(request)
        replies = [m["content"] for m in self.history if m["role"] == "assistant"]
        if all(isinstance(c, list) and c and c[0]["type"] == "thinking" for c in replies):
            anthropic.validate(request | {"thinking": MANUAL_THINKING})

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
@pytest.mark.parametrize("format", DIALECTS)
@settings(max_examples=settings().max_examples // 10)
@given(budget=budgets, thinks=st.sampled_from([True, True, False]), script=rounds)
def test_the_contract_holds(redis_url, format, style, budget, thinks, script):
    policies = {PINNED_TOOL: ToolPolicy(pinned=True)}
    connect = partial(ClawVM, redis_url, "generated", tool_policies=policies)
    harness = Harness(connect, DIALECTS[format], style, budget, thinks)
    try:
        harness.turn()
        for addition, changes in script:
            for action, *arguments in [addition, *changes]:
                getattr(harness, action)(*arguments)
                harness.turn()
        harness.check_record()
    finally:
        for client in harness.clients:
            client.close()
