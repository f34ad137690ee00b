import dataclasses
import json
import re
from urllib.parse import quote

import pytest

from tests.support.histories import agent_history, assistant, call, tool, user, words
from tests.support.service import Service

JSON = {"Content-Type": "application/json"}
ODD = {"z": 2**200, "a": [1.0, -0.0, "lone \ud83d", None], "\udc80": {"b": 1, "a": True}}


def all_items(client, path, **params):
    items = []
    for _ in range(100):
        page = client.get(path, params=params).json()
        assert len(page["items"]) <= params["limit"]
        items += page["items"]
        if not page["next_cursor"]:
            return items
        params["cursor"] = page["next_cursor"]
    raise AssertionError("the listing does not end")


def test_a_turn_is_the_librarys_and_another_replica_sees_it(
    service, direct, name, redis_url, grants
):
    history, path = agent_history(12), f"/v1/sessions/{name}"
    body = {"messages": history, "tools": [tool()], "user": "u", "budget": 2_000}
    prompt = service("agent").post(f"{path}/turns", json=body).json()
    expected = dataclasses.asdict(direct.session(name, user="u").prompt_at(1))
    assert prompt == json.loads(json.dumps(expected))
    assert prompt["tokens"] <= 2_000
    with Service(redis_url, grants) as other:
        assert other("agent").post(f"{path}/turns", json=body).json() == prompt
        assert other("read").get(f"{path}/turns/1?user=u").json() == prompt
        assert all_items(other("read"), f"{path}/history", user="u", limit=7) == history


def test_messages_and_pages_come_back_exactly(service, name):
    agent, path = service("agent"), f"/v1/sessions/{name}"
    messages = [{"extra": ODD, "content": "half \ud83d \x00 退款", "role": "user"}]
    agent.post(f"{path}/turns", content=json.dumps({"messages": messages}), headers=JSON)
    agent.post(f"{path}/messages", content=json.dumps({"messages": messages}), headers=JSON)
    assert json.dumps(agent.get(f"{path}/history").json()["items"]) == json.dumps(messages * 2)
    for page, content in (("object", ODD), ("text", "half \ud83d")):
        agent.post(f"{path}/memory/{page}", content=json.dumps({"content": content}), headers=JSON)
        found = agent.get(f"{path}/memory/{page}").json()["content"]
        assert json.dumps(found) == json.dumps(content)


@pytest.mark.parametrize(
    "id",
    ["a/b", "/", "a%2Fb", "x/history", "..", "a b+?#&", "\n\x00", "退款", "😀" * 1_024],
    ids=len,
)
def test_an_id_may_hold_any_character(service, direct, id):
    escaped, admin = quote(id, safe="").replace(".", "%2E"), service("admin")
    admin.post(f"/v1/users/{escaped}/memory/{escaped}/append", json={"content": "Tea."})
    assert direct.user(id).get(id).content == "Tea."
    admin.post(f"/v1/sessions/{escaped}/turns?user={escaped}", json={"messages": [user("Hi.")]})
    assert direct.session(id, user=id).history() == [user("Hi.")]
    assert [s["id"] for s in admin.get(f"/v1/sessions?user={escaped}").json()["items"]] == [id]
    assert admin.delete(f"/v1/users/{escaped}").json() == {"erased": True}
    assert direct.user(id).get(id) is None


def test_versions_are_etags(service, name):
    agent, path = service("agent"), f"/v1/users/{name}/memory/p"
    assert agent.post(path, json={"content": "one"}).status_code == 201
    assert agent.post(path, json={"content": "again"}).status_code == 409
    first = {"If-Match": agent.get(path).headers["ETag"]}
    assert agent.put(path, json={"content": "two"}).status_code == 428
    assert agent.put(path, json={"content": "two"}, headers=first).headers["ETag"] == '"2"'
    stale = agent.put(path, json={"content": "three"}, headers=first)
    assert (stale.status_code, stale.headers["Content-Type"]) == (412, "application/problem+json")
    assert stale.json().items() >= {"code": "VERSION_CONFLICT", "content": "two"}.items()
    assert agent.post(f"{path}/append", json={"content": "x"}, headers=first).status_code == 422
    assert agent.post(f"{path}/archive", headers={"If-Match": stale.headers["ETag"]}).is_success
    assert agent.get(path).status_code == 404
    versions = all_items(agent, f"{path}/history", limit=2)
    assert [each["op"] for each in versions] == ["create", "replace", "archive"]


