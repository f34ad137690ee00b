"""The tools that ClawVM gives the model. They are in every request, so every word counts."""

from __future__ import annotations

from clawvm.formats.base import ToolSpec

MEMORY_READ = ToolSpec(
    "memory_read",
    "Read a page that was left out of this context, such as m12, or lines start to end of it.",
    {
        "type": "object",
        "properties": {
            "page": {"type": "string"},
            "start": {"type": "integer"},
            "end": {"type": "integer"},
        },
    },
)

OWN_TOOLS = (MEMORY_READ,)
OWN_TOOL_NAMES = frozenset(spec.name for spec in OWN_TOOLS)
