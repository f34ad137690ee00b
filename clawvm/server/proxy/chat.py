"""OpenAI's Chat Completions, as the proxy relays them."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence
from copy import deepcopy
from typing import Any
from uuid import uuid4

from clawvm.formats.base import Json
from clawvm.formats.content import without
from clawvm.resolutions.lines import parse_arguments
from clawvm.server.proxy import wire
from clawvm.server.proxy.dialect import Dialect, Stream, summed

_BETWEEN_ROUNDS = "\n\n"
# Some providers repeat these in every chunk.
_NOT_CONTINUED = ("role", "id", "type")
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error"}


class ChatStream(Stream):
    def __init__(self, body: Json, ours: Collection[str], wants_json: bool) -> None:
        super().__init__(body, ours, wants_json)
        self._wants_usage = _wants_usage(body)
        self._id: Any = None

    def begin_round(self) -> None:
        super().begin_round()
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: list[Json] = []
        self._latest: dict[Any, int] = {}
        """Which call each of the provider's indices stands for now."""
        self._shown: dict[int, int] = {}
        """The client's calls, each with the index that it has without ours."""
        self._given_ids: set[int] = set()
        """Those of them whose id is ours."""
        self._withheld: Json | None = None
        """The chunk that began a text which the client has not had."""
        self._held: list[Json] = []
        self._finish: Any = None
        self._usage: Any = None

    def relay(self, event: wire.Event) -> bytes:
        if not event.data or event.data == b"[DONE]":
            self.ended = self.ended or bool(event.data)
            return b"" if event.data else event.raw
        chunk = json.loads(event.data)
        if chunk.get("error"):
            self.failed = True
            return event.raw
        self._id, self._usage = self._id or chunk.get("id"), chunk.get("usage") or self._usage
        if not (choices := chunk.get("choices")):
            if chunk.get("usage"):
                self._held += [chunk] if self._wants_usage else []
            return event.raw if self.rounds == 1 and not chunk.get("usage") else b""
        choice = choices[0]
        self._finish = choice.get("finish_reason") or self._finish
        if len(choices) > 1 or (self.body.get("n") or 1) != 1:
            return event.raw  # With several choices there are no rounds.
        given = choice.get("delta") or {}
        delta = self._take(given)
        if self._message["content"] and not self.spoken:
            self._withheld = self._withheld or chunk
        if ends := bool(choice.get("finish_reason")):
            if late := self._release(range(len(self._calls))):
                delta["tool_calls"] = [*delta.get("tool_calls", ()), *late]
            rest = without(choice, "logprobs") if any(delta.values()) else choice
            self._held.append(chunk | {"choices": [rest | {"delta": {}}]})
        elif delta == given and self.rounds == 1:
            return event.raw
        if not any(delta.values()):
            return b""
        chunk |= {"id": self._id, "choices": [choice | {"delta": delta, "finish_reason": None}]}
        return wire.event(without(chunk, "usage") if ends else chunk)

    def answer(self) -> Json | None:
        calls = {"tool_calls": self._calls} if self._calls else {}
        choice = {"message": self._message | calls, "finish_reason": self._finish}
        return {"choices": [choice], "usage": self._usage} if self._finish or self.ended else None

    def ending(self, whole: Json) -> bytes:
        finish = {"finish_reason": whole["choices"][0]["finish_reason"]}
        for chunk in self._held:
            chunk |= {"id": self._id, "choices": [c | finish for c in chunk.get("choices") or ()]}
            chunk |= {"usage": whole["usage"]} if chunk.get("usage") else {}
        if self._withheld and not self.spoken:
            text = {"index": 0, "delta": {"content": self._message["content"]}}
            head = without(self._withheld, "usage") | {"id": self._id}
            self._held.insert(0, head | {"choices": [text | {"finish_reason": None}]})
        return b"".join(map(wire.event, self._held)) + b"data: [DONE]\n\n"

    def _take(self, delta: Json) -> Json:
        """Add to the round's message. Returns the part that the client may see."""
        opens = bool(delta.get("content")) and not self._message["content"]
        shown = dict(without(delta, "tool_calls"))
        _extend(self._message, shown)
        if shown.get("content") and self.wants_json and self.ours and not self.spoken:
            # Some servers let a remark precede a call. It waits, in case another round follows.
            text = self._message["content"]
            self.spoken = not isinstance(text, str) or text.lstrip().startswith(("{", "["))
            shown["content"] = text if self.spoken else ""
        elif opens:
            if self.spoken:
                shown["content"] = _BETWEEN_ROUNDS + shown["content"]
            self.spoken = True
        if self.rounds > 1:
            shown.pop("role", None)
        if calls := [c for part in delta.get("tool_calls") or () if (c := self._take_call(part))]:
            shown["tool_calls"] = calls
        return shown

    def _take_call(self, part: Json) -> Json | None:
        at = self._latest.get(part.get("index"))
        if at is None or _opens_another(part, self._calls[at]):
            at = self._latest[part.get("index")] = len(self._calls)
            self._calls.append({})
        call = self._calls[at]
        _extend(call, without(part, "index"))
        if at in self._shown:
            shown = without(part, "id") if at in self._given_ids else part
            return shown | {"index": self._shown[at]}
        name = _name(call)
        # A name can come in pieces, so a call waits for as long as it may turn out to be ours.
        if not _arguments(call) and (not name or any(own.startswith(name) for own in self.ours)):
            return None
        return next(iter(self._release([at])), None)

    def _release(self, positions: Iterable[int]) -> list[Json]:
        """Those of these calls that are the client's and that it has not had yet."""
        released = []
        for at in positions:
            if at not in self._shown and _name(self._calls[at]) not in self.ours:
                self._shown[at] = len(self._shown)
                if not self._calls[at].get("id"):
                    self._given_ids.add(at)
                self._calls[at] = _completed(self._calls[at])
                # A copy, as later parts of the same chunk extend the call.
                released.append({"index": self._shown[at], **deepcopy(self._calls[at])})
        return released


