"""OpenAI's Chat Completions, as the proxy relays them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from clawvm.formats import get_format
from clawvm.formats.base import Json
from clawvm.formats.providers import MUST_RETURN
from clawvm.formats.stops import discards_calls
from clawvm.proxy.dialects.base import Dialect, summed
from clawvm.proxy.dialects.chat_calls import completed_call, name_of
from clawvm.proxy.dialects.chat_stream import BETWEEN_ROUNDS, ChatStream

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class Chat(Dialect):
    provider = "openai"
    path = "/v1/chat/completions"
    format = get_format("openai")
    stream = ChatStream
    no_tools = "none"

    def url(self, base: str, path: str) -> str:
        return base.rstrip("/") + path.removeprefix("/v1")

    def prepared(self, body: Json) -> Json:
        return body

    def with_usage(self, body: Json) -> Json:
        """Ask a stream for its usage, which it reports only on request."""
        options = body.get("stream_options") or {}
        if not body.get("stream") or not isinstance(options, dict):
            return body
        return body | {"stream_options": options | {"include_usage": True}}

    def allows_rounds(self, body: Json) -> bool:
        return (body.get("n") or 1) == 1 and not body.get("functions")

    def requires_call(self, body: Json) -> bool:
        return body.get("tool_choice") == "required"

    def wants_json(self, body: Json) -> bool:
        wanted = body.get("response_format")
        return isinstance(wanted, dict) and str(wanted.get("type")).startswith("json")

    def completed(self, answer: Json) -> Json:
        choices = []
        for choice in answer["choices"]:
            if calls := choice["message"].get("tool_calls"):
                message = choice["message"] | {"tool_calls": list(map(completed_call, calls))}
                choice = choice | {"message": message}
            choices.append(choice)
        return answer if choices == answer["choices"] else answer | {"choices": choices}

    def reply(self, answer: Json) -> list[Json]:
        message: Json = answer["choices"][0]["message"]
        needed = {"content", *(key for key in MUST_RETURN if message.get(key) is not None)}
        return [{key: value for key, value in message.items() if value or key in needed}]

    def merged(self, body: Json, answers: Sequence[Json], ours: Collection[str]) -> Json:
        choice = dict(answers[-1]["choices"][0])
        message = dict(choice["message"])
        texts = [text for answer in answers if (text := self.reply(answer)[0].get("content"))]
        if texts and not self.wants_json(body) and all(isinstance(text, str) for text in texts):
            message["content"] = BETWEEN_ROUNDS.join(texts)
        if calls := [call for call in message.get("tool_calls") or () if name_of(call) not in ours]:
            message["tool_calls"] = calls
        elif message.pop("tool_calls", None):
            message["content"] = message.get("content") or ""
            if not discards_calls(choice):
                choice["finish_reason"] = "stop"
        usage = summed([answer.get("usage") for answer in answers])
        return answers[-1] | {"choices": [choice | {"message": message}], "usage": usage}

    def error(self, status: int, code: str, message: str) -> Json:
        kind = _ERROR_TYPES.get(
            status, "server_error" if status >= 500 else "invalid_request_error"
        )
        too_long = code == "BUDGET_EXCEEDED"
        error = {"message": message, "type": kind, "param": "messages" if too_long else None}
        return {"error": error | {"code": "context_length_exceeded" if too_long else code.lower()}}
