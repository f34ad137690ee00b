from tests.support.archives import own_server, store  # noqa: F401
