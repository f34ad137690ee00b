import gc
import os
import uuid

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.support.paths import ROOT
from tests.support.redis_server import RedisServer

# Shrinking a failing session can take minutes. To get it: --hypothesis-profile=default.
settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("repeatable")


def pytest_collection_finish():
    """Spare the garbage collector from walking every imported SDK again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path_factory):
    """Keep tests away from the developer's own settings and data."""
    for name in list(os.environ):
        if name.startswith(("CLAWVM_", "OTEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CLAWVM_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def redis_url():
    """One server per pytest-xdist worker. Tests that stop or configure one start their own."""
    with RedisServer() as server:
        yield server.url


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def vm(redis_url, namespace):
    from clawvm import ClawVM

    vm = ClawVM(redis_url, namespace=namespace)
    yield vm
    vm.close()


@pytest.fixture(scope="session")
def corpus():
    folder = ROOT.parent / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip("no transcript corpus at ../shared/corpus")
    return folder


@pytest.fixture
def exporter():
    """The spans that this process finishes during the test."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    # A process can set its provider only once.
    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        trace.set_tracer_provider(TracerProvider())
    exporter = InMemorySpanExporter()
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))
    yield exporter
    exporter.shutdown()
