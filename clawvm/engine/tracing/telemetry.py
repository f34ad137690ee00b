"""Setting up the OpenTelemetry SDK, for a process that has no provider of its own."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from opentelemetry import trace

from clawvm.core.errors import InvalidInputError
from clawvm.core.extras import install_command, needs_extra

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter

_EXIT_SECONDS = 1.0
_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_INSTALL = {
    "otlp_proto_http": install_command("otel"),
    "otlp_proto_grpc": "pip install opentelemetry-exporter-otlp-proto-grpc",
    "zipkin_json": "pip install opentelemetry-exporter-zipkin-json",
}


def setup_tracing(service_name: str | None = None) -> None:
    """Export spans as the standard `OTEL_*` variables say; they override `service_name`.

    It does nothing if the process has a provider, or if they name no endpoint and no exporter.
    """
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return
    if not (names := _exporter_names()):
        return
    with needs_extra("otel", "The tracing that OTEL_* asks for", InvalidInputError):
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

    try:
        resource = Resource.create()
        if service_name and str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": service_name}))
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for exporter in [_exporter(name) for name in names]:
            provider.add_span_processor(BatchSpanProcessor(exporter))
    except ValueError as error:
        raise InvalidInputError(f"An OTEL_* variable is not valid: {error}") from None
    trace.set_tracer_provider(provider)
    _briefly_at_exit(provider.shutdown)


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip()


def _otlp_setting(name: str) -> str:
    return _setting(f"EXPORTER_OTLP_TRACES_{name}") or _setting(f"EXPORTER_OTLP_{name}")


def _exporter_names() -> list[str]:
    """Name the exporters to use. The SDK's default, localhost, is not one unless asked for."""
    if _setting("SDK_DISABLED").lower() == "true":
        return []
    listed = _setting("TRACES_EXPORTER") or ("otlp" if _otlp_setting("ENDPOINT") else "")
    names = dict.fromkeys(name.strip().lower() for name in listed.split(","))
    return [name for name in names if name not in ("", "none")]


def _exporter(name: str) -> SpanExporter:
    if name == "otlp":
        protocol = _otlp_setting("PROTOCOL") or "http/protobuf"
        if protocol not in _OTLP_EXPORTERS:
            raise InvalidInputError(
                f"OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not {protocol!r}."
            )
        name = _OTLP_EXPORTERS[protocol]
    endpoint = _otlp_setting("ENDPOINT")
    if name == "otlp_proto_http" and endpoint and not endpoint.startswith(("http://", "https://")):
        # Not quoted, as it may hold a password.
        raise InvalidInputError("OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://.")
    installed = entry_points(group="opentelemetry_traces_exporter")
    if name in installed.names:
        exporter: SpanExporter = installed[name].load()()
        return exporter
    if name in _INSTALL:
        raise InvalidInputError(f"The {name} exporter is not installed. Run {_INSTALL[name]}.")
    known = ", ".join(sorted({"none", "otlp", *installed.names}))
    raise InvalidInputError(f"OTEL_TRACES_EXPORTER names {name!r}. Installed exporters: {known}.")


def _briefly_at_exit(shutdown: Callable[[], None]) -> None:
    """Flush spans at exit, for a short time only.

    The SDK's own exit handler sits out a dead collector's every timeout and retry.
    """
    exiting, finished = threading.Event(), threading.Event()

    def shut_down_when_exiting() -> None:
        exiting.wait()
        shutdown()
        finished.set()

    # Started ahead of time, because Python 3.12 starts no thread during an exit.
    def start() -> None:
        threading.Thread(target=shut_down_when_exiting, name="clawvm-traces", daemon=True).start()

    def wait() -> None:
        exiting.set()
        finished.wait(_EXIT_SECONDS)

    start()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=start)
    atexit.register(wait)
