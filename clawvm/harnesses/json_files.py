"""The JSON values in a user's file, each with its line."""

from __future__ import annotations

import codecs
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from clawvm.core.errors import InvalidInputError

MAX_FILE_BYTES = 512 * 2**20

_NOT_BLANK = re.compile(r"[^ \t\n]")

T = TypeVar("T")


class JsonValues(NamedTuple):
    by_line: dict[int, Any]
    cut_off: InvalidInputError | None = None
    """The error in a last line that stops short. Only a log, which may be in use, forgives it."""

    def whole(self) -> dict[int, Any]:
        if self.cut_off:
            raise self.cut_off
        return self.by_line


def read_json_values(path: Path, parse: Callable[[JsonValues], T]) -> T:
    """Errors, those of `parse` too, are given the file's name and line."""
    try:
        return parse(_values(_read_text(path)))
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
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
    try:
        text = decoder.decode(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInputError("not valid Unicode; save the file as UTF-8", line=line) from None
    if decoder.getstate()[0]:
        text += "\ufffd"  # The file ends inside a character, and so inside a line.
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _values(text: str) -> JsonValues:
    by_line: dict[int, Any] = {}
    try:
        for line, value in _numbered_values(text):
            by_line[line] = value
    except InvalidInputError as error:
        content = text.rstrip()
        last_line = content.count("\n") + 1
        only_the_last = by_line and last_line not in by_line and error.line == last_line
        if only_the_last and _is_cut_off(content.rpartition("\n")[2], text.endswith("\n")):
            return JsonValues(by_line, error)
        raise
    return JsonValues(by_line)


def _is_cut_off(line: str, ended: bool) -> bool:
    """Whether the line is the start of an object, not a whole one that is damaged."""
    try:
        json.loads(line)
    except json.JSONDecodeError as error:
        ran_out = error.pos == len(line) or error.msg.startswith("Unterminated")
        return line.startswith("{") and (ran_out or not ended)
    except (ValueError, RecursionError):
        pass
    return False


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
