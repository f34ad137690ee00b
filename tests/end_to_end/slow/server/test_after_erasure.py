"""Every view and route works after every kind of erasure."""

import pytest

from tests.support.histories import assistant, system, user
from tests.support.inspected import call
from tests.support.memory import model_calls

GONE = "gone-4417"
SCOPES = ("session", "user", "shared")


def converse(vm, name):
    """Pages of each scope are read, changed and read again; then a repack quotes them."""
    session = vm.session(name, user=name, budget=3_000)
    memories = {"session": session.memory, "user": vm.user(name), "shared": vm.shared}
    for scope, memory in memories.items():
        memory.create(name, f"The {scope} locker code is {GONE}.")
    result = {"role": "tool", "tool_call_id": "c1", "content": "line of the file\n" * 300}
    session.append([system(), user("Hi"), call("c1", "read_file", path="a.txt"), result])
    session.assemble()
    reads = [{"page": f"{scope}:{name}"} for scope in SCOPES]
    for at, arguments in enumerate([*reads, {"query": "locker code"}, {"page": "m3"}]):
        session.append(model_calls(session, "memory_read", f"r{at}", **arguments))
    assert GONE in str(session.assemble().messages)
    memories["user"].replace(name, f"The new locker code is {GONE}.", version=1)
    session.append([assistant("Many words. " * 500), user("Go on")])
    session.compact()
    session.assemble()
    return session, memories


ERASURES = {
    "nothing": lambda vm, name, memories: None,
    "pages": lambda vm, name, memories: [memory.erase(name) for memory in memories.values()],
    "a call": lambda vm, name, memories: memories["session"].erase("m2"),
    "a result": lambda vm, name, memories: memories["session"].erase("m3"),
    "a read": lambda vm, name, memories: [memories["session"].erase(p) for p in ("m4", "m7")],
    "the session": lambda vm, name, memories: vm.erase_session(name),
    "the user": lambda vm, name, memories: vm.erase_user(name),
}


def walk(client, name, turns):
    """Yields the answer of each route that reads."""
    names = {"id": name, "user": name, "page": name, "turn": turns}
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        if "get" in methods and path.startswith("/v1/"):
            yield client.get(path.format(**names), params={"user": name})
    yield client.post(f"/v1/sessions/{name}/recall?user={name}", json={"query": "locker"})

    def view(route, **fields):
        return client.get(f"/inspector/{route}", params={"session": name} | fields)

    yield from (view("sessions"), view("first-view"))
    for scope in SCOPES:
        yield from (view("memory", scope=scope), view("versions", scope=scope, page=name))
    for turn in range(1, turns + 1):
        yield client.get(f"/v1/sessions/{name}/turns/{turn}", params={"user": name})
        yield from (view("overview", turn=turn), view("request", turn=turn))
        pages = {f"{scope}:{name}" for scope in SCOPES}
        for show in ("sent", "out", "changed"):
            yield (listed := view("pages", turn=turn, show=show))
            pages |= {row["page"] for row in listed.json().get("items", ())}
        yield from (view("page", turn=turn, page=page) for page in sorted(pages))


@pytest.mark.parametrize("erased", ERASURES)
def test_every_route_answers(service, direct, name, erased):
    _, memories = converse(direct, name)
    client = service("admin")
    try:
        assert client.get("/inspector/overview", params={"session": name}).is_success
        ERASURES[erased](direct, name, memories)
        answers = list(walk(client, name, 3))
        at = f"/v1/sessions/{name}"
        turn = {"user": name, "budget": 3_000, "messages": [user("Again")]}
        read = {"user": name, "reply": call("r9", "memory_read", page="m5")}
        answers += [
            client.post(f"{at}/tool-calls", json=read),
            client.post(f"{at}/turns", json=turn),
        ]
        answers += [client.post(f"{at}/{end}?user={name}") for end in ("compact", "reset", "close")]
    finally:
        direct.shared.erase(name)
    failed = [(str(a.url), a.status_code) for a in answers if a.status_code not in (200, 404, 422)]
    assert not failed
    assert any(GONE in answer.text for answer in answers) == (erased != "pages")
    assert GONE not in service.log
