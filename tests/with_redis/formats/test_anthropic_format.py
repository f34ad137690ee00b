"""What only Anthropic's format has, judged by its validator."""

import copy
import json

import pytest

from tests.support.contract import answered_calls, text_of
from tests.support.dialects import DIALECTS
from tests.support.histories import assistant, system, user, words
from tests.support.providers.anthropic import lifetimes, located_blocks, without_mark
from tests.support.providers.blocks import (
    SCHEMA,
    marked,
    said,
    thinking,
    tool_result,
    tool_use,
    web_search,
)
from tests.support.sdk_agents import ASK, RULE

DIALECT = DIALECTS["anthropic"]
READ = {"name": "read_file", "input_schema": SCHEMA}


@pytest.fixture
def assemble(vm):
    def assemble(history, budget=4_000, **fields):
        given = copy.deepcopy([history, fields])
        session = vm.session("s", budget=budget, format="anthropic")
        prompt = session.assemble(history, **fields)
        DIALECT.assert_contract(prompt, DIALECT.read(history, fields.get("system")), budget)
        assert [history, fields] == given
        return prompt

    return assemble


def step(number, call_id=None, tokens=300):
    call_id = call_id or f"toolu_{number}"
    return [
        said("assistant", tool_use(call_id, path=f"file_{number}")),
        said("user", tool_result(call_id, f"file_{number}\n{words(tokens, number)}")),
    ]


def blocks(prompt, kind=None):
    located = located_blocks({"messages": prompt.messages})
    return [without_mark(block) for _, _, block in located if kind in (None, block["type"])]


def test_the_request_stays_whole_through_a_hundred_tool_steps(assemble):
    ask = f"{ASK}\n{words(600)}"
    history, repacks = [user(ask)], 0
    for number in range(100):
        history += step(number)
        prompt = assemble(history, 8_000, system=RULE)
        assert {"type": "text", "text": ask} in blocks(prompt)
        repacks += bool(prompt.repack)
    assert repacks >= 5


@pytest.mark.parametrize("call_id", ["toolu_1", "functions.read_file:0"])
def test_one_call_id_goes_out_unique_and_the_same_on_later_turns(assemble, call_id):
    history, ids = [user(ASK)], {}
    for number in range(20):
        history += step(number, call_id)
        prompt = assemble(history)
        for call, result in answered_calls(DIALECT.read(prompt.messages)):
            path = json.loads(call["function"]["arguments"])["path"]
            assert f"{path}\n" in text_of(result)
            assert ids.setdefault(path, call["id"]) == call["id"]
    assert len(ids) == 20
    assert len(blocks(prompt, "tool_use")) < 20


def test_the_callers_marks_keep_their_lifetimes_through_a_repack(assemble):
    history, prompts = [said("user", marked(ASK, "1h"))], []
    for number in range(20):
        history += step(number)
        last = said("user", marked(history[-1]["content"][0], "5m"))
        prompt = assemble([*history[:-1], last], system=[marked(RULE, "1h")], tools=[READ])
        sent = [block for _, _, block in located_blocks(prompt.request)]
        assert marked(RULE, "1h") in sent and marked(ASK, "1h") in sent
        assert sent[-1] == last["content"][0]
        prompts.append(prompt)
    assert "overflow" in [prompt.repack for prompt in prompts]
    assert "branch" not in [prompt.repack for prompt in prompts]


def test_a_long_mark_on_a_message_that_is_paged_out_leaves_a_valid_request(assemble):
    history = [said("user", marked(words(1_500), "1h")), assistant("Read."), user(words(60))]
    for number in range(20):
        history += step(number)
        last = said("user", marked(history[-1]["content"][0]))
        prompt = assemble([*history[:-1], last], system=[marked(RULE, "1h")])
    assert words(1_500) not in [block["text"] for block in blocks(prompt, "text")]
    ttls = [ttl for _, ttl in lifetimes(prompt.request)]
    assert (ttls[0], ttls[-1]) == ("1h", "5m")


def test_four_marks_of_the_caller_leave_no_room_for_more(assemble):
    inner = said("user", tool_result("a", [marked("Done.")]))
    history = [said("user", marked(ASK)), said("assistant", tool_use("a")), inner, *step(1)]
    prompt = assemble(history, system=[marked(RULE)], tools=[marked(READ)])
    paths = [where for where, _ in lifetimes(prompt.request)]
    assert paths[1:] == ["system.0", "messages.0.content.0", "messages.2.content.0"]


def test_no_short_mark_is_added_before_a_long_one(assemble):
    prompt = assemble([user("Hi"), assistant("Hi."), said("user", marked(ASK, "1h"))], system=RULE)
    assert lifetimes(prompt.request)[-1] == ("messages.2.content.0", "1h")


