"""Read a recorded conversation from a file, checking all of it before any of it is used."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from clawvm.core.errors import InvalidInputError
from clawvm.formats import get_format
from clawvm.formats.base import Json, View
from clawvm.formats.bodies import format_of
from clawvm.formats.messages import accept_all, accept_system, require_message_count
from clawvm.harnesses import PROFILES
from clawvm.harnesses.json_files import JsonValues, read_json_values
from clawvm.harnesses.logs import Compaction, records_of

KINDS = (*PROFILES, "openai", "anthropic", "responses")
NOT_A_TRANSCRIPT = "NOT_A_TRANSCRIPT"
"""The code of the error for a file that is sound, but holds no conversation."""

SHAPES = (
    'a JSON list of messages, an object with "messages" or "input", JSON Lines of messages, '
    "or a log of Claude Code, Codex or pi"
)


class Piece(NamedTuple):
    """What becomes one page."""

    at: int
    """The position of its first message; -1 for a piece of `system`."""
    message: Json
    view: View


@dataclass(frozen=True, kw_only=True)
class RecordedSession:
    messages: list[Json]
    tools: list[Json] = field(default_factory=list)
    system: Any = None
    """Anthropic's `system`, or the `instructions` of Responses."""
    format: str = "openai"
    harness: str | None = None
    """Whose log it is. The fields from here on are only a log's; `HarnessLog` explains them."""
    id: str | None = None
    compactions: Sequence[Compaction] = ()
    models: Mapping[int, str] = field(default_factory=dict)
    unknown: Mapping[str, int] = field(default_factory=dict)
    left_out: Mapping[str, int] = field(default_factory=dict)
    warnings: Sequence[str] = ()

    @cached_property
    def pieces(self) -> list[Piece]:
        format = get_format(self.format)
        system = format.system_pieces(self.system)
        split = [*((-1, piece) for piece in system), *format.split(self.messages)]
        return [Piece(at, piece, format.view(piece)) for at, piece in split]

    def request(self, end: int) -> dict[str, Any]:
        """The arguments of `assemble` for the first `end` messages."""
        return {"messages": self.messages[:end], "tools": self.tools, "system": self.system}

    def pieces_before(self, end: int) -> int:
        """How many pieces the system text and the first `end` messages make."""
        return bisect_left(self.pieces, end, key=lambda piece: piece.at)


def read_transcript(path: Path, kind: str | None = None) -> RecordedSession:
    """Its content tells which of `KINDS` it is, unless `kind` does. Its name plays no part."""
    check_kind(kind)
    return read_json_values(path, partial(transcript_of, kind=kind))


def check_kind(kind: str | None) -> None:
    if kind is not None and kind not in KINDS:
        raise InvalidInputError(f"Unknown format {kind!r}. Use one of: {', '.join(KINDS)}.")


def harness_of(values: JsonValues) -> str | None:
    records = (value for value in values.by_line.values() if isinstance(value, dict))
    signs = (name for each in records for name in PROFILES if PROFILES[name].wrote(each))
    return next(signs, None)


def transcript_of(values: JsonValues, kind: str | None = None) -> RecordedSession:
    if not values.by_line:
        raise InvalidInputError(f"is empty; expected {SHAPES}", code=NOT_A_TRANSCRIPT)
    kind = kind or harness_of(values)
    return _from_log(values, kind) if kind in PROFILES else _from_messages(values.whole(), kind)


def _from_log(values: JsonValues, harness: str) -> RecordedSession:
    log = PROFILES[harness].read_log(records_of(values.by_line))
    if not log.messages:
        raise InvalidInputError(f"holds no messages, read as {harness}", code=NOT_A_TRANSCRIPT)
    require_message_count(len(log.messages))
    if values.cut_off:
        log.warnings.append(f"line {values.cut_off.line} is cut off; the log is read up to there")
    return RecordedSession(
        messages=log.messages,
        system=log.system,
        format=log.format,
        harness=harness,
        id=log.id,
        compactions=log.compactions,
        models=log.models,
        unknown=dict(log.unknown),
        left_out=dict(+log.left_out),
        warnings=log.warnings,
    )


def _from_messages(values_by_line: dict[int, Any], format: str | None) -> RecordedSession:
    values, lines = list(values_by_line.values()), list(values_by_line)
    first = values[0]
    if isinstance(first, dict) and "role" in first:
        try:
            return _from_body({"messages": values}, format)
        except InvalidInputError as error:
            error.line = None if error.index is None else lines[error.index]
            raise
    if isinstance(first, dict) and "workload" in first and "messages" not in first:
        problem = "is a workload, not a transcript; replay it with --policy all"
        raise InvalidInputError(problem, code=NOT_A_TRANSCRIPT)
    body = {"messages": first} if isinstance(first, list) and _may_be_messages(first) else first
    if not isinstance(body, dict) or not body.keys() & {"messages", "input"}:
        raise InvalidInputError(f"expected {SHAPES}", code=NOT_A_TRANSCRIPT, line=lines[0])
    if len(values) > 1:
        raise InvalidInputError("more follows the transcript; keep one per file", line=lines[1])
    return _from_body(body, format)


def _may_be_messages(items: list[Any]) -> bool:
    return not items or any(isinstance(item, dict) and "role" in item for item in items)


def _from_body(body: Json, format: str | None) -> RecordedSession:
    format = format or format_of(body)
    key = "messages" if "messages" in body else "input"
    messages, tools = body[key], body.get("tools")
    if key == "input" and isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, list):
        raise InvalidInputError(f'"{key}" must be a list')
    if not messages:
        raise InvalidInputError("holds no messages", code=NOT_A_TRANSCRIPT)
    tools = [] if tools is None else tools
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise InvalidInputError('"tools" must be a list of objects')
    accept_all(get_format(format), messages)
    system = body.get("system" if key == "messages" else "instructions") or None
    accept_system(get_format(format), system)
    return RecordedSession(messages=messages, tools=tools, system=system, format=format)
