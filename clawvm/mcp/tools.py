"""The MCP tools: list, search, read and write."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from mcp import MCPError, types

from clawvm.mcp.failures import explained
from clawvm.mcp.memory import McpMemory, RefusedError
from clawvm.store.effects import Op
from clawvm.tools.reading import ToolError
from clawvm.turn.own_tools import MEMORY_READ, MEMORY_WRITE

_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
# Replace and archive change what a page says, though its history stays.
_WRITES = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)


class _Tool(NamedTuple):
    run: Callable[[dict[str, Any]], Op[str]]
    about: str
    properties: dict[str, Any]
    required: tuple[str, ...] = ()
    hints: types.ToolAnnotations = _READS


class Tools:
    """Answers the `tools/` methods from one client's memory."""

    def __init__(self, memory: McpMemory) -> None:
        self._memory, self._tools = memory, _tools(memory)

    async def list(self, _context: object, _params: object) -> types.ListToolsResult:
        """List the tools. A client that cannot write is not offered the one that does."""
        offered = [
            _spec(name, tool)
            for name, tool in self._tools.items()
            if self._memory.writable or tool.hints.read_only_hint
        ]
        return types.ListToolsResult(tools=offered)

    async def call(self, _: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if not (tool := self._tools.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name[:80]!r}")
        arguments = params.arguments or {}
        try:
            with explained(params.name):
                _check_names(tool, arguments)
                text, failed = await self._memory.engine.run(tool.run(arguments)), False
        except (ToolError, RefusedError) as error:
            text, failed = str(error), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)


def _check_names(tool: _Tool, arguments: dict[str, Any]) -> None:
    """Refuse an unknown argument, such as a user, which would look as if it had been obeyed."""
    if unknown := arguments.keys() - tool.properties.keys():
        known = ", ".join(tool.properties)
        raise ToolError("error", f"there is no argument {min(unknown)[:80]!r}; there are {known}")
    for name in tool.required:
        if arguments.get(name) in (None, ""):
            raise ToolError("error", f"give a {name}")


def _tools(memory: McpMemory) -> dict[str, _Tool]:
    reading = dict(MEMORY_READ.parameters["properties"])
    query = {"query": reading.pop("query")}
    listing = {
        "scope": {"type": "string", "enum": memory.readable},
        "prefix": {"type": "string", "description": "How their names start, without the scope."},
        "after": {"type": "string", "description": "The last page of the previous result."},
    }
    scope = {"type": "string", "enum": memory.writable}
    writing = MEMORY_WRITE.parameters["properties"] | {"scope": scope}
    # The shared memory is never written by default, even where there is no other.
    to_write = ("page", "scope") if memory.writable == ["shared"] else ("page",)
    reached = "memory and a session's history" if memory.in_session else "memory"
    list_ = f"List the pages of {reached} by name, without their text."
    by = "words and meaning" if memory.by_meaning else "words, not meaning"
    searched = f"{reached} and the user's past conversations" if memory.remembers else reached
    search = f"Search {searched} by {by}. Gives the best passages and their pages."
    read = "Read a page (e.g. user:notes), or lines start-end of it. Gives a memory page's version."
    write = f"{MEMORY_WRITE.description} A page is a short name of your choice, such as notes."
    return {
        "memory_list": _Tool(memory.list_pages, list_, listing),
        "memory_search": _Tool(memory.search, search, query, ("query",)),
        MEMORY_READ.name: _Tool(memory.read, read, reading, ("page",)),
        MEMORY_WRITE.name: _Tool(memory.write, write, writing, to_write, _WRITES),
    }


def _spec(name: str, tool: _Tool) -> types.Tool:
    schema = {
        "type": "object",
        "properties": tool.properties,
        "required": list(tool.required),
        "additionalProperties": False,
    }
    return types.Tool(
        name=name, description=tool.about, input_schema=schema, annotations=tool.hints
    )