def test_results_in_several_messages_go_out_as_one_before_any_text(assemble, vm):
    history = [
        user(ASK),
        said("assistant", tool_use("a"), tool_use("b"), tool_use("c")),
        said("user", tool_result("b", "Second.", is_error=True)),
        said("user", "Hurry up.", tool_result("c", "Third."), tool_result("a", "First.")),
    ]
    results = blocks(assemble(history), "tool_result")
    assert {block["tool_use_id"]: block.get("is_error") for block in results} == {
        "a": None,
        "b": True,
        "c": None,
    }
    assert "outcome unknown" not in json.dumps(results)
    assert vm.session("s", format="anthropic").history() == history


def test_server_tools_and_unknown_blocks_pass_through_or_leave_whole(assemble):
    citation = {"type": "web_search_result_location", "encrypted_index": "aW5kZXg", "url": "u"}
    tools = [READ, {"type": "web_search_20250305", "name": "web_search", "max_uses": 3}]
    history = [said("user", ASK, {"type": "container_upload", "file_id": "file_1"})]
    for number in range(15):
        cited = {"type": "text", "text": words(200, number), "citations": [citation]}
        reply = [
            *web_search(f"srvtoolu_{number}"),
            {"type": "new_kind", "n": [number, None]},
            cited,
        ]
        history += [said("assistant", *reply), user(f"Question {number}?")]
        prompt = assemble(history, 3_000, tools=tools)
        replies = [m["content"] for m in prompt.messages if m["role"] == "assistant"]
        for sent in replies:
            assert said("assistant", *map(without_mark, sent)) in history
        assert prompt.repack or blocks(prompt)[-5:-1] == reply
        assert [without_mark(tool) for tool in prompt.tools[:2]] == tools
    assert len(blocks(prompt, "server_tool_use")) < 15


def test_a_server_call_answered_in_the_next_reply_is_not_parted_from_its_result(assemble):
    history = [user(ASK)]
    for number in range(8):
        search, found = web_search(f"srvtoolu_{number}")
        calling, answering = step(number)
        history += [said("assistant", search, *calling["content"]), answering]
        history += [said("assistant", found, words(100, number)), user(f"Question {number}?")]
    for budget in range(5_000, 1_200, -200):
        assemble(history, budget)


@pytest.mark.parametrize("next_message", [user("Never mind."), assistant("No need.")])
def test_giving_up_on_a_server_call_that_was_sent_is_a_cache_break(assemble, next_message):
    search, _ = web_search("srvtoolu_1")
    history = [user(ASK), said("assistant", search, tool_use("a")), said("user", tool_result("a"))]
    opening, waiting = assemble(history[:1]), assemble(history)
    given_up = assemble([*history, next_message])
    later = assemble([*history, next_message, *step(1)])
    assert search in blocks(waiting) and search not in blocks(given_up)
    assert given_up.cache_break == "repair"
    assert given_up.cached_tokens < opening.tokens
    assert DIALECT.extends(later, given_up) and not later.cache_break


def test_thinking_that_followed_a_server_call_goes_when_the_call_does(assemble):
    search, _ = web_search("srvtoolu_1")
    history = [user(ASK), said("assistant", search, thinking(), tool_use("a"))]
    history.append(said("user", tool_result("a")))
    assert blocks(assemble(history), "thinking")
    prompt = assemble([*history, user("Never mind.")])
    assert prompt.cache_break == "thinking" and not blocks(prompt, "thinking")


def test_server_code_that_calls_tools_over_several_replies_only_grows_the_request(assemble):
    code = tool_use("srvtoolu_1", "code_execution", code="run()") | {"type": "server_tool_use"}
    caller = {"caller": {"type": "code_execution_20250825", "tool_id": "srvtoolu_1"}}
    history = [user(ASK)]
    previous = assemble(history)
    for call_id, opening in (("a", [code]), ("b", []), ("c", [])):
        history.append(said("assistant", *opening, tool_use(call_id) | caller))
        history.append(said("user", tool_result(call_id)))
        prompt = assemble(history)
        assert code in blocks(prompt) and DIALECT.extends(prompt, previous)
        previous = prompt


@pytest.mark.parametrize("keeps", [False, True], ids=["whole history", "kept prompt"])
def test_a_later_system_message_has_a_valid_place_after_a_repack(vm, keeps):
    session = vm.session("s", budget=4_000, format="anthropic")
    history, messages = [], []
    for number in range(15):
        added = [*step(number), system(f"Rule {number}.")] if number else [user(ASK)]
        history += added
        prompt = session.assemble(messages + added if keeps else history)
        DIALECT.assert_contract(prompt, DIALECT.read(history), 4_000)
        messages = prompt.messages
    assert len(blocks(prompt, "tool_use")) < 14
    assert session.history() == history


