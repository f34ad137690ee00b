"""A framework's messages in the OpenAI format, and the way back from a fitted request.

The way back starts from the framework's own objects and takes from the request only what ClawVM
changed, so fields that the OpenAI format has no place for are never lost.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple
from weakref import ref

from pydantic_core import to_jsonable_python

from clawvm.core.pages import Role
from clawvm.formats.base import JOINT, Json, ToolSpec, View
from clawvm.formats.openai import ASIDE, OpenAIChat
from clawvm.text.lines import parse_arguments
from clawvm.turn.markers import RULES
from clawvm.turn.render.shape import END

_FORMAT = OpenAIChat()
_OURS = "[ClawVM"


class EntryPart(NamedTuple):
    """One part of a message."""

    kind: Literal["text", "call", "reasoning", "block"]
    value: Any
    """A string, a `Call`, JSON data or a content block, by kind."""
    native: Any = None
    """The framework's object. None for what ClawVM added."""
    edited: bool = False


@dataclass(frozen=True)
class ChatEntry:
    """One message of the OpenAI format."""

    role: Role
    pieces: Sequence[EntryPart]
    source: ref[Any] | None = None
    """The framework's message. None for what ClawVM added."""
    answers: str | None = None
    failed: bool = False
    aside: bool = False
    """It has the user's role, but must not take the floor of the user's request."""
    part: Any = None
    """Which part of that message it is, if the framework's messages hold several."""
    edited: bool = False
    lost_reasoning: bool = False
    """OpenAI refuses an item that keeps its id but not the reasoning that came before it."""

    def values(self, kind: str) -> list[Any]:
        return [piece.value for piece in self.pieces if piece.kind == kind]

    @property
    def native(self) -> Any:
        return self.source() if self.source else None

    @property
    def text(self) -> str:
        return "\n".join(self.values("text"))

    @cached_property
    def message(self) -> Json:
        message = _FORMAT.bare(View(self.role, self.text, tuple(self.values("call")), self.answers))
        if self.values("block"):
            message["content"] = [
                piece.value if piece.kind == "block" else {"type": "text", "text": piece.value}
                for piece in self.pieces
                if piece.kind in ("text", "block")
            ]
        if reasoning := self.values("reasoning"):
            # A field outlasts the shrinking of its message, where a block would not.
            message["reasoning"] = reasoning
        if self.aside:
            message["name"] = ASIDE
        return message | {"is_error": True} if self.failed else message


def jsonable(value: Any) -> Any:
    return to_jsonable_python(
        value, bytes_mode="base64", inf_nan_mode="strings", fallback=lambda x: type(x).__name__
    )


def tool_schema(name: str, description: str | None, parameters: Json) -> Json:
    return _FORMAT.declare(ToolSpec(name, description or "", parameters))


def media_block(kind: str, source: str, *, inline: bool, detail: Any = None) -> Json:
    """Make a block that counts as the media does. `source` is its data, or else its URL or id."""
    if kind == "image":
        low = {"detail": "low"} if detail == "low" else {}
        return {"type": "image_url", "image_url": {"url": source, **low}}
    if kind == "audio" and inline:
        return {"type": "input_audio", "input_audio": {"data": source}}
    return {"type": "file", "file": {"file_data" if inline else "file_id": source}}


def thinking_block(text: str, signature: str, *, redacted: bool = False) -> Json:
    if redacted:
        return {"type": "redacted_thinking", "data": signature}
    return {"type": "thinking", "thinking": text, "signature": signature}


def failed_last_time(entries: Sequence[ChatEntry], name: str, arguments: Json) -> bool:
    """Tell whether this call's latest result is an error, which must not be reused."""
    failed, same = False, set[str]()
    for entry in entries:
        if entry.role == "assistant":
            calls = (call for call in entry.values("call") if call.name == name)
            same = {call.id for call in calls if parse_arguments(call.arguments) == arguments}
        elif entry.answers in same:
            failed = entry.failed
    return failed


def restore(entries: Sequence[ChatEntry], request: Sequence[Json]) -> list[ChatEntry]:
    """Turn a request back into entries, reusing the given ones where nothing changed."""
    sent = [_read(message) for message in request]
    return [
        _new(each, entries)
        if origin is None
        else _with_our_text(origin, each, entries) or _edited(origin, each)
        for each, origin in zip(sent, _origins(entries, sent), strict=True)
    ]


def _read(message: Json) -> ChatEntry:
    view, content = _FORMAT.view(message), message.get("content")
    blocks = content if isinstance(content, list) else ()
    pieces = [EntryPart("text", view.text)] if view.text else []
    pieces += [EntryPart("block", block) for block in blocks if block["type"] != "text"]
    pieces += [EntryPart("reasoning", each) for each in message.get("reasoning", ())]
    pieces += [EntryPart("call", call) for call in view.calls]
    return ChatEntry(view.role, pieces, answers=view.answers)


