"""Replies as Responses sends them, and the check that they come back as they were issued."""

import base64
import random

from .common import Refusal, require
from .responses import items_of, kind_of, without_following
from .wire import new_id, output_tokens


class ResponsesServer:
    def __init__(self):
        self._reasoning = {}  # By id: the encrypted content, and the next item's id.
        self._preceded_by = {}

    def check(self, body):
        require(not body.get("stream"), "This endpoint does not stream Responses.", "stream")
        items = items_of(body)
        ids = [None, *(item.get("id") for item in items), None]
        for before, item, after in zip(ids, items, ids[2:], strict=False):
            own = item.get("id")
            if own in self._reasoning:
                encrypted, following = self._reasoning[own]
                require(
                    item.get("encrypted_content") == encrypted,
                    f"The encrypted content for item {own} could not be verified.",
                    code="invalid_encrypted_content",
                )
                if after != following:
                    raise without_following(item)
            if self._preceded_by.get(own, before) != before:
                raise Refusal(
                    f"Item '{own}' of type '{kind_of(item)}' was provided without its required "
                    f"'reasoning' item: '{self._preceded_by[own]}'.",
                    "input",
                )

    def answer(self, request, reply, multiplier):
        output = list(reply.extra)
        if reply.text is not None:
            text = {"type": "output_text", "text": reply.text, "annotations": []}
            phase = "commentary" if reply.calls else "final_answer"
            head = {"type": "message", "id": new_id("msg_"), "status": "completed"}
            output.append(head | {"role": "assistant", "content": [text], "phase": phase})
        output += map(_call, reply.calls)
        if reply.thinking is not None:
            output.insert(0, self._reason(reply.thinking, output[0]["id"]))
        written = output_tokens(reply)
        return {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": 1_700_000_000,
            "status": "completed",
            "model": request.body["model"],
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": request.body.get("tools") or [],
            "usage": {
                "input_tokens": request.tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": request.tokens + written,
            },
        }

    def _reason(self, text, following):
        own = new_id("rs_")
        encrypted = base64.urlsafe_b64encode(random.Random(text).randbytes(600)).decode()
        self._reasoning[own], self._preceded_by[following] = (encrypted, following), own
        summary = [{"type": "summary_text", "text": text}] if text else []
        return {"type": "reasoning", "id": own, "summary": summary, "encrypted_content": encrypted}


def _call(call):
    if isinstance(call.arguments, str):
        head = {"type": "custom_tool_call", "id": new_id("ctc_"), "input": call.text}
    else:
        head = {"type": "function_call", "id": new_id("fc_"), "arguments": call.text}
    return head | {"call_id": call.id or new_id("call_"), "name": call.name, "status": "completed"}
