"""Handles OpenAI Responses input. The items of one reply are one page, so they stay together."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from clawvm.core.layout import Edit
from clawvm.core.pages import Role
from clawvm.formats import content as common
from clawvm.formats import credentials, media
from clawvm.formats import responses_items as items
from clawvm.formats.base import APART, OURS, Call, Format, Json, Marks, Thought, ToolSpec, View
from clawvm.formats.content import is_name, need, without
from clawvm.formats.providers import OPENAI
from clawvm.formats.responses_items import TEXT_ARGUMENTS, TEXT_TYPES, kind_of

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
_KNOWN_FIELDS = frozenset({"type", "role", "content", "id", "status", "phase", OURS})
_ITEM_TOKENS = 4


class OpenAIResponses(Format):
    name = "responses"
    messages_key = "input"
    system_key = "instructions"
    call_id = re.compile(OPENAI.call_id)
    text_type = "input_text"

    def check(self, message: Any) -> None:
        common.check_object(message)
        need(isinstance(message.get("type"), str | None), "its type is not a string")
        need(not message.get("tool_calls"), "it is a chat message, not a Responses item")
        kind = kind_of(message)
        if kind == "message" or "role" in message:
            common.check_role(message, _ROLES)
            need("content" in message or kind != "message", "it has no content")
            common.check_content(message.get("content"), TEXT_TYPES)
            blocks = common.blocks_of(message.get("content"))
            foreign = any(block["type"] in ("tool_use", "tool_result") for block in blocks)
            need(not foreign, "it is in Anthropic's format, not a Responses item")
        elif kind == items.AGENT_MESSAGE:
            common.check_content(message.get("content"), TEXT_TYPES)
        elif kind == "item_reference":
            need(is_name(message.get("id")), "it has no type and no role")
        elif field := items.id_field(message) or (
            kind.removesuffix("_output") in TEXT_ARGUMENTS and "call_id"
        ):
            need(is_name(message.get(field)), f"it has no valid {field}")
        if kind in TEXT_ARGUMENTS:
            need(is_name(message.get("name")), "it has no name")
            field = TEXT_ARGUMENTS[kind]
            need(isinstance(message.get(field), str), f"it needs a string as {field}")
        if items.is_output(message):
            has_output = message.get("output") is not None
            need(
                has_output or kind.removesuffix("_output") not in TEXT_ARGUMENTS, "it has no output"
            )
            common.check_content(items.content_of(message), TEXT_TYPES)

    def split(self, messages: Sequence[Json]) -> Iterator[tuple[int, Json]]:
        for is_reply, run in groupby(enumerate(messages), lambda at: items.from_the_model(at[1])):
            numbered = [(index, credentials.redacted_item(item)) for index, item in run]
            if is_reply:
                yield numbered[0][0], _reply([item for _, item in numbered])
            else:
                yield from numbered

    def reply_length(self, messages: Sequence[Any], at: int) -> int:
        if at and _is_from_the_model(messages[at - 1]):
            return 0
        others = (n for n in range(at, len(messages)) if not _is_from_the_model(messages[n]))
        return next(others, len(messages)) - at

    def merged(self, piece: Json, following: Json) -> Json | None:
        both = _items(piece) and _items(following)
        return _reply(_items(piece) + _items(following)) if both else None

    def added_to(self, start: Json, piece: Json) -> Json | None:
        first, reply = _items(start), _items(piece)
        grew = 0 < len(first) < len(reply) and reply[: len(first)] == first
        return _reply(reply[len(first) :]) if grew else None

    def join(self, pieces: Sequence[Json]) -> list[Json]:
        return [item for piece in pieces for item in _items(piece) or [piece]]

    def system_pieces(self, system: Any) -> list[Json]:
        need(isinstance(system, str | None), "it is not a string")
        return [{"role": "system", "content": system, OURS: APART}] if system else []

    def request(self, pieces: list[Json]) -> tuple[Any, list[Json]]:
        apart = bool(pieces) and pieces[0].get(OURS) == APART
        return pieces[0]["content"] if apart else None, self.join(pieces[apart:])

    def restore_credentials(
        self, sent: Sequence[Json], given: Sequence[Json], tools: Sequence[Json]
    ) -> None:
        credentials.restore_in_items(sent, given, tools)

    def messages_of(self, reply: Any) -> Any:
        if (
            isinstance(reply, dict)
            and isinstance(reply.get("output"), list)
            and "type" not in reply
        ):
            return reply["output"]
        return reply if isinstance(reply, list) else [reply]

    def view(self, message: Json) -> View:
        if reply := _items(message):
            return _view_reply(reply)
        if items.is_output(message):
            call_id = message[items.id_field(message) or ""]
            view = View("tool", "", answers=call_id, call_kind=items.answered_kind(message))
            return common.read_content(view, items.content_of(message), items.media_of, TEXT_TYPES)
        fields = common.other_fields(message, _KNOWN_FIELDS)
        implied = "user" if kind_of(message) == items.AGENT_MESSAGE else "system"
        view = View(_ROLES[message.get("role", implied)], "", unknown_fields=fields)
        return common.read_content(view, message.get("content"), items.media_of, TEXT_TYPES)

    def identity(self, message: Json) -> Any:
        return list(map(_identity, _items(message) or [message]))

    def outgoing(self, message: Json) -> tuple[Json, Marks]:
        """Return the piece without reasoning at its end, and the cache marks taken off it.

        The API refuses reasoning that nothing follows, as an interrupted reply leaves it.
        """
        reply = _items(message)
        if reply and kind_of(reply[-1]) == "reasoning":
            whole = [item for step in _steps(reply) for item in step]
            message = _reply(reply := whole or [{"role": "assistant", "content": common.EMPTY}])
        unmarked, marks = items.without_breakpoints(reply or [message])
        if not marks:
            return message, []
        return _reply(unmarked) if reply else unmarked[0], marks

    def mark(self, message: Json, block: int, value: Json) -> None:
        items.put_breakpoint(_items(message) or [message], block, value)

    def edited(self, message: Json, edit: Edit) -> Json:
        ids = iter(edit.ids)

        def renamed(item: Json) -> Json:
            field = items.id_field(item)
            return item | {field: next(ids)} if field and edit.ids else item

        return _reply(list(map(renamed, reply))) if (reply := _items(message)) else renamed(message)

    def has_summary(self, message: Json) -> bool:
        return any(kind_of(item) == "compaction" for item in _items(message))

    def rewritten(self, message: Json, text: str, arguments: Sequence[str] = ()) -> Json:
        if reply := _items(message):
            return _reply(_rewritten_reply(reply, text, arguments))
        if items.is_output(message):
            return items.with_output(message, text)
        return _with_text(message, text)

    def result(self, call: Call, text: str, *, failed: bool = False) -> Json:
        caller = {"caller": {"type": "program", "caller_id": call.caller}} if call.caller else {}
        return super().result(call, text, failed=failed) | caller

    def bare(self, view: View) -> Json:
        if view.answers is not None:
            return items.bare_output(view.call_kind, view.answers, view.text)
        message = {"role": view.role, "content": view.text}
        calls = map(items.bare_call, view.calls)
        return _reply([message, *calls]) if view.role == "assistant" else message

    def attachment(self, label: str, message: Json) -> Json:
        content = items.content_of(message) if items.is_output(message) else message.get("content")
        blocks = _items(message) or common.blocks_of(content)
        shown = [_as_input(block) for block in blocks if "type" in block and items.media_of(block)]
        return {"role": "user", "content": [{"type": "input_text", "text": label}, *shown]}

    def tool_name(self, tool: Json) -> str | None:
        return tool["name"] if isinstance(tool.get("name"), str) else None

    def declare(self, spec: ToolSpec) -> Json:
        # Strict, which is the default here, would make every argument required.
        return {"type": "function", **spec._asdict(), "strict": False}


def _is_from_the_model(item: Any) -> bool:
    is_item = isinstance(item, dict) and isinstance(item.get("type"), str | None)
    return is_item and items.from_the_model(item)


def _reply(reply: list[Json]) -> Json:
    return {OURS: reply}


def _items(piece: Json) -> list[Json]:
    return piece[OURS] if isinstance(piece.get(OURS), list) else []


def _steps(reply: Sequence[Json]) -> Iterator[list[Json]]:
    """Yield each item, after the reasoning that led to it."""
    step: list[Json] = []
    for item in reply:
        step.append(item)
        if kind_of(item) != "reasoning":
            yield step
            step = []


def _view_reply(reply: Sequence[Json]) -> View:
    calls, reasoning = [], []
    blocks: list[Json] = []
    for item in reply:
        if kind_of(item) == "reasoning":
            reasoning.append(media.reasoning(item, _ITEM_TOKENS))
        elif call := items.call_of(item):
            calls.append(call)
        elif kind_of(item) == "message":
            content = item["content"]
            blocks += (
                [{"type": "output_text", "text": content}]
                if type(content) is str
                else content or []
            )
        elif item.get("encrypted_content"):
            reasoning.append(media.reasoning(item, _ITEM_TOKENS))
            blocks.append(without(item, "encrypted_content") | {"type": kind_of(item)})
        else:
            blocks.append(item | {"type": kind_of(item)})
    # Each item is framed as a message is.
    framing = Thought("", _ITEM_TOKENS * (len(reply) - len(reasoning) - 1))
    programs = tuple(dict.fromkeys(filter(None, map(items.program_of, reply))))
    view = View("assistant", "", tuple(calls), reasoning=(*reasoning, framing), programs=programs)
    return common.read_content(view, blocks, items.media_of, TEXT_TYPES)


def _rewritten_reply(reply: Sequence[Json], text: str, arguments: Sequence[str]) -> list[Json]:
    """Put the text in a reply's first message that has any, and the arguments in its calls.

    An image that the model made goes, with the reasoning that led to it.
    """
    kept, values = [], iter(arguments)
    same_text = placed = text == _view_reply(reply).text
    for *reasoning, item in _steps(reply):
        if call := items.call_of(item):
            value, field = next(values, call.arguments), TEXT_ARGUMENTS.get(call.kind)
            kept += [*reasoning, item | {field: value} if field else item]
        elif kind_of(item) == "message" and not same_text and _view_reply([item]).text:
            kept += [*reasoning, _with_text(item, common.MOVED if placed else text)]
            placed = True
        elif not items.media_of({"type": kind_of(item)}):
            kept += [*reasoning, item]
    return kept if placed and kept else [{"role": "assistant", "content": text}, *kept]


def _with_text(message: Json, text: str) -> Json:
    content = common.with_text(message.get("content"), text, items.media_of, TEXT_TYPES)
    return message | {"content": content}


def _identity(item: Json) -> Any:
    if "role" not in item:
        return common.one_spelling(item, "output", "input_text")
    text_type = "output_text" if item["role"] == "assistant" else "input_text"
    return common.one_spelling({"type": "message"} | item, "content", text_type)


def _as_input(block: Json) -> Json:
    if block["type"] == "image_generation_call":
        url = f"data:image/{block.get('output_format') or 'png'};base64,{block.get('result')}"
        return {"type": "input_image", "image_url": url}
    return block | {"type": "input_image"} if block["type"] == "computer_screenshot" else block
