"""OpenAI's Responses, as the proxy relays them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from clawvm.formats import get_format
from clawvm.formats.base import Json
from clawvm.proxy.dialects import responses_output
from clawvm.proxy.dialects.base import Continuation, Dialect, summed
from clawvm.proxy.dialects.chat import Chat
from clawvm.proxy.dialects.responses_output import is_ours, shown_items
from clawvm.proxy.dialects.responses_stream import ResponsesStream

_HELD_BY_THE_PROVIDER = ("previous_response_id", "conversation", "background")
_CHAT = Chat()


class Responses(Dialect):
    provider = "openai"
    path = "/v1/responses"
    format = get_format("responses")
    stream = ResponsesStream
    no_tools = "none"

    def url(self, base: str, path: str) -> str:
        return _CHAT.url(base, path)

    def unfitted(self, body: Json, headers: Mapping[str, str]) -> str | None:
        if held := next(filter(body.get, _HELD_BY_THE_PROVIDER), None):
            return held
        given = body.get("input")
        if not given:
            return "input"
        refers = isinstance(given, list) and any(map(_is_reference, given))
        return "item_reference" if refers else None

    def checked(self, body: Json) -> Json:
        return body if isinstance(body.get("input"), str) else super().checked(body)

    def prepared(self, body: Json) -> Json:
        if isinstance(text := body["input"], str):
            return body | {"input": [{"role": "user", "content": text}]}
        return body

    def allows_rounds(self, body: Json) -> bool:

        tools = body.get("tools")
        hosted = isinstance(tools, list) and any(map(_is_hosted_shell, tools))
        # Our tools would replace those of a stored prompt.
        return not body.get("prompt") and not hosted

    def requires_call(self, body: Json) -> bool:
        return body.get("tool_choice") == "required"

    def wants_json(self, body: Json) -> bool:
        text = body.get("text")
        wanted = text.get("format") if isinstance(text, dict) else None
        return isinstance(wanted, dict) and str(wanted.get("type")).startswith("json")

    def as_asked(self, body: Json, answer: Json) -> Json:
        return responses_output.as_asked(body, answer)

    def reply(self, answer: Json) -> list[Json]:
        return list(answer["output"])

    def merged(self, body: Json, answers: Sequence[Json], ours: Collection[str]) -> Json:
        *earlier, last = answers
        remarks = not self.wants_json(body)
        output = [
            i for each in earlier for i in shown_items(each["output"], ours, messages=remarks)
        ]
        output += shown_items(last["output"], ours, messages=True)
        return last | {"output": output, "usage": summed([each.get("usage") for each in answers])}

    def continuation(self, body: Json, answer: Json, ours: Collection[str]) -> Continuation | None:
        if body.get("store") is False or not isinstance(answer.get("id"), str):
            return None
        calls = [item["call_id"] for item in answer["output"] if is_ours(item, ours)]
        return Continuation(answer["id"], calls)

    def error(self, status: int, code: str, message: str) -> Json:
        error = _CHAT.error(status, code, message)["error"]
        return {"error": error | {"param": error["param"] and "input"}}


def _is_reference(item: object) -> bool:
    if not isinstance(item, dict):
        return False
    return item.get("type") == "item_reference" or item.keys() - {"type"} == {"id"}


def _is_hosted_shell(tool: object) -> bool:
    """Tell whether the provider answers this tool's calls itself, which splits a reply."""
    if not isinstance(tool, dict) or tool.get("type") != "shell":
        return False
    place = tool.get("environment")
    return isinstance(place, dict) and place.get("type") != "local"
