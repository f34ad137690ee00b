"""One history in each format, so that one set of builders and checks serves all three.

`write` turns chat messages into a format's own, and `read` turns those back, keeping only what the
contract speaks of: roles, text, images, calls and results.
"""

import json
import uuid

from .contract import assert_floors, calls_of, extends, parts_of, text_of
from .histories import assistant, result, system, text, user
from .providers import PROVIDERS, anthropic, responses, signatures
from .providers.blocks import function_output, output_message, reasoning, thinking, tool_result

MANUAL_THINKING = {"type": "enabled", "budget_tokens": 1024}


class Chat:
    format = "openai"

    def __init__(self):
        self.rules = PROVIDERS[self.format]

    def write(self, messages):
        return list(messages)

    def read(self, messages, instructions=None):
        return list(messages)

    def tool(self, chat_tool):
        return chat_tool

    def think(self, messages, request, thought):
        """Add thinking to the reply that starts these messages, which answers that request."""

    def extends(self, prompt, previous):
        return extends(prompt, previous)

    def assert_sendable(self, prompt, budget):
        self.rules.validate(prompt.request)
        assert self.rules.tokens(prompt.request) <= prompt.tokens <= budget

    def assert_contract(self, prompt, history, budget, pinned=()):
        """`history` and `pinned` are as `read` gives them."""
        self.assert_sendable(prompt, budget)
        assert_floors(
            self.read(prompt.messages, prompt.system), prompt.tools, history, budget, pinned=pinned
        )


class Anthropic(Chat):
    format = "anthropic"

    def write(self, messages):
        written, after_result = [], False
        for message in messages:
            role, content = message["role"], message["content"]
            if not isinstance(content, str) or calls_of(message):
                content = [_anthropic_block(part) for part in parts_of(message)]
                content += [_tool_use(call) for call in calls_of(message)]
            if role == "tool":
                block = tool_result(message["tool_call_id"], content)
                # Harnesses send parallel results in one message or in several.
                if after_result and message["tool_call_id"] != "d":
                    written[-1]["content"].append(block)
                else:
                    written.append(user([block]))
            else:
                written.append({"role": role.replace("developer", "system"), "content": content})
            after_result = role == "tool"
        return written

    def read(self, messages, instructions=None):
        read = [system(_chat_parts(instructions))] if instructions else []
        for message in messages:
            blocks = anthropic.blocks_of(message["content"])
            results = [block for block in blocks if block["type"] == "tool_result"]
            read += [result(b["tool_use_id"], _chat_parts(b.get("content"))) for b in results]
            if message["role"] == "assistant":
                uses = [block for block in blocks if block["type"] == "tool_use"]
                calls = [_call(b["id"], b["name"], json.dumps(b["input"])) for b in uses]
                read.append(assistant(_chat_parts(blocks), *calls))
            elif len(blocks) > len(results) or not blocks:
                read.append({"role": message["role"], "content": _chat_parts(blocks)})
        return read

    def tool(self, chat_tool):
        function = dict(chat_tool["function"])
        return {"input_schema": function.pop("parameters"), **function}

    def think(self, messages, request, thought):
        reply = messages[0]
        blocks = anthropic.blocks_of(reply["content"])
        if reply["role"] == "assistant":
            reply["content"] = [thinking(thought), *blocks]
            signatures.sign(request, reply["content"])

    def extends(self, prompt, previous):
        def cached(request):
            blocks = anthropic.located_blocks(request)
            return [json.dumps([role, _unmarked(block)]) for _, role, block in blocks]

        before = cached(previous.request)
        return cached(prompt.request)[: len(before)] == before


class Responses(Chat):
    format = "responses"

    def write(self, messages):
        written = []
        for message in messages:
            role, content = message["role"], message["content"]
            if role == "assistant":
                if content is not None:
                    written.append(output_message(text_of(message)))
                for call in calls_of(message):
                    written.append(
                        {"type": "function_call", "call_id": call["id"], **call["function"]}
                    )
                continue
            if not isinstance(content, str):
                content = [_input_part(part) for part in content]
            if role == "tool":
                written.append(function_output(message["tool_call_id"], content))
            else:
                written.append({"role": role, "content": content})
        return written

    def read(self, messages, instructions=None):
        read = [system(instructions)] if instructions else []
        for item in messages:
            kind = responses.kind_of(item)
            if kind in responses.OUTPUTS:
                read.append(result(item["call_id"], _chat_parts(item.get("output"))))
            elif kind == "message" and item["role"] != "assistant":
                read.append({"role": item["role"], "content": _chat_parts(item["content"])})
            else:
                if not read or read[-1]["role"] != "assistant":
                    read.append(assistant([]))
                if kind == "message":
                    read[-1]["content"] += _chat_parts(item["content"])
                elif kind in responses.CALLS:
                    arguments = item.get("arguments") or json.dumps({"input": item.get("input")})
                    call = _call(item["call_id"], item.get("name"), arguments)
                    read[-1].setdefault("tool_calls", []).append(call)
        return read

    def tool(self, chat_tool):
        return {"type": "function", **chat_tool["function"], "strict": False}

    def think(self, messages, request, thought):
        if self.read(messages)[0]["role"] == "assistant":
            messages.insert(0, reasoning(f"rs_{uuid.uuid4().hex}", thought))

    def extends(self, prompt, previous):
        return prompt.system == previous.system and extends(prompt, previous)


DIALECTS = {dialect.format: dialect for dialect in (Chat(), Anthropic(), Responses())}


def _call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _tool_use(call):
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
    return {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}


def _anthropic_block(part):
    if part["type"] != "image_url":
        return part
    data = part["image_url"]["url"].partition(",")[2]
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def _input_part(part):
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    return {"type": "input_text", "text": part["text"]}


def _chat_parts(content):
    parts = []
    for block in [content] if isinstance(content, dict) else anthropic.blocks_of(content):
        kind = block.get("type")
        # Anthropic refuses blank text, so there it cannot be promised.
        if kind in ("text", "input_text", "output_text") and block["text"].strip():
            parts.append(text(block["text"]))
        elif kind in ("image", "input_image"):
            url = block.get("image_url") or f"data:image/png;base64,{block['source']['data']}"
            parts.append({"type": "image_url", "image_url": {"url": url}})
    return parts


def _unmarked(block):
    block = anthropic.without_mark(block)
    if isinstance(block.get("content"), list):
        block["content"] = [anthropic.without_mark(inner) for inner in block["content"]]
    return block