class Chat(Dialect):
    name = "openai"
    stream = ChatStream
    no_tools = "none"

    def url(self, base: str, path: str) -> str:
        return base.rstrip("/") + path.removeprefix("/v1")

    def prepared(self, body: Json) -> Json:
        """A stream reports its usage only on request."""
        options = body.get("stream_options") or {}
        if not body.get("stream") or not isinstance(options, dict):
            return body
        return body | {"stream_options": options | {"include_usage": True}}

    def allows_rounds(self, body: Json) -> bool:
        return (body.get("n") or 1) == 1 and not body.get("functions")

    def wants_json(self, body: Json) -> bool:
        wanted = body.get("response_format")
        return isinstance(wanted, dict) and str(wanted.get("type")).startswith("json")

    def completed(self, answer: Json) -> Json:
        choices = []
        for choice in answer["choices"]:
            if calls := choice["message"].get("tool_calls"):
                message = choice["message"] | {"tool_calls": list(map(_completed, calls))}
                choice = choice | {"message": message}
            choices.append(choice)
        return answer if choices == answer["choices"] else answer | {"choices": choices}

    def reply(self, answer: Json) -> Json:
        message: Json = answer["choices"][0]["message"]
        return {k: v for k, v in message.items() if v or k == "content"}

    def ran_out(self, answer: Json) -> bool:
        return bool(answer["choices"][0].get("finish_reason") == "length")

    def merged(self, body: Json, answers: Sequence[Json], ours: Collection[str]) -> Json:
        choice = dict(answers[-1]["choices"][0])
        message = dict(choice["message"])
        texts = [text for answer in answers if (text := self.reply(answer).get("content"))]
        if texts and not self.wants_json(body) and all(isinstance(text, str) for text in texts):
            message["content"] = _BETWEEN_ROUNDS.join(texts)
        if calls := [call for call in message.get("tool_calls") or () if _name(call) not in ours]:
            message["tool_calls"] = calls
        elif message.pop("tool_calls", None):
            message["content"] = message.get("content") or ""
            choice["finish_reason"] = "length" if self.ran_out(answers[-1]) else "stop"
        usage = summed([answer.get("usage") for answer in answers])
        return answers[-1] | {"choices": [choice | {"message": message}], "usage": usage}

    def error(self, status: int, code: str, message: str) -> Json:
        kind = _ERROR_TYPES.get(
            status, "server_error" if status >= 500 else "invalid_request_error"
        )
        too_long = code == "BUDGET_EXCEEDED"
        error = {"message": message, "type": kind, "param": "messages" if too_long else None}
        return {"error": error | {"code": "context_length_exceeded" if too_long else code.lower()}}

    def error_event(self, error: Json) -> bytes:
        return wire.event(error)


def _wants_usage(body: Json) -> bool:
    options = body.get("stream_options")
    return isinstance(options, dict) and bool(options.get("include_usage"))


def _name(call: Json) -> str:
    name: str = (call.get("function") or call.get("custom") or {}).get("name") or ""
    return name


def _arguments(call: Json) -> str:
    arguments: str = (call.get("function") or {}).get("arguments") or ""
    return arguments


def _opens_another(part: Json, call: Json) -> bool:
    """Some servers give every call one index, or none."""
    if not _name(part):
        return False
    if part.get("id"):
        return call.get("id") not in (part["id"], None, "")
    return parse_arguments(_arguments(call)) is not None


def _completed(call: Json) -> Json:
    """Some servers leave these out, but no history is valid without them."""
    call = call | {"id": call.get("id") or f"call_{uuid4().hex[:24]}"}
    if function := call.get("function"):
        call["type"] = call.get("type") or "function"
        call["function"] = function | {"arguments": _arguments(call)}
    return call


def _extend(whole: Json, part: Json) -> None:
    for key, value in part.items():
        if isinstance(value, dict):
            _extend(whole.setdefault(key, {}), value)
        elif isinstance(value, str | list) and whole.get(key) and key not in _NOT_CONTINUED:
            whole[key] = whole[key] + value
        elif value is not None and not (key in _NOT_CONTINUED and whole.get(key)):
            whole[key] = value
