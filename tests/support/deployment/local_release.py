"""The rendered chart's containers as local processes, with every address moved to loopback."""

import os
import re
import subprocess
import sys
import tempfile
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
    mounts_of,
    render,
)
from tests.support.deployment.processes import Processes
from tests.support.deployment.tools import ROOT
from tests.support.workers import catch_up

_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


class LocalRelease(Processes):
    """`secrets` are those that the values name. Each volume is a folder, named after its source."""

    def __init__(self, folder, values, secrets=None):
        super().__init__(folder)
        self.objects, self.own_secrets = render(values), secrets or {}
        self.redis_port = self.port()
        self.ports = {"server-a": self.port(), "server-b": self.port()}
        self._http = self.enter_context(httpx.Client(trust_env=False, timeout=60))

    def secret(self, name):
        if name in self.own_secrets:
            return self.own_secrets[name]
        services = {"clawvm-redis": self.redis_port, "clawvm-server": self.ports["server-a"]}
        data = decoded(self.objects["Secret", name])
        for service, port in services.items():
            if ("Service", service) not in self.objects:
                continue
            (rendered,) = self.objects["Service", service]["spec"]["ports"]
            address = f"{service}.default.svc:{rendered['port']}"
            data = {key: value.replace(address, f"127.0.0.1:{port}") for key, value in data.items()}
        assert not any(".svc" in value for value in data.values())
        return data

    def redis(self):
        return redis.Redis.from_url(self.secret("clawvm-agent")["CLAWVM_URL"])

    def agent_token(self):
        return self.secret("clawvm-http-agent")["CLAWVM_TOKEN"]

    def upgrade(self, values):
        """Render other values, and update what the running replicas have mounted."""
        self.objects = render(values)
        self.mount(self.objects["Deployment", "clawvm-server"])

    def wait_for_workers(self):
        with self.redis() as client:
            catch_up(client)

    def request(self, server, method, path, **options):
        headers = {"Authorization": f"Bearer {self.agent_token()}"}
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
        self._start("redis", self.objects["StatefulSet", "clawvm-redis"], swaps)
        self.wait_for("redis", lambda: "Ready to accept connections" in self.log("redis"))

    def start_server(self, name):
        workload = self.objects["Deployment", "clawvm-server"]
        port = str(container_of(workload)["ports"][0]["containerPort"])
        self._start(name, workload, {"0.0.0.0": "127.0.0.1", port: str(self.ports[name])})

    def start_worker(self):
        self._start("worker", self.objects["Deployment", "clawvm-worker"], {})

    def start_all(self):
        """Start one replica and a worker, and wait for both."""
        self.start_server("server-a")
        self.start_worker()
        self.wait_for("worker", lambda: "Ready." in self.log("worker"))
        self.wait_for("server-a", lambda: self.passes("server-a", "readinessProbe"))

    def run_job(self, name):
        self._start(name, self.objects["CronJob", f"clawvm-{name}"], {})
        return self.output(name)

    def start_agent(self, name, turns):
        workload = yaml.safe_load(EXAMPLE_AGENT.read_text())
        script = "examples/replica_agent.py"
        self._start(name, workload, {f"/opt/clawvm/{script}": str(ROOT / script), "0": str(turns)})

    def start_helm_test(self):
        self._start("helm-test", self.objects["Pod", "clawvm-test"], {})

    def run_probe(self, kind, component, *options):
        program, *arguments = self._container(kind, component)["readinessProbe"]["exec"]["command"]
        return self.execute(kind, component, program, *options, *arguments)

    def execute(self, kind, component, *command):
        """The output of a command that succeeds, as from `kubectl exec`."""
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self._environment(self.objects[kind, f"clawvm-{component}"], component),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _container(self, kind, component):
        return container_of(self.objects[kind, f"clawvm-{component}"])

    def mount(self, workload):
        """Bring its volumes up to date, as a kubelet does. Return their folders by mount path."""
        folders = {}
        for path, volume in mounts_of(workload).items():
            if claim := volume.get("persistentVolumeClaim"):
                folders[path] = self.folder / claim["claimName"]
                folders[path].mkdir(exist_ok=True)
            elif secret := volume.get("secret"):
                folders[path] = self.folder / secret["secretName"]
                data = self.secret(secret["secretName"])
                _project(folders[path], {i["path"]: data[i["key"]] for i in secret["items"]})
        return folders

    def _environment(self, workload, name):
        image = {"PATH": _PATH, "CLAWVM_PRIVATE_SERVER": "off", "PYTHONUNBUFFERED": "1"}
        given = environment_of(container_of(workload), self.secret, name)
        folders = self.mount(workload)
        return image | {key: _moved(value, folders) for key, value in given.items()}

    def _start(self, name, workload, swaps):
        container, folders = container_of(workload), self.mount(workload)
        environment = self._environment(workload, name)
        words = container["command"] + container.get("args", [])
        assert set(swaps) <= set(words), "the command has changed, and may not stay on loopback"
        words = [re.sub(r"\$\((\w+)\)", lambda m: environment[m[1]], word) for word in words]
        self.start(name, [_moved(swaps.get(word, word), folders) for word in words], environment)


def _moved(text, folders):
    for path, folder in folders.items():
        text = text.replace(path, str(folder))
    assert not re.search("/(etc|var/lib)/clawvm", text), f"nothing is mounted for {text}"
    return text


def _project(folder, files):
    """Write a Secret's files as a kubelet does: behind a link that is swapped in one step."""
    folder.mkdir(exist_ok=True)
    version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    for name, text in files.items():
        (version / name).write_text(text)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").replace(folder / "..data")
