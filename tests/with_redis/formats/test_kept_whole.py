"""What ClawVM does not understand goes back with its message, or the whole unit leaves."""

import json

import pytest

from clawvm import ClawVM, ToolPolicy
from tests.support.histories import assistant, call, opening, result, user, words
from tests.support.providers import anthropic, chat, responses
from tests.support.providers.blocks import (
    function_call,
    function_output,
    output_message,
    reasoning,
    said,
    tool_result,
    tool_use,
)

RULES = {"openai": chat, "anthropic": anthropic, "responses": responses}
ASK = user("Sum the reports.")
STRANGE = {"type": "new_kind", "n": [1, None]}
CALLER = {"caller": {"type": "program", "caller_id": "p"}}
PROGRAM = {"type": "program", "id": "prog", "call_id": "p", "code": "run()", "fingerprint": "f"}
ASYNC = {"async": True}


@pytest.fixture
def send(vm):
    def send(history, format="openai", budget=3_000, vm=vm):
        session = vm.session(f"s{budget}", budget=budget, format=format)
        prompt = session.assemble(history)
        RULES[format].validate(prompt.request)
        assert prompt.tokens <= budget
        assert session.prompt_at(prompt.turn).request == prompt.request
        return prompt

    return send


def having(prompt, field, value=None):
    return [m for m in prompt.messages if field in m and value in (None, m[field])]


def blocks(prompt, kind):
    return [b for m in prompt.messages for b in m["content"] if b["type"] == kind]


@pytest.mark.parametrize("thought", ["", words(600)], ids=["empty", "long"])
def test_a_reply_cut_to_its_least_keeps_its_fields_and_those_of_its_calls(send, thought):
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    fields = {"reasoning_content": thought, "new_field": words(300, 1)}
    reply = assistant(words(3_000), call("a", text=words(3_000)) | signed) | fields

    prompt = send([*opening(), reply, result("a", words(3_000)) | {"name": "read_file"}])

    [sent] = having(prompt, "tool_calls")
    assert sent.items() >= fields.items()
    assert sent["tool_calls"][0].items() >= signed.items()
    assert "omitted" in sent["tool_calls"][0]["function"]["arguments"]
    assert having(prompt, "tool_call_id")[0]["name"] == "read_file"


def test_an_open_unit_whose_reasoning_cannot_fit_leaves_for_the_note(send):
    reply = assistant(None, call("a")) | {"reasoning_content": words(9_000)}

    prompt = send([*opening(), reply, result("a", "The build fails in linker.c.")])

    assert not having(prompt, "tool_calls")
    assert "linker.c" in json.dumps(prompt.messages[-1])


def test_a_pinned_result_outlasts_a_reply_that_cannot_fit(send, redis_url, namespace):
    reply = assistant(None, call("a", "skill")) | {"reasoning_content": words(9_000)}
    history = [*opening(), reply, result("a", "Always sign releases."), user("Go on.")]

    vm = ClawVM(redis_url, namespace=namespace, tool_policies={"skill": ToolPolicy(pinned=True)})

    prompt = send(history, vm=vm)
    vm.close()

    assert not having(prompt, "tool_calls")
    assert "Always sign releases." in json.dumps(prompt.messages)
    assert not prompt.faults


@pytest.mark.parametrize(
    ("vendor", "stays"), [("anthropic-claude-v1", False), ("google-gemini-v1", True)]
)
def test_only_claudes_reasoning_details_go_at_a_repack(send, vendor, stays):
    history = opening()
    while not (prompt := send(history)).repack:
        assert having(prompt, "reasoning_details") == history[len(opening()) :: 2]
        id_ = f"c{len(history)}"
        details = [{"type": "reasoning.text", "text": "Hm.", "signature": id_, "format": vendor}]
        history += [assistant(None, call(id_)) | {"reasoning_details": details}]
        history += [result(id_, words(400, id_))]

    assert {"reasoning_details" in m for m in having(prompt, "tool_calls")} == {stays}


def test_a_shrunk_reply_keeps_its_other_blocks_in_order(send):
    cited = {"type": "text", "text": words(3_000, 1), "citations": [{"encrypted_index": "aQ"}]}
    reply = [{"type": "text", "text": words(3_000)}, STRANGE, cited, tool_use("a") | {"new": 1}]

    prompt = send(
        [ASK, said("assistant", *reply), said("user", tool_result("a", "ok"))], "anthropic"
    )

    first, strange, second, called = prompt.messages[1]["content"]
    assert "shortened" in first["text"]
    assert [strange, second["citations"], called] == [STRANGE, cited["citations"], reply[-1]]


def test_a_shrunk_responses_reply_keeps_its_other_items(send):
    reply = [reasoning("rs_1"), STRANGE, output_message(words(3_000), id="msg_1")]
    reply += [reasoning("rs_2"), output_message(words(3_000, 1), id="msg_2"), function_call("a")]
    output = function_output("a") | {"output": [{"type": "input_text", "text": words(5_000)}]}
    output["output"].append(STRANGE)

    sent = send([ASK, *reply, output], "responses").messages

    assert [i | {"content": 0} for i in sent[1:-1]] == [i | {"content": 0} for i in reply]
    assert sent[-1]["output"][1:] == [STRANGE]


