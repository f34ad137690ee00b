"""The operator's setting turns remembering on, but only for requests that have a user."""

from tests.support.chats import Chat, shown
from tests.support.providers import in_order
from tests.support.service import Service, grant


def test_callers_who_only_share_a_key_are_never_joined(redis_url, namespace, endpoint):
    flags = ("--upstream", f"{endpoint.url}/v1", "--remember")
    with Service(redis_url, [grant("agent", namespace, "agent")], flags) as service:

        def knows(text, user=None, **headers):
            endpoint.model = in_order("Fine.")
            Chat("openai", [service], user=user).say(text, extra_headers=headers)
            return "Wallace" in shown(endpoint.requests[-1])

        for user in ("ann", None):
            knows("My walrus is called Wallace.", user)
        ask = "What is my walrus called?"
        assert [knows(ask, user) for user in ("ann", "bob", None)] == [True, False, False]
        assert not knows(ask, "ann", **{"X-ClawVM-Remember": "false"})
