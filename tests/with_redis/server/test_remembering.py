"""`remember` on the service's routes, and in MCP over HTTP."""

import asyncio

from tests.support.histories import user
from tests.support.mcp import call, connected

TOLD, ASKED = "My walrus is called Wallace.", "What is my walrus called?"


def test_the_routes_turn_it_on_and_recall_names_the_source(service, name):
    def post(path, **body):
        return service("agent").post(f"/v1/sessions/{name}-{path}", json={"user": name, **body})

    assert post("old/messages", messages=[user(TOLD)], remember=True).status_code == 204
    assert "Wallace" in post("new/turns", messages=[user(ASKED)], remember=True).text
    for other in (False, "work"):
        reply = post(f"{other}/turns", messages=[user(ASKED)], remember=other)
        assert reply.is_success and "Wallace" not in reply.text
    (hit,) = post("new/recall", query="Wallace").raise_for_status().json()["hits"]
    assert (hit["session"], hit["speaker"]) == (f"{name}-old", "user")
    refused = post("nobodys/turns", messages=[user(ASKED)], user=None, remember=True)
    assert refused.status_code == 422 and "user" in refused.json()["detail"]


def test_mcp_searches_the_users_remembering_sessions(service, direct, name):
    direct.session(name, user="ann", remember=name).append([user(TOLD)])

    async def finds(caller, **query):
        async with connected(service, caller, **query) as client:
            return "Wallace" in await call(client, "search", query="walrus")

    async def main():
        assert await finds("ann", remember=name)
        assert not await finds("ann")
        assert not await finds("ann", remember="true")
        assert not await finds("bob", remember=name)

    asyncio.run(main())
