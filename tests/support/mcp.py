"""The MCP SDK's own client, connected to a running service."""

from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.service import token

LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@asynccontextmanager
async def connected(service, name=None, *, mode="auto", before_request=(), **query):
    """Connect with the token of this name. `query` goes in the URL."""
    headers = {"Authorization": f"Bearer {token(name)}"} if name else {}
    url = str(httpx2.URL(f"{service.url}/v1/mcp", params=query))
    hooks = {"request": list(before_request)}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, event_hooks=hooks) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def call(client, tool, *, fails=False, **arguments):
    result = await client.call_tool(f"memory_{tool}", arguments)
    assert result.is_error == fails, result
    return result.content[0].text


async def all_resources(client):
    listed = await client.list_resources()
    resources = list(listed.resources)
    while listed.next_cursor:
        listed = await client.list_resources(cursor=listed.next_cursor)
        resources += listed.resources
    return resources


async def text_of(client, uri):
    (contents,) = (await client.read_resource(uri)).contents
    return contents.text
