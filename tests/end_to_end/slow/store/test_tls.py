"""Every part of ClawVM reaches a Redis that speaks only TLS, under a private authority."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest
import redis
import trustme

from clawvm import AsyncClawVM, ClawVM, InvalidInputError, StoreUnavailableError
from clawvm.engine.engine import SyncEngine
from clawvm.store.rates import count_request
from clawvm.store.redis.address import Address
from clawvm.store.tenants import TenantSettings
from clawvm_workers.queue import connect_to_queue
from tests.support.histories import user
from tests.support.redis_server import free_port
from tests.support.service import Service
from tests.support.task_sessions import BUDGET, report, times_logged
from tests.support.topologies import HOST, Node
from tests.support.waiting import wait_until
from tests.support.workers import Worker, catch_up

TOPOLOGIES = ["server", "sentinel", "cluster"]


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """Servers that ask for a client's certificate, and whose own names only 127.0.0.1."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    ca, other_ca, pem = folder / "ca.pem", folder / "other-ca.pem", folder / "both.pem"
    authority.cert_pem.write_to_path(ca)
    trustme.CA().cert_pem.write_to_path(other_ca)
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(pem)
    files = [f"tls-cert-file {pem}", f"tls-key-file {pem}", f"tls-ca-cert-file {ca}"]
    with contextlib.ExitStack() as running:

        def start(*lines, **options):
            port = free_port()
            node = Node(lines=["port 0", f"tls-port {port}", *files, *lines], **options)
            return running.enter_context(node), port

        server, port = start()
        watching = ["tls-replication yes", f"sentinel monitor main {HOST} {port} 1"]
        _, sentinel_port = start(*watching, sentinel=True)
        shard, shard_port = start(
            "cluster-enabled yes",
            "tls-cluster yes",
            f"cluster-port {free_port()}",
            f"cluster-announce-ip {HOST}",
        )
        shard.command("CLUSTER", "ADDSLOTSRANGE", 0, 16_383)
        wait_until(lambda: "state:ok" in shard.command("CLUSTER", "INFO"), "the cluster is up")
        query = f"?ssl_ca_certs={ca}&ssl_certfile={pem}&ssl_keyfile={pem}"
        yield SimpleNamespace(
            nodes={"server": server, "sentinel": server, "cluster": shard},
            urls={
                "server": f"rediss://{HOST}:{port}{query}",
                "sentinel": f"rediss+sentinel://{HOST}:{sentinel_port}/main{query}",
                "cluster": f"rediss+cluster://{HOST}:{shard_port}{query}",
            },
        )


def with_another_authority(url):
    return url.replace("/ca.pem", "/other-ca.pem")


def with_another_name(url):
    return url.replace(HOST, "localhost")


async def history_by_the_async_client(url, namespace, **options):
    async with AsyncClawVM(url, namespace, **options) as vm:
        return await vm.session("s").history()


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_the_clients_and_the_service_share_a_session(tls, namespace, topology):
    url, said = tls.urls[topology], [user("By the library."), user("By the service.")]
    with ClawVM(url, namespace) as vm:
        vm.session("s").append(said[:1])
    with Service(url, CLAWVM_NAMESPACE=namespace) as service:
        assert service().get("/readyz").is_success
        assert service().post("/v1/sessions/s/messages", json={"messages": said[1:]}).is_success
    assert asyncio.run(history_by_the_async_client(url, namespace)) == said


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_requests_are_counted(tls, namespace, topology):
    with SyncEngine.create(tls.urls[topology]) as engine:
        engine.run(engine.log.tenants.write(namespace, TenantSettings(requests_per_minute=1)))
        first, second = (engine.run(count_request(engine.log, namespace)) for _ in range(2))
    assert first == 0 < second


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_worker_does_its_jobs(tls, namespace, topology):
    url = tls.urls[topology]
    queue = ["--queue-url", tls.urls["server"]] if topology == "cluster" else []
    with ClawVM(url, namespace) as vm, Worker(url, *queue), tls.nodes[topology].client() as client:
        vm.session("s", budget=BUDGET).assemble(report())
        catch_up(client)
        assert times_logged("notes_made", client, namespace) == 1


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize(
    ("changed", "says"),
    [(with_another_authority, "certificate verify failed"), (with_another_name, "Hostname mism")],
)
def test_a_server_that_cannot_prove_itself_is_refused(tls, topology, changed, says):
    url = changed(tls.urls[topology])
    with ClawVM(url, timeout=1) as vm, pytest.raises(StoreUnavailableError, match=says):
        vm.session("s").history()
    with pytest.raises(StoreUnavailableError, match=says):
        asyncio.run(history_by_the_async_client(url, "n", timeout=1))
    if topology != "cluster":
        with pytest.raises(redis.ConnectionError, match=says):
            connect_to_queue(Address.parse(url)).ping()


def test_the_service_and_a_worker_say_why_they_cannot_connect(tls):
    url = with_another_authority(tls.urls["server"])
    with Service(url) as service:
        assert service().get("/readyz").status_code == 503
        assert "certificate verify failed" in service().get("/v1/sessions").json()["detail"]
    with pytest.raises(AssertionError, match="certificate verify failed"), Worker(url):
        pass


def test_a_mistake_in_the_options_is_named(tls):
    url = tls.urls["server"]
    with pytest.raises(InvalidInputError, match=r"ssl_ca_certs .* does not exist"):
        ClawVM(url.replace("/ca.pem", "/missing.pem"))
    with pytest.raises(InvalidInputError, match="must start with rediss"):
        ClawVM(url.replace("rediss", "redis"))
