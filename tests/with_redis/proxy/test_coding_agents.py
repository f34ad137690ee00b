"""The proxy finds a coding agent's sessions with no setting."""

import json
from urllib.parse import unquote

import pytest

from clawvm import ClawVM
from tests.support.chats import ASK, each_api, messages_of, read, reading, results_in, shown
from tests.support.fixtures.proxy import TENANT
from tests.support.providers import Call, Reply, in_order

READ_TOOL = [{"name": "Read", "input_schema": {"type": "object"}}]
CONTEXT = (
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nNothing runs.\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
)
claude = pytest.mark.parametrize("provider", ["anthropic"])


@pytest.fixture
def claude_chat(new_chat, name):
    def claude_chat(agent=None, **options):
        chat = new_chat(**options)
        chat.options["tools"] = READ_TOOL
        chat.headers["x-claude-code-session-id"] = name
        chat.headers |= {"x-claude-code-agent-id": agent} if agent else {}
        return chat

    return claude_chat


@claude
def test_claude_codes_subagents_and_side_calls_are_apart_and_erased_with_it(
    claude_chat, name, store
):
    main, subagent, title = claude_chat(), claude_chat("a1"), claude_chat()
    del title.options["tools"]
    for chat in (main, subagent, title, main):
        chat.say()

    names = [f"claude-{name}{suffix}" for suffix in ("", "/a1", "/side-calls")]
    assert [unquote(c.session) for c in (main, subagent, title)] == names
    with ClawVM(store.url, namespace=TENANT) as vm:
        assert [len(vm.session(each).history()) for each in names] == [3, 1, 1]
        vm.erase_session(names[0])
        assert [vm.session(each).history() for each in names] == [[], [], []]


@claude
@pytest.mark.parametrize("other", [{"key": "sk-another"}, {"caller": "colleague"}])
def test_the_same_id_from_another_caller_is_another_session(claude_chat, endpoint, other):
    mine, theirs = claude_chat(), claude_chat(**other)
    mine.say("My PIN is 4711.")
    endpoint.model = in_order(Reply(calls=[read()]), Reply("Hello."))
    theirs.say("Hi.")

    assert theirs.session != mine.session and "4711" not in shown(endpoint.requests[-1])


@claude
@pytest.mark.parametrize("other", [{"key": "sk-another"}, {"caller": "bob"}])
def test_a_subagent_is_erased_with_its_own_callers_session(claude_chat, store, other):
    chats = [claude_chat(agent, **who) for who in ({}, other) for agent in (None, "a1")]
    names = [unquote(chat.say() and chat.session) for chat in chats]
    users = [None, None, *[other.get("caller")] * 2]
    with ClawVM(store.url, namespace=TENANT) as vm:
        vm.erase_session(names[0])
        sizes = [len(vm.session(n, user=u).history()) for n, u in zip(names, users, strict=True)]

    assert sizes == [0, 0, 1, 1] and names[3] == f"{names[2]}/a1"


@claude
def test_a_session_resumes_however_claude_code_was_started(claude_chat, name):
    chat = claude_chat()
    for entry in ("sdk-cli", "cli"):
        person = {"device_id": "d1", "account_uuid": "", "cc_entrypoint": entry}
        chat.say(metadata={"user_id": json.dumps(person)})
        assert chat.session == f"claude-{name}"


@claude
def test_a_suggestion_is_asked_for_on_top_of_the_history_and_leaves_no_trace(
    claude_chat, name, store
):
    chat = claude_chat()
    chat.say()
    kept = list(chat.messages)
    chat.say("[SUGGESTION MODE: Suggest what the user might type next.]")
    chat.messages = kept
    chat.say("Thanks.")

    with ClawVM(store.url, namespace=TENANT) as vm:
        session = vm.session(f"claude-{name}")
        assert [session.prompt_at(turn).cache_break for turn in (2, 3)] == [None, None]
        assert "SUGGESTION" not in json.dumps(session.history())


@pytest.mark.parametrize("provider", ["responses"])
@pytest.mark.parametrize(
    ("thread", "kind", "suffix"),
    [(None, "turn", ""), ("t2", "turn", "%2Ft2"), (None, "memory", "%2Fside-calls")],
)
def test_codex_names_its_threads(new_chat, name, thread, kind, suffix):
    chat = new_chat()
    chat.headers |= {"originator": "codex_exec", "session-id": name, "thread-id": thread or name}
    chat.headers["x-codex-turn-metadata"] = json.dumps({"request_kind": kind})
    chat.say()

    assert chat.session == f"codex-{name}{suffix}"


@each_api
@pytest.mark.parametrize("trailer", [CONTEXT, "Carry on until it is done."], ids=["known", "new"])
def test_a_trailer_and_tidied_call_ids_keep_an_unnamed_chat_in_one_session(
    new_chat, endpoint, trailer
):
    def model(request):
        if request.number == 4:
            return Reply(calls=[read()])
        return Reply(
            calls=[Call("read_file", {"path": f"f{request.number}"}, f"c_{request.number}")]
        )

    endpoint.model, chat, sessions = model, new_chat().add(ASK), set()
    for _ in range(7):
        at = len(chat.messages)
        chat.say(trailer)
        del chat.messages[at]
        sessions.add(chat.session)
        spelled = json.dumps(
            chat.answer(lambda path: "ok").messages, default=lambda m: m.to_dict(mode="json")
        )
        chat.messages = json.loads(spelled.replace('"c_', '"c'))

    assert len(sessions) == 1
    after_round = endpoint.requests[-1]
    assert any(ASK in each for each in results_in(after_round).values())
    assert "outcome unknown" not in shown(after_round)
    assert all(ASK in shown(request) for request in endpoint.requests)
    assert json.dumps(trailer) in json.dumps(messages_of(endpoint.requests[-1])[-1])


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_an_unnamed_chat_goes_on_when_the_runtime_context_stays(new_chat):
    chat, sessions = new_chat(), set()
    for _ in range(3):
        chat.add(ASK).say(CONTEXT)
        sessions.add(chat.session)

    assert len(sessions) == 1


@pytest.mark.parametrize("provider", ["responses"])
def test_runtime_context_that_stays_only_until_the_next_request_is_no_edit(new_chat, endpoint):
    endpoint.model, chat, sessions = reading, new_chat(), set()
    for _ in range(2):
        at = len(chat.add(ASK).messages)
        chat.add(CONTEXT)
        for _ in range(3):
            chat.send()
            sessions.add(chat.answer().session)
        del chat.messages[at]

    assert len(sessions) == 1 and messages_of(endpoint.requests[-1])[-1]["content"] == CONTEXT
