from tests.support.fixtures.service import *  # noqa: F403
