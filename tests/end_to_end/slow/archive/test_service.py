"""Archived sessions behind the proxy and the service."""

import pytest

from tests.support.chats import BUDGET, Chat, shown
from tests.support.providers import Endpoint, in_order
from tests.support.service import Service, grant


@pytest.mark.parametrize("name", ["named", None])
def test_a_proxied_chat_goes_on_in_its_archived_session(store, name, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    grants, archive = [grant("agent", "default", "agent")], store.folder.as_uri()
    with Endpoint() as endpoint:
        flags = ("--upstream", f"{endpoint.url}/v1", "--budget", BUDGET)
        with Service(store.url, grants, flags, CLAWVM_ARCHIVE_URL=archive) as service:
            chat = Chat("openai", [service], False, key="sk-1", session=name)
            for text in ("My walrus is called Wallace.", "He is old.", "What is he called?"):
                endpoint.model = in_order("Fine.")
                chat.say(text)
                store.archive()
        assert "Wallace" in shown(endpoint.requests[-1])
    (session,) = store.clawvm.json("sessions")
    assert (session["turns"], session["archived"]) == (3, True)
