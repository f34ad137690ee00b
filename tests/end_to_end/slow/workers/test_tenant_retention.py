"""A running worker follows each tenant's retention."""

from clawvm import ClawVM
from tests.support.command import Command
from tests.support.histories import user
from tests.support.redis_server import RedisServer
from tests.support.retention import days_ago
from tests.support.waiting import wait_until
from tests.support.workers import Worker


def test_a_tenants_retention_overrides_the_default_with_no_restart():
    with (
        RedisServer() as server,
        ClawVM(server.url, "usual") as usual,
        ClawVM(server.url, "own") as own,
    ):
        clawvm = Command(server.url, "own")
        clawvm("tenant", "set", "--session-retention", "forever")
        with days_ago(31):
            for vm in (own, usual):
                vm.session("s").append([user("Hi.")])
                vm.user("ann").create("notes", "Tea.")
        with Worker(server.url, "--retention", "5s"):
            wait_until(lambda: not usual.session("s").history(), "the default applies")
            assert own.session("s").history() == [user("Hi.")]
            clawvm("tenant", "set", "--message-retention", "30d", "--page-retention", "30d")
            wait_until(lambda: not own.user("ann").list(), "the new settings apply")
        assert own.session("s").history() == [user("[erased]")]
        assert usual.user("ann").list()
        erasures = clawvm.json("audit", "--action", "retention")["items"]
        assert [each["actor"] for each in erasures] == ["retention"] * 2
