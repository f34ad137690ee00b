"""The validators pass what the providers take, and each of their rules can fail."""

import copy
import re

import pytest

from tests.support.histories import assistant, call, image, result, system, text, tool, user, words
from tests.support.providers import PROVIDERS, Refusal, signatures
from tests.support.providers.blocks import (
    SCHEMA,
    custom_call,
    custom_output,
    function_call,
    function_output,
    marked,
    output_message,
    reasoning,
    said,
    thinking,
    tool_result,
    tool_use,
    web_search,
)
from tests.support.providers.caching import LOOKBACK, Cache

HI = user("Hi")
READ = {"name": "read_file", "input_schema": SCHEMA}
MANUAL = {"type": "enabled", "budget_tokens": 1024}
CALLING, ANSWERING = said("assistant", tool_use("a")), said("user", tool_result("a"))
SEARCH, FOUND = web_search("srvtoolu_1")
REDACTED = {"type": "redacted_thinking", "data": "ZGF0YQ"}


def body(*messages, **fields):
    return {"messages": list(messages), **fields}


def items(*given, **fields):
    return {"input": list(given), **fields}


VALID = {
    "openai": body(
        system(),
        user([text("Hi"), image()]),
        assistant(None, call("a"), call("b")),
        result("b", ""),
        result("a", "Done."),
        tools=[tool()],
    ),
    "responses": items(
        HI,
        reasoning("rs_1"),
        output_message("Looking.", phase="commentary"),
        function_call("a"),
        custom_call("b"),
        custom_output("b"),
        function_output("a", [{"type": "input_text", "text": "Done."}]),
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        instructions="Be brief.",
        tools=[{"type": "function", "name": "read_file"}, {"type": "web_search"}],
    ),
    "anthropic": body(
        HI,
        said("user", marked("Again", "1h"), {"type": "new_kind"}),
        said("assistant", thinking(), SEARCH, FOUND, tool_use("a"), tool_use("b")),
        said("user", tool_result("b", ""), tool_result("a", [marked("Done.")])),
        system=[marked("Be brief.", "1h")],
        tools=[marked(READ, "1h"), {"type": "web_search_20250305", "name": "web_search"}],
        thinking=MANUAL,
    ),
}

