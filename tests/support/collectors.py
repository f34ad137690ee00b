"""Loopback stand-ins for a trace collector, and the example agent that reports to one."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.loopback import Loopback

AGENT = Path(__file__).parents[2] / "examples" / "replica_agent.py"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        receiver.called.set()
        if receiver.silent:
            receiver.closing.wait()
            return
        if self.path == "/v1/traces":
            receiver.exports.append(ExportTraceServiceRequest.FromString(body))
        self.send_response(200 if self.path == "/v1/traces" else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class _Receiver(Loopback):
    def __init__(self, silent):
        super().__init__(_Handler)
        self.silent, self.exports = silent, []
        self.called, self.closing = threading.Event(), threading.Event()
        self.environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "20",
            "no_proxy": "127.0.0.1",
        }

    def spans(self, name, service=None):
        return [
            span
            for export in list(self.exports)
            for group in export.resource_spans
            if service in (None, attributes(group.resource)["service.name"])
            for scope in group.scope_spans
            for span in scope.spans
            if span.name == name
        ]


@contextmanager
def otlp_receiver(silent=False):
    """Decodes OTLP over HTTP. A silent one reads each request and never answers."""
    with _Receiver(silent) as receiver:
        try:
            yield receiver
        finally:
            receiver.closing.set()


def attributes(decoded):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in decoded.attributes}


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )


def run_agent(url, name, **environment):
    done = run_python(AGENT, "--name", name, CLAWVM_URL=url, **environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
