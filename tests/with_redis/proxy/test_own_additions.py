"""What the proxy adds to a request never costs the caller a reply."""

import json

import pytest

from tests.support.chats import (
    ASK,
    BUDGET,
    STATUS_ERRORS,
    TOOLS,
    each_api,
    each_mode,
    each_provider,
    read,
    results_in,
    shown,
    tool_names,
)
from tests.support.histories import words
from tests.support.providers import PROVIDERS, Call, Failure, Reply, in_order


@pytest.fixture(autouse=True)
def chat(new_chat, replicas, name):
    """On one replica and a model of its own, as what is learned lasts for both."""
    chat = new_chat(replicas[:1], session=name)
    chat.options["model"] = name
    return chat


def outgrown(chat):
    for turn in range(16):
        chat.add(f"Part {turn}.").messages.append(
            {"role": "assistant", "content": words(400, turn)}
        )
    return chat


def refusing(text, status=400):
    return lambda request: Failure(status, "No.") if text in request.raw else "Done."


@each_api
@each_mode
@pytest.mark.parametrize("status", [400, 404, 422, 500])
def test_refused_tools_are_left_out_and_that_is_remembered(chat, endpoint, status):
    del chat.options["tools"]
    endpoint.model = refusing(b'"tools"', status)
    outgrown(chat).say()
    assert chat.text == "Done." and "memory_read" not in shown(endpoint.requests[-1])
    calls = len(endpoint.requests)
    chat.say("Go on.")
    assert len(endpoint.requests) == calls + 1

    endpoint.model = in_order("Done.")
    chat.say("And on.", model=f"other-{chat.options['model']}")
    assert "memory_read" in tool_names(endpoint.requests[-1])


@pytest.mark.parametrize(
    ("provider", "stream", "field"),
    [("anthropic", False, b"cache_control"), ("openai", True, b"stream_options")],
)
def test_another_refused_addition_goes_and_the_tools_stay(chat, endpoint, field):
    endpoint.model = refusing(field)
    assert chat.add(ASK).post().status_code == 200
    calls = len(endpoint.requests)
    assert chat.add("Go on.").post().status_code == 200 and len(endpoint.requests) == calls + 1
    assert "memory_read" in tool_names(endpoint.requests[-1])


@each_api
@each_mode
def test_the_callers_own_refusal_reaches_them_and_teaches_nothing(chat, endpoint, provider):
    endpoint.model = refusing(b"read_file")
    with pytest.raises(STATUS_ERRORS) as caught:
        chat.say()
    body = json.dumps(PROVIDERS[provider].error_body(400, "No.")).encode()
    assert caught.value.response.content == body and len(endpoint.requests) <= 4
    endpoint.model = in_order("Done.")
    chat.send()
    assert "memory_read" in tool_names(endpoint.requests[-1])


def test_a_refusal_beside_one_option_leaves_other_requests_their_tools(chat, endpoint):
    endpoint.model = lambda r: Failure(400) if b"seed" in r.raw and b"memory_" in r.raw else "Done."
    chat.say(seed=7)
    chat.say("Go on.")
    assert "memory_read" in tool_names(endpoint.requests[-1])


@pytest.mark.parametrize("provider", ["anthropic"])
def test_the_last_try_is_the_request_as_it_came(chat, endpoint):
    endpoint.model = refusing(b'"type":"text"')
    chat.options.pop("system", None)
    for _ in range(2):
        chat.messages = []
        chat.say()
        assert chat.text == "Done." and endpoint.requests[-1].body["messages"][0]["content"] == ASK


def test_a_passing_fault_is_not_blamed_on_the_tools(chat, endpoint):
    endpoint.model = in_order(Failure(500), "Done.")
    chat.say()
    chat.say("Go on.")
    assert all("memory_read" in tool_names(request) for request in endpoint.requests)


@each_api
@each_mode
@pytest.mark.parametrize("why", ["No.", "context_length_exceeded"])
def test_a_refused_memory_round_is_left_out(chat, endpoint, why):
    def model(request):
        if results_in(request):
            return Failure(400, why)
        return Reply(calls=[read()]) if "memory_read" in tool_names(request) else "Done."

    endpoint.model = model
    chat.say()
    assert (chat.text, chat.calls) == ("Done.", [])


@each_provider
def test_floors_that_fit_only_without_our_tools_are_answered(chat, endpoint):
    def size(text):
        chat.messages = chat.messages[: chat.provider == "openai"]
        return chat.add(text).post()

    fitting = next(n for n in range(BUDGET, 0, -40) if size("word " * n).status_code == 200)
    assert fitting < BUDGET and tool_names(endpoint.requests[-1]) == ["read_file"]


@pytest.mark.parametrize(("theirs", "sent"), [(126, 128), (127, 127), (128, 128)])
def test_our_tools_never_pass_the_limit(chat, endpoint, name, theirs, sent):
    endpoint.limit = None
    tools = [{"type": "function", "function": {"name": f"t{n}"}} for n in range(theirs)]
    chat.say(tools=tools, model=f"{name}-large")
    assert [len(tool_names(request)) for request in endpoint.requests] == [sent]


@each_provider
@each_mode
def test_a_plain_request_goes_byte_for_byte_and_is_stored(chat, endpoint, replicas, name):
    del chat.options["tools"]
    for text in ("Größe?", "And then?"):
        body = chat.options | {"messages": chat.add(text).messages, "stream": chat.stream}
        content = json.dumps(body, indent=3).encode()
        assert chat.post(content=content).status_code == 200
        assert endpoint.requests[-1].raw == content
        chat.messages.append({"role": "assistant", "content": "Done."})
    assert "And then?" in replicas[0]("agent").get(f"/v1/sessions/{name}/history").text

    outgrown(chat).say()
    assert "memory_read" in tool_names(endpoint.requests[-1]) and not endpoint.refusals


@each_provider
def test_a_request_without_tools_still_gets_its_memory(chat, endpoint, provider):
    write = Call("memory_write", {"page": "drink", "content": "Likes oolong."})
    endpoint.model = in_order(Reply(calls=[write]), "Done.")
    chat.say(tools=TOOLS[provider])
    del chat.options["tools"]
    chat.messages = chat.messages[: provider == "openai"]
    chat.say("What do I drink?")
    assert "oolong" in shown(endpoint.requests[-1])
