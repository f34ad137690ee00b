"""Erasing a page reaches the calls that the proxy ran without its client seeing them."""

import pytest

from tests.support.chats import each_api, results_in
from tests.support.providers import Call, Reply, in_order
from tests.with_redis.proxy.test_sessions import everything_in


@each_api
@pytest.mark.parametrize("mixed", [False, True], ids=["alone", "mixed"])
def test_a_hidden_write_loses_its_text_and_stays_in_the_conversation(
    new_chat, endpoint, store, replicas, name, mixed
):
    secret = f"Lives at {name[::-1]} Street."
    write = Call("memory_write", {"page": "address", "content": secret}, "w1")
    own = [Call("read_file", {"path": "a"})] if mixed else []
    endpoint.model = in_order(Reply(calls=[write, *own]), "Saved.")
    chat = new_chat(session=name, user=name)
    chat.say()
    (chat.answer() if mixed else chat.add("Go on.")).send()
    assert secret.encode() in everything_in(store)

    replicas[0]("admin").delete(f"/v1/users/{name}/memory/address").raise_for_status()
    for _ in replicas:
        chat.say("Where?")
        assert secret not in endpoint.requests[-1].raw.decode()
        assert "saved" in results_in(endpoint.requests[-1])["w1"]
    assert secret.encode() not in everything_in(store)
