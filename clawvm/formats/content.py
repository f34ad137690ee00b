"""Checks and reads the parts of content blocks that all providers have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeGuard

from clawvm.core.errors import InvalidInputError
from clawvm.core.texts import to_json
from clawvm.formats import deferred, media
from clawvm.formats.base import BREAKPOINT, MARK, OURS, Json, Marks, Media, View

EMPTY = "[empty]"
"""Stands in for a message of which nothing can be sent."""

MOVED = "[...]"
"""Stands in for text that was shortened together with the text before it."""

_MAX_NAME_CHARS = 4_096
_TEXT_FIELDS = frozenset({"type", "text", MARK})


def need(condition: bool, problem: str) -> None:
    """Raise `InvalidInputError` with this problem unless the condition holds."""
    if not condition:
        raise InvalidInputError(problem)


def is_name(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _MAX_NAME_CHARS


def role_of(message: Any) -> Any:
    """Return the role of a message that has not been checked, if it has one."""
    return message.get("role") if isinstance(message, dict) else None


def check_object(message: Any) -> None:
    need(isinstance(message, dict), f"it is {type(message).__name__}, not an object")
    need(OURS not in message, f"the field {OURS} is ClawVM's")
    check_mark(message)


def check_role(message: Json, roles: Iterable[str]) -> None:
    role = message.get("role")
    if not isinstance(role, str) or role not in roles:
        raise InvalidInputError(f"its role is {role!r:.40}, not one of {', '.join(roles)}")


def check_content(content: Any, text_types: Sequence[str] = ("text",)) -> None:
    if not isinstance(content, list):
        need(content is None or type(content) is str, "its content is not a string, a list or null")
        return
    for index, block in enumerate(content):
        typed = isinstance(block, dict) and isinstance(block.get("type"), str)
        need(typed, f"content block {index} is not an object with a type")
        has_text = block["type"] not in text_types or isinstance(block.get("text"), str)
        need(has_text, f"content block {index} has no text")
        check_mark(block)


def check_mark(holder: Json) -> None:
    """Refuse a cache mark with a large or nested value.

    A cache mark is written into the turn's event, which holds no large or nested values.
    """
    for field in (MARK, BREAKPOINT):
        for value in mark.values() if isinstance(mark := holder.get(field), dict) else ():
            small = (
                value is None or is_name(value) or (isinstance(value, int) and abs(value) < 2**53)
            )
            need(small, f"its {field} has an invalid value")


def blocks_of(content: Any) -> list[Json]:
    """Return a message's content as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def is_blocks(value: Any) -> TypeGuard[list[Json]]:
    return isinstance(value, list) and all(isinstance(b, dict) and "type" in b for b in value)


def read_content(
    view: View,
    content: Any,
    media_of: Callable[[Json], Media | None],
    text_types: Sequence[str] = ("text",),
) -> View:
    """Return the view with the content's text, media and thinking. Any other block is unknown."""
    if not isinstance(content, list):
        return view._replace(text=content) if content else view
    texts, found, unknown, thinking = [], [], [], list(view.thinking)
    fields = view.unknown_fields
    for block in content:
        if block["type"] in text_types:
            texts.append(block["text"])
            fields += other_fields(block, _TEXT_FIELDS)
        elif item := media_of(block):
            found.append(item)
        elif view.role == "assistant" and is_signed(block):
            thinking.append(media.thought(block))
        else:
            unknown.append(block)
    return view._replace(
        text="\n".join(texts),
        media=tuple(found),
        unknown_blocks=to_json(unknown) if unknown else "",
        unknown_fields=fields,
        thinking=tuple(thinking),
        loads=tuple(deferred.loaded_by(unknown)) if unknown else (),
    )


def other_fields(message: Json, known: frozenset[str]) -> str:
    """Return the values of the fields that are not `known` as JSON, or "" if there are none."""
    if known.issuperset(message):
        return ""
    fields = [value for key, value in message.items() if key not in known and value]
    return to_json(fields) if fields else ""


def with_text(
    content: Any, text: str, goes: Callable[[Json], object], text_types: Sequence[str] = ("text",)
) -> Any:
    """Return content with this text in place of its own, and without the blocks that `goes` picks.

    Other blocks stay, and so does each text block that has more than text.
    """
    if not isinstance(content, list):
        return text
    texts = [at for at, block in enumerate(content) if block["type"] in text_types]
    gone = [at for at, block in enumerate(content) if goes(block)]
    if not gone and text == "\n".join(content[at]["text"] for at in texts):
        return content
    blocks: dict[int, Json] = dict(enumerate(content))
    for at in gone:
        del blocks[at]
    for at in texts[1:]:
        if _TEXT_FIELDS.issuperset(block := blocks.pop(at)):
            continue
        blocks[at] = block | {"text": MOVED}
    if texts:
        blocks[texts[0]] = content[texts[0]] | {"text": text}
    elif text:
        blocks[gone[0] if gone else len(content)] = {"type": text_types[0], "text": text}
    kept = [blocks[at] for at in sorted(blocks)]
    only_text = kept in ([], [{"type": text_types[0], "text": text}])
    return text if only_text and (gone or len(content) != 1) else kept


def is_signed(block: Any) -> bool:
    """Tell whether a block is Claude's thinking, valid only after the request that it answered."""
    kind = block.get("type") if isinstance(block, dict) else None
    return kind == "redacted_thinking" or (kind == "thinking" and bool(block.get("signature")))


def marks_on(blocks: Sequence[Json]) -> Marks:
    """Return the cache marks on these blocks, each with its block's index.

    Thinking is not counted, so that a mark keeps its block when thinking is left out.
    """
    markable = (block for block in blocks if not is_signed(block))
    return [(i, b[MARK]) for i, b in enumerate(markable) if isinstance(b.get(MARK), dict)]


def put_mark(blocks: Sequence[Json], index: int, value: Json) -> None:
    """Put a cache mark on the block at an index from `marks_on`, or else on the last."""
    if markable := [block for block in blocks if not is_signed(block)]:
        markable[min(index, len(markable) - 1)][MARK] = value


def without(holder: Json, field: str) -> Json:
    return {k: v for k, v in holder.items() if k != field} if field in holder else holder


def one_spelling(message: Json, field: str = "content", text_type: str = "text") -> list[Any]:
    """Normalise a message, so that null fields and a string for one text block do not count."""
    same = without_nulls(message)
    content = same.pop(field, "")
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        text = content[0].get("text")
        content = text if content[0] == {"type": text_type, "text": text} else content
    return [same, content or ""]


def without_nulls(value: Any) -> Any:
    if type(value) is dict:
        return {
            k: v if type(v) is str else without_nulls(v) for k, v in value.items() if v is not None
        }
    return [without_nulls(item) for item in value] if type(value) is list else value
