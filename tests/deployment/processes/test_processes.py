import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import redis
import yaml

from tests.support.deployment.local_release import LocalRelease
from tests.support.deployment.tools import ROOT
from tests.support.mcp import LIST_TOOLS
from tests.support.waiting import wait_until

SERVERS = ("server-a", "server-b")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with LocalRelease(tmp_path_factory.mktemp("release"), {"retention": "30d"}) as release:
        release.start_redis()
        for server in SERVERS:
            release.start_server(server)
        release.start_worker()
        release.wait_for("worker", lambda: "Ready." in release.log("worker"))
        yield release


@pytest.fixture
def release(started):
    """Restarts what a test before has killed, as Kubernetes would."""
    if started.running["redis"].poll() is not None:
        started.start_redis()
    for server in SERVERS:
        if started.running[server].poll() is not None:
            started.start_server(server)
        started.wait_for(server, lambda s=server: started.passes(s, "readinessProbe"))
    return started


def append(release, server, user, line):
    path = f"/v1/users/{user}/memory/notes/append"
    release.request(server, "POST", path, json={"content": line}).raise_for_status()


def notes(release, server, user):
    page = release.request(server, "GET", f"/v1/users/{user}/memory/notes").raise_for_status()
    return page.json()["content"].splitlines()


def test_redis_needs_its_password_and_keeps_everything(release):
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(f"redis://127.0.0.1:{release.redis_port}").ping()
    with release.redis() as client:
        config = client.config_get("appendonly", "maxmemory", "maxmemory-policy")
    assert (config["appendonly"], config["maxmemory-policy"]) == ("yes", "noeviction")
    assert 0 < int(config["maxmemory"]) < 2**31


def test_the_workers_probe_and_the_helm_test_pass(release):
    release.start_helm_test()
    assert "no pages" in release.run_probe("Deployment", "worker")
    assert "eviction" in release.execute("Deployment", "worker", "clawvm", "doctor")
    assert "checks tokens" in release.output("helm-test")


@pytest.mark.skipif(not shutil.which("redis-cli"), reason="needs redis-cli")
def test_the_probe_of_redis_passes(release):
    assert release.run_probe("StatefulSet", "redis", "-p", str(release.redis_port)) == "PONG\n"


def test_mcp_is_served_within_the_paths_of_the_default_ingress(release):
    values = yaml.safe_load((ROOT / "helm" / "clawvm" / "values.yaml").read_text())
    (prefix,) = values["ingress"]["paths"]
    answer = release.request("server-a", "POST", f"{prefix}/mcp", json=LIST_TOOLS)
    assert "memory_list" in answer.raise_for_status().text


def test_a_session_and_a_write_through_one_replica_are_seen_everywhere(release):
    ask = {"role": "user", "content": "Where is order 17?"}
    turn = {"messages": [ask], "user": "example"}
    release.request("server-a", "POST", "/v1/sessions/s/turns", json=turn).raise_for_status()
    append(release, "server-a", "example", "Prefers tea.")

    history = release.request("server-b", "GET", "/v1/sessions/s/history?user=example")
    assert ask["content"] in history.raise_for_status().text
    turn["messages"] += [{"role": "assistant", "content": "Shipped."}, ask]
    prompt = release.request("server-b", "POST", "/v1/sessions/s/turns", json=turn).json()
    assert prompt["turn"] == 2 and "Prefers tea." in json.dumps(prompt["messages"])

    for agent in ("alice", "bob"):
        release.start_agent(agent, turns=12)
    for agent in ("alice", "bob"):
        report = json.loads(release.output(agent).splitlines()[-1])
        assert "Prefers tea." in report["memory"]["notes"]
        assert f"{agent} took a ticket." in notes(release, "server-b", "example")
        path = f"/v1/sessions/{report['session']}/history?user=example"
        assert "Where are my orders?" in release.request("server-b", "GET", path).text
    release.wait_for_workers()


def test_killing_a_replica_mid_traffic_loses_no_acknowledged_write(release):
    acknowledged, cut_off, stop = {server: [] for server in SERVERS}, [], threading.Event()

    def write(writer, server):
        for number in range(20_000):
            if stop.is_set():
                return
            line = f"{writer}-{number}"
            try:
                append(release, server, "busy", line)
            except httpx.TransportError:
                assert server == "server-a"
                cut_off.append(line)
                server = "server-b"
            else:
                acknowledged[server].append(line)

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, *each) for each in enumerate(SERVERS * 2)]
        try:
            wait_until(lambda: min(map(len, acknowledged.values())) >= 50, "both take writes")
            release.kill("server-a")
            enough = len(acknowledged["server-b"]) + 50
            wait_until(
                lambda: len(cut_off) == 2 and len(acknowledged["server-b"]) >= enough,
                "the other replica has taken over",
            )
        finally:
            stop.set()
            for writer in writers:
                writer.result()

    stored = notes(release, "server-b", "busy")
    expected = acknowledged["server-a"] + acknowledged["server-b"]
    assert sorted(line for line in stored if line not in cut_off) == sorted(expected)


def test_while_redis_restarts_the_service_is_alive_but_not_ready_and_then_recovers(release):
    append(release, "server-b", "patient", "Before.")
    release.running["redis"].terminate()
    release.output("redis")
    assert not release.passes("server-b", "readinessProbe")
    assert release.passes("server-b", "livenessProbe")

    release.start_redis()
    release.wait_for("server-b", lambda: release.passes("server-b", "readinessProbe"))
    append(release, "server-b", "patient", "After.")
    assert notes(release, "server-b", "patient") == ["Before.", "After."]
    assert release.running["worker"].poll() is None


def test_an_export_restores_into_a_new_release(release, tmp_path):
    append(release, "server-a", "careful", "Backed up.")
    exported = release.execute("Deployment", "worker", "clawvm", "export")
    (tmp_path / "backup.jsonl").write_text(exported)
    with LocalRelease(tmp_path, {}) as new:
        new.start_redis()
        new.execute("Deployment", "worker", "clawvm", "import", "backup.jsonl")
        new.execute("Deployment", "worker", "clawvm", "verify")
        read = ("clawvm", "memory", "read", "notes", "--user", "careful")
        assert "Backed up." in new.execute("Deployment", "worker", *read)
