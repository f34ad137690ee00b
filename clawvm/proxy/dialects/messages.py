"""Anthropic's Messages, as the proxy relays them."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence

from clawvm.core.errors import InvalidInputError
from clawvm.formats import get_format
from clawvm.formats.base import MARK, Json
from clawvm.formats.content import without
from clawvm.proxy import wire
from clawvm.proxy.dialects.base import Dialect, Stream, summed
from clawvm.text.lines import parse_arguments

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


class MessagesStream(Stream):
    def __init__(self, body: Json, ours: Collection[str], wants_json: bool) -> None:
        super().__init__(body, ours, wants_json)
        self._blocks_shown = 0

    def begin_round(self) -> None:
        super().begin_round()
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._arguments: dict[int, list[str]] = {}
        self._shown: dict[int, int] = {}
        """The blocks that the client gets, each with its index there."""
        self._last_delta: Json = {"type": "message_delta", "delta": {}}
        self._stop = b""

    def relay(self, event: wire.ServerEvent) -> bytes:
        data = json.loads(event.data or "{}")
        match data.get("type"):
            case "error":
                self.failed = True
            case "message_start":
                self._message = data["message"]
                return event.raw if self.rounds == 1 else b""
            case "content_block_start" | "content_block_delta" | "content_block_stop":
                self._take(data)
                index = self._shown.get(data["index"])
                if data.get("incomplete"):
                    self._discard(data["index"])
                if index is None:
                    return b""
                if index != data["index"]:
                    return wire.event(data | {"index": index}, data["type"])
            case "message_delta":
                counts = {k: v for k, v in (data.get("usage") or {}).items() if v is not None}
                self._message |= data["delta"] | {"usage": self._message.get("usage", {}) | counts}
                self._last_delta = data
                return b""
            case "message_stop":
                self._stop, self.ended = event.raw, True
                return b""
        return event.raw

    def answer(self) -> Json | None:
        for index, pieces in self._arguments.items():
            block = self._blocks[index]
            block["input"] = parse_arguments("".join(pieces)) or block.get("input") or {}
        return self._message | {"content": list(self._blocks.values())} if self._stop else None

    def ending(self, whole: Json) -> bytes:
        last = self._last_delta | {"usage": whole["usage"]} if self.rounds > 1 else self._last_delta
        delta = last["delta"] | {"stop_reason": whole.get("stop_reason")}
        if delta.get("stop_details"):
            delta["stop_details"] = whole["stop_details"]
        return wire.event(last | {"delta": delta}, "message_delta") + self._stop

    def error_event(self, error: Json) -> bytes:
        return wire.event(error, "error")

    def _discard(self, index: int) -> None:
        """Drop a block that closed as incomplete. The next block has its index."""
        del self._blocks[index]
        self._arguments.pop(index, None)
        if self._shown.pop(index, None) is not None:
            self._blocks_shown -= 1

    def _take(self, data: Json) -> None:
        index = data["index"]
        if block := data.get("content_block"):
            self._blocks[index] = dict(block)
            if not _is_ours(block, self.ours):
                self._shown[index] = self._blocks_shown
                self._blocks_shown += 1
        block = self._blocks[index]
        for field, value in without(data.get("delta") or {}, "type").items():
            if field == "partial_json":
                self._arguments.setdefault(index, []).append(value)
            elif field == "citation":
                block["citations"] = [*(block.get("citations") or ()), value]
            elif isinstance(value, str):
                block[field] = (block.get(field) or "") + value
            elif value is not None:
                block[field] = value
        self.spoken = self.spoken or bool(block.get("text"))


class Messages(Dialect):
    provider = "anthropic"
    path = "/v1/messages"
    format = get_format("anthropic")
    stream = MessagesStream

    def __init__(self) -> None:
        self.no_tools = {"type": "none"}

    def url(self, base: str, path: str) -> str:
        return base.rstrip("/").removesuffix("/v1") + path

    def unfitted(self, body: Json, headers: Mapping[str, str]) -> str | None:
        if not (thread := body.get("thread")):
            return None
        # The SDK's tool runner asks for a thread by default, and can do without one.
        is_runner = "ToolRunner" in headers.get("x-stainless-helper", "")
        if is_runner and isinstance(thread, dict) and thread.get("type") == "create":
            raise InvalidInputError(
                "A thread that the provider holds cannot be fitted. Send the whole history, "
                "without thread.",
                code="THREAD_UNSUPPORTED",
            )
        return "thread"

    def prepared(self, body: Json) -> Json:
        # A mark on the request is one on its last message, and must count among the four.
        messages = body["messages"]
        if not body.get(MARK) or not isinstance(messages[-1], dict):
            return body
        marked = [*messages[:-1], messages[-1] | {MARK: body[MARK]}]
        return without(body, MARK) | {"messages": marked}

    def requires_call(self, body: Json) -> bool:
        choice = body.get("tool_choice")
        return isinstance(choice, dict) and choice.get("type") == "any"

    def wants_json(self, body: Json) -> bool:
        config = body.get("output_config")
        return bool(
            body.get("output_format") or (isinstance(config, dict) and config.get("format"))
        )

    def reply(self, answer: Json) -> list[Json]:
        return [{"role": "assistant", "content": answer["content"]}]

    def merged(self, body: Json, answers: Sequence[Json], ours: Collection[str]) -> Json:
        earlier = [block for answer in answers[:-1] for block in answer["content"]]
        if self.wants_json(body):
            earlier = [block for block in earlier if block["type"] != "text"]
        content = [b for b in (*earlier, *answers[-1]["content"]) if not _is_ours(b, ours)]
        whole = answers[-1] | {"content": content}
        if whole.get("stop_reason") == "tool_use" and all(b["type"] != "tool_use" for b in content):
            whole["stop_reason"] = "end_turn"
        details = answers[-1].get("stop_details") or {}
        if details.get("resumption") and any(_is_ours(b, ours) for b in answers[-1]["content"]):
            # The token needs every block back, and the client does not get our calls.
            whole["stop_details"] = details | {"resumption": None}
        return whole | {"usage": summed([answer.get("usage") for answer in answers])}

    def error(self, status: int, code: str, message: str) -> Json:
        kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        opening = "prompt is too long: " if code == "BUDGET_EXCEEDED" else ""
        error: Json = {"type": kind, "message": opening + message}
        if code == "THREAD_UNSUPPORTED":
            # On this, the SDK's tool runner asks again with its whole history.
            error["details"] = {"error_code": "thread_unsupported_request"}
        return {"type": "error", "error": error}


def _is_ours(block: Json, ours: Collection[str]) -> bool:
    return block["type"] == "tool_use" and block.get("name") in ours
