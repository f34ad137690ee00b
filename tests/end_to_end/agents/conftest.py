import pytest

from tests.support.agents.desk import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
