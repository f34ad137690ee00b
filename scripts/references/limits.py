"""States the library's limits, each from the constant that enforces it."""

from __future__ import annotations

from clawvm.core.pages import MAX_NAME_CHARS
from clawvm.formats import messages
from clawvm.formats.plain import MAX_DEPTH
from clawvm.memory.writes import MAX_SOURCES, MAX_WRITES
from clawvm.tools.exchanges import MOST_CHARS
from clawvm.tools.recall import MAX_QUERY_CHARS


def limits() -> list[str]:
    (most_of_each,) = {messages.MAX_TOOLS, messages.MAX_CALLS, messages.MAX_MARKS}
    return [
        f"A message, a write, a stage or all tool schemas may take "
        f"{messages.MAX_MESSAGE_BYTES >> 20} MB, and one call may add "
        f"{messages.MAX_CALL_BYTES >> 20} MB.",
        f"A session holds {messages.MAX_MESSAGES:,} messages.",
        f"A request may have {most_of_each:,} tools and as many cache marks, and a message as "
        "many tool calls.",
        f"A transaction holds {MAX_WRITES:,} operations, and a write cites {MAX_SOURCES} sources.",
        f"A query may have {MAX_QUERY_CHARS:,} characters. A hit has {MOST_CHARS}, as does each "
        "of its two neighbours.",
        f"A message or a page may nest {MAX_DEPTH} levels deep.",
        f"An id, a namespace or a key may have {MAX_NAME_CHARS:,} characters of any kind.",
    ]
