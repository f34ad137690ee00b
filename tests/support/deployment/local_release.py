"""The rendered chart's containers as local processes, with every address moved to loopback."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import redis
import yaml

from clawvm.store.embedded.server_binary import find_server_binary
from tests.support.deployment.chart import (
    EXAMPLE_AGENT,
    container_of,
    decoded,
    environment_of,
    render,
)
from tests.support.deployment.processes import Processes
from tests.support.deployment.tools import ROOT

_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


class LocalRelease(Processes):
    def __init__(self, folder, values):
        super().__init__(folder)
        self.objects = render(values)
        self.redis_port = self.port()
        self.ports = {"server-a": self.port(), "server-b": self.port()}
        self._http = self.enter_context(httpx.Client(trust_env=False, timeout=60))

    def secret(self, name):
        services = {"clawvm-redis": self.redis_port, "clawvm-server": self.ports["server-a"]}
        data = decoded(self.objects["Secret", name])
        for service, port in services.items():
            (rendered,) = self.objects["Service", service]["spec"]["ports"]
            address = f"{service}.default.svc:{rendered['port']}"
            data = {key: value.replace(address, f"127.0.0.1:{port}") for key, value in data.items()}
        assert not any(".svc" in value for value in data.values())
        return data

    def redis(self):
        return redis.Redis.from_url(self.secret("clawvm-agent")["CLAWVM_URL"])

    def request(self, server, method, path, **options):
        headers = {"Authorization": f"Bearer {self.secret('clawvm-http-agent')['CLAWVM_TOKEN']}"}
        url = f"http://127.0.0.1:{self.ports[server]}{path}"
        return self._http.request(method, url, headers=headers, **options)

    def passes(self, server, probe):
        path = self._container("Deployment", "server")[probe]["httpGet"]["path"]
        try:
            return self._http.get(f"http://127.0.0.1:{self.ports[server]}{path}").is_success
        except httpx.TransportError:
            return False

    def start_redis(self):
        local = {"bind": "127.0.0.1", "port": self.redis_port, "dir": f'"{self.folder}"'}
        rendered = self.objects["ConfigMap", "clawvm-redis"]["data"]["redis.conf"]
        settings = dict(line.split(" ", 1) for line in rendered.splitlines()) | local
        config = self.folder / "redis.conf"
        config.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        swaps = {"redis-server": str(find_server_binary()), "/etc/redis/redis.conf": str(config)}
        self._start("redis", self._container("StatefulSet", "redis"), swaps)
        self.wait_for("redis", lambda: "Ready to accept connections" in self.log("redis"))

    def start_server(self, name):
        container = self._container("Deployment", "server")
        port = str(container["ports"][0]["containerPort"])
        self._start(name, container, {"0.0.0.0": "127.0.0.1", port: str(self.ports[name])})

    def start_worker(self):
        self._start("worker", self._container("Deployment", "worker"), {})

    def start_agent(self, name, turns):
        container = container_of(yaml.safe_load(EXAMPLE_AGENT.read_text()))
        script = "examples/replica_agent.py"
        self._start(name, container, {f"/opt/clawvm/{script}": str(ROOT / script), "0": str(turns)})

    def start_helm_test(self):
        self._start("helm-test", self._container("Pod", "test"), {})

    def run_probe(self, kind, component, *options):
        program, *arguments = self._container(kind, component)["readinessProbe"]["exec"]["command"]
        return self.execute(kind, component, program, *options, *arguments)

    def execute(self, kind, component, *command):
        """The output of a command that succeeds, as from `kubectl exec`."""
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self._environment(self._container(kind, component), component),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _container(self, kind, component):
        return container_of(self.objects[kind, f"clawvm-{component}"])

    def _environment(self, container, name):
        image = {"PATH": _PATH, "CLAWVM_PRIVATE_SERVER": "off", "PYTHONUNBUFFERED": "1"}
        return image | environment_of(container, self.secret, name)

    def _start(self, name, container, swaps):
        environment = self._environment(container, name)
        words = container["command"] + container.get("args", [])
        assert set(swaps) <= set(words), "the command has changed, and may not stay on loopback"
        words = [re.sub(r"\$\((\w+)\)", lambda m: environment[m[1]], word) for word in words]
        self.start(name, [swaps.get(word, word) for word in words], environment)
