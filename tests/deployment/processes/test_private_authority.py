import pytest
import trustme

from tests.support.deployment.local_release import LocalRelease
from tests.support.histories import user
from tests.support.redis_server import RedisServer, free_port
from tests.support.workers import catch_up


@pytest.mark.parametrize("query", ["", "?socket_keepalive=true"])
def test_every_process_trusts_the_authority_of_a_redis_whose_url_is_in_a_secret(tmp_path, query):
    authority, both, port = trustme.CA(), tmp_path / "server.pem", free_port()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    tls = ["--tls-port", port, "--tls-cert-file", both, "--tls-key-file", both]
    secrets = {
        "store": {"CLAWVM_URL": f"rediss://127.0.0.1:{port}{query}"},
        "trust": {"ca.crt": authority.cert_pem.bytes().decode()},
    }
    external = {"existingSecret": "store", "ca": {"existingSecret": "trust"}}
    values = {"externalRedis": external, "backup": {"enabled": True}}
    with (
        RedisServer(*tls, "--tls-auth-clients", "no") as server,
        server.client() as client,
        LocalRelease(tmp_path, values, secrets) as release,
    ):
        release.start_all()
        turn = {"messages": [user("Hello.")]}
        release.request("server-a", "POST", "/v1/sessions/s/turns", json=turn).raise_for_status()
        catch_up(client)
        assert "Backed up 1 scope" in release.run_job("backup")

        secrets["trust"]["ca.crt"] = trustme.CA().cert_pem.bytes().decode()
        with pytest.raises(AssertionError, match="certificate verify failed"):
            release.run_job("backup")
