"""The inspector's routes for search and savings."""

import pytest

from clawvm import ClawVM
from clawvm.server.inspector.scan import SCOPES_PER_STEP
from tests.support.histories import assistant, call, result, system, user
from tests.support.inspected import record
from tests.support.service import Service, grant


@pytest.fixture(scope="module")
def namespace(tenant):
    return f"{tenant}-searched"


@pytest.fixture(scope="module")
def get(redis_url, namespace):
    grants = [grant(name, namespace, "read", name) for name in ("ann", "bob")]
    grants += [grant("read", namespace, "read"), grant("other", f"{namespace}-other", "read")]
    with Service(redis_url, grants) as service:

        def get(route, token="read", status=200, **fields):
            response = service(token).get(f"/inspector/{route}", params=fields)
            assert response.status_code == status, response.text
            return response.json()

        yield get


@pytest.fixture
def vm(redis_url, namespace):
    with ClawVM(redis_url, namespace) as vm:
        yield vm


def hits(found):
    return [(group["id"], hit["page"]) for group in found["groups"] for hit in group["items"]]


@pytest.mark.parametrize(
    "phrase", ["newSyncLikeCmd", "synclike", " the  CAFÉ ", "cafe\u0301", "f(x) *.", 'say "hi"']
)
def test_a_phrase_or_a_part_of_a_word_is_found(get, vm, name, phrase):
    text = 'newSyncLikeCmd at the\ncafé: f(x) *. say "hi"'
    written = assistant(None, call("c1", "write_file", content=text))
    vm.session(name).append([user("Hi"), written, result("c1", text)])
    assert hits(get("search", q=phrase, session=name)) == [(name, "m2"), (name, "m3")]
    assert hits(get("search", q="f.x. ..", session=name)) == []


def test_a_hit_is_an_excerpt_and_the_system_text_is_searched(get, vm, name):
    long = f"{'a' * 500} Needle {'z' * 500}"
    vm.session(name, budget=4_000).assemble([system("A needle."), user(long)])
    first, second = get("search", q="needle", session=name)["groups"][0]["items"]
    assert (first["page"], first["before"], first["after"]) == ("system", "A ", ".")
    assert (second["before"][:2], second["match"], second["after"][-2:]) == ("…a", "Needle", "z…")
    assert len(second["before"] + second["after"]) < 200


def test_each_token_finds_only_what_it_may_see(get, vm, name):
    for owner in ("ann", "bob", None):
        vm.session(f"{owner}-{name}", user=owner).append([user(f"It is {name}.")])
    for memory in (vm.user("ann"), vm.user("bob"), vm.shared):
        memory.create(name, "Found by its name.")
    anns, shared = {(f"ann-{name}", "m1"), ("ann", name)}, {("", name)}
    assert len(hits(get("search", q=name))) == 6
    assert set(hits(get("search", q=name, user="ann"))) == anns
    assert set(hits(get("search", "ann", q=name))) == anns | shared
    assert set(hits(get("search", q=name, session=f"ann-{name}"))) == anns | shared
    assert hits(get("search", "other", q=name)) == []
    for key in (f"session:bob-{name}", "memory-user:bob"):
        assert hits(get("search", q=name, only=key))
        assert hits(get("search", "ann", q=name, only=key)) == []
    for route in ("search", "savings"):
        for session in (f"bob-{name}", f"None-{name}"):
            assert "is not yours" in get(route, "ann", 403, q=name, session=session)["detail"]
        get(route, "other", 404, q=name, session=f"bob-{name}")
    for route in ("search", "daily-savings"):
        get(route, "ann", 403, q=name, user="bob")


def test_erased_text_is_not_found_even_where_it_was_read_back(get, vm, name):
    session, secret = vm.session(name, user="ann", budget=4_000), f"secret-{name}"
    session.append([user(f"Keep {secret}."), assistant("Yes."), user("Go on.")])
    vm.user("ann").create("kept", f"Also {secret}.")
    for number, page in enumerate(("m1", "user:kept")):
        reply = assistant(None, call(f"r{number}", "memory_read", page=page))
        session.append([reply, *session.handle_tool_calls(reply)])
    assert str(session.history()).count(secret) == 3
    assert hits(get("search", q=secret)) == [("ann", "kept"), (name, "m1")]
    vm.user("ann").erase("kept")
    session.memory.erase("m1")
    assert hits(get("search", q=secret)) == []


