"""MCP over HTTP, in services that are set up in different ways."""

import asyncio
import gzip
import json
from itertools import cycle

import pytest

from clawvm import ClawVM
from tests.support.mcp import LIST_TOOLS, all_resources, call, connected, text_of
from tests.support.service import Service, grant

NOTES = "clawvm://pages/user:notes"
JSON = {"Content-Type": "application/json"}


def test_replicas_take_turns_at_the_requests_of_two_users_in_two_tenants(redis_url, namespace):
    people = {f"{t}-{u}": (f"{namespace}-{t}", u) for t in "ab" for u in ("ann", "bob")}
    grants = [grant(name, tenant, "agent", user) for name, (tenant, user) in people.items()]
    grants.append(grant("reader", f"{namespace}-a", "read", "ann"))
    for tenant, user in people.values():
        with ClawVM(redis_url, tenant) as vm, vm.user(user).transaction() as transaction:
            for n in range(120):
                transaction.create(f"{tenant}/{user}/{n}", "Filler.")

    async def work(name, mode):
        ports = cycle((one.port, two.port))

        async def balance(request):
            request.url = request.url.copy_with(port=next(ports))

        async with connected(one, name, mode=mode, before_request=[balance]) as client:
            await call(client, "write", page="notes", content=f"I am {name}.")
            assert await text_of(client, NOTES) == f"I am {name}."
            names = {each.name for each in await all_resources(client)} - {"user:notes"}
            assert names == {"user:{}/{}/{}".format(*people[name], n) for n in range(120)}

    async def main():
        await asyncio.gather(*map(work, people, cycle(("auto", "legacy"))))
        async with connected(two, "reader") as client:
            assert "only read" in await call(client, "write", page="notes", content="x", fails=True)
            assert await text_of(client, NOTES) == "I am a-ann."

    # With an upstream, the other paths under /v1 are the proxy's.
    with (
        Service(redis_url, grants) as one,
        Service(redis_url, grants, CLAWVM_UPSTREAM=f"{one.url}/unused") as two,
    ):
        asyncio.run(main())
        for service in (one, two):
            lines = [json.loads(line) for line in service.log.splitlines()]
            assert sum(line.get("route") == "/v1/mcp" for line in lines) > 4
            assert {line["level"] for line in lines} == {"info"}
            assert not any(line["logger"].startswith("mcp") for line in lines)


@pytest.fixture(scope="module")
def local(redis_url, tenant):
    with Service(redis_url, CLAWVM_NAMESPACE=tenant, CLAWVM_MAX_BODY_BYTES="5000") as service:
        yield service


def test_with_no_tokens_the_url_names_the_user(local, direct, name):
    async def main():
        async with connected(local, user=name) as client:
            await call(client, "write", page="notes", content="Prefers tea.")

    asyncio.run(main())
    assert direct.user(name).get("notes").content == "Prefers tea."
    assert "Give ?user=" in local().post("/v1/mcp", json=LIST_TOOLS).json()["detail"]


def test_with_no_tokens_other_sites_are_refused(local):
    def status(**headers):
        return local().post("/v1/mcp?user=u1", json=LIST_TOOLS, headers=headers).status_code

    assert status() == status(Origin=local.url) == 200
    assert status(Host="example.test") == status(Origin="http://example.test") == 403


def test_the_services_limits_on_a_body_hold(local):
    def post(content, **headers):
        return local().post("/v1/mcp?user=u1", content=content, headers=JSON | headers)

    small = json.dumps(LIST_TOOLS).encode()
    large, zipped = small + b" " * 5_000, {"Content-Encoding": "gzip"}
    assert "memory_list" in post(gzip.compress(small), **zipped).text
    too_much = post(large), post(iter([large])), post(gzip.compress(large), **zipped)
    for answer in (*too_much, post(b"[" * 200)):
        assert (answer.status_code, answer.json()["code"]) == (413, "TOO_LARGE")
    assert post(small, **{"Content-Type": "text/plain"}).status_code == 415
    assert post(b"{").status_code == 400


def test_without_the_extra_the_service_runs_and_says_what_to_install(redis_url, tmp_path):
    (tmp_path / "mcp.py").write_text("raise ModuleNotFoundError(\"No module named 'mcp'\")")
    with Service(redis_url, PYTHONPATH=str(tmp_path)) as service:
        answer = service().post("/v1/mcp?user=u1", json=LIST_TOOLS)
        assert answer.status_code == 501 and "'clawvm[mcp]'" in answer.json()["detail"]
        assert service().get("/v1/users/u1/memory").status_code == 200
