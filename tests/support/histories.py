"""Builders and hypothesis strategies for histories in the OpenAI chat format."""

import base64
import json
import random
import struct
import zlib

from hypothesis import strategies as st

from .contract import assert_contract, text_of

PINNED_TOOL = "load_skill"
WORDS = ("order", "ship", "table", "green", "river", "price", "stone", "light", "paper", "north")


def words(tokens, seed=0):
    """About this many tokens, in lines of twenty. Each seed gives other text."""
    chosen = random.Random(str(seed)).choices(WORDS, k=max(1, tokens * 19 // 20))
    return "\n".join(" ".join(chosen[i : i + 19]) for i in range(0, len(chosen), 19))


def system(content="You are a careful agent. Never deploy on Fridays."):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, *calls):
    message = {"role": "assistant", "content": content}
    return message | {"tool_calls": list(calls)} if calls else message


def call(call_id, name="read_file", /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": call_id, "type": "function", "function": function}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def tool(name="read_file", description="Read a file."):
    parameters = {"type": "object", "properties": {"path": {"type": "string"}}}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def text(value):
    return {"type": "text", "text": value}


def image(seed=0, size=100):
    """A one-pixel PNG, padded with noise to about `size` bytes."""

    def chunk(kind, data):
        body = kind + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    png = (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
        + chunk(b"noIs", random.Random(seed).randbytes(size))
        + chunk(b"IDAT", zlib.compress(b"\0\0"))
        + chunk(b"IEND", b"")
    )
    url = "data:image/png;base64," + base64.b64encode(png).decode()
    return {"type": "image_url", "image_url": {"url": url}}


def opening():
    return [system(), user("Find out why order 17 was refunded twice.")]


def step(number, tokens=300):
    """One tool call and its result."""
    return [
        assistant(None, call(f"call_{number}", path=f"src/file_{number}.py")),
        result(f"call_{number}", f"result {number}\n{words(tokens, number)}"),
    ]


def exchange(number, tokens=300):
    """A reply, and the user's next message."""
    return [assistant(f"answer {number}\n{words(tokens, number)}"), user(f"question {number}?")]


def agent_history(steps, tokens=300):
    return opening() + [message for number in range(steps) for message in step(number, tokens)]


def turns_of(history):
    """What a harness would send: the history before each reply, then all of it."""
    for position, message in enumerate(history):
        if position and message["role"] == "assistant":
            yield history[:position]
    if history[-1]["role"] != "assistant":
        yield list(history)


def play(session, history, budget, tools=None):
    """Assemble every turn of a history, checking the contract on each."""
    prompts = []
    for sent in turns_of(history):
        prompts.append(session.assemble(sent, tools=tools))
        assert_contract(prompts[-1], sent, budget)
    return prompts


def read_page(session, page, call_id="read_1", **lines):
    """Call `memory_read` as a model would. Returns its reply and the answer."""
    reply = assistant(None, call(call_id, "memory_read", page=page, **lines))
    answers = session.handle_tool_calls(reply)
    assert [(m["role"], m["tool_call_id"]) for m in answers] == [("tool", call_id)]
    return reply, answers[0]


def read_text(session, page, **lines):
    return text_of(read_page(session, page, **lines)[1])


ODD_TEXTS = (
    "",
    " \t\r\n",
    "\x00\x1b[31m\x7f",
    "<|endoftext|><|im_start|>",
    "a lone \ud83d half",
    "\udc80\udcff",
    "\ud83d" + "\ude00",
    "\U0001f469\u200d\U0001f467 e\u0301 \u202eabc\u2028\x85\ufeff",
    "退款已经处理完毕" * 5,
    '{"a": [1, "\\u0000"]} \\ "',
    "[ClawVM m1-m9 paged out]",
)


def texts(sizes=(1, 10, 150, 400, 900)):
    plain = st.builds(words, st.sampled_from(sizes), st.integers(0, 99))
    odd = st.sampled_from(ODD_TEXTS) | st.text(max_size=20)
    return st.one_of(plain, odd, st.builds("{}{}".format, odd, plain))


def contents(sizes=(1, 10, 150, 400, 900)):
    return texts(sizes) | st.lists(texts(sizes).map(text), min_size=1, max_size=2)


def rules():
    roles = st.sampled_from(["system", "developer"])
    return st.fixed_dictionaries({"role": roles, "content": texts((5, 40))})


def asks():
    pictured = st.tuples(texts((10,)).map(text), st.integers(0, 9).map(image)).map(list)
    return st.one_of(contents(), texts((10,)), texts((10,)), pictured).map(user)


@st.composite
def tool_steps(draw):
    """Parallel calls whose ids recur, with results in any order, some absent or uncalled for."""
    ids = draw(st.lists(st.sampled_from("abcd"), min_size=1, max_size=3))
    names = st.sampled_from(["read_file"] * 11 + [PINNED_TOOL])
    calls = [call(call_id, draw(names), body=draw(texts((1, 5, 600)))) for call_id in ids]
    following = [
        result(call_id, draw(contents((1, 150, 400, 900, 6_000))))
        for call_id in draw(st.permutations(ids))
    ]
    flaw = draw(st.sampled_from([None, None, None, "missing", "orphan", "repeated", "rule"]))
    position = draw(st.integers(0, len(following) - 1))
    if flaw == "missing":
        del following[position]
    elif flaw == "orphan":
        following.insert(position, result("nobody", draw(texts())))
    elif flaw == "repeated":
        following.append(result(ids[0], draw(texts())))
    elif flaw == "rule":
        following.insert(position, draw(rules()))
    return [assistant(draw(st.none() | texts()), *calls), *following]


def continuations():
    """What a harness may add between two model calls."""
    exchanges = st.tuples(contents().map(assistant), asks()).map(list)
    strays = st.one_of(rules(), asks(), st.builds(result, st.sampled_from("ab"), texts()))
    return st.one_of(tool_steps(), tool_steps(), exchanges, strays.map(lambda m: [m]))
