"""`clawvm tenant`."""

import asyncio

import pytest

from clawvm.engine.engine import AsyncEngine
from clawvm.engine.tenant import change_settings
from clawvm.store.tenants import TenantSettings
from tests.support.command import Command
from tests.support.histories import assistant, user
from tests.support.retention import DAY, days_ago


@pytest.fixture
def tenant(redis_url, namespace):
    command = Command(redis_url, namespace)
    return lambda *arguments, **options: command("tenant", *arguments, **options)


def test_settings_are_set_shown_and_cleared_one_by_one(tenant, redis_url, namespace):
    tenant("set", "--stored-bytes", "1.5 GB", "--requests-per-minute", "6,000")
    tenant("set", "--message-retention", "90d", "--page-retention", "36h")
    shown = " ".join(tenant("show").stdout.split())
    assert "requests-per-minute 6,000 stored-bytes 1.5 GB" in shown
    assert "message-retention 90d page-retention 36h bytes-in-use 0 B" in shown
    assert Command(redis_url, namespace).json("tenant", "set", "--page-retention", "off") == {
        "namespace": namespace,
        "requests_per_minute": 6_000,
        "stored_bytes": 1_500_000_000,
        "session_retention": None,
        "message_retention": 90 * DAY,
        "page_retention": None,
        "bytes_in_use": 0,
    }


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--message-retention", "30"),
        ("--message-retention", "6M"),
        ("--session-retention", "0d"),
        ("--page-retention", ""),
        ("--stored-bytes", "1,5GB"),
        ("--stored-bytes", "999999TB"),
        ("--requests-per-minute", "0"),
    ],
)
def test_a_bad_value_is_named_and_changes_nothing(tenant, option, value):
    before = tenant("show").stdout
    refused = tenant("set", "--requests-per-minute", "5", option, value, code=2)
    assert f"{option} must be" in refused.stderr
    assert tenant("show").stdout == before


def test_retention_is_tried_before_it_is_saved(tenant, vm):
    messages = [user("Hi."), assistant("Hello.")]
    with days_ago(31):
        vm.session("s").append(messages)
        vm.shared.create("menu", "Tea.")
    assert "has no retention" in tenant("retention").stdout
    options = "--message-retention", "30d", "--page-retention", "30d"
    listed = "0 sessions, 2 messages and 1 page.\n  session s: m1-m2\n  shared: menu\n"
    assert tenant("retention", "--dry-run", *options).stdout == f"Would erase {listed}"
    assert vm.session("s").history() == messages
    assert "30d" not in tenant("show").stdout
    tenant("set", *options)
    assert tenant("retention").stdout == f"Erased {listed}"
    assert vm.shared.list() == []


def test_changes_at_the_same_moment_all_hold(redis_url, namespace):
    names = list(TenantSettings.model_fields)

    async def change_each():
        async with AsyncEngine.create(redis_url, namespace) as engine:
            changes = (
                change_settings(engine.context, {n: 10**6}, may_lift_limits=False) for n in names
            )
            await asyncio.gather(*map(engine.run, changes))
            return await engine.run(engine.log.tenants.read(namespace))

    assert asyncio.run(change_each()).model_dump() == dict.fromkeys(names, 10**6)
