"""Reaching a server, losing it and getting it back, with the sync and the async client."""

import asyncio
import contextlib
import os
import re
import signal
import traceback
from urllib.parse import quote, urlencode

import pytest
import redis
import trustme

from clawvm import AsyncClawVM, ClawVM, InvalidInputError, StoreUnavailableError
from clawvm.store.embedded.private_server import PrivateServer
from clawvm.store.embedded.server_binary import valkeylite_binary
from tests.support.redis_server import RedisServer, free_port
from tests.support.relay import Relay

PASSWORD = "s3cret/with@odd:marks"
FIRST = [{"role": "user", "content": "Where is order 17?"}]
REST = [{"role": "assistant", "content": "In Oslo."}, {"role": "user", "content": "Thanks."}]


class Awaited:
    """An async session, called like a sync one."""

    def __init__(self, session, runner):
        self._session, self._runner = session, runner

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._runner.run(
            getattr(self._session, name)(*args, **kwargs)
        )


@pytest.fixture(params=["sync", "async"])
def connect(request):
    """Opens one and the same session through a new client."""
    with asyncio.Runner() as runner, contextlib.ExitStack() as clients:

        def connect(url=None, **options):
            if request.param == "sync":
                vm = ClawVM(url, **options)
                clients.callback(vm.close)
                return vm.session("s", budget=2_000)
            vm = AsyncClawVM(url, **options)
            clients.callback(lambda: runner.run(vm.close()))
            return Awaited(vm.session("s", budget=2_000), runner)

        yield connect


@pytest.fixture
def server():
    with RedisServer("--appendfsync", "always", tcp=True) as server:
        yield server


@pytest.fixture
def guarded_server():
    with RedisServer(tcp=True, password=PASSWORD) as server:
        yield server