def test_a_system_message_that_only_sets_the_effort_goes_out_as_it_is(vm):
    effort = {"role": "system", "content": [], "output_config": {"effort": "low"}}
    history = [user("Hi"), assistant("Hi."), effort, user(ASK)]
    prompt = vm.session("s", budget=4_000, format="anthropic").assemble(history)
    DIALECT.assert_sendable(prompt, 4_000)
    assert prompt.messages[2:-1] == [effort]


def test_a_paused_turn_goes_back_as_it_came(assemble):
    search, _ = web_search("srvtoolu_1")
    prompt = assemble([user(ASK), said("assistant", "Searching.", search)])
    assert blocks(prompt)[-1] == search


def test_a_compaction_block_goes_back_unchanged(assemble):
    summary = {"type": "compaction", "content": words(100), "encrypted_content": "ZW5j"}
    history = [user("Hi"), said("assistant", summary, "Carrying on."), user(ASK), *step(1)]
    assert summary in blocks(assemble(history))


@pytest.mark.parametrize(
    "history",
    [
        [assistant("How can I help?"), user(ASK)],
        [user(ASK), said("assistant"), user("Hello?")],
        [user(ASK), said("assistant", thinking()), user("Hello?")],
        [user(""), said("assistant", "", " \n"), said("user", "", ASK)],
        [
            user(ASK),
            said("assistant", tool_use("a")),
            said("user", tool_result("a", "", is_error=True)),
        ],
        [user(ASK), said("assistant", tool_use("a")), said("user", tool_result("a", [marked("")]))],
    ],
    ids=[
        "reply first",
        "empty reply",
        "only thinking",
        "blank text",
        "empty error",
        "blank result",
    ],
)
def test_what_anthropic_would_refuse_is_repaired_in_the_request_only(assemble, vm, history):
    assemble(history, system="")
    assert vm.session("s", format="anthropic").history() == history


def test_an_error_with_an_image_keeps_both_though_the_api_takes_only_text_errors(assemble, vm):
    image = {"type": "image", "source": {"type": "base64", "data": "iVBO"}}
    failed = said("user", tool_result("a", [image], is_error=True))
    history = [user(ASK), said("assistant", tool_use("a")), failed]
    (result,) = blocks(assemble(history), "tool_result")
    assert result["content"] == [{"type": "text", "text": "[error]"}, image]
    assert vm.session("s", format="anthropic").history() == history


def test_marks_inside_other_blocks_count_toward_the_four(assemble):
    inner = [marked({"type": "text", "text": "found"}, "1h")]
    found = {"type": "search_result", "source": "s", "title": "t", "content": inner}
    paper = {"type": "document", "source": {"type": "content", "content": inner}}
    assemble([user(ASK)], system=RULE)
    prompt = assemble([user(ASK), assistant("Yes?"), said("user", found, paper)], system=RULE)
    assert json.dumps(prompt.request).count("cache_control") == 4
    assert [ttl for _, ttl in lifetimes(prompt.request)] == ["1h"] * 4


@pytest.mark.parametrize("appended", [False, True])
def test_replies_in_a_row_share_the_results_that_follow_them(vm, appended):
    calls, results = [tool_use("a"), tool_use("b")], [tool_result("a", "1"), tool_result("b", "2")]
    history = [user(ASK), *(said("assistant", call) for call in calls), said("user", *results)]
    session = vm.session("s", format="anthropic")
    for message in history * appended:
        session.append([message])
    assert blocks(session.assemble(None if appended else history))[1:] == calls + results
    assert session.history() == history


def test_an_edit_to_a_kept_prompt_leaves_its_tool_turn_closed(vm):
    session = vm.session("s", budget=2_000, format="anthropic")
    reply = said("assistant", thinking("Hm."), tool_use("a"))
    history = [user("first"), assistant(words(3_000)), user(ASK), reply]
    kept = session.assemble([*history, said("user", tool_result("a", "1"))]).messages
    assert "repacked" in blocks(session.assemble([user("edited"), *kept[1:]]))[-1]["text"]


def test_citations_are_counted_and_a_documents_images_are_media(vm):
    def tokens(*content):
        history = [user(ASK), said("assistant", *content), user("And?")]
        return vm.session("s", budget=50_000, format="anthropic").assemble(history).tokens

    text = {"type": "text", "text": "So."}
    assert tokens(text | {"citations": [{"cited_text": words(900)}]}) > tokens(text) + 800
    image = {"type": "image", "source": {"type": "base64", "data": "iVBO" * 50_000}}
    assert tokens({"type": "document", "source": {"type": "content", "content": [image]}}) < 2_500
