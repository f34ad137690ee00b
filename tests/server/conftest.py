import uuid

import pytest

from clawvm import ClawVM
from tests.support.service import Service, grant


@pytest.fixture(scope="package")
def tenant():
    return f"served-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="package")
def grants(tenant):
    return [
        grant("admin", tenant, "admin"),
        grant("agent", tenant, "agent"),
        grant("colleague", tenant, "agent"),
        grant("read", tenant, "read"),
        grant("ann", tenant, "admin", "ann"),
        grant("bob", tenant, "admin", "bob"),
        grant("stranger", f"{tenant}-other", "admin"),
    ]


@pytest.fixture(scope="package")
def service(redis_url, grants):
    with Service(redis_url, grants) as service:
        yield service


@pytest.fixture
def direct(redis_url, tenant):
    """The service's namespace, straight from Redis."""
    with ClawVM(redis_url, tenant) as vm:
        yield vm


@pytest.fixture
def name():
    return uuid.uuid4().hex[:12]
