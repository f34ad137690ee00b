"""Whose proxied sessions find each other."""

import pytest

from tests.support.chats import STATUS_ERRORS, each_api, shown
from tests.support.providers import in_order

TOLD, ASKED = "My walrus is called Wallace.", "What is my walrus called?"


@pytest.fixture
def say(new_chat, endpoint):
    def say(text, remember="true", *, body=None, tools=True, **options):
        endpoint.model = in_order("Fine.")
        chat = new_chat(**options)
        if remember:
            chat.headers["X-ClawVM-Remember"] = remember
        if not tools:
            del chat.options["tools"]
        chat.say(text, extra_body=body)
        return shown(endpoint.requests[-1])

    return say


@each_api
@pytest.mark.parametrize("tools", [True, False])
def test_a_users_new_conversation_finds_their_last(say, name, tools):
    say(TOLD, user=name, session=f"{name}-1", tools=tools)
    assert "Wallace" in say(ASKED, user=name, tools=tools)


def test_another_user_group_or_tenant_finds_nothing(say, name):
    say(TOLD, "home", user=name)
    for remember in ("work", "true", "false", None):
        assert "Wallace" not in say(ASKED, remember, user=name)
    assert "Wallace" not in say(ASKED, "home", user=f"{name}-other")
    assert "Wallace" not in say(ASKED, "home", user=name, caller="stranger")
    assert "Wallace" in say(ASKED, "home", user=name)


def test_a_key_or_the_bodys_name_is_no_user(say):
    with pytest.raises(STATUS_ERRORS, match="X-ClawVM-Remember needs a user"):
        say(TOLD, body={"user": "ann"})


def test_people_who_share_a_users_token_are_kept_apart(say, name):
    say(TOLD, name, caller="ann", body={"user": "first"})
    for body in ({"user": "second"}, None):
        assert "Wallace" not in say(ASKED, name, caller="ann", body=body)
    assert "Wallace" in say(ASKED, name, caller="ann", body={"user": "first"})