def test_browser_results_keep_their_state_when_their_text_is_shrunk(send):
    toolset = {"toolset_name": "browser"}
    state = {"type": "browser_state", "tabs": [{"tab_id": "t", "title": words(700)}]}
    calls = [tool_use("a") | {"name": "list_tabs"} | toolset, tool_use("b") | toolset]
    page = [{"type": "text", "text": words(5_000)}, state]
    results = [tool_result("a", [state]) | toolset, tool_result("b", page) | toolset]

    prompt = send([ASK, said("assistant", *calls), said("user", *results)], "anthropic")

    assert [each["content"][-1] for each in blocks(prompt, "tool_result")] == [state, state]


def test_a_large_search_result_gives_way_to_a_marker(send):
    found = {"type": "search_result", "source": "s", "title": "t"}
    found["content"] = [{"type": "text", "text": words(5_000)}]
    history = [ASK, said("assistant", tool_use("a")), said("user", tool_result("a", [found]))]

    [sent] = blocks(send(history, "anthropic"), "tool_result")

    assert "omitted from m3" in sent["content"]


def test_the_stand_in_for_a_toolset_call_is_an_error_of_that_toolset(send):
    tabs = tool_use("a") | {"name": "list_tabs", "toolset_name": "browser"}

    [sent] = blocks(send([ASK, said("assistant", tabs), user("Stop.")], "anthropic"), "tool_result")

    assert (sent["toolset_name"], sent["is_error"]) == ("browser", True)


@pytest.mark.parametrize(
    "last",
    [
        {"role": "system", "clear_at": "next_user_message", "content": "Be brief."},
        said("assistant", STRANGE),
    ],
    ids=["clear_at", "unknown block"],
)
def test_our_mark_goes_before_a_message_that_may_refuse_it(send, last):
    history = []
    for turn in range(2):
        history += [user(f"Draft {turn}."), last]
        sent = send(history, "anthropic").messages
        assert ["cache_control" in m["content"][-1] for m in sent[-2:]] == [True, False]
        history.append(said("assistant", "Done."))


def test_our_mark_goes_before_deferred_tools(vm):
    loaded = {"name": "read", "input_schema": {"type": "object"}}
    tools = [loaded, loaded | {"name": "rare", "defer_loading": True}]

    prompt = vm.session("s", format="anthropic", memory_tools=False).assemble([ASK], tools=tools)

    anthropic.validate(prompt.request)
    assert ["cache_control" in tool for tool in prompt.tools] == [True, False]


def test_a_program_stays_or_goes_with_all_its_calls(send):
    history, kept = [ASK, PROGRAM], set()
    for step in range(1, 45):
        history += [function_call(f"c{step}") | CALLER]
        history += [function_output(f"c{step}", words(300, step)) | CALLER]
        prompt = send(history, "responses")
        calls = len(having(prompt, "type", "function_call"))
        assert (calls, PROGRAM in prompt.messages) in ((step, True), (0, False))
        kept |= {bool(calls)} if prompt.repack else set()
    assert kept == {True, False}

    end = {
        "type": "program_output",
        "id": "o",
        "call_id": "p",
        "result": "7",
        "status": "completed",
    }
    assert end not in send([*history, end, user("Thanks.")], "responses").messages


def test_the_stand_in_for_a_programs_call_names_the_program(send):
    prompt = send([ASK, PROGRAM, function_call("a") | CALLER, user("Stop.")], "responses")

    assert having(prompt, "type", "function_call_output")[0].items() >= CALLER.items()


def test_an_async_call_waits_for_its_output_and_keeps_the_cache(send):
    history = [ASK, function_call("a") | ASYNC, user("Meanwhile, a joke."), output_message("Ha.")]
    assert send(history, "responses").messages == history

    history.append(function_output("a", "12 passed"))
    prompt = send(history, "responses")

    assert (prompt.messages, prompt.cache_break) == (history, None)
    again = send([*history, function_output("a", "13 passed")], "responses")
    assert "13 passed" in json.dumps(again.messages[-1])


@pytest.mark.parametrize(("thought", "as_output"), [(10, True), (5_000, False)])
def test_a_repack_brings_an_async_call_back_for_its_output_if_it_fits(send, thought, as_output):
    history = [ASK, STRANGE | {"n": words(thought)}, function_call("a") | ASYNC]
    for number in range(12):
        history += [user(f"Question {number}?"), output_message(words(400, number))]
    history.append(function_output("a", "12 passed"))

    prompt = send(history, "responses")

    assert prompt.repack
    assert (history[-1] in prompt.messages) == as_output
    assert "12 passed" in json.dumps(prompt.messages[-1])


def test_a_late_output_follows_its_renamed_call(send):
    history = [ASK, function_call("a"), function_output("a"), function_call("a") | ASYNC]
    history += [function_call("lost"), user("And?"), output_message("Wait.")]
    send(history, "responses")

    prompt = send([*history, function_output("a", "late")], "responses")

    assert prompt.messages[-1]["call_id"] == having(prompt, "async")[0]["call_id"] != "a"
