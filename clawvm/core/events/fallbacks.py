"""Reading an event that a newer ClawVM extended. docs/format.md states the rules."""

from __future__ import annotations

from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from clawvm.core.errors import NewerFormatError
from clawvm.core.faults import FaultKind
from clawvm.core.layout import BlockKind, Reason
from clawvm.core.pages import Author, Resolution

# A literal that is not here decides what is sent or who may see it, so no guess is safe.
_FALLBACKS: dict[Any, str] = {
    BlockKind: "unknown",
    Reason: "unknown",
    FaultKind: "unknown",
    Resolution: "structured",
    Author: "model",
}
_ADDED_POSITION = ("unexpected_positional_argument", "too_long")


def apply_fallbacks(raw: dict[str, Any], error: ValidationError, seq: int) -> bool:
    """Rewrite in `raw` what only a newer ClawVM knows. False if it is damaged instead."""
    problems = error.errors()
    if not all(map(_is_extension, problems)):
        return False
    for problem in problems:
        *path, last = problem["loc"]
        if problem["type"] == "too_long":
            del _at(raw, problem["loc"])[problem["ctx"]["max_length"] :]
        elif problem["type"] in _ADDED_POSITION:
            del _at(raw, path)[int(last) :]
        elif fallback := _by_expectation().get(problem["ctx"]["expected"]):
            _at(raw, path)[last] = fallback
        else:
            where = f"{raw['event']}.{problem['loc'][0]}"
            raise NewerFormatError.of(f"log entry {seq} has {problem['input']!r:.40} in {where}")
    return True


def _is_extension(problem: ErrorDetails) -> bool:
    is_name = problem["type"] == "literal_error" and isinstance(problem["input"], str)
    return is_name or problem["type"] in _ADDED_POSITION


def _at(value: Any, path: Any) -> Any:
    for step in path:
        value = value[step]
    return value


@cache
def _by_expectation() -> dict[str, str]:
    """Key the fallbacks by the values that a literal allows, which is how pydantic names it."""
    keyed = {}
    for literal, fallback in _FALLBACKS.items():
        try:
            TypeAdapter(literal).validate_python(None)
        except ValidationError as error:
            keyed[error.errors()[0]["ctx"]["expected"]] = fallback
    return keyed
