"""MCP in the service: the token decides the tenant, the role and the user."""

import asyncio

import pytest
from mcp import MCPError

from tests.support.histories import user
from tests.support.mcp import LIST_TOOLS, all_resources, call, connected, text_of
from tests.support.memory import everything_in


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_each_token_reaches_its_own_user_and_tenant(service, direct, name, mode):
    direct.shared.create(name, "Open on Sundays.")
    direct.session(name, user="ann").append([user("Ann's question.")])
    own, shared = f"clawvm://pages/user:{name}", f"clawvm://pages/shared:{name}"

    async def main():
        async with connected(service, "ann", mode=mode, session=name) as ann:
            await call(ann, "write", page=name, content=f"Likes {name}.", scope="user")
            assert await text_of(ann, own) == f"Likes {name}."
            assert await text_of(ann, "clawvm://pages/m1") == "Ann's question."
            assert "SCOPE_DENIED" in await call(
                ann, "write", page=f"shared:{name}", content="Closed.", fails=True
            )
        for other, sees in [("bob", [shared]), ("agent", [shared]), ("stranger", [])]:
            async with connected(service, other, mode=mode) as client:
                assert [r.uri for r in await all_resources(client) if name in r.uri] == sees
                assert "Likes" not in await call(client, "search", query=name)
                with pytest.raises(MCPError, match="no page"):
                    await client.read_resource(own)
        async with connected(service, "bob", mode=mode, session=name) as bob:
            assert "denied" in await call(bob, "read", page="m1", fails=True)
            with pytest.raises(MCPError, match="denied"):
                await bob.read_resource("clawvm://pages/m1")

    asyncio.run(main())
    assert direct.user("ann").get(name).by == "model" and name not in service.log


def test_a_read_token_cannot_write_what_an_agents_can(service, direct, name, redis_url, tenant):
    direct.shared.create(name, "Open on Sundays.")
    write = {"page": name, "content": "Closed in May.", "scope": "shared"}
    before = everything_in(redis_url, f"*:{tenant}:*")

    async def main():
        async with connected(service, "read", session=name, shared_writes=True) as client:
            assert "memory_write" not in [each.name for each in (await client.list_tools()).tools]
            assert "Sundays" in await call(client, "read", page=name)
            for scope in ("shared", "session"):
                refused = await call(client, "write", **write | {"scope": scope}, fails=True)
                assert "can only read" in refused
        assert everything_in(redis_url, f"*:{tenant}:*") == before
        async with connected(service, "agent", shared_writes=True) as client:
            assert "give a scope" in await call(client, "write", page="a", content="x", fails=True)
            assert "no user" in await call(client, "write", **write | {"scope": "user"}, fails=True)
            assert "version 2" in await call(client, "write", **write)

    asyncio.run(main())


@pytest.mark.parametrize(
    ("caller", "query", "headers", "status"),
    [
        ("ann", {"user": "ann"}, {}, 200),
        (None, {}, {}, 401),
        ("unknown", {}, {}, 401),
        ("bob", {"user": "ann"}, {}, 403),
        ("admin", {"user": "ann"}, {}, 403),
        ("bob", {}, {"X-ClawVM-User": "ann"}, 422),
        ("ann", {"shared_writes": "true"}, {}, 403),
        ("ann", {"namespace": "other"}, {}, 422),
        ("ann", {"session": ""}, {}, 422),
    ],
)
def test_a_request_cannot_widen_its_token(service, caller, query, headers, status):
    answer = service(caller).post("/v1/mcp", json=LIST_TOOLS, params=query, headers=headers)
    assert answer.status_code == status, answer.text


def test_there_is_no_stream_to_open_and_no_session_to_end(service):
    for method in ("GET", "DELETE"):
        assert service("ann").request(method, "/v1/mcp").status_code == 405