CHAT = [
    ("'messages': empty array", body()),
    ("'tools': empty array", body(HI, tools=[])),
    ("not valid JSON", body(user("half \ud83d"))),
    ("Invalid value: 'model'", body({"role": "model", "content": "Hi"})),
    ("got null", body(HI, assistant(None))),
    ("tool_calls': empty array", body(HI, assistant("Hi") | {"tool_calls": []})),
    ("'tools[0].function'", body(HI, tools=[{"type": "function", "name": "read_file"}])),
    ("does not match pattern", body(HI, tools=[tool("read file")])),
    ("only allowed for", body(HI, assistant(None, call("a")), result("a", [image()]))),
    ("must be a response", body(HI, result("a", ""))),
    ("must be a response", body(HI, assistant(None, call("a")), *[result("a", "")] * 2)),
    ("response messages: b", body(HI, assistant(None, call("a"), call("b")), result("a", ""))),
    ("response messages: a", body(HI, assistant(None, call("a")), HI, result("a", ""))),
]
RESPONSES = [
    ("parameter: 'input'", items()),
    ("not valid JSON", items(user("half \ud83d"))),
    ("'instructions'", items(HI, instructions=[text("Be brief.")])),
    ("'tools[0].name'", items(HI, tools=[tool()])),
    ("Invalid value: 'tool'", items(HI, result("a", ""))),
    ("Unknown parameter: 'input[1].tool_calls'", items(HI, assistant("", call("a")))),
    ("Invalid value: 'text'", items(user([text("Hi")]))),
    ("Invalid value: 'input_text'", items(HI, assistant([{"type": "input_text", "text": "Hi"}]))),
    ("Invalid value: 'output_text'", items(output_message("Hi") | {"role": "user"})),
    ("'input[1].summary'", items(HI, {"type": "reasoning", "id": "rs_1"}, output_message("Hi"))),
    ("type for 'input[0].arguments'", items(function_call("a") | {"arguments": {}})),
    ("length 1 to 64", items(function_call("a" * 65), function_output("a" * 65))),
    ("Duplicate item", items(HI, *[output_message("Hi", id="msg_1")] * 2)),
    ("Duplicate call_id", items(HI, *[function_call("a"), function_output("a")] * 2)),
    ("No tool output found for function call a", items(HI, function_call("a"))),
    ("No tool output found for custom tool call a", items(HI, custom_call("a"))),
    ("No tool call found", items(HI, function_output("a"), function_call("a"))),
    ("No tool call found", items(HI, custom_call("a"), function_output("a"))),
    ("No tool call found", items(HI, function_call("a"), *[function_output("a")] * 2)),
    ("required following item", items(HI, reasoning("rs_1"))),
    ("required following item", items(HI, reasoning("rs_1"), HI)),
    ("following item", items(function_call("a"), reasoning("rs_1"), function_output("a"))),
]
ANTHROPIC = [
    ("at least one message", body()),
    ("not valid JSON", body(user("half \ud83d"))),
    ("first message", body(assistant("Hi"), HI)),
    ("first message", body(system(), HI)),
    ("must follow a 'user' message", body(HI, assistant("Hi"), system())),
    ("must precede an 'assistant' message", body(HI, system(), HI)),
    ('Unexpected role "tool"', body(HI, {"role": "tool", "content": "Done."})),
    ("messages.1.id: Extra inputs", body(HI, assistant("Hi") | {"id": "msg_1"}, HI)),
    ("valid list", body(user(None))),
    ("non-empty content", body(HI, said("assistant"), HI)),
    ("non-empty content", body(user(""))),
    ("messages: text content blocks must be non-empty", body(said("user", "Hi", ""))),
    ("system: text content blocks must be non-empty", body(HI, system=[text("")])),
    ("must be non-empty", body(HI, CALLING, said("user", tool_result("a", [text("")])))),
    ("non-whitespace", body(user(" \n"))),
    ("system.0.type", body(HI, system=[{"type": "image", "source": {}}])),
    ("`is_error` is true", body(HI, CALLING, said("user", tool_result("a", "", is_error=True)))),
    ("input_schema: Field required", body(HI, tools=[tool()])),
    ("custom.name", body(HI, tools=[READ | {"name": "read file"}])),
    ("Tool names must be unique", body(HI, tools=[READ, READ])),
    ("input: Field required", body(HI, said("assistant", tool_use("a") | {"input": "{}"}))),
    ("only be in `assistant`", body(said("user", tool_use("a")), ANSWERING)),
    ("tool_use.id: String should match", body(HI, said("assistant", tool_use("a.b")))),
    ("ids must be unique", body(HI, CALLING, ANSWERING, CALLING, ANSWERING)),
    ("immediately after: a", body(HI, CALLING)),
    ("immediately after: a", body(HI, CALLING, HI, ANSWERING)),
    ("immediately after: a", body(HI, CALLING, said("user", "Here:", tool_result("a")))),
    ("after: b", body(HI, said("assistant", tool_use("a"), tool_use("b")), ANSWERING)),
    ("unexpected `tool_use_id`", body(HI, assistant("Hi"), ANSWERING)),
    ("a single result", body(HI, CALLING, said("user", tool_result("a"), tool_result("a")))),
    ("`server_tool_use` block before it", body(HI, said("assistant", FOUND), HI)),
    ("without a corresponding", body(HI, said("assistant", SEARCH), HI, assistant("Hi"), HI)),
    ("without a corresponding", body(HI, said("assistant", SEARCH), HI)),
    ("cannot be `thinking`", body(HI, said("assistant", thinking()), HI)),
    ("thinking.cache_control", body(HI, said("assistant", marked(thinking()), "Hi"), HI)),
    ("thinking.cache_control", body(HI, said("assistant", marked(REDACTED), "Hi"), HI)),
    ("Found 5", body(*VALID["anthropic"]["messages"], said("user", *[marked("Hi")] * 3))),
    ("Found 5", VALID["anthropic"] | {"cache_control": {"type": "ephemeral"}}),
    ("'5m' or '1h'", body(said("user", marked("Hi", "2h")))),
    ("must not come after", body(said("user", marked("Hi", "1h")), system=[marked("Rule")])),
    ("must not come after", body(HI, system=[marked("Rule", "1h")], tools=[marked(READ, "5m")])),
    ("must start with a thinking block", body(HI, CALLING, ANSWERING, thinking=MANUAL)),
]
INVALID = {"openai": CHAT, "responses": RESPONSES, "anthropic": ANTHROPIC}


@pytest.mark.parametrize("format", PROVIDERS)
def test_a_valid_request_passes(format):
    PROVIDERS[format].validate(VALID[format])


