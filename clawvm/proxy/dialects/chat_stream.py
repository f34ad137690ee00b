"""The streams of a request's rounds in Chat Completions, as one stream for the client."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from copy import deepcopy
from typing import Any

from clawvm.formats import get_format
from clawvm.formats.base import Json
from clawvm.formats.content import without
from clawvm.proxy import wire
from clawvm.proxy.dialects.base import Stream
from clawvm.proxy.dialects.chat_calls import arguments_of, completed_call, name_of
from clawvm.text.lines import parse_arguments

BETWEEN_ROUNDS = "\n\n"
# Some providers repeat these in every chunk.
_NOT_CONTINUED = ("role", "id", "type")
_THOUGHT_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChatStream(Stream):
    def __init__(self, body: Json, ours: Collection[str], wants_json: bool) -> None:
        super().__init__(body, ours, wants_json)
        self._wants_usage = _wants_usage(body)
        self._id: Any = None
        self._role_shown = False
        self._last_chunk: Json = {}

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
        self._held: list[Json] = []
        self._finish: Any = None
        self._usage: Any = None

    def relay(self, event: wire.ServerEvent) -> bytes:
        if not event.data:
            return event.raw
        if event.data == b"[DONE]":
            self.ended = True
            late = self._release(range(len(self._calls)))
            return self._own_chunk({"tool_calls": late}) if late else b""
        chunk = json.loads(event.data)
        if chunk.get("error"):
            self.failed = True
            return event.raw
        self._id, self._usage = self._id or chunk.get("id"), chunk.get("usage") or self._usage
        self._last_chunk = chunk
        if not (choices := chunk.get("choices")):
            if chunk.get("usage"):
                self._held += [chunk] if self._wants_usage else []
            return event.raw if self.rounds == 1 and not chunk.get("usage") else b""
        choice = choices[0]
        finished, self._finish = self._finish, choice.get("finish_reason") or self._finish
        if len(choices) > 1 or (self.body.get("n") or 1) != 1:
            return event.raw  # With several choices there are no rounds.
        given = choice.get("delta") or {}
        if finished and not any(without(given, "role").values()):
            # Some gateways send the usage after the last choice, beside an empty one.
            self._held.append(chunk | {"choices": [choice | {"delta": {}, "finish_reason": None}]})
            return b""
        delta = self._take(given)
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
        if isinstance(details := self._message.get("reasoning_details"), list):
            self._message["reasoning_details"] = _whole_details(details)
        choice = {"message": self._message | calls, "finish_reason": self._finish}
        return {"choices": [choice], "usage": self._usage} if self._finish or self.ended else None

    def ending(self, whole: Json) -> bytes:
        finish = {"finish_reason": whole["choices"][0]["finish_reason"]}
        for chunk in self._held:
            choices = [c | finish if c["finish_reason"] else c for c in chunk.get("choices") or ()]
            chunk |= {"id": self._id, "choices": choices}
            chunk |= {"usage": whole["usage"]} if chunk.get("usage") else {}
        withheld = not self.spoken and self._message["content"]
        text = self._own_chunk({"content": withheld}) if withheld else b""
        return text + b"".join(map(wire.event, self._held)) + b"data: [DONE]\n\n"

    def error_event(self, error: Json) -> bytes:
        return wire.event(error)

    def _own_chunk(self, delta: Json) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": None}]
        return wire.event(without(self._last_chunk, "usage") | {"id": self._id, "choices": choices})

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
                shown["content"] = BETWEEN_ROUNDS + shown["content"]
            self.spoken = True
        if self.rounds > 1 and self._role_shown:
            shown.pop("role", None)
        self._role_shown = self._role_shown or bool(shown.get("role"))
        if calls := [c for part in delta.get("tool_calls") or () if (c := self._take_call(part))]:
            shown["tool_calls"] = calls
        return shown

    def _take_call(self, part: Json) -> Json | None:
        if isinstance((function := part.get("function") or {}).get("arguments"), dict):
            part = part | {"function": function | {"arguments": arguments_of(part)}}
        at = self._latest.get(part.get("index"))
        if at is None or self._opens_another(part, at):
            at = self._latest[part.get("index")] = len(self._calls)
            self._calls.append({})
        call = self._calls[at]
        if name_of(call) and (part.get("function") or {}).get("name") == name_of(call):
            part = part | {"function": without(part["function"], "name")}
        _extend(call, without(part, "index"))
        if at in self._shown:
            shown = without(part, "id") if at in self._given_ids else part
            return shown | {"index": self._shown[at]}
        name = name_of(call)
        # A name can come in pieces, so a call waits for as long as it may turn out to be ours.
        if not arguments_of(call) and (not name or any(own.startswith(name) for own in self.ours)):
            return None
        return next(iter(self._release([at])), None)

    def _opens_another(self, part: Json, at: int) -> bool:
        """Tell whether a part starts a new call. Some servers give all one index, or none."""
        call = self._calls[at]
        name, so_far = name_of(part), name_of(call)
        if not name:
            return False
        if part.get("id") and call.get("id") and at not in self._given_ids:
            return bool(part["id"] != call["id"])
        if parse_arguments(arguments_of(call)) is not None:
            return name != so_far or bool(arguments_of(part))
        theirs = map(get_format("openai").tool_name, self.body.get("tools") or ())
        declared = {*self.ours, *filter(None, theirs)}
        continues = name == so_far or any(each.startswith(so_far + name) for each in declared)
        return so_far in declared and not continues

    def _release(self, positions: Iterable[int]) -> list[Json]:
        """Return those of these calls that are the client's and that it has not had yet."""
        released = []
        for at in positions:
            if at not in self._shown and name_of(self._calls[at]) not in self.ours:
                self._shown[at] = len(self._shown)
                if not self._calls[at].get("id"):
                    self._given_ids.add(at)
                self._calls[at] = completed_call(self._calls[at])
                # A copy, as later parts of the same chunk extend the call.
                released.append({"index": self._shown[at], **deepcopy(self._calls[at])})
        return released


def _wants_usage(body: Json) -> bool:
    options = body.get("stream_options")
    return isinstance(options, dict) and bool(options.get("include_usage"))


def _whole_details(parts: list[Any]) -> list[Any]:
    """Join the pieces of each streamed thought, as its signature is for the whole text."""
    whole: list[Any] = []
    for part in parts:
        last = whole[-1] if whole else None
        field = _THOUGHT_TEXT.get(str(part.get("type"))) if isinstance(part, dict) else None
        if (
            field
            and isinstance(last, dict)
            and not last.get("signature")
            and all(last.get(key) == part.get(key) for key in ("type", "index"))
        ):
            text = f"{last.get(field) or ''}{part.get(field) or ''}"
            whole[-1] = last | {key: value for key, value in part.items() if value} | {field: text}
        else:
            whole.append(part)
    return whole


def _extend(whole: Json, part: Json) -> None:
    for key, value in part.items():
        if isinstance(value, dict):
            _extend(whole.setdefault(key, {}), value)
        elif isinstance(value, str | list) and whole.get(key) and key not in _NOT_CONTINUED:
            whole[key] = whole[key] + value
        elif value is not None and not (key in _NOT_CONTINUED and whole.get(key)):
            whole[key] = value
