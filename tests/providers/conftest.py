import pytest

from tests.providers.agents import Agent
from tests.support.providers import Endpoint


@pytest.fixture
def endpoint(monkeypatch):
    """The providers on loopback. The SDKs find it through the environment, in any process."""
    with Endpoint() as endpoint:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", endpoint.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield endpoint


@pytest.fixture
def openai_client(endpoint):
    from openai import OpenAI

    with OpenAI(max_retries=0) as client:
        yield client


@pytest.fixture
def anthropic_client(endpoint):
    from anthropic import Anthropic

    with Anthropic(max_retries=0) as client:
        yield client


@pytest.fixture
def new_agent(request, vm):
    def new_agent(format, budget, **options):
        sdk = "anthropic" if format == "anthropic" else "openai"
        return Agent(vm, format, request.getfixturevalue(f"{sdk}_client"), budget, **options)

    return new_agent
