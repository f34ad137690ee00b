import pytest

from tests.support.agents.desk import Desk
from tests.support.agents.reader import Reader
from tests.support.providers import Endpoint


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def provider(desk):
    """The providers' APIs, with a model that reads the project's files."""
    with Endpoint(Reader(desk.project)) as endpoint:
        yield endpoint
