"""The calls of a reply that was refused or cut off are not run, by the proxy or the library."""

import pytest

from tests.support.chats import ASK, each_mode, read, results_in, shown
from tests.support.providers import Call, Reply, in_order
from tests.support.providers.wire import event

ARGUMENTS = {"page": "plan", "content": "Half a thought", "scope": "session"}
WRITE = Call("memory_write", ARGUMENTS, "w1")
STOPS = [
    ("openai", "length"),
    ("openai", "content_filter"),
    ("anthropic", "max_tokens"),
    ("anthropic", "refusal"),
    ("anthropic", "schema_enforcement_failed"),
    ("anthropic", "model_context_window_exceeded"),
    ("responses", "max_output_tokens"),
    ("responses", "content_filter"),
]


def is_written(replicas, name):
    return replicas[0]("admin").get(f"/v1/sessions/{name}/memory/plan").status_code == 200


@pytest.mark.parametrize(("provider", "stop"), STOPS)
@pytest.mark.parametrize("earlier", [[], [Reply(calls=[read(id="r1")])]], ids=["first", "later"])
def test_the_client_gets_the_stop_reason_and_nothing_is_written(
    chat, endpoint, replicas, name, provider, stop, earlier
):
    endpoint.model = in_order(*earlier, Reply(calls=[WRITE], stop=stop), Reply(calls=[WRITE]), "Ok")
    chat.say()
    assert (chat.stop, chat.calls, len(endpoint.requests)) == (stop, [], len(earlier) + 1)
    assert not is_written(replicas, name)

    chat.say("Try again.")
    again = endpoint.requests[-2]
    # A response with no items leaves nothing in the history for the rounds to return to.
    kept = [] if provider == "responses" else ["r1"] * len(earlier)
    assert list(results_in(again)) == kept and "Half" not in shown(again)
    assert is_written(replicas, name)


@pytest.mark.parametrize("stream", [True])
@pytest.mark.parametrize(("provider", "stop"), [STOPS[1], STOPS[3], STOPS[6]])
def test_a_stream_ends_with_the_stop_reason(chat, endpoint, replicas, name, stop):
    endpoint.model = in_order(Reply("Saving.", [WRITE], stop=stop))
    response = chat.add(ASK).post()
    assert f'"{stop}"' in response.text and "memory_write" not in response.text
    assert len(endpoint.requests) == 1 and not is_written(replicas, name)


@each_mode
@pytest.mark.parametrize("provider", ["anthropic"])
def test_the_clients_own_calls_reach_it_as_they_came(chat, endpoint, replicas, name):
    own = Call("read_file", {"path": "a"}, "c1")
    endpoint.model = in_order(Reply(calls=[WRITE, own], stop="refusal"))
    chat.say()
    assert (chat.stop, chat.calls) == ("refusal", [own]) and not is_written(replicas, name)


@pytest.mark.parametrize("stream", [True])
@pytest.mark.parametrize("provider", ["anthropic"])
def test_a_block_that_closes_as_incomplete_is_no_part_of_the_reply(chat, endpoint, replicas, name):
    def named(kind, **fields):
        return event({"type": kind, **fields}, kind)

    def block(content, **closing):
        start = named("content_block_start", index=0, content_block=content)
        return start, named("content_block_stop", index=0, **closing)

    usage = {"input_tokens": 9, "output_tokens": 9}
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": usage}
    call = {"type": "tool_use", "id": "w1", "name": "memory_write", "input": ARGUMENTS}
    events = [
        named("message_start", message=message),
        *block({"type": "text", "text": "Dropped."}, incomplete=True),
        *block(call, incomplete=True),
        named("message_delta", delta={"stop_reason": "end_turn"}, usage=usage),
        named("message_stop"),
    ]
    events[-2:-2] = block({"type": "text", "text": "Kept."})
    endpoint.model = in_order(Reply(events=events))
    request = chat.options | {"messages": chat.add(ASK).messages}
    with chat.client.beta.messages.stream(**request) as stream:
        assert [each.text for each in stream.get_final_message().content] == ["Kept."]
    assert len(endpoint.requests) == 1 and not is_written(replicas, name)
