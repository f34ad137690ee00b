"""Once an erasure has returned, the private server's files do not hold the text."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from clawvm import AsyncClawVM, ClawVM
from clawvm.store.embedded.private_server import PrivateServer
from tests.support.command import Command
from tests.support.histories import user
from tests.support.redis_server import RedisServer
from tests.support.waiting import wait_until

SECRET = "4111-1111-1111-1234"


@pytest.fixture
def server():
    server = PrivateServer()
    server.ensure()
    yield server
    server.release()


@pytest.fixture
def admin(server):
    with redis.Redis.from_url(server.url) as client:
        yield client


def files_holding(folder, text=SECRET):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]


@pytest.mark.parametrize("by_url", [False, True])
def test_each_kind_of_erasure_cleans_the_files(server, by_url):
    with ClawVM(server.url if by_url else None) as vm:
        vm.shared.create("kept", "Stays on disk.")
        session, memory = vm.session("s", user="u1"), vm.user("u1")
        for write, erase in [
            (lambda: memory.append("card", SECRET), lambda: memory.erase("card")),
            (lambda: session.append([user(SECRET)]), lambda: session.memory.erase("m1")),
            (lambda: session.append([user(SECRET)]), lambda: vm.erase_session("s")),
            (lambda: memory.append("card", SECRET), lambda: vm.erase_user("u1")),
        ]:
            write()
            assert files_holding(server.home)
            erase()
            assert not files_holding(server.home)
    assert files_holding(server.home, "Stays on disk.")


def test_a_running_rewrite_and_an_old_dump_do_not_keep_the_text(server, admin):
    async def erase():
        async with AsyncClawVM() as vm:
            await vm.user("u1").append("card", SECRET)
            admin.config_set("rdbcompression", "no")
            admin.save()
            admin.config_set("rdb-key-save-delay", 50_000)
            admin.bgrewriteaof()
            admin.config_set("rdb-key-save-delay", 0)
            await vm.erase_user("u1")

    asyncio.run(erase())
    assert not admin.info()["aof_rewrite_in_progress"] and not files_holding(server.home)


def test_erasures_at_the_same_time_each_wait_for_their_own_text(server):
    def write_and_erase(number):
        with ClawVM() as vm:
            vm.user(f"u{number}").append("card", f"{SECRET}-{number}")
            vm.erase_user(f"u{number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_and_erase, range(8)))
    assert not files_holding(server.home)


def test_a_sweep_rewrites_the_files_once(server, admin):
    with ClawVM() as vm:
        for number in range(5):
            vm.session(f"s{number}").append([user(SECRET)])
    before, command = admin.info()["aof_rewrites"], Command(server.url)
    wait_until(lambda: command.json("erase", "idle", "1s")["erased"], "the sessions are idle")
    assert admin.info()["aof_rewrites"] - before == 1


def test_another_redis_is_asked_to_rewrite_and_may_refuse():
    with RedisServer() as server, ClawVM(server.url) as vm, server.client() as admin:
        admin.config_set("rdbcompression", "no")
        vm.user("u1").append("card", SECRET)
        # Redis puts off writing its file while an earlier sync is still under way.
        wait_until(lambda: files_holding(server.folder), "the text is in Redis's files")
        vm.erase_user("u1")
        wait_until(lambda: not admin.info()["aof_rewrite_in_progress"], "it has rewritten")
        assert not files_holding(server.folder)

        admin.execute_command("ACL", "SETUSER", "default", "-bgrewriteaof")
        vm.user("u1").append("card", SECRET)
        assert vm.erase_user("u1")
