"""Read a recorded conversation from a file, checking all of it before any of it is used."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from clawvm.core.errors import InvalidInputError
from clawvm.formats import get_format
from clawvm.formats.messages import accept_all

MAX_FILE_BYTES = 512 * 2**20
SHAPES = 'a JSON list of messages, an object with "messages", or JSON Lines of messages'

_NOT_BLANK = re.compile(r"[^ \t\n]")

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Transcript:
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = field(default_factory=list)
    format: str = "openai"


def read_transcript(path: Path) -> Transcript:
    """Read a transcript. Its content tells its shape; the file's name plays no part."""
    return read_json_values(path, transcript_of)


def read_json_values(path: Path, parse: Callable[[dict[int, Any]], T]) -> T:
    """`parse` gets the file's values by first line. Errors are given the file's name and line."""
    try:
        return parse(dict(_numbered_values(_read_text(path))))
    except InvalidInputError as error:
        place = f"{path}, line {error.line}" if error.line else path
        raise InvalidInputError(
            f"{place}: {error}", code=error.code, index=error.index, line=error.line
        ) from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            # A pipe has no size until it is read.
            too_large = path.stat().st_size > MAX_FILE_BYTES
            data = b"" if too_large else file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(f"cannot be read: {error.strerror}") from None
    if too_large or len(data) > MAX_FILE_BYTES:
        raise InvalidInputError(f"is larger than the limit of {MAX_FILE_BYTES // 2**20} MB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInputError("not valid Unicode; save the file as UTF-8", line=line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _numbered_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level JSON value, with the line that it starts on."""
    # Not orjson, which rounds large integers and refuses lone surrogates.
    decoder = json.JSONDecoder()
    line, start, end = 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        if end and "\n" not in text[end : found.start()]:
            line += text.count("\n", start, end)
            raise InvalidInputError("invalid JSON: more text follows a complete value", line=line)
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _syntax_error(error, start, line) from None
        except RecursionError:
            raise InvalidInputError("JSON is nested too deeply", line=line) from None
        except ValueError:
            digits = sys.get_int_max_str_digits()
            raise InvalidInputError(f"a number has over {digits:,} digits", line=line) from None
        yield line, value


def _syntax_error(error: json.JSONDecodeError, start: int, line: int) -> InvalidInputError:
    # The parser notices that a line of JSON Lines was cut short only on the line after it.
    parsed = error.doc[start : error.pos].rstrip()
    if error.lineno > line and len(parsed) > 1 and "\n" not in parsed:
        return InvalidInputError("invalid JSON: the line ends in the middle of a value", line=line)
    problem = error.msg.removesuffix(" at").removesuffix(" starting")
    return InvalidInputError(f"invalid JSON at column {error.colno}: {problem}", line=error.lineno)


def transcript_of(values_by_line: dict[int, Any]) -> Transcript:
    values, lines = list(values_by_line.values()), list(values_by_line)
    if not values:
        raise InvalidInputError(f"is empty; expected {SHAPES}")
    first = values[0]
    if isinstance(first, dict) and "role" in first:
        try:
            return _checked(values, [])
        except InvalidInputError as error:
            error.line = None if error.index is None else lines[error.index]
            raise
    if isinstance(first, dict) and "workload" in first and "messages" not in first:
        raise InvalidInputError("is a workload, not a transcript; replay it with --policy all")
    document = {"messages": first} if isinstance(first, list) else first
    if not isinstance(document, dict) or "messages" not in document:
        raise InvalidInputError(f"expected {SHAPES}", line=lines[0])
    if len(values) > 1:
        raise InvalidInputError("more follows the transcript; keep one per file", line=lines[1])
    tools = document.get("tools")
    return _checked(document["messages"], [] if tools is None else tools)


def _checked(messages: Any, tools: Any) -> Transcript:
    if not isinstance(messages, list):
        raise InvalidInputError('"messages" must be a list')
    if not messages:
        raise InvalidInputError("holds no messages")
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise InvalidInputError('"tools" must be a list of objects')
    transcript = Transcript(messages=messages, tools=tools)
    accept_all(get_format(transcript.format), messages)
    return transcript
