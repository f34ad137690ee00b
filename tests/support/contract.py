"""Checks a request from the outside, sharing nothing with the library but the vocabulary."""

import functools
import json
import re

from clawvm.text.tokens import get_counter

RULE_ROLES = ("system", "developer")
NOTE_PREFIX = "[ClawVM"
SPACER, END = "[ClawVM: continue]", "[ClawVM: end]"
OURS_OPENS = (
    r"Standing rules:\n|\[ClawVM memory|\[ClawVM: (?:earlier messages|the conv|the context"
    r"|the media|m[-m\d]+(?: paged out| hidden|, a tool result))"
)
JOINT = re.compile(rf"\n\n(?={OURS_OPENS})")
PER_MESSAGE = 3
# No provider charges more than this for one of the images that the tests make.
PER_IMAGE_AT_MOST = 2_000
SURROGATES = re.compile("[\ud800-\udfff]+")


@functools.lru_cache(maxsize=20_000)
def count(text):
    return get_counter(None)(text)


def parts_of(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(message):
    return "\n".join(part["text"] for part in parts_of(message) if part["type"] == "text")


def calls_of(message):
    return message.get("tool_calls") or []


def images_of(messages):
    parts = (part for message in messages for part in parts_of(message))
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def apart(messages):
    """The messages with ClawVM's text taken out of those that it joined, and with no spacers."""
    return [each for message in messages for each in _apart(message) if text_of(each) != SPACER]


def _apart(message):
    content = message.get("content")
    if message.get("role") not in ("user", *RULE_ROLES) or not content:
        return [message]
    if isinstance(content, str):
        ours, ended, theirs = content.rpartition(f"\n\n{END}\n\n")
        texts = [*JOINT.split(ours), *JOINT.split(theirs)] if ended else JOINT.split(content)
        return [message | {"content": text} for text in texts]
    groups = [[]]
    for part in content:
        text = part.get("text", "")
        if text == END or re.match(OURS_OPENS, text):
            groups.append([])
        groups[-1] += [] if text == END else [part]
    return [message | {"content": group} for group in groups if group]


def notes_of(messages):
    users = (message for message in apart(messages) if message["role"] == "user")
    return [message for message in users if text_of(message).startswith(NOTE_PREFIX)]


def shown(messages):
    """Everything that the model can read in the messages."""
    arguments = (call["function"]["arguments"] for m in messages for call in calls_of(m))
    return "\n".join([*map(text_of, messages), *arguments])


def tokens_of(messages, tools=None, counter=count):
    total = counter(json.dumps(tools, separators=(",", ":"), ensure_ascii=False)) if tools else 0
    for message in messages:
        total += PER_MESSAGE + counter(text_of(message))
        for call in calls_of(message):
            total += counter(call["function"]["name"]) + counter(call["function"]["arguments"])
    return total


def floors_of(history):
    rules = [m for m in history if m["role"] in RULE_ROLES]
    return rules + [m for m in history if m["role"] == "user"][-1:]


def most_tokens_of(messages, tools=None, counter=count):
    return tokens_of(messages, tools, counter) + PER_IMAGE_AT_MOST * len(images_of(messages))


def is_whole(original, messages):
    """Whether a message of the same role has the original's text, bar invalid Unicode."""
    pieces = [p for part in parts_of(original) for p in SURROGATES.split(part.get("text", ""))]
    texts = (text_of(m) for m in messages if m["role"] == original["role"])
    return any(all(piece in text for piece in pieces) for text in texts)


def latest_results(history):
    """The results that end the history, if they answer the calls just before them."""
    start = len(history)
    while start and history[start - 1]["role"] == "tool":
        start -= 1
    return [message for _, message in answered_calls(history[max(0, start - 1) :])]


def answered_calls(history):
    """Each call that has a result, with that result."""
    unanswered = []
    for message in history:
        if message["role"] in ("user", "assistant"):
            unanswered = list(calls_of(message))
        elif call := next((c for c in unanswered if c["id"] == message.get("tool_call_id")), None):
            unanswered.remove(call)
            yield call, message


def assert_paired(messages):
    unanswered = []
    for position, message in enumerate(messages):
        if message["role"] == "tool":
            assert message["tool_call_id"] in unanswered, f"result {position} has no call"
            unanswered.remove(message["tool_call_id"])
        else:
            assert not unanswered, f"{unanswered} have no result before message {position}"
            unanswered = [call["id"] for call in calls_of(message)]
    assert not unanswered, f"{unanswered} have no result"


def assert_sendable(prompt, budget, counter=count):
    json.dumps(prompt.request, ensure_ascii=False, allow_nan=False).encode("utf-8")
    assert_paired(prompt.messages)
    assert tokens_of(prompt.messages, prompt.tools, counter) <= prompt.tokens <= budget


def assert_contract(prompt, history, budget, counter=count, pinned=()):
    """The request is valid, fits, and holds the rules, the ask and small fresh results."""
    assert_sendable(prompt, budget, counter)
    assert_floors(prompt.messages, prompt.tools, history, budget, counter, pinned)


def assert_floors(messages, tools, history, budget, counter=count, pinned=()):
    floors = [*floors_of(history), *pinned]
    for message in floors:
        assert is_whole(message, messages), f"lost: {text_of(message)[:80]!r}"
        assert set(images_of([message])) <= set(images_of(messages))

    results = latest_results(history)
    room = budget - most_tokens_of(floors, tools, counter)
    size = most_tokens_of(results, None, counter)
    if (
        results
        and size <= room / 4
        and size + _least_beside(history, floors, results, counter) <= room
    ):
        for message in results:
            assert is_whole(message, messages), f"shrunk: {text_of(message)[:80]!r}"


def _least_beside(history, floors, results, counter):
    """Results go out only with range pointers, their whole reply and whatever came among them."""
    start = max(at for at, message in enumerate(history) if message["role"] == "assistant")
    calls = [call["function"]["arguments"] for call in calls_of(history[start])]
    # Short arguments are never cut, and a marker stands for long ones.
    spelled = sum(15 + (counter(each) if len(each) <= 120 else 50) for each in calls)
    strays, unanswered = len(history) - start - 1 - len(results), len(calls) - len(results)
    # A pinned result brings its reply along, with a marker for each of its other results.
    spelled += 250 * sum(message["role"] == "tool" for message in floors)
    return 120 + 25 * len(floors) + spelled + 50 * strays + 20 * unanswered


def extends(prompt, previous):
    """Whether a provider's cache of the previous request serves this one."""
    head = prompt.messages[: len(previous.messages)]
    return json.dumps([prompt.tools, head]) == json.dumps([previous.tools, previous.messages])


def assert_same_request(prompt, expected):
    # As JSON, since key order matters to a cache and 1 == 1.0 == True in Python.
    assert prompt.request == expected.request
    assert json.dumps(prompt.request) == json.dumps(expected.request)
