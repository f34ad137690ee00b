"""A tenant's limit on requests, which its replicas share."""

import signal

import anthropic
import openai
import pytest

from clawvm import ArchiveError, LimitExceededError
from clawvm.engine.engine import SyncEngine
from clawvm.store.tenants import TenantSettings
from tests.support.histories import user
from tests.support.providers import Endpoint
from tests.support.redis_server import RedisServer
from tests.support.service import Service, grant, token
from tests.support.waiting import wait_until

CHEAP = "/inspector/caller"
"""A route that needs nothing of Redis."""


def set_limit(url, namespace, requests):
    with SyncEngine.create(url) as engine:
        engine.run(
            engine.log.tenants.write(namespace, TenantSettings(requests_per_minute=requests))
        )


def use_up(client):
    wait_until(lambda: client.get(CHEAP).status_code == 429, "the limit is reached")


def test_replicas_share_a_limit_that_spares_other_tenants_and_the_settings(redis_url, namespace):
    set_limit(redis_url, namespace, 2)
    grants = [
        grant("agent", namespace, "agent"),
        grant("admin", namespace, "admin"),
        grant("other", f"{namespace}-other", "agent"),
    ]
    with Service(redis_url, grants) as one, Service(redis_url, grants) as two:
        for replica in (one, two):
            assert replica("other").get("/v1/sessions").is_success
            assert replica("unknown").get(CHEAP).status_code == 401
        assert one("agent").get(CHEAP).is_success and two("admin").get(CHEAP).is_success
        for refused in (one("agent").get(CHEAP), two("admin").get(CHEAP)):
            assert (refused.status_code, refused.json()["code"]) == (429, "RATE_LIMITED")
            assert 1 <= int(refused.headers["retry-after"]) <= 30
        assert one("other").get(CHEAP).is_success and one().get("/readyz").is_success
        for path in ("/v1/tenant", "/v1/tenant/settings"):
            assert one("admin").get(path).status_code != 429
            assert one("agent").get(path).status_code == 429
        assert one("admin").get("/v1/tenants").status_code == 429
        set_limit(redis_url, namespace, None)
        wait_until(lambda: one("agent").get(CHEAP).is_success, "the limit is lifted")


def test_the_providers_sdks_take_it_for_a_rate_limit(redis_url, namespace, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    set_limit(redis_url, namespace, 1)
    grants = [grant("a", namespace, "agent")]
    options = {"api_key": "k", "max_retries": 0, "default_headers": {"X-ClawVM-Token": token("a")}}
    ask = {"model": "m", "messages": [user("Hi.")], "max_tokens": 5}
    with (
        Endpoint() as endpoint,
        Service(redis_url, grants, ["--upstream", f"{endpoint.url}/v1"]) as service,
    ):
        use_up(service("a"))
        with pytest.raises(openai.RateLimitError) as chat:
            openai.OpenAI(base_url=f"{service.url}/v1", **options).chat.completions.create(**ask)
        with pytest.raises(anthropic.RateLimitError) as messages:
            anthropic.Anthropic(base_url=service.url, **options).messages.create(**ask)
    assert chat.value.code == "rate_limited" and messages.value.body["type"] == "error"
    assert chat.value.type == messages.value.body["error"]["type"] == "rate_limit_error"
    assert chat.value.response.headers["retry-after"] and not endpoint.requests


def test_a_full_redis_counts_and_a_missing_one_lets_requests_through():
    with RedisServer() as redis, Service(redis.url, [grant("a", "n", "agent")]) as service:
        set_limit(redis.url, "n", 1)
        with redis.client() as client:
            client.config_set("maxmemory", 1)
        use_up(service("a"))

        redis.process.send_signal(signal.SIGSTOP)
        assert all(service("a").get(CHEAP).is_success for _ in range(20))
        # Not one of them waited for the link to give up, which is when this is logged.
        assert "No limit on requests" not in service.log
        redis.kill()
        wait_until(
            lambda: service("a").get(CHEAP).raise_for_status() and "No limit" in service.log,
            "it says that it cannot count",
        )
        redis.start()
        use_up(service("a"))
        assert service.log.count("No limit on requests") == 1


def failing_plugin():
    def validator(write):
        kind = LimitExceededError if write.page == "STORAGE_LIMIT" else ArchiveError
        raise kind("It failed.", code=write.page)

    return {"validators": [validator]}


def test_only_what_may_pass_invites_a_retry(redis_url, namespace):
    plugin = f"{__name__}:failing_plugin"
    with Service(redis_url, [grant("a", namespace, "agent")], CLAWVM_PLUGINS=plugin) as service:
        for code, expected in {
            "STORAGE_LIMIT": (403, None, None),
            "ARCHIVE_MISSING": (503, None, "false"),
            "ARCHIVE_DAMAGED": (503, None, "false"),
            "ARCHIVE_UNAVAILABLE": (503, "1", None),
        }.items():
            response = service("a").post(f"/v1/shared/memory/{code}", json={"content": "x"})
            hints = map(response.headers.get, ("retry-after", "x-should-retry"))
            assert (response.json()["code"], response.status_code, *hints) == (code, *expected)
