from tests.support.fixtures.proxy import *  # noqa: F403
