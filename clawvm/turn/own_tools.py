"""Defines the tools that ClawVM gives the model. Every request has them, so each word counts."""

from __future__ import annotations

from clawvm.formats.base import ToolSpec

_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}

MEMORY_READ = ToolSpec(
    "memory_read",
    "Read a page left out of this context (e.g. m12), lines start-end of it, or search by query.",
    {
        "type": "object",
        "properties": {"page": _TEXT, "start": _NUMBER, "end": _NUMBER, "query": _TEXT},
    },
)

MEMORY_WRITE = ToolSpec(
    "memory_write",
    "Save a lasting fact. Appends by default; replace and archive need the page's version.",
    {
        "type": "object",
        "properties": {
            "page": _TEXT,
            "content": _TEXT,
            "op": {"type": "string", "enum": ["append", "replace", "archive"]},
            "version": _NUMBER,
            "type": {"type": "string", "enum": ["preference", "evidence", "plan"]},
            "scope": {"type": "string", "enum": ["session", "user", "shared"]},
        },
        "required": ["page"],
    },
)

OWN_TOOLS = (MEMORY_READ, MEMORY_WRITE)
OWN_TOOL_NAMES = frozenset(spec.name for spec in OWN_TOOLS)
