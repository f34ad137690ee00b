"""Defines a write, and checks it against the schema and the application's validators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, get_args

from clawvm.core.errors import InvalidInputError, NewerFormatError, WriteRejectedError
from clawvm.core.pages import Author, Operation, PageType, ScopeKind
from clawvm.formats.plain import plain, valid_text

MAX_WRITES = 100_000
MAX_SOURCES = 100

_TYPES = get_args(PageType)
_CONTENT: dict[str, tuple[tuple[type, ...], str]] = {
    "create": ((str, dict), "text or an object"),
    "replace": ((str, dict), "text or an object"),
    "append": ((str,), "text"),
    "merge": ((dict,), "an object"),
    "archive": ((type(None),), "absent"),
}


@dataclass(kw_only=True, slots=True)
class Write:
    """One operation on one page, as a validator sees it."""

    op: Operation
    page: str
    content: Any = None
    type: PageType | None = None
    """None keeps the page's type."""
    version: int | None = None
    structured: str | None = None
    sources: Sequence[str] = ()
    scope: ScopeKind = "session"
    user: str | None = None
    session: str | None = None
    by: Author = "application"


Validator = Callable[[Write], str | bool | None]


def to_record(write: Write) -> dict[str, Any]:
    """Return the fields of a write that differ from their defaults.

    A field that is added later then changes no stored stage and no fingerprint.
    """
    given = ((each.name, getattr(write, each.name), each.default) for each in fields(Write))
    return {name: value for name, value, default in given if value != default}


def from_record(record: dict[str, Any]) -> Write:
    if unknown := record.keys() - {each.name for each in fields(Write)}:
        raise NewerFormatError.of(f"a staged write has the unknown field {min(unknown)!r}")
    return Write(**record)


def rejection(index: int, write: Write, code: str, why: str) -> WriteRejectedError:
    """Make the error that rejects the write at this index of its transaction."""
    return WriteRejectedError(describe(index, write, why), code=code, index=index, page=write.page)


def describe(index: int, write: Write, why: str) -> str:
    return f"Operation {index} ({write.op} {write.page!r}) was rejected: {why}."


def check_schema(writes: Sequence[Write]) -> None:
    for index, write in enumerate(writes):
        if problem := _schema_problem(write):
            raise rejection(index, write, "SCHEMA_INVALID", problem)


def run_validators(writes: Sequence[Write], validators: Sequence[Validator]) -> None:
    for index, write in enumerate(writes):
        for validator in validators:
            try:
                verdict = validator(replace(write, content=plain(write.content)))
            except WriteRejectedError as error:
                code = error.code if error.code != WriteRejectedError.code else "POLICY_DENIED"
                raise rejection(index, write, code, str(error).rstrip(".")) from error
            # Anything else rejects, so that a validator that returns a match does not fail open.
            if verdict is not None and verdict is not True:
                given = verdict.rstrip(".") if isinstance(verdict, str) else ""
                why = given or "a validator refused it"
                raise rejection(index, write, "POLICY_DENIED", why)


def require_write_count(count: int) -> None:
    if count > MAX_WRITES:
        problem = f"A transaction holds at most {MAX_WRITES:,} operations."
        raise InvalidInputError(problem, code="TOO_LARGE", index=MAX_WRITES)


def owned_copy(content: Any) -> Any:
    """Copy content as plain JSON, or return the error for `check_schema` to report."""
    try:
        return plain(content)
    except InvalidInputError as error:
        return error


def _schema_problem(write: Write) -> str | None:
    kinds, named = _CONTENT[write.op]
    if isinstance(write.content, InvalidInputError):
        return f"its content is not JSON: {write.content}"
    if not isinstance(write.content, kinds):
        return f"its content must be {named}, not {type(write.content).__name__}"
    if write.type is not None and write.type not in _TYPES:
        return f"its type must be one of {', '.join(_TYPES)}"
    if write.version is not None and type(write.version) is not int:
        return "its version must be an integer"
    if write.structured is not None and not (
        isinstance(write.structured, str) and write.structured
    ):
        return "its structured form must be text"
    if (sources := write.sources) == ():
        return None
    if not isinstance(sources, list | tuple) or len(sources) > MAX_SOURCES:
        return f"its sources must be a list of at most {MAX_SOURCES} page ids"
    if not all(isinstance(source, str) and valid_text(source) == source for source in sources):
        return "its sources must be page ids"
    return None
