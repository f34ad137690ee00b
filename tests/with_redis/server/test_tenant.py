"""The routes under /v1/tenant."""

import pytest

from clawvm import ClawVM
from tests.support.command import Command
from tests.support.histories import user
from tests.support.retention import DAY, days_ago

SETTINGS = "requests-per-minute stored-bytes session-retention message-retention page-retention"


@pytest.fixture
def platform(redis_url, tenant):
    """The command line, in the namespace of the token `stranger`."""
    command = Command(redis_url, f"{tenant}-other")
    yield command
    command("tenant", "set", *(f"--{name}=off" for name in SETTINGS.split()))


def test_an_admin_sets_retention_and_can_only_lower_a_limit(service, platform):
    admin = service("stranger")
    platform("tenant", "set", "--stored-bytes", "10GB", "--requests-per-minute", "100000")
    for lifted in (
        {"stored_bytes": "11GB"},
        {"stored_bytes": None},
        {"requests_per_minute": "off"},
    ):
        refused = admin.patch("/v1/tenant", json=lifted | {"page_retention": "1d"})
        assert (refused.status_code, refused.json()["code"]) == (403, "ACCESS_DENIED")
    changed = admin.patch("/v1/tenant", json={"stored_bytes": "9GB", "message_retention": "90d"})
    assert changed.json() == admin.get("/v1/tenant").json() == platform.json("tenant", "show")
    expected = {"stored_bytes": 9 * 10**9, "message_retention": 90 * DAY, "page_retention": None}
    assert expected.items() | {("requests_per_minute", 100_000)} <= changed.json().items()
    assert service("admin").get("/v1/tenant").json()["message_retention"] is None


@pytest.mark.parametrize("name", ["read", "agent", "ann"])
def test_only_an_admin_of_the_whole_tenant_gets_in(service, name):
    client = service(name)
    replies = [client.get("/v1/tenant"), client.patch("/v1/tenant", json={"page_retention": 1})]
    replies += [client.get("/v1/tenant/retention"), client.post("/v1/tenant/retention")]
    assert [reply.status_code for reply in replies] == [403] * 4


@pytest.mark.parametrize("value", [0, -1, True, 1.5, "30", 10**30, "soon"])
def test_a_bad_value_is_refused(service, value):
    refused = service("admin").patch("/v1/tenant", json={"message_retention": value})
    assert refused.status_code in (400, 422) and "message_retention" in refused.text


def test_get_is_the_dry_run_and_post_erases(service, platform, redis_url, tenant, name):
    admin, path = service("stranger"), "/v1/tenant/retention"
    with ClawVM(redis_url, f"{tenant}-other") as vm:
        with days_ago(31):
            vm.session(name).append([user("Hi.")])
        planned = admin.get(path, params={"message_retention": "30d"}).json()
        assert planned["messages"] == [
            {"scope": "session", "id": name, "whole": ["m1"], "in_part": []}
        ]
        admin.patch("/v1/tenant", json={"message_retention": 30 * DAY})
        assert admin.post(path, json={"dry_run": True}).is_client_error
        assert admin.post(path, params={"dry_run": "true"}).is_client_error
        assert vm.session(name).history() == [user("Hi.")]
        assert admin.post(path).json() == planned | {"dry_run": False}
        assert vm.session(name).history() == [user("[erased]")]
        vm.erase_session(name)