@pytest.fixture
def tls_server(tmp_path):
    """Its URL, and the file of the authority that signed its certificate."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    both = tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    port = free_port()
    config = ["--tls-port", port, "--tls-cert-file", both, "--tls-key-file", both]
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(RedisServer(*config, "--tls-auth-clients", "no", password=PASSWORD))
        except RuntimeError as error:
            if not re.search("Bad directive|Failed finding TLS support", str(error)):
                raise
            pytest.skip("this server was built without TLS")
        yield with_password(f"rediss://127.0.0.1:{port}"), tmp_path / "ca.pem"


def with_password(url, password=PASSWORD, user=""):
    return url.replace("://", f"://{user}:{quote(password, safe='')}@")


def assert_stores_and_reads(connect, url):
    sent = connect(url).assemble(FIRST)
    other = connect(url)
    assert other.history() == FIRST
    assert other.prompt_at(sent.turn).messages == sent.messages


@contextlib.contextmanager
def raises_without_the_password(kind=StoreUnavailableError, match=None):
    with pytest.raises(kind, match=match) as caught:
        yield
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def events_stored(server):
    with server.client() as client:
        return sum(client.xlen(key) for key in client.scan_iter(_type="stream"))


def test_password(connect, guarded_server):
    assert_stores_and_reads(connect, with_password(guarded_server.url))


def test_named_user_needs_no_dangerous_command(connect, guarded_server):
    with guarded_server.client() as admin:
        admin.execute_command("ACL SETUSER", "agent", "on", ">pw", "~*", "+@all", "-@dangerous")
    assert_stores_and_reads(connect, with_password(guarded_server.url, "pw", user="agent"))


def test_wrong_password(connect, guarded_server):
    url = with_password(guarded_server.url, PASSWORD + "?")
    with raises_without_the_password(match="(?i)password|authentic"):
        connect(url).assemble(FIRST)


def test_missing_password(connect, guarded_server):
    with pytest.raises(StoreUnavailableError, match=r"(?i)password|authentic"):
        connect(guarded_server.url).assemble(FIRST)


def test_tls(connect, tls_server):
    url, authority = tls_server
    assert_stores_and_reads(connect, f"{url}?{urlencode({'ssl_ca_certs': authority})}")


def test_tls_refuses_an_unknown_authority(connect, tls_server):
    url, _ = tls_server
    with raises_without_the_password(match="(?i)certificate"):
        connect(url).assemble(FIRST)


def test_url_comes_from_the_argument_then_the_environment(connect, server, monkeypatch):
    monkeypatch.setenv("CLAWVM_URL", f"{server.url}/1")
    connect().assemble(FIRST)
    assert connect(f"{server.url}/1").history() == FIRST
    assert connect(f"{server.url}/2").history() == []
    assert list(PrivateServer().home.iterdir()) == []


@pytest.mark.parametrize("url", ["http://127.0.0.1:1", "redis://127.0.0.1:port"])
def test_malformed_url(connect, url):
    url = with_password(url)
    with raises_without_the_password(InvalidInputError):
        connect(url)


def test_unreachable_server_is_named(connect, guarded_server):
    guarded_server.stop()
    with raises_without_the_password(match=str(guarded_server.port)):
        connect(with_password(guarded_server.url)).assemble(FIRST)


def test_hung_server_times_out_and_the_call_can_be_repeated(connect, guarded_server):
    url = with_password(guarded_server.url)
    connect(url).assemble(FIRST)
    session = connect(url, timeout=1)
    session.assemble(FIRST)

    guarded_server.process.send_signal(signal.SIGSTOP)
    with raises_without_the_password():
        session.assemble(FIRST + REST)
    guarded_server.process.send_signal(signal.SIGCONT)

    assert session.assemble(FIRST + REST).messages[-3:] == FIRST + REST
    assert connect(url).history() == FIRST + REST


@pytest.mark.parametrize("end", [RedisServer.stop, RedisServer.kill], ids=["stopped", "killed"])
def test_session_goes_on_after_an_outage(connect, server, end):
    session = connect(server.url)
    first = session.assemble(FIRST)
    end(server)
    with pytest.raises(StoreUnavailableError):
        session.assemble(FIRST + REST)
    server.start()
    assert session.assemble(FIRST + REST).turn == first.turn + 1
    assert connect(server.url).history() == FIRST + REST


def test_restart_between_turns_goes_unnoticed(connect, server):
    session = connect(server.url)
    first = session.assemble(FIRST)
    server.kill()
    server.start()
    assert session.assemble(FIRST + REST).turn == first.turn + 1


def test_emptied_script_cache_is_refilled(connect, server):
    session = connect(server.url)
    session.assemble(FIRST)
    with server.client() as admin:
        admin.script_flush()
    session.assemble(FIRST + REST)
    assert connect(server.url).history() == FIRST + REST


def test_server_that_lost_its_data_gets_the_history_again(connect, server):
    session = connect(server.url)
    session.assemble(FIRST)
    with server.client() as admin:
        admin.flushall()
    session.assemble(FIRST + REST)
    assert connect(server.url).history() == FIRST + REST


@pytest.mark.parametrize(
    "write",
    [lambda session: session.assemble(FIRST + REST), lambda session: session.append(REST)],
    ids=["assemble", "append"],
)
def test_commit_whose_reply_is_lost_is_stored_once(connect, server, write):
    undisturbed = connect(server.url)
    undisturbed.assemble(FIRST)
    write(undisturbed)
    expected_events = events_stored(server)
    with server.client() as admin:
        admin.flushall()

    with Relay(server) as relay:
        session = connect(relay.url)
        session.assemble(FIRST)
        events_before, dropped = events_stored(server), []

        def is_first_reply_after_the_commit():
            if dropped or events_stored(server) == events_before:
                return False
            dropped.append(True)
            return True

        relay.drops_reply = is_first_reply_after_the_commit
        write(session)

    assert dropped
    assert events_stored(server) == expected_events
    assert connect(server.url).history() == FIRST + REST


def test_valkey(connect):
    with RedisServer(binary=valkeylite_binary()) as valkey:
        assert_stores_and_reads(connect, valkey.url)


def test_killed_private_server_is_started_again(connect):
    session = connect()
    first = session.assemble(FIRST)
    with redis.Redis.from_url(PrivateServer().url) as admin:
        os.kill(admin.info()["process_id"], signal.SIGKILL)
    assert session.assemble(FIRST + REST).turn == first.turn + 1
    assert connect().history() == FIRST + REST


def test_missing_url_is_an_error_with_the_private_server_off(connect, monkeypatch):
    monkeypatch.setenv("CLAWVM_PRIVATE_SERVER", "off")
    with pytest.raises(StoreUnavailableError, match="CLAWVM_URL"):
        connect().assemble(FIRST)
