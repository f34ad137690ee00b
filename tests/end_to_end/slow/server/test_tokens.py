"""Tokens have names, expire, and change while the service runs."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime

import pytest

from clawvm.core.actors import current_actor
from tests.support.access import actors_logged, status_of
from tests.support.histories import assistant, user
from tests.support.mcp import LIST_TOOLS
from tests.support.providers import Call, Endpoint, Reply
from tests.support.service import Service, grant, token
from tests.support.waiting import wait_until

APPEND = "/v1/shared/memory/page/append"


class Mount:
    """A folder that changes as Kubernetes changes a mounted Secret, by swapping a symlink."""

    def __init__(self, folder):
        self._folder, self.file = folder, folder / "tokens.json"
        self.file.symlink_to("..data/tokens.json")

    def write(self, content):
        (version := self._folder / uuid.uuid4().hex).mkdir()
        if content is not None:
            text = content if isinstance(content, str) else json.dumps(content)
            (version / "tokens.json").write_text(text)
        (self._folder / "..next").symlink_to(version.name)
        (self._folder / "..next").replace(self._folder / "..data")


@pytest.fixture
def mount(tmp_path):
    return Mount(tmp_path)


def becomes(service, name, status):
    wait_until(lambda: status_of(service, token(name)) == status, f"{name} gets {status}")


def test_a_rotation_keeps_idempotency_keys_and_tells_no_token(redis_url, namespace, vm, mount):
    old, new = (grant(each, namespace, "agent") | {"name": "bot"} for each in ("old", "new"))
    other = grant("other", namespace, "agent") | {"name": "other-bot"}
    mount.write([old, other])
    fixed = [grant("fixed", namespace, "agent")]
    with Service(redis_url, fixed, CLAWVM_TOKENS_FILE=str(mount.file)) as service:

        def append(name):
            once = {"Idempotency-Key": "k"}
            return service(name).post(APPEND, json={"content": "x"}, headers=once)

        assert append("old").is_success and append("new").status_code == 401
        mount.write([old, new, other])
        becomes(service, "new", 200)
        assert status_of(service, token("old")) == 200
        mount.write([new, other])
        becomes(service, "old", 401)
        assert append("new").is_success and vm.shared.get("page").version == 1
        assert append("other").is_success and append("fixed").is_success
        assert vm.shared.get("page").version == 3
        for name in ("old", "new"):
            missing = service("new").post(APPEND, json={"content": "x", token(name): 1})
            assert "***" in missing.text
            assert token(name) not in missing.text + service.log


def test_a_proxied_chat_goes_on_under_its_tokens_successor(redis_url, namespace):
    names = {"old": "bot", "new": "bot", "other": "other-bot"}
    grants = [grant(each, namespace, "agent") | {"name": name} for each, name in names.items()]
    with (
        Endpoint() as endpoint,
        Service(redis_url, grants, ["--upstream", f"{endpoint.url}/v1"], no_proxy="*") as service,
    ):

        def session_of(name, *messages):
            body, headers = {"model": "m", "messages": messages}, {"X-ClawVM-Token": token(name)}
            answer = service().post("/v1/chat/completions", json=body, headers=headers)
            return answer.headers["x-clawvm-session"]

        chat = [user("Hi."), assistant("Done."), user("Go on.")]
        first = session_of("old", chat[0])
        assert session_of("other", *chat) != first == session_of("new", *chat)


def test_a_bad_file_keeps_the_last_tokens_and_an_empty_list_revokes_all(redis_url, mount):
    good = [grant("a", "n", "admin")]
    mount.write(good)
    with Service(redis_url, CLAWVM_TOKENS_FILE=str(mount.file)) as service:
        for count, bad in enumerate(["", None, [grant("b", "n", "root")]], 1):
            mount.write(bad)
            wait_until(
                lambda count=count: (
                    service().get("/healthz") and service.log.count("stay in force") == count
                ),
                "it reports the file",
            )
            assert status_of(service, token("a")) == 200
            assert service().get("/v1/sessions").status_code == 401
        assert "[0].role" in service.log and token("b") not in service.log
        mount.write([])
        becomes(service, "a", 401)
        assert service().get("/v1/sessions").status_code == 401
        mount.write(good)
        becomes(service, "a", 200)


def test_a_service_that_starts_with_an_empty_list_is_closed(redis_url, mount):
    mount.write([])
    with Service(redis_url, CLAWVM_TOKENS_FILE=str(mount.file)) as service:
        assert service().get("/v1/sessions").status_code == 401
        mount.write([grant("a", "n", "admin")])
        becomes(service, "a", 200)
        assert service("a").post("/v1/mcp?user=ann", json=LIST_TOOLS).status_code == 403


def test_a_tokens_file_is_enough_to_listen_on_any_host(redis_url, mount):
    mount.write([])
    # This short form leads to loopback, but the service does not take it for that.
    command = [sys.executable, "-m", "clawvm", "serve", "--host", "127.1", "--port", "0"]
    variables = os.environ | {"CLAWVM_URL": redis_url, "CLAWVM_TOKENS_FILE": str(mount.file)}
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("running on" in line for line in process.stderr)
        finally:
            process.kill()


@pytest.mark.parametrize("how", ["revoked", "expired"])
def test_nothing_that_is_open_outlives_its_token(redis_url, namespace, vm, mount, how):
    entry = grant("a", namespace, "agent")
    mount.write([entry])
    write = {"name": "memory_write", "arguments": {"page": "p", "content": "x", "scope": "shared"}}
    body = json.dumps(LIST_TOOLS | {"method": "tools/call", "params": write}).encode()
    head = (
        "POST /v1/mcp?shared_writes=true HTTP/1.1\r\nHost: 127.0.0.1\r\nExpect: 100-continue\r\n"
        f"Authorization: Bearer {token('a')}\r\nContent-Type: application/json\r\n"
        f"Accept: application/json, text/event-stream\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    with (
        Service(redis_url, CLAWVM_TOKENS_FILE=str(mount.file)) as service,
        socket.create_connection(("127.0.0.1", service.port), timeout=60) as upload,
    ):
        # MCP has no stream to hold open, so only a message that is slow to arrive can last.
        assert service("a").get("/v1/mcp").status_code == 405
        upload.sendall(head.encode())
        assert b" 100 " in upload.recv(1_000)
        soon = datetime.fromtimestamp(time.time() + 1.5, UTC).isoformat()
        mount.write([] if how == "revoked" else [entry | {"expires": soon}])
        becomes(service, "a", 401)
        upload.sendall(body)
        assert b" 401 " in upload.recv(1_000)
        assert service("a").post("/v1/mcp", json=LIST_TOOLS).status_code == 401
    assert vm.shared.get("p") is None


def signing_plugin():
    """Refuses every write, and gives the actor as the reason."""
    return {"validators": [lambda write: f"signed by {current_actor.get()}"]}


def test_every_kind_of_request_runs_as_its_actor(redis_url, namespace):
    grants = [grant("a", namespace, "agent", "ann") | {"name": "bot"}, grant("b", "n", "read")]
    write = {"page": "p", "content": "x", "scope": "user"}

    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]

    def model(request):
        return "Done." if request.number else Reply(calls=[Call("memory_write", write)])

    plugin = {"CLAWVM_PLUGINS": f"{__name__}:signing_plugin", "no_proxy": "127.0.0.1"}
    with (
        Endpoint(model) as endpoint,
        Service(redis_url, grants, ["--upstream", f"{endpoint.url}/v1"], **plugin) as service,
    ):
        rest = service("a").post("/v1/users/ann/memory/p/append", json={"content": "x"})
        mcp = service("a").post(
            "/v1/mcp",
            json=LIST_TOOLS
            | {"method": "tools/call", "params": {"name": "memory_write", "arguments": write}},
            headers={"Accept": "application/json, text/event-stream"},
        )
        streamed = service().post(
            "/v1/chat/completions",
            json={"model": "gpt-4o", "messages": [user("Hi.")], "stream": True, "tools": tools},
            headers={"X-ClawVM-Token": token("a"), "X-ClawVM-Session": "s"},
        )
        assert "Done" in streamed.text
        for said in (rest.text, mcp.text, endpoint.requests[-1].raw.decode()):
            assert "signed by token:bot" in said
        assert status_of(service, token("b")) == 200
        *named, unnamed = actors_logged(service, 4)
    assert named == ["token:bot"] * 3
    with Service(redis_url, grants[::-1]) as service:
        assert status_of(service, token("b")) == 200
        assert actors_logged(service, 1) == [unnamed]
    assert unnamed.startswith("token:unnamed-")