def test_an_idempotency_key_works_once_for_each_token(service, direct, name):
    def append(caller, content):
        path, key = f"/v1/users/{name}/memory/p/append", {"Idempotency-Key": "1"}
        return service(caller).post(path, json={"content": content}, headers=key).json()

    assert append("agent", "a") == append("agent", "a") == {"seq": 1, "versions": {"p": 1}}
    assert append("agent", "b")["code"] == "KEY_REUSED"
    append("colleague", "a")
    assert direct.user(name).get("p").content == "a\na"


def test_appended_messages_and_stages_take_a_key_too(service, name):
    agent, path, key = service("agent"), f"/v1/sessions/{name}", {"Idempotency-Key": "1"}
    stage = {"operations": [{"op": "append", "page": "p", "content": "once"}]}
    for _ in range(2):
        assert agent.post(
            f"{path}/messages", json={"messages": [user("Hi.")]}, headers=key
        ).is_success
        assert agent.post(f"{path}/stages", json=stage, headers=key).is_success
    assert agent.post(f"{path}/turns", json={}).json()["turn"] == 1
    assert agent.get(f"{path}/history").json()["items"] == [user("Hi.")]
    assert agent.get(f"{path}/memory/p").json()["content"] == "once"


def test_a_write_between_two_pages_of_a_listing_shifts_nothing(service, direct, name):
    for page in "bcde":
        direct.user(name).create(page, "x")
    path = f"/v1/users/{name}/memory"
    cursor = service("read").get(path, params={"limit": 2}).json()["next_cursor"]
    direct.user(name).create("a", "x")
    assert [p["id"] for p in all_items(service("read"), path, cursor=cursor, limit=1)] == ["d", "e"]
    assert service("read").get(path, params={"cursor": "nonsense"}).status_code == 422


def test_a_models_write_is_recalled(service, name):
    agent, path = service("agent"), f"/v1/sessions/{name}"
    reply = assistant(None, call("c", "memory_write", page="drink", content="Prefers oolong."))
    (answer,) = agent.post(f"{path}/tool-calls", json={"reply": reply}).json()["messages"]
    assert "saved" in answer["content"]
    found = agent.post(f"{path}/recall", json={"query": "oolong"}).json()
    (hit,) = found["hits"]
    assert (hit["page_id"], hit["scope"], hit["text"]) == ("drink", "session", "Prefers oolong.")


def test_floors_that_do_not_fit_are_named(service, name):
    body = {"messages": [user(words(2_000))], "budget": 1_000}
    problem = service("agent").post(f"/v1/sessions/{name}/turns", json=body).json()
    assert (problem["status"], problem["code"]) == (422, "BUDGET_EXCEEDED")
    assert problem["shortfall"] > 0
    assert "m1" in problem["pages"]


def test_the_docs_page_needs_nothing_from_outside(service):
    assert service("admin").get("/docs/oauth2-redirect").status_code == 404
    page = service().get("/docs").text
    assets = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert len(assets) >= 3
    assert "://" not in page
    assert all(service().get(asset).status_code == 200 for asset in assets)


def test_usage_is_learned_for_the_model_that_a_turn_names(service, name):
    agent, path = service("agent"), f"/v1/sessions/{name}"

    def tokens(model):
        body = {"messages": [user(words(2_000))], "model": model}
        return agent.post(f"{path}/turns", json=body).json()["tokens"]

    counted = tokens("dense")
    agent.post(f"{path}/usage", json={"usage": counted * 3 // 2}).raise_for_status()
    assert tokens("dense") > counted == tokens("other")
