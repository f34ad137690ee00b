"""Pages as MCP resources."""

from __future__ import annotations

from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote, unquote

from mcp import MCPError, types

from clawvm.mcp.failures import explained
from clawvm.mcp.listing import place_of
from clawvm.mcp.memory import McpMemory
from clawvm.memory.contents import as_text
from clawvm.store.effects import Op
from clawvm.tools.reading import ToolError

T = TypeVar("T")

# The scope and the id share a segment, so that no URL parser takes the id ".." for a step up.
_ROOT = "clawvm://pages/"
_MOST_CHARS = 1_000_000
_TEMPLATE = types.ResourceTemplate(
    uri_template=_ROOT + "{page}",
    name="page",
    description="The current text of a page, such as user:notes.",
)


class Resources:
    """Answers the `resources/` methods from one client's memory."""

    def __init__(self, memory: McpMemory) -> None:
        self._memory = memory

    async def templates(self, _: object, _params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[_TEMPLATE])

    async def list(
        self, _: object, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        """List the next pages. The cursor is the last one's URI, so any replica can go on."""
        after = _name_in(params.cursor, "cursor") if params and params.cursor else ""
        listing = await self._run("resources/list", self._memory.listing(after))
        resources = [
            types.Resource(
                uri=_ROOT + quote(entry.name, safe=":"),
                name=entry.name,
                description=entry.about,
                mime_type=_media_type(entry.is_object),
            )
            for entry in listing.entries
        ]
        cursor = resources[-1].uri if listing.has_more else None
        return types.ListResourcesResult(resources=resources, next_cursor=cursor)

    async def read(
        self, _: object, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        """Return a page's text, whole and as it was stored."""
        name = _name_in(params.uri, "URI")
        content = await self._run("resources/read", self._memory.content(name))
        if content is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no page {name[:80]!r}.")
        if len(text := as_text(content)) > _MOST_CHARS:
            problem = f"The page is over {_MOST_CHARS:,} characters. Read it with memory_read."
            raise MCPError(types.INVALID_PARAMS, problem)
        media_type = _media_type(isinstance(content, dict))
        page = types.TextResourceContents(uri=params.uri, text=text, mime_type=media_type)
        return types.ReadResourceResult(contents=[page])

    async def _run(self, method: str, op: Op[T]) -> T:
        try:
            with explained(method):
                return await self._memory.engine.run(op)
        except ToolError as error:
            code = types.INVALID_PARAMS if error.status == "denied" else types.INTERNAL_ERROR
            raise MCPError(code, str(error)) from None


def _name_in(uri: str, what: str) -> str:
    with suppress(UnicodeError):
        name = unquote(uri.removeprefix(_ROOT).encode(), errors="strict")
        if uri.startswith(_ROOT) and place_of(name):
            return name
    raise MCPError(types.INVALID_PARAMS, f"The {what} must name a page, as {_ROOT}user:notes does.")


def _media_type(is_object: bool) -> str:
    return "application/json" if is_object else "text/plain"
