"""Replies as Chat Completions sends them."""

from .wire import event, new_id, output_tokens, pieces


class ChatServer:
    def check(self, body):
        """Nothing that this provider issues has to come back unchanged."""

    def answer(self, request, reply, multiplier):
        message = {"role": "assistant", "content": reply.text, "refusal": None, "annotations": []}
        if reply.calls:
            message["tool_calls"] = [_call(call) for call in reply.calls]
        finish = reply.stop or ("tool_calls" if reply.calls else "stop")
        written = output_tokens(reply)
        return {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": 1_700_000_000,
            "model": request.body["model"],
            "choices": [
                {"index": 0, "message": message, "logprobs": None, "finish_reason": finish}
            ],
            "usage": {
                "prompt_tokens": request.tokens,
                "completion_tokens": written,
                "total_tokens": request.tokens + written,
                "prompt_tokens_details": {"cached_tokens": 0},
            },
        }

    def events(self, request, answer):
        with_usage = (request.body.get("stream_options") or {}).get("include_usage")
        head = {key: answer[key] for key in ("id", "created", "model")}
        head |= {"object": "chat.completion.chunk"} | ({"usage": None} if with_usage else {})
        (choice,) = answer["choices"]

        def chunk(delta, finish=None):
            return event(
                head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
            )

        text = choice["message"]["content"]
        yield chunk({"role": "assistant", "content": None if text is None else ""})
        yield from (chunk({"content": piece}) for piece in pieces(text or ""))
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            kind = call["type"]
            field = "input" if kind == "custom" else "arguments"
            yield chunk({"tool_calls": [{"index": index, **call, kind: call[kind] | {field: ""}}]})
            for piece in pieces(call[kind][field]):
                yield chunk({"tool_calls": [{"index": index, kind: {field: piece}}]})
        yield chunk({}, choice["finish_reason"])
        if with_usage:
            yield event(head | {"choices": [], "usage": answer["usage"]})
        yield b"data: [DONE]\n\n"


def _call(call):
    custom = isinstance(call.arguments, str)
    kind, field = ("custom", "input") if custom else ("function", "arguments")
    fields = {"name": call.name, field: call.text}
    return {"id": new_id("call_") if call.id is None else call.id, "type": kind, kind: fields}
