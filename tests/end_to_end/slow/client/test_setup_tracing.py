"""`setup_tracing`, each time in a new process, since a process can set its provider only once."""

import json

import pytest

from tests.support.collectors import AGENT, otlp_receiver, run_python

SET_UP = "from opentelemetry import trace; import clawvm; clawvm.setup_tracing('given')\n"
PROVIDER = "print(type(trace.get_tracer_provider()).__name__)"
ONE_SPAN = "trace.get_tracer('test').start_span('hello').end()\n"


@pytest.fixture
def receiver():
    with otlp_receiver() as receiver:
        yield receiver


def test_nothing_is_set_up_unasked():
    done = run_python("-c", SET_UP + PROVIDER, OTEL_SERVICE_NAME="named")
    assert done.stdout == "ProxyTracerProvider\n"


@pytest.mark.parametrize("off", [{"OTEL_TRACES_EXPORTER": "none"}, {"OTEL_SDK_DISABLED": "true"}])
def test_it_can_be_turned_off(receiver, off):
    done = run_python("-c", SET_UP + PROVIDER, **receiver.environment, **off)
    assert done.stdout == "ProxyTracerProvider\n"


def test_the_applications_provider_is_left_alone(receiver):
    own = "from opentelemetry import trace; trace.set_tracer_provider(trace.NoOpTracerProvider())\n"
    done = run_python("-c", own + SET_UP + PROVIDER, **receiver.environment)
    assert (done.stdout, done.stderr) == ("NoOpTracerProvider\n", "")


@pytest.mark.parametrize(("variable", "expected"), [("", "given"), ("named", "named")])
def test_the_last_spans_are_sent_at_exit_under_the_services_name(variable, expected):
    settings = {"OTEL_SERVICE_NAME": variable, "OTEL_BSP_SCHEDULE_DELAY": "3600000"}
    done = run_python("-c", SET_UP + ONE_SPAN, OTEL_TRACES_EXPORTER="console", **settings)
    assert json.loads(done.stdout)["resource"]["attributes"]["service.name"] == expected


def test_a_collector_that_never_answers_holds_up_no_turn_and_no_exit(redis_url):
    """An export may wait an hour here, so waiting for one would hang the test."""
    stuck = f"{SET_UP}{ONE_SPAN}import runpy; runpy.run_path({str(AGENT)!r}, run_name='__main__')"
    with otlp_receiver(silent=True) as receiver:
        patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600", "OTEL_BSP_EXPORT_TIMEOUT": "3600000"}
        done = run_python("-c", stuck, CLAWVM_URL=redis_url, **receiver.environment, **patient)
        assert receiver.called.wait(60)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(json.loads(done.stdout)["trace_ids"]) == 12


def test_a_missing_extra_gets_the_install_command(receiver):
    without = "import sys; sys.modules['opentelemetry.sdk'] = None\n"
    worker = "from clawvm_workers.cli import main; main()"
    done = run_python("-c", without + worker, **receiver.environment)
    assert done.returncode == 2
    assert 'pip install ".[otel]"' in done.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OTEL_TRACES_EXPORTER", "jaeger"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "carrier-pigeon"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "user:s3cret@127.0.0.1:{port}"),
    ],
)
def test_a_bad_setting_is_named(receiver, name, value):
    setting = {name: value.format(port=receiver.server_port)}
    done = run_python("-m", "clawvm_workers", **receiver.environment | setting)
    assert done.returncode == 2
    assert name in done.stderr
    assert "Traceback" not in done.stderr and "s3cret" not in done.stderr
