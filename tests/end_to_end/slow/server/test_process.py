import json
import os
import socket
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from clawvm.cli.serve import serve
from clawvm.core.errors import InvalidInputError
from tests.support.histories import agent_history, assistant, call, result, user
from tests.support.redis_server import RedisServer
from tests.support.service import Service, grant, token
from tests.support.waiting import wait_until

PASSWORD = "redis-password-1"
GRANTS = [grant("agent", "n", "agent")]
TRACE, PARENT = "ab" * 16, "cd" * 8


def metrics_of(service):
    families = text_string_to_metric_families(service().get("/metrics").text)
    return {" ".join([s.name, *s.labels.values()]): s.value for f in families for s in f.samples}


def leaky_plugin():
    def validator(write):
        if write.page == "crash":
            raise RuntimeError(os.environ["CLAWVM_URL"] + os.environ["CLAWVM_TOKENS"])

    return {"validators": [validator]}


def test_it_outlives_redis_and_tells_no_secret():
    with RedisServer(tcp=True, password=PASSWORD) as redis:
        redis.stop()
        url = f"redis://:{PASSWORD}@127.0.0.1:{redis.port}"
        with Service(url, GRANTS, CLAWVM_PLUGINS=f"{__name__}:leaky_plugin") as service:
            agent, said = service("agent"), []
            for _ in range(2):
                refused = [
                    agent.post("/v1/shared/memory/p/append", json={"content": "x"}),
                    agent.get("/v1/shared/memory/p"),
                    agent.post("/v1/sessions/s/recall", json={"query": "x"}),
                    service().get("/readyz"),
                ]
                for response in refused:
                    assert response.status_code == 503
                    assert response.json()["code"] == "STORE_UNAVAILABLE"
                said += refused
                assert service().get("/healthz").status_code == 200
                assert metrics_of(service)["clawvm_redis_up"] == 0

                redis.start()
                wait_until(lambda: service().get("/readyz").is_success, "it is ready")
                assert agent.post("/v1/shared/memory/p/append", json={"content": "x"}).is_success
                said.append(agent.get(f"/v1/shared/memory/{token('agent')}?t={token('agent')}"))
                said.append(agent.post("/v1/shared/memory/crash/append", json={"content": "x"}))
                assert (said[-1].status_code, said[-1].json()["code"]) == (500, "ERROR")
                redis.stop()
            everything = service.log + "".join(response.text for response in said)
    assert "RuntimeError" in everything
    assert PASSWORD not in everything
    assert token("agent") not in everything


def test_metrics_count_what_happened():
    with RedisServer("--maxmemory", "64mb") as redis, Service(redis.url, GRANTS) as service:
        assert metrics_of(service)["clawvm_outbox_age_seconds"] == 0
        agent, history, prompts = service("agent"), agent_history(30), []
        again = [
            assistant(None, call("c", path="src/file_0.py")),
            result("c", history[3]["content"]),
        ]
        for messages in (history, history + again):
            body = {"messages": messages, "budget": 2_000}
            prompts.append(agent.post("/v1/sessions/private/turns", json=body).json())
        for _ in range(2):
            agent.post("/v1/shared/memory/p", json={"content": "x"})
        wait_until(lambda: metrics_of(service).get("clawvm_redis_memory_max_bytes"), "a scrape")
        metrics = metrics_of(service)
    assert metrics["clawvm_turn_seconds_count"] == 2
    assert metrics["clawvm_turn_tokens_sum"] == sum(prompt["tokens"] for prompt in prompts)
    assert metrics["clawvm_faults_total duplicate_tool"] == 1
    assert metrics["clawvm_conflicts_total ALREADY_EXISTS"] == 1
    assert metrics["clawvm_outbox_age_seconds"] > 0
    assert 0 < metrics["clawvm_redis_memory_used_bytes"] < 2**26
    assert metrics["clawvm_redis_memory_max_bytes"] == 2**26
    assert "private" not in str(metrics)


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_a_request_in_flight_outlasts_sigterm_in_its_callers_trace(redis_url, vm, namespace):
    body = json.dumps({"messages": [user("Hello.")]}).encode()
    head = (
        "POST /v1/sessions/s/turns HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        f"traceparent: 00-{TRACE}-{PARENT}-01\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    with (
        Service(redis_url, CLAWVM_NAMESPACE=namespace, OTEL_TRACES_EXPORTER="console") as service,
        socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection,
        connection.makefile("rb") as answer,
    ):
        connection.sendall(head.encode())
        assert b" 100 " in answer.readline()
        service.process.terminate()
        wait_until(lambda: refuses_connections(service.port), "it stops listening")
        connection.sendall(body)
        assert b"HTTP/1.1 200 " in answer.read()
        assert service.process.wait(60) == 0
        log = service.log
    assert vm.session("s").history() == [user("Hello.")]

    records, decoder = [], json.JSONDecoder()
    while log := log.lstrip():
        record, end = decoder.raw_decode(log)
        records.append(record)
        log = log[end:]
    (line,) = [record for record in records if record.get("message") == "request"]
    assert (line["trace_id"], line["status"]) == (TRACE, 200)
    (request,) = [record for record in records if record.get("kind") == "SpanKind.SERVER"]
    (turn,) = [record for record in records if record.get("name") == "clawvm.turn"]
    assert request["name"] == "POST /v1/sessions/{id}/turns"
    assert request["parent_id"] == f"0x{PARENT}"
    assert turn["parent_id"] == request["context"]["span_id"]


@pytest.mark.parametrize(
    ("host", "tokens", "says"),
    [
        ("0.0.0.0", "", "loopback"),
        ("", "[]", "loopback"),
        ("127.0.0.1", token("a"), "Invalid JSON"),
        ("127.0.0.1", json.dumps([grant("a", "n", "root")]), r"\[0\].role"),
        ("127.0.0.1", json.dumps([grant("a", "n", "read") | {token("a"): 1}]), "Extra"),
        ("127.0.0.1", json.dumps([grant("a", "n", "read") | {"token": "short"}]), "16"),
        ("127.0.0.1", json.dumps([grant("a", "n", "read", "")]), "user"),
        ("127.0.0.1", json.dumps([grant("a", "n", "read")] * 2), "twice"),
    ],
)
def test_it_does_not_start_with_unsafe_settings(monkeypatch, host, tokens, says):
    monkeypatch.setenv("CLAWVM_TOKENS", tokens)
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it started"))
    with pytest.raises(InvalidInputError, match=says) as raised:
        serve(host, 0)
    assert token("a") not in str(raised.value)


def test_the_server_is_an_extra():
    program = """
import sys, clawvm, clawvm.cli
assert not {"clawvm.server", "fastapi", "uvicorn", "prometheus_client"} & set(sys.modules)
sys.modules["fastapi"] = None
clawvm.cli.main()
"""
    run = subprocess.run([sys.executable, "-c", program, "serve"], capture_output=True, text=True)
    assert run.returncode == 2, run.stderr
    assert "pip install 'clawvm[server]'" in " ".join(run.stderr.split())


def test_a_busy_port_is_named(redis_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [sys.executable, "-m", "clawvm", "serve", "--url", redis_url, "--port", port]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    said = " ".join(done.stderr.split())
    assert f"Cannot listen on port {port}" in said and "already in use" in said
    assert "Traceback" not in said
