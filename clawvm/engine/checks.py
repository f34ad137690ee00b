"""Checks on the arguments of public calls."""

from __future__ import annotations

from typing import Any

from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.formats.plain import valid_text


def name(what: str, value: Any) -> str:
    """Return an id or a name, or raise if it is empty, too long or not valid text."""
    if not isinstance(value, str) or not value:
        raise InvalidInputError(f"{what} must be a non-empty string, not {value!r:.60}.")
    if len(value) > MAX_NAME_CHARS:
        raise InvalidInputError(f"{what} is over {MAX_NAME_CHARS:,} characters.", code="TOO_LARGE")
    if valid_text(value) != value:
        raise InvalidInputError(f"{what} is not valid Unicode: {value!a:.60}.")
    return str.__str__(value)


def whole_number(what: str, value: Any, least: int = 1) -> int:
    """Return an integer, or raise if the value is none or is out of range."""
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value < 2**53:
        raise InvalidInputError(f"{what} must be an integer from {least} up, not {value!r:.60}.")
    return value


def one_of(what: str, value: Any, choices: tuple[str, ...]) -> None:
    """Raise unless the value is one of the choices."""
    if value not in choices:
        raise InvalidInputError(f"{what} must be one of {', '.join(choices)}, not {value!r:.60}.")


def group(remember: object, user: str | None) -> str | None:
    """Return the group that `remember` names: "" for True, and None for False."""
    if remember is False or remember is None:
        return None
    if not isinstance(remember, bool | str):
        raise InvalidInputError(
            f"remember must be True, False or a group's name, not {remember!r:.60}."
        )
    if user is None:
        raise InvalidInputError("remember needs a user, whose other sessions it finds.")
    return "" if remember is True else name("remember", remember)
