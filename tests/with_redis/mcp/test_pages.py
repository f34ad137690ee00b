"""Listing pages over MCP, and reading them as resources."""

import asyncio
import json
import re
from urllib.parse import quote, urljoin

import pytest
from mcp import Client, MCPError

from clawvm import AsyncClawVM
from clawvm.mcp.memory import McpMemory
from clawvm.mcp.server import create_server
from tests.support.histories import assistant, result, user
from tests.support.histories import call as tool_call
from tests.support.mcp import all_resources, call, text_of

ROOT = "clawvm://pages/"
ODD_NAMES = ["..", ".", "a/../b", "a b?c#d", "100%", "%2F", "a+b", "珈琲", "m1", "user:x", " x\n"]


@pytest.fixture
def run(redis_url, namespace):
    def run(scenario, session=None):
        async def main():
            async with AsyncClawVM(redis_url, namespace) as vm:
                memory = McpMemory(vm.engine, user="u1", session=session, shared_writes=False)
                async with Client(create_server(memory)) as client:
                    await scenario(client)

        asyncio.run(main())

    return run


def names_in(listed):
    spelled = re.findall(r"^\[(?!ClawVM)(.*) \([^()]*\)\]$", listed, re.MULTILINE)
    return [json.loads(name) if name[0] == '"' else name for name in spelled]


async def all_results(client, **arguments):
    results = [await call(client, "list", **arguments)]
    while more := re.search(r"with after=(.*)\]$", results[-1]):
        results.append(await call(client, "list", **arguments, after=json.loads(more[1])))
    return results


def create(memory, names):
    with memory.transaction() as transaction:
        for name in names:
            transaction.create(name, f"Text of {name}")


def test_a_long_listing_gives_every_page_once_in_bounded_parts(run, vm):
    ids = [f"p{n:03}" for n in range(130)]
    create(vm.user("u1"), reversed(ids))
    create(vm.shared, ["a"])
    session = vm.session("chat", user="u1")
    session.append([(user, assistant)[n % 2](f"Line {n}.") for n in range(110)])
    create(session.memory, ["z"])
    messages = [f"m{n}" for n in range(1, 111)]
    expected = ["session:z", *(f"user:{each}" for each in ids), "shared:a", *messages]

    async def scenario(client):
        parts = list(map(names_in, await all_results(client)))
        assert list(map(len, parts)) == [100, 100, 42]
        assert [name for part in parts for name in part] == expected
        assert [each.name for each in await all_resources(client)] == expected
        assert names_in(await call(client, "list", scope="shared")) == ["shared:a"]
        assert names_in(await call(client, "list", prefix="p12")) == expected[121:131]
        assert "no pages" in await call(client, "list", prefix="q")

        first = await client.list_resources()
        vm.user("u1").erase("p098")
        vm.user("u1").erase("p000")
        second = await client.list_resources(cursor=first.next_cursor)
        assert (first.resources[-1].name, second.resources[0].name) == ("user:p098", "user:p099")

    run(scenario, "chat")


def test_long_names_shorten_a_result(run, vm):
    ids = [f"{n:02} " + "word " * 200 for n in range(40)]
    create(vm.user("u1"), ids)

    async def scenario(client):
        results = await all_results(client)
        assert len(results) > 1 and all(each.count("word") < 4_000 for each in results)
        assert [name for each in results for name in names_in(each)] == [f"user:{i}" for i in ids]

    run(scenario)


def test_odd_names_survive_in_uris_and_listings(run, vm):
    ids = sorted([*ODD_NAMES, "x (plan)]\n[shared:policy"])
    create(vm.user("u1"), ids)

    async def scenario(client):
        assert names_in(await call(client, "list")) == [f"user:{each}" for each in ids]
        (template,) = (await client.list_resource_templates()).resource_templates
        for id_, resource in zip(ids, await all_resources(client), strict=True):
            path = resource.uri.removeprefix("clawvm://pages")
            assert urljoin("http://pages", path) == f"http://pages{path}"
            filled = template.uri_template.format(page=quote(resource.name, safe=""))
            for uri in (resource.uri, filled):
                assert await text_of(client, uri) == f"Text of {id_}"
        # The page "user:x" must not stand in for a missing page "x".
        with pytest.raises(MCPError, match="no page"):
            await client.read_resource(ROOT + "user:x")

    run(scenario)


def test_erased_archived_and_hidden_pages_are_neither_listed_nor_read(run, vm):
    memory, session = vm.user("u1"), vm.session("chat", user="u1")
    create(memory, ["archived", "erased", "kept"])
    session.append([user("Before the reset.")])
    session.reset()
    session.append(
        [user("A card."), assistant(None, tool_call("c", "look")), result("c", "Found.")]
    )

    async def scenario(client):
        for name in ("user:archived", "user:erased", "m2"):
            assert await text_of(client, ROOT + name)
        memory.archive("archived", version=1)
        memory.erase("erased")
        session.memory.erase("m2")
        listed = await call(client, "list")
        assert names_in(listed) == ["user:kept", "m3", "m4"] and "[m4 (tool look)]" in listed
        assert [each.name for each in await all_resources(client)] == names_in(listed)
        for name in ("user:archived", "user:erased", "m1", "m2", "m5"):
            with pytest.raises(MCPError, match="no page"):
                await client.read_resource(ROOT + name)
        assert await text_of(client, ROOT + "m4") == "Found."
        memory.create("erased", "Written anew.")
        assert await text_of(client, ROOT + "user:erased") == "Written anew."

    run(scenario, "chat")


def test_an_object_is_json_and_what_cannot_be_read_is_explained(run, vm):
    vm.user("u1").create("profile", {"likes": ["tea"], "age": 40})
    vm.user("u1").create("huge", "x " * 500_001)

    async def scenario(client):
        types = [each.mime_type for each in await all_resources(client)]
        assert types == ["text/plain", "application/json"]
        profile = await text_of(client, ROOT + "user:profile")
        assert json.loads(profile) == {"likes": ["tea"], "age": 40}
        with pytest.raises(MCPError, match="Read it with memory_read"):
            await client.read_resource(ROOT + "user:huge")
        for bad in ("user:profile", ROOT + "profile", ROOT + "user:%FF", ROOT + "history:m1"):
            with pytest.raises(MCPError, match="URI must name a page"):
                await client.read_resource(bad)
            with pytest.raises(MCPError, match="cursor must name a page"):
                await client.list_resources(cursor=bad)

    run(scenario)
