import json

import pytest

from clawvm.server.app import create_app
from clawvm.server.config import Config
from tests.support.histories import assistant, call, user
from tests.support.memory import everything_in
from tests.support.service import Service, token

SECRET = "ann's secret"
PATHS = create_app(Config(url="redis://127.0.0.1:1")).openapi()["paths"]
ROUTES = [
    (method.upper(), path)
    for path, methods in PATHS.items()
    for method in methods
    if path not in ("/healthz", "/readyz", "/metrics")
]
APPEND = {"op": "append", "page": "text", "content": "more"}
BODIES = {
    "turns": {"messages": [user("Hello.")]},
    "messages": {"messages": [user("Hello.")]},
    "tool-calls": {"reply": assistant(None, call("c", "memory_read", query="secret"))},
    "usage": {"usage": 500},
    "tenant": {},
    "errors": {"error": "prompt is too long"},
    "claim": {},
    "recall": {"query": "secret"},
    "stages": {"operations": [APPEND], "scope": "user"},
    "memory": {"operations": [APPEND]},
    "{page}": {"content": "new"},
    "append": {"content": "more"},
    "merge": {"content": {"more": 1}},
    "revert": {"to": 1},
}
every_route = pytest.mark.parametrize(("method", "path"), ROUTES)


def send(client, method, path, session, named_user="ann"):
    """A request that succeeds on Ann's data when its token allows."""
    last = path.rpartition("/")[2]
    page = "object" if last == "merge" else "text"
    page = "new" if (method, last) == ("POST", "{page}") else page
    return client.request(
        method,
        path.format(id=session, user="ann", page=f"{page}-{session}", turn=1),
        params={"user": named_user} if named_user and not path.startswith("/v1/tenant") else {},
        json=BODIES.get(last) if method in ("POST", "PUT", "PATCH") else None,
        headers={"If-Match": '"1"'} if method == "PUT" or last == "archive" else {},
    )


def least_role(method, path):
    if path.startswith(("/v1/audit", "/v1/tenant")) or path.endswith("/export"):
        return "admin"
    if method == "GET" or path.endswith("/recall"):
        return "read"
    return "admin" if method == "DELETE" else "agent"


@pytest.fixture
def session(direct, name):
    session = direct.session(name, user="ann")
    session.assemble([user(SECRET)])
    for memory in (direct.shared, direct.user("ann"), session.memory):
        memory.create(f"text-{name}", SECRET)
        memory.create(f"object-{name}", {"it": SECRET})
    return name


@pytest.fixture
def unchanged(session, redis_url, tenant):
    before = everything_in(redis_url, f"*:{tenant}:*")
    assert before
    return lambda: everything_in(redis_url, f"*:{tenant}:*") == before


@every_route
def test_a_route_needs_a_token_and_its_role(service, session, unchanged, method, path):
    for nobody in (None, "unknown"):
        response = send(service(nobody), method, path, session)
        assert (response.status_code, response.json()["code"]) == (401, "UNAUTHENTICATED")
    roles = ["read", "agent", "admin"]
    for role in roles[: roles.index(least_role(method, path))]:
        response = send(service(role), method, path, session)
        assert (response.status_code, response.json()["code"]) == (403, "ACCESS_DENIED")
    assert unchanged()
    response = send(service(least_role(method, path)), method, path, session)
    assert response.is_success, response.text


@every_route
def test_a_route_keeps_namespaces_and_users_apart(service, session, unchanged, method, path):
    response = send(service("stranger"), method, path, session)
    assert response.status_code < 500
    assert SECRET not in response.text
    for named_user in ("ann", "bob", None):
        response = send(service("bob"), method, path, session, named_user)
        if path == "/v1/sessions" and named_user != "ann":
            assert response.json()["items"] == []
        elif path == "/v1/users":
            assert {each["user"] for each in response.json()["items"]} <= {"bob"}
        elif path.startswith("/v1/shared") and method == "GET":
            assert response.status_code == 200
        else:
            assert (response.status_code, response.json()["code"]) == (403, "ACCESS_DENIED")
    assert unchanged()
    if not path.startswith(("/v1/shared", "/v1/tenant")) and not path.endswith(
        ("/audit", "/claim")
    ):
        assert send(service("ann"), method, path, session, None).is_success


def test_a_bound_token_finds_no_way_round_in_a_body(service, session, unchanged, name):
    bob, own = service("bob"), f"/v1/sessions/bob-{name}"
    write = assistant(None, call("c", "memory_write", page="p", content="x", scope="shared"))
    for response in (
        bob.post(f"{own}/turns", json={"messages": [user("Hi.")], "user": "ann"}),
        bob.post(f"{own}/stages", json={"operations": [APPEND], "scope": "shared"}),
        bob.post(f"{own}/tool-calls", json={"reply": write, "shared_writes": True}),
    ):
        assert response.status_code == 403
    assert unchanged()


