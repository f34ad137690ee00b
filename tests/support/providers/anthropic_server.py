"""Replies as Anthropic's Messages sends them."""

import json

from . import signatures
from .caching import Cache
from .wire import event, new_id, output_tokens, pieces


class AnthropicServer:
    def __init__(self):
        self._cache = Cache()

    def check(self, body):
        signatures.verify(body)

    def answer(self, request, reply, multiplier):
        content = []
        if reply.thinking is not None:
            content.append({"type": "thinking", "thinking": reply.thinking})
        if reply.redacted:
            content.append({"type": "redacted_thinking"})
        content += map(dict, reply.extra)
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        for call in reply.calls:
            head = {"type": "tool_use", "id": call.id or new_id("toolu_")}
            content.append(head | {"name": call.name, "input": call.arguments})
        signatures.sign(request.body, content)
        read, written = (int(size * multiplier) for size in self._cache.use(request.body))
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": reply.stop or ("tool_use" if reply.calls else "end_turn"),
            "stop_sequence": None,
            "usage": {
                # Unlike OpenAI's count, this one leaves out what the cache covers.
                "input_tokens": request.tokens - read - written,
                "cache_creation_input_tokens": written,
                "cache_read_input_tokens": read,
                "output_tokens": output_tokens(reply),
            },
        }

    def events(self, request, answer):
        def named(kind, **fields):
            return event({"type": kind, **fields}, kind)

        usage = answer["usage"]
        opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield named("message_start", message=answer | opening)
        yield named("ping")
        for index, block in enumerate(answer["content"]):
            empty, deltas = _split(block)
            yield named("content_block_start", index=index, content_block=block | empty)
            yield from (named("content_block_delta", index=index, delta=d) for d in deltas)
            yield named("content_block_stop", index=index)
        stop = {"stop_reason": answer["stop_reason"], "stop_sequence": None}
        yield named("message_delta", delta=stop, usage=usage)
        yield named("message_stop")


def _split(block):
    """The fields that a block's first event has empty, and the deltas that fill them."""

    def deltas(kind, field, text):
        return [{"type": f"{kind}_delta", field: piece} for piece in pieces(text)]

    match block["type"]:
        case "text":
            return {"text": ""}, deltas("text", "text", block["text"])
        case "thinking":
            signature = {"type": "signature_delta", "signature": block["signature"]}
            thinking = deltas("thinking", "thinking", block["thinking"])
            return {"thinking": "", "signature": ""}, [*thinking, signature]
        case "tool_use" | "server_tool_use":
            return {"input": {}}, deltas("input_json", "partial_json", json.dumps(block["input"]))
    return {}, []
