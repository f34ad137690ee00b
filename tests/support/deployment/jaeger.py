"""A real Jaeger with every listener on loopback. This build takes Zipkin's format, not OTLP."""

import json
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from tests.support.deployment.tools import program
from tests.support.waiting import wait_until

_LISTENERS = {
    "admin.http.host-port": socket.SOCK_STREAM,
    "collector.grpc-server.host-port": socket.SOCK_STREAM,
    "collector.http-server.host-port": socket.SOCK_STREAM,
    "collector.zipkin.host-port": socket.SOCK_STREAM,
    "http-server.host-port": socket.SOCK_STREAM,
    "query.grpc-server.host-port": socket.SOCK_STREAM,
    "query.http-server.host-port": socket.SOCK_STREAM,
    "processor.jaeger-binary.server-host-port": socket.SOCK_DGRAM,
    "processor.jaeger-compact.server-host-port": socket.SOCK_DGRAM,
    "processor.zipkin-compact.server-host-port": socket.SOCK_DGRAM,
}


def _free_addresses():
    """Held all at once, so that no two are the same."""
    addresses = {}
    with ExitStack() as held:
        for flag, kind in _LISTENERS.items():
            probe = held.enter_context(socket.socket(type=kind))
            probe.bind(("127.0.0.1", 0))
            addresses[flag] = f"127.0.0.1:{probe.getsockname()[1]}"
    return addresses


class Jaeger:
    def __enter__(self):
        addresses = _free_addresses()
        self.url = f"http://{addresses['query.http-server.host-port']}"
        self._admin = f"http://{addresses['admin.http.host-port']}"
        zipkin = f"http://{addresses['collector.zipkin.host-port']}/api/v2/spans"
        self.environment = {
            "OTEL_TRACES_EXPORTER": "zipkin_json",
            "OTEL_EXPORTER_ZIPKIN_ENDPOINT": zipkin,
            "OTEL_BSP_SCHEDULE_DELAY": "20",
            "no_proxy": "127.0.0.1",
        }
        addresses["reporter.grpc.host-port"] = addresses["collector.grpc-server.host-port"]
        self._log = tempfile.NamedTemporaryFile(prefix="clawvm-jaeger-")
        self._process = subprocess.Popen(
            [program("jaeger-all-in-one"), *(f"--{k}={v}" for k, v in addresses.items())],
            env={"JAEGER_DISABLED": "true"},  # Or it sends spans of its own to a default port.
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
        )
        try:
            wait_until(self._ready, "Jaeger is ready")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._log.close()

    def spans(self, trace_id):
        """Each with its service's name, and its tags as a dict."""
        found = _get(f"{self.url}/api/traces/{trace_id}")
        return [
            span
            | {"service": trace["processes"][span["processID"]]["serviceName"]}
            | {"tags": {tag["key"]: tag["value"] for tag in span["tags"]}}
            for trace in (found["data"] if found else [])
            for span in trace["spans"]
        ]

    def _ready(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"Jaeger ended:\n{Path(self._log.name).read_text()}")
        return _get(self._admin) and _get(f"{self.url}/api/services")


def _get(url):
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=10) as response:
            return json.load(response)
    except OSError:
        return None