@pytest.mark.parametrize("format", PROVIDERS)
def test_each_rule_can_fail(format, subtests):
    for wording, request in INVALID[format]:
        with subtests.test(wording), pytest.raises(Refusal, match=re.escape(wording)):
            PROVIDERS[format].validate(request)


def test_only_the_first_reply_of_an_open_turn_needs_its_thinking():
    validate = PROVIDERS["anthropic"].validate
    first = [said("assistant", thinking(), tool_use("b")), said("user", tool_result("b"))]
    validate(body(HI, *first, CALLING, ANSWERING, thinking=MANUAL))
    validate(body(HI, CALLING, ANSWERING, user("Go on."), thinking=MANUAL))
    validate(body(HI, CALLING, ANSWERING, thinking={"type": "adaptive"}))
    with pytest.raises(Refusal, match=r"messages\.1\.content\.0"):
        validate(body(HI, CALLING, ANSWERING, *first, thinking=MANUAL))


def test_the_count_covers_what_the_model_reads():
    long = words(500)
    read = {
        "openai": [
            body(user(long)),
            body(assistant(None, call("a", path=long))),
            body(result("a", [text(long)])),
            body(HI, tools=[tool(description=long)]),
        ],
        "responses": [
            items(HI, instructions=long),
            items(output_message(long)),
            items(function_call("a", path=long)),
            items(custom_call("a", long)),
            items(function_output("a", long)),
            items(reasoning("rs_1", long)),
            items(HI, tools=[{"type": "function", "description": long}]),
        ],
        "anthropic": [
            body(HI, system=long),
            body(said("assistant", tool_use("a", path=long))),
            body(said("assistant", thinking(long))),
            body(said("user", tool_result("a", long))),
            body(said("user", {"type": "document", "source": {"type": "text", "data": long}})),
            body(HI, tools=[READ | {"description": long}]),
        ],
    }
    for format, requests in read.items():
        for request in requests:
            assert 450 < PROVIDERS[format].tokens(request) < 600, request
    assert PROVIDERS["anthropic"].tokens(body(said("assistant", thinking(signature=long)))) < 20
    assert PROVIDERS["responses"].tokens(items(reasoning("r") | {"encrypted_content": long})) < 20


def think(request):
    """Add a signed reply and the user's next message."""
    reply = said("assistant", thinking(f"Thought {len(request['messages'])}"), "Yes.")
    signatures.sign(request, reply["content"])
    request["messages"] += [reply, user("And then?")]
    return request


@pytest.fixture
def signed():
    return think(think(think(body(HI, system="Be brief.", tools=[READ]))))


def without(request, *positions):
    request = copy.deepcopy(request)
    for position in positions:
        del request["messages"][position]["content"][0]
    return request


def test_a_signature_survives_other_spellings_and_removal_from_either_end(signed):
    for positions in [(), (1,), (1, 3), (5,), (3, 5), (1, 3, 5)]:
        signatures.verify(without(signed, *positions))
    signed["messages"][0] = said("user", marked("Hi"))
    signatures.verify(signed | {"system": [marked("Be brief.")], "tools": [marked(READ)]})


def test_a_signature_is_refused_after_any_other_edit(signed):
    restored = think(without(signed, 5))
    restored["messages"][5] = signed["messages"][5]
    reworded = copy.deepcopy(signed)
    reworded["messages"][5]["content"][0]["thinking"] = "Something else."
    for request in [
        signed | {"system": "Be long."},
        signed | {"tools": []},
        signed | {"messages": [user("Ho"), *signed["messages"][1:]]},
        signed | {"messages": signed["messages"][2:]},
        without(signed, 3),
        restored,
        reworded,
    ]:
        with pytest.raises(Refusal, match="bound to a different conversation"):
            signatures.verify(request)
    with pytest.raises(Refusal, match="Invalid `signature` in `thinking` block"):
        signatures.verify(body(HI, said("assistant", thinking(), "Yes.")))


def test_the_cache_serves_only_a_marked_prefix_near_a_mark():
    cache, long = Cache(), words(500)
    assert cache.use(body(user(long))) == (0, 0)
    read, written = cache.use(body(said("user", marked(long))))
    assert read == 0 < written
    assert cache.use(body(user(long), said("user", marked("Hi")))) == (written, 1)
    assert cache.use(body(user(long), *[user("Ho")] * LOOKBACK, said("user", marked("Hi"))))[0] == 0
