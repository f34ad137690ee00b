"""Facts about the proxy's own headers, from a request that depends on each."""

from unittest import mock
from uuid import uuid4

from fastapi.testclient import TestClient

from clawvm import ClawVM
from clawvm.engine.inspection import Inspector
from clawvm.proxy.settings import ProxySettings, Upstream
from clawvm.server.app import create_app
from clawvm.server.config import Config, Grant
from tests.support.providers import MODEL, Endpoint
from tests.support.service import grant, token


def of_headers(url):
    namespace = uuid4().hex
    headers = {"X-ClawVM-Token": token("a"), "X-ClawVM-Session": "s", "X-ClawVM-User": "ann"}
    body = {"model": MODEL, "messages": [{"role": "user", "content": "Hello."}]}
    with Endpoint() as endpoint, mock.patch.dict("os.environ", no_proxy="127.0.0.1"):
        config = Config(
            url=url,
            grants=(Grant(**grant("a", namespace, "agent")),),
            proxy=ProxySettings(upstreams=(Upstream(url=f"{endpoint.url}/v1"),)),
        )
        with TestClient(create_app(config)) as client:
            response = client.post("/v1/chat/completions", json=body, headers=headers)
    with ClawVM(url, namespace) as vm:
        sessions = Inspector(vm.engine).sessions()
    heeded = {
        "token": response.status_code == 200,
        "session": [each["session"] for each in sessions] == ["s"],
        "user": [each["user"] for each in sessions] == ["ann"],
    }
    yield from ((f"header x-clawvm-{name}", "is read") for name in heeded if heeded[name])
    answered = (name for name in response.headers if name.startswith("x-clawvm-"))
    yield from ((f"header {name}", "is in responses") for name in answered)
