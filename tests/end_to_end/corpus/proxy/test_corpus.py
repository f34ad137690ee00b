"""Both SDKs run a recorded session through two replicas, to an upstream that enforces its rules."""

import json
import re

import pytest

from clawvm.harnesses.transcripts import read_transcript
from clawvm.replay.runner import request_ends
from tests.support.chats import each_mode, each_provider, read, results_in, shown
from tests.support.providers import Call, Reply
from tests.support.providers.anthropic import blocks_of
from tests.support.providers.common import strings_of

BUDGET = 32_000
SESSION = "claudecode-d0161e0df1cb.json"
FOLDERS = {"openai": "chat", "anthropic": "native/anthropic-messages"}


def as_reply(message):
    blocks = blocks_of(message.get("content"))
    calls = [Call(b["name"], b["input"], b["id"]) for b in blocks if b["type"] == "tool_use"]
    for call in message.get("tool_calls") or ():
        function = call["function"]
        calls.append(Call(function["name"], json.loads(function["arguments"]), call["id"]))
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    # The endpoint signs thinking anew, as the recorded signatures mean nothing to it.
    return Reply(text or (None if calls else "Done."), calls, thinking="Next step.")


def a_page_named_in(request, turn):
    """The window names the pages that it has shrunk or left out."""
    pages = re.findall(r"\bm\d+\b", shown(request)) or ["m1"]
    return pages[turn % len(pages)]


@each_provider
@each_mode
@pytest.mark.parametrize("named", [True, False], ids=["named", "unnamed"])
def test_a_recorded_session(corpus, new_chat, endpoint, provider, name, named):
    transcript = read_transcript(corpus / FOLDERS[provider] / SESSION)
    chat = new_chat(session=name if named else None)
    chat.messages, chat.options["model"] = [], "scripted-large"
    chat.options |= {k: v for k, v in transcript.request(0).items() if v}
    script = []
    endpoint.model, endpoint.limit = lambda request: script.pop(0), BUDGET

    sessions, paged_in, mixed, done = set(), 0, [], 0
    for turn, end in enumerate(request_ends(transcript)):
        chat.messages += transcript.messages[done:end]
        reply, start, done = as_reply(transcript.messages[end]), len(endpoint.requests), end + 1
        expected, earlier, mixed = (reply.text or "", list(reply.calls)), mixed, []
        page = a_page_named_in(endpoint.requests[-1], turn) if turn else None
        if turn % 5 == 4:
            script.append(Reply(calls=[read(page, f"alone_{turn}")], thinking="I forget."))
        elif turn % 5 == 2 and reply.calls:
            mixed = [f"mixed_{turn}"]
            reply.calls = [read(page, *mixed), *reply.calls]
        script.append(reply)
        chat.send()

        rounds = endpoint.requests[start:]
        assert (chat.text, chat.calls) == expected and not script
        assert chat.usage[0] == sum(request.tokens for request in rounds)
        assert set(earlier) <= results_in(rounds[0]).keys()
        if turn % 5 == 4:
            result = results_in(rounds[1])[f"alone_{turn}"]
            history = "\n".join(strings_of(transcript.messages[:end]))
            lines = [line for line in result.splitlines() if len(line) > 30 and line in history]
            before = shown(rounds[0])
            paged_in += any(line not in before for line in lines)
        sessions.add(chat.session)

    assert not endpoint.refusals and len(sessions) == 1
    assert paged_in >= 3, "too few reads brought back text that had left the window"