def test_memory_is_found_in_each_version_and_short_form(get, vm, name):
    memory = vm.session(name).memory
    memory.create("plan", f"old-{name}", structured=f"short-{name}")
    memory.replace("plan", f"new-{name}", version=1)
    memory.append("plan", "and more")
    memory.archive("plan", version=3)
    memory.create("object", {"tip": f"merged-{name}"})
    memory.merge("object", {"tip": "None."}, version=1)
    for word, origin in [
        ("old", "archived memory, earlier version 1"),
        ("short", "archived memory, earlier version 1, short form"),
        ("merged", "memory, earlier version 1"),
    ]:
        (hit,) = get("search", q=f"{word}-{name}")["groups"][0]["items"]
        assert hit["origin"] == origin
    assert hits(get("search", q=name, session=name)) == [(name, "object"), (name, "plan")]
    (hit,) = get("search", q=f"new-{name} and more")["groups"][0]["items"]
    assert (hit["page"], hit["origin"], hit["memory"]) == ("plan", "archived memory", True)


def test_an_earlier_system_text_is_found_with_a_turn_that_sent_it(get, vm, name):
    for text in ("First.", f"old-{name}", "New."):
        vm.session(name, budget=4_000).assemble([system(text), user("Hi")])
    (hit,) = get("search", q=f"old-{name}")["groups"][0]["items"]
    assert (hit["page"], hit["origin"], hit["turn"]) == ("system", "system, earlier version 2", 2)
    assert (
        get("page", session=name, page="system", turn=2)["forms"]["full"]["text"] == f"old-{name}"
    )


def test_every_hit_of_a_session_can_be_reached(get, vm, name):
    vm.session(name).append([user(f"{name} {number}") for number in range(60)])
    (group,) = get("search", q=name)["groups"]
    assert (group["total"], len(group["items"])) == (60, 5)
    pages = [hits(get("search", q=name, only=group["key"], offset=at)) for at in (0, 50)]
    assert pages[0] + pages[1] == [(name, f"m{number}") for number in range(1, 61)]


def test_steps_miss_and_repeat_no_session_while_they_are_written_to(get, vm, name):
    ids = [f"{name}-{number:03}" for number in range(SCOPES_PER_STEP + 5)]
    for id in ids:
        vm.session(id, user=name, budget=4_000).assemble([user(f"It is {name}.")])
    found, start, steps = [], "", 0
    while start is not None:
        step = get("search", q=name, user=name, start=start)
        found, start, steps = found + hits(step), step["next"], steps + 1
        for id in (ids[0], ids[-1]):
            vm.session(id, user=name).append([assistant("More.")])
    assert (found, steps > 1) == ([(id, "m1") for id in ids], True)
    first = get("daily-savings", user=name)
    last = get("daily-savings", user=name, start=first["next"])
    assert (first["done"], last["next"]) == (SCOPES_PER_STEP, None)
    assert [row["session"] for row in first["rows"] + last["rows"]] == ids


def test_a_sessions_turns_and_its_days_add_up_to_what_was_sent(get, vm, name):
    prompts = record(vm, name, user="bob", turns=60)
    found = get("savings", "bob", session=name)
    assert [p["fitted"]["tokens"] for p in found["periods"]] == [p.tokens for p in prompts]
    assert found["sum"]["whole"]["tokens"] > 2 * found["sum"]["fitted"]["tokens"]
    for side in ("fitted", "whole"):
        rows = [row for row in get("daily-savings", "bob")["rows"] if row["session"] == name]
        assert sum(row[side]["tokens"] for row in rows) == found["sum"][side]["tokens"]
    assert name not in {row["session"] for row in get("daily-savings", "ann")["rows"]}


def test_an_unknown_price_is_left_open_until_the_reader_names_one(get, vm, name):
    record(vm, name, turns=2)

    def bill(price):
        return get("savings", session=name, price=price)["sum"]["fitted"]

    assert get("savings", session=name)["sum"]["unpriced"] == [""]
    for unusable in ("", "no-such-model", "-3", "NaN", "1e999"):
        assert bill(unusable)["dollars"] is None
    for price in ("3", " $3.00 ", "claude-sonnet-4-5"):
        assert bill(price)["dollars"] == pytest.approx(3 * bill("")["cost"] / 1e6, rel=0.001)


@pytest.mark.parametrize("phrase", ["", "  ", "x" * 201])
def test_a_blank_or_endless_phrase_is_refused(get, phrase):
    assert get("search", status=422, q=phrase)["code"] == "INVALID_INPUT"
