"""What a replica does when it is told to stop, or its tokens change."""

import asyncio
import json
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import pytest

from tests.support.deployment.local_release import LocalRelease
from tests.support.providers import Endpoint
from tests.support.providers.script import Reply
from tests.support.waiting import wait_until

ANSWER = "The order left the warehouse on Monday."
# Longer than Kubernetes's default grace period, which a short drain would be made to fit.
LONG_SECONDS = 31


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@contextmanager
def stream_at_sigterm(folder, server):
    """Yields the release, the rest of the stream, and what lets the model go on."""
    go_on = threading.Event()

    async def hold():
        while not go_on.is_set():
            await asyncio.sleep(0.05)

    with Endpoint(lambda _: Reply(ANSWER, hold=hold, hold_after=2)) as model:
        values = {"server": server, "proxy": {"upstream": f"{model.url}/v1", "budget": 8_000}}
        with LocalRelease(folder, values) as release, httpx.Client(trust_env=False) as client:
            release.callback(go_on.set)
            release.start_redis()
            release.start_server("server-a")
            release.wait_for("server-a", lambda: release.passes("server-a", "readinessProbe"))
            port, token = release.ports["server-a"], release.agent_token()
            ask = [{"role": "user", "content": "Where is order 17?"}]
            with client.stream(
                "POST",
                f"http://127.0.0.1:{port}/v1/chat/completions",
                headers={"X-ClawVM-Token": token, "X-ClawVM-Session": "s"},
                json={"model": "m", "stream": True, "messages": ask},
                timeout=120,
            ) as response:
                lines = response.raise_for_status().iter_lines()
                assert next(lines).startswith("data:")
                release.running["server-a"].terminate()
                wait_until(lambda: refuses_connections(port), "it stops listening")
                yield release, lines, go_on.set


def test_a_long_stream_outlasts_sigterm_and_the_replica_then_ends(tmp_path):
    with stream_at_sigterm(tmp_path, {}) as (release, lines, go_on):
        time.sleep(LONG_SECONDS)
        go_on()
        *chunks, last = [line.removeprefix("data: ") for line in lines if line]
        choices = [choice for chunk in chunks for choice in json.loads(chunk)["choices"]]
        assert "".join(choice["delta"].get("content") or "" for choice in choices) == ANSWER
        assert last == "[DONE]"
        assert "Cancel" not in release.output("server-a")


def test_a_stream_that_outlasts_the_drain_is_cut_and_the_replica_ends(tmp_path):
    with stream_at_sigterm(tmp_path, {"drainSeconds": 1}) as (release, lines, _):
        with pytest.raises(httpx.RemoteProtocolError):
            list(lines)
        assert "graceful shutdown exceeded" in release.output("server-a")


def test_a_running_replica_follows_the_tokens_secret(tmp_path):
    def status(token):
        url = f"http://127.0.0.1:{release.ports['server-a']}/v1/shared/memory"
        return httpx.get(url, headers={"Authorization": f"Bearer {token}"}, trust_env=False)

    with LocalRelease(tmp_path, {}) as release:
        release.start_redis()
        release.start_all()
        old = release.agent_token()
        assert status(old).is_success

        role = {"namespace": "default", "role": "agent"}
        tokens = {"agent": None, "lapsed": role | {"expires": "2020-01-01"}}
        tokens["next"] = role | {"expires": "2999-01-01T00:00:00+01:00"}
        release.upgrade({"auth": {"tokens": tokens, "agentToken": "next"}})
        wait_until(lambda: status(release.agent_token()).is_success, "the new token is accepted")
        assert status(old).status_code == 401
        assert status(release.secret("clawvm-tokens")["lapsed"]).status_code == 401
