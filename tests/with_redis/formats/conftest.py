from tests.support.fixtures.providers import *  # noqa: F403