def _origins(entries: Sequence[ChatEntry], sent: Sequence[ChatEntry]) -> Iterator[ChatEntry | None]:
    # Texts and call ids repeat, and a request holds the end of the history: match from there.
    places: list[int | None] = []
    end = len(entries)
    for each in reversed(sent):
        place = None if each.role == "tool" else _find(entries, each, end)
        places.append(place)
        end = end if place is None else place
    results: list[ChatEntry] = []
    for each, place in zip(sent, reversed(places), strict=True):
        if each.role == "tool":
            at = next((i for i, one in enumerate(results) if one.answers == each.answers), None)
            yield None if at is None else results.pop(at)
        else:
            results = [] if place is None else list(_results_after(entries, place))
            yield None if place is None else entries[place]


def _find(entries: Sequence[ChatEntry], sent: ChatEntry, end: int) -> int | None:
    text, calls, blocks = sent.text, sent.values("call"), sent.values("block")
    shrunk = None
    for place in reversed(range(end)):
        entry = entries[place]
        if entry.role != sent.role:
            continue
        own = entry.values("call")
        if own == calls and entry.text == text and all(b in entry.values("block") for b in blocks):
            return place
        if _our_text_around(entry, sent):
            return place
        if calls and shrunk is None and [c[:2] for c in own] == [c[:2] for c in calls]:
            shrunk = place
    return shrunk


def _our_text_around(entry: ChatEntry, sent: ChatEntry) -> tuple[str, str] | None:
    """Return the text that ClawVM put before and after this message, if `sent` is that."""
    text, own = sent.text, entry.text
    if sent.role not in ("user", "system") or len(text) <= len(own):
        return None
    if not all(block in sent.values("block") for block in entry.values("block")):
        return None
    # Wrapped text cannot hold the end marker, so the first one is ours.
    ended = text.find(END) + len(END) if text.startswith(_OURS) and END in text else 0
    for joint in (JOINT, "\n", "") if ended else ("",):
        if text.startswith(joint + own, ended):
            after = text[ended + len(joint + own) :].lstrip("\n")
            # A message with no text opens every text, so only its media can tell that it is this.
            if entry.pieces and (after.startswith((RULES, _OURS)) or (ended and not after)):
                return f"{text[:ended]}\n" if ended else "", f"\n{after}" if after else ""
    return None


def _with_our_text(
    origin: ChatEntry, sent: ChatEntry, entries: Sequence[ChatEntry]
) -> ChatEntry | None:
    """Put the text and media that ClawVM joined to a message around the framework's own parts."""
    if not (around := _our_text_around(origin, sent)):
        return None
    ours = [p for p in _new(sent, entries).pieces if p.kind == "block" and p not in origin.pieces]
    before, after = ([EntryPart("text", text)] if text else [] for text in around)
    pieces = [*before, *ours, *origin.pieces, *after] if before else [*origin.pieces, *after, *ours]
    return replace(origin, pieces=pieces, edited=True)


def _results_after(entries: Sequence[ChatEntry], place: int) -> Iterator[ChatEntry]:
    for index in range(place + 1, len(entries)):
        if entries[index].role == "tool":
            yield entries[index]
        elif entries[index].role != "system":
            return


def _new(sent: ChatEntry, entries: Sequence[ChatEntry]) -> ChatEntry:
    """Make the entry for one of ClawVM's own messages, with any media that it paged in."""
    pieces = [piece for piece in sent.pieces if piece.kind in ("text", "call")]
    for block in sent.values("block"):
        pieces += [p for entry in entries for p in entry.pieces if p.value == block][:1]
    return replace(sent, pieces=pieces, edited=True)


def _edited(origin: ChatEntry, sent: ChatEntry) -> ChatEntry:
    calls, same_text = iter(sent.values("call")), sent.text == origin.text
    unplaced = "" if same_text else sent.text
    kept: list[EntryPart | None] = []
    for piece in origin.pieces:
        if piece.kind == "call":
            call = next(calls, piece.value)
            kept.append(piece._replace(value=call, edited=call != piece.value))
        elif piece.kind != "text":
            kept.append(piece if piece.value in sent.values(piece.kind) else None)
        elif same_text:
            kept.append(piece)
        else:
            kept.append(piece._replace(value=unplaced, edited=True) if unplaced else None)
            unplaced = ""
    if not unplaced and kept == list(origin.pieces):
        return origin
    # Reasoning is refused without the item that follows it.
    for index in reversed(range(len(kept) - 1)):
        if origin.pieces[index].kind == "reasoning" and kept[index + 1] is None:
            kept[index] = None
    pieces = [piece for piece in kept if piece]
    if unplaced:
        # After Claude's thinking, which must come first, and never between reasoning and its item.
        at = next((i for i, piece in enumerate(pieces) if piece.kind != "block"), len(pieces))
        pieces.insert(at, EntryPart("text", unplaced))
    edited = replace(origin, pieces=pieces, edited=True)
    return replace(edited, lost_reasoning=edited.values("reasoning") != origin.values("reasoning"))
