"""A mistake in the operator's settings is named before the service starts."""

import pytest

from clawvm import InvalidInputError
from clawvm.proxy.settings import ProxySettings


@pytest.mark.parametrize(
    ("variable", "value", "named"),
    [
        ("CLAWVM_UPSTREAMS", "{", "JSON"),
        ("CLAWVM_UPSTREAMS", '[{}, {"budjet": 1}]', r"\[1\].budjet"),
        ("CLAWVM_UPSTREAMS", '[{"provider": "other"}]', "provider"),
        ("CLAWVM_UPSTREAMS", '[{"budget": 0}]', "budget"),
        ("CLAWVM_UPSTREAMS", '[{"url": "127.0.0.1:8000"}]', "base URL"),
        ("CLAWVM_UPSTREAMS", '[{"url": "http://me:hunter2@127.0.0.1"}]', "password"),
        ("CLAWVM_UPSTREAM_TIMEOUT", "0", "seconds"),
        ("CLAWVM_UPSTREAM_TIMEOUT", "soon", "seconds"),
    ],
)
def test_a_bad_setting(monkeypatch, variable, value, named):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InvalidInputError, match=named) as caught:
        ProxySettings.from_environment(None, None)
    assert "hunter2" not in str(caught.value)


def test_a_budget_needs_an_upstream():
    with pytest.raises(InvalidInputError, match="--upstream"):
        ProxySettings.from_environment(None, 8_000)
