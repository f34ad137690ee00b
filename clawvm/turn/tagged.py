"""Encodes and reads the stored originals and renderings that refer to other text.

A message or a string is stored as it is. Anything else is `[version, tag, value]`, which neither
can be mistaken for. This is the only place that reads version 1's untagged spelling.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from clawvm.core.errors import NewerFormatError
from clawvm.formats.base import Json
from clawvm.turn.quotes import Template

Tag = Literal["quoting", "template", "excerpt"]

_TAGGED_SINCE = 2


class QuotingMessage(NamedTuple):
    """A result of one of our tools: the message without its text, and a template for that text."""

    message: Json
    template: Template


class Excerpt(NamedTuple):
    """A rendering whose lines are places in its own page."""

    pieces: Any


def tagged(tag: Tag, value: Any) -> list[Any]:
    """Wrap a value with its tag and format version, for storing."""
    return [_TAGGED_SINCE, tag, value]


def read_quoting(stored: Any) -> QuotingMessage | None:
    """Read a stored original. None if it is a plain message, or is gone."""
    if not isinstance(stored, list):
        return None
    tag, value = _untag(stored, version_1="quoting")
    if tag != "quoting":
        raise _unknown(tag)
    return QuotingMessage(*value)


def read_rendering(stored: Any, *, in_note: bool) -> Any:
    """Read a stored rendering as a string, a message, a template or an `Excerpt`."""
    if in_note and isinstance(stored, dict):
        return Excerpt(stored["excerpt"])  # Version 1.
    if not isinstance(stored, list):
        return stored
    tag, value = _untag(stored, version_1="template")
    if tag not in ("template", "excerpt"):
        raise _unknown(tag)
    return Excerpt(value) if tag == "excerpt" else value


def _untag(stored: list[Any], version_1: Tag) -> tuple[str, Any]:
    """Split a list into its tag and its value. No list of version 1 starts with a number."""
    return (stored[1], stored[2]) if stored and isinstance(stored[0], int) else (version_1, stored)


def _unknown(tag: str) -> NewerFormatError:
    return NewerFormatError.of(f"a page's text has the unknown tag {tag!r:.40}")
