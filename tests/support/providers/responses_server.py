"""Replies as Responses sends them, and the check that they come back as they were issued."""

import base64
import random

from .common import Refusal, require
from .responses import items_of, kind_of, without_following
from .wire import event, new_id, output_tokens, pieces

_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
# The field that holds an item's parts, the events of a part and of its text, and their own fields.
_PARTS = {
    "message": ("content", "content_part", "output_text", {"logprobs": []}),
    "reasoning": ("summary", "reasoning_summary_part", "reasoning_summary_text", {}),
}


class ResponsesServer:
    def __init__(self):
        self._reasoning = {}  # By id: the encrypted content, and the next item's id.
        self._preceded_by = {}
        self._stored = {}

    def held(self, body):
        """The history that a request names by its last response."""
        if not (earlier := body.get("previous_response_id")):
            return []
        missing = f"Previous response with id '{earlier}' not found."
        require(earlier in self._stored, missing, code="previous_response_not_found")
        return self._stored[earlier]

    def check(self, body):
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
        own = new_id("resp_")
        if request.body.get("store") is not False:
            self._stored[own] = [*self.held(request.body), *items_of(request.body), *output]
        return {
            "id": own,
            "object": "response",
            "created_at": 1_700_000_000,
            "status": "incomplete" if reply.stop else "completed",
            "incomplete_details": reply.stop and {"reason": reply.stop},
            "instructions": request.body.get("instructions"),
            "model": request.body["model"],
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": request.body.get("tool_choice") or "auto",
            "tools": request.body.get("tools") or [],
            "usage": {
                "input_tokens": request.tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": request.tokens + written,
            },
        }

    def events(self, request, answer):
        for number, (kind, fields) in enumerate(_response_events(answer)):
            name = f"response.{kind}"
            yield event({"type": name, "sequence_number": number, **fields}, name)

    def _reason(self, text, following):
        own = new_id("rs_")
        encrypted = base64.urlsafe_b64encode(random.Random(text).randbytes(600)).decode()
        self._reasoning[own], self._preceded_by[following] = (encrypted, following), own
        summary = [{"type": "summary_text", "text": text}] if text else []
        return {"type": "reasoning", "id": own, "summary": summary, "encrypted_content": encrypted}


def _response_events(answer):
    begun = answer | {"status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(answer["output"]):
        place = {"output_index": index}
        yield "output_item.added", place | {"item": _begun(item)}
        for kind, fields in _item_events(item):
            yield kind, place | {"item_id": item.get("id")} | fields
        yield "output_item.done", place | {"item": item}
    yield answer["status"], {"response": answer}


def _begun(item):
    if item["type"] == "reasoning":
        return item | {"summary": [], "encrypted_content": None}
    if item["type"] == "message":
        return item | {"status": "in_progress", "content": []}
    if item["type"] in _ARGUMENTS:
        return item | {"status": "in_progress", _ARGUMENTS[item["type"]]: ""}
    return item


def _item_events(item):
    if field := _ARGUMENTS.get(item["type"]):
        yield from _spelled(f"{item['type']}_{field}", field, item[field], {"name": item["name"]})
    elif item["type"] in _PARTS:
        field, holder, text, extra = _PARTS[item["type"]]
        for index, part in enumerate(item[field]):
            place = {f"{field}_index": index}
            yield f"{holder}.added", place | {"part": part | {"text": ""}}
            yield from _spelled(text, "text", part["text"], place | extra)
            yield f"{holder}.done", place | {"part": part}


def _spelled(kind, field, text, fields):
    for piece in pieces(text):
        yield f"{kind}.delta", fields | {"delta": piece}
    yield f"{kind}.done", fields | {field: text}


def _call(call):
    if isinstance(call.arguments, str):
        head = {"type": "custom_tool_call", "id": new_id("ctc_"), "input": call.text}
    else:
        head = {"type": "function_call", "id": new_id("fc_"), "arguments": call.text}
    return head | {"call_id": call.id or new_id("call_"), "name": call.name, "status": "completed"}
