import agents
import pytest

from tests.support.fixtures.providers import endpoint  # noqa: F401
from tests.support.frameworks.ledgers import BUDGET, ledger_reader


class _Spans(agents.TracingProcessor):
    def __init__(self):
        self.ended = []

    def on_span_end(self, span):
        self.ended.append(span)

    def _ignore(self, *_):
        pass

    on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = _ignore


@pytest.fixture(autouse=True)
def sdk_spans():
    """Takes the place of the SDK's own processor, which sends traces to its vendor."""
    processor = _Spans()
    agents.set_trace_processors([processor])
    return processor.ended


@pytest.fixture(autouse=True)
def local_openai(endpoint):  # noqa: F811
    """No test can reach another host, whichever model it forgets to name."""
    endpoint.limit = BUDGET


@pytest.fixture
def runner(vm):
    from clawvm.integrations.openai_agents import ClawVMRunner

    return ClawVMRunner(vm, budget=BUDGET)


@pytest.fixture
def reader():
    return ledger_reader()