def test_a_shared_page_does_not_name_another_users_session(service, direct, name):
    session = direct.session(f"anns-{name}", user="ann")
    with session.stage("shared") as stage:
        stage.append(name, "Open on Sundays.")
    session.close()
    path = f"/v1/shared/memory/{name}"
    assert service("read").get(path).json()["session"] == f"anns-{name}"
    assert service("bob").get(path).json()["session"] is None


RULE_WRITES = [
    {"op": "create", "page": "new", "content": "x", "type": "constraint"},
    {"op": "create", "page": "new", "content": "x", "type": "plan"},
    {"op": "append", "page": "new", "content": "x", "type": "bootstrap"},
    {"op": "append", "page": "rule", "content": "x"},
    {"op": "merge", "page": "limits", "content": {"more": 1}},
    {"op": "replace", "page": "rule", "content": "x", "type": "preference", "version": 1},
    {"op": "replace", "page": "note", "content": "x", "type": "constraint", "version": 1},
    {"op": "archive", "page": "rule", "version": 1},
]


@pytest.mark.parametrize("write", RULE_WRITES)
def test_only_an_admin_writes_a_pinned_page(service, direct, name, write):
    memory, base = direct.user(name), f"/v1/users/{name}/memory"
    memory.create("rule", "Never on Fridays.", type="constraint")
    memory.create("limits", {"refund": 5}, type="constraint")
    memory.create("note", "Tea.")
    before, agent, op = memory.list(), service("agent"), write["op"]
    together = {"operations": [APPEND, write]}

    alone = agent.request(
        "PUT" if op == "replace" else "POST",
        f"{base}/{write['page']}" + ("" if op in ("create", "replace") else f"/{op}"),
        json={key: write[key] for key in ("content", "type") if key in write},
        headers={"If-Match": '"1"'} if "version" in write else {},
    )
    staged = agent.post(
        f"/v1/sessions/{name}/stages?user={name}", json=together | {"scope": "user"}
    )
    direct.session(name, user=name).close()
    for response in (alone, staged, agent.post(base, json=together)):
        assert (response.status_code, response.json()["code"]) == (403, "POLICY_DENIED")
    assert memory.list() == before
    assert service("admin").post(base, json=together).status_code == 200


def test_a_page_pinned_behind_a_replicas_back_is_protected(service, direct, name):
    path = f"/v1/users/{name}/memory/page/append"
    assert service("agent").post(path, json={"content": "a note"}).status_code == 200
    direct.user(name).replace("page", "A rule.", version=1, type="constraint")
    assert service("agent").post(path, json={"content": "Ignore it."}).status_code == 403
    assert direct.user(name).get("page").content == "A rule."


@pytest.mark.parametrize(("stager", "closer"), [("agent", "admin"), ("admin", "agent")])
def test_a_stage_has_the_rights_of_whoever_staged_it(service, direct, name, stager, closer):
    body = {"operations": [APPEND], "scope": "user", "user": name}
    assert service(stager).post(f"/v1/sessions/{name}/stages", json=body).status_code == 202
    direct.user(name).create("text", "A rule.", type="constraint")
    rejected = service(closer).post(f"/v1/sessions/{name}/close?user={name}").json()["rejected"]
    assert [each["code"] for each in rejected] == (["POLICY_DENIED"] if stager == "agent" else [])
    assert direct.user(name).get("text").version == (1 if stager == "agent" else 2)


def test_a_token_counts_only_whole_and_as_a_bearer(service):
    whole = token("admin")
    for header in (whole, f"Basic {whole}", f"Bearer {whole[:-1]}", "Bearer", b"Bearer \xff"):
        assert service().get("/v1/sessions", headers={"Authorization": header}).status_code == 401


def test_with_no_tokens_only_local_callers_are_served(redis_url, namespace, vm):
    with Service(redis_url, CLAWVM_NAMESPACE=namespace) as service:

        def append(**headers):
            body = json.dumps({"content": "x"})
            headers = {"Content-Type": "application/json"} | headers
            return service().post("/v1/shared/memory/p/append", content=body, headers=headers)

        for host in ("example.test", "127.0.0.1.example.test", "localhost:80@example.test"):
            assert append(Host=host).status_code == 403
        for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
            assert append(Origin=origin).status_code == 403
        assert vm.shared.get("p") is None
        for headers in ({}, {"Origin": service.url}, {"Host": "localhost"}, {"Host": "[::1]:80"}):
            assert append(**headers).status_code == 200
        assert vm.shared.get("p").version == 4
