"""What a replay's baselines send, and what that costs."""

from clawvm.formats import get_format
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.baselines import Baselines
from clawvm.replay.cost import RequestSize, total_usage
from clawvm.replay.runner import request_ends
from clawvm.text.tokens import get_counter

TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]


def reading_session(steps):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Read."}]
    for step in range(steps):
        function = {"name": "read", "arguments": f'{{"path": "{step}.txt"}}'}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        text = "\n".join(f"Entry {line} of ledger {step} is in order." for line in range(30))
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    return RecordedSession(messages=messages, tools=TOOLS)


def size(messages):
    format, counter = get_format("openai"), get_counter(None)
    return format.count_tools(TOOLS, counter) + sum(format.count(m, counter) for m in messages)


def test_cost_discounts_cached_tokens_and_surcharges_the_rest():
    usage = total_usage([RequestSize(1000, 0), RequestSize(1400, 1000)], budget=1000)
    assert (usage.cost, usage.peak_tokens, usage.over_budget) == (1250 + 100 + 500, 1400, 1)


def test_sending_everything_finds_the_whole_previous_request_cached():
    transcript = reading_session(3)
    first, second, third = (size(transcript.messages[:end]) for end in (2, 4, 6))
    assert Baselines(transcript, request_ends(transcript)).send_everything() == [
        RequestSize(first, 0),
        RequestSize(second, first),
        RequestSize(third, second),
    ]


def test_truncation_drops_results_with_their_calls_and_loses_the_cache():
    transcript = reading_session(4)
    messages, head = transcript.messages, transcript.messages[:1]
    # There is room for one step and the result before it, but not for that result's call.
    budget = size(head + messages[3:6])
    assert Baselines(transcript, request_ends(transcript)).truncate(budget) == [
        RequestSize(size(messages[:2]), 0),
        RequestSize(size(messages[:4]), size(messages[:2])),
        RequestSize(size(head + messages[4:6]), size(head)),
        RequestSize(size(head + messages[6:8]), size(head)),
    ]
