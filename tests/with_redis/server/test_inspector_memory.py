"""The inspector's routes that read and change memory."""

import pytest

from clawvm.server.inspector.windows import MOST_CHARS
from tests.support.histories import user
from tests.support.mcp import LIST_TOOLS
from tests.support.memory import everything_in

WRITES = {
    "save": {"version": 1, "text": "New."},
    "revert": {"version": 1, "to": 1},
    "archive": {"version": 1},
    "erase": {},
}


@pytest.fixture
def memory(direct, name):
    return direct.user(name)


@pytest.fixture
def get(service, name):
    def get(route, token="read", status=200, **fields):
        fields = {"scope": "user", "user": name, "page": "p"} | fields
        response = service(token).get(f"/inspector/{route}", params=fields)
        assert response.status_code == status, response.text
        return response.json()

    return get


@pytest.fixture
def post(service, name):
    def post(action, body, token="admin", status=200, **fields):
        fields = {"scope": "user", "user": name, "page": "p"} | fields
        response = service(token).post(f"/inspector/memory/{action}", params=fields, json=body)
        assert response.status_code == status, response.text
        return response.json()

    return post


def test_a_page_is_made_edited_reverted_archived_and_erased_with_an_audit(
    service, post, get, memory, name
):
    post("save", {"version": None, "text": "One.", "type": "constraint", "structured": "1"})
    post("save", {"version": 1, "text": "Two."})
    post("revert", {"version": 2, "to": 1})
    page = memory.get("p")
    assert (page.content, page.structured, page.pin, page.version) == ("One.", "1", "hard", 3)
    post("archive", {"version": 3})
    assert memory.get("p") is None
    assert get("versions")["about"]["last_text"] == 3
    actors = [get("versions", token)["items"][0]["actor"] for token in ("read", "admin")]
    assert post("erase", {}) == {"erased": True}
    assert "One." not in str(get("versions")) + str(get("memory"))
    post("revert", {"version": 4, "to": 1}, status=404)
    records = service("admin").get("/v1/audit", params={"user": name}).json()["items"]
    assert len(records) == 5
    assert actors == [None, *{record["actor"] for record in records}]


@pytest.mark.parametrize("action", ["save", "revert", "archive"])
def test_a_write_from_an_old_view_is_a_conflict(post, memory, action):
    memory.create("p", "One.")
    memory.append("p", "Two.")
    assert post(action, WRITES[action], status=409)["code"] == "VERSION_CONFLICT"
    assert memory.get("p").version == 2


@pytest.mark.parametrize("action", WRITES)
def test_roles_and_users_are_held_to_what_the_api_allows(post, direct, redis_url, name, action):
    session = direct.session(name, user=name)
    for each in (direct.user(name), session.memory):
        each.create("p", "A rule.", type="constraint")
    before = everything_in(redis_url, f"*{name}*")
    post(action, WRITES[action], "read", 403)
    post(action, WRITES[action], "bob", 403)
    post(action, WRITES[action], "bob", 403, scope="shared", page=name)
    for scope in ("session", "user"):
        post(action, WRITES[action], "bob", 403, scope=scope, session=name)
    assert everything_in(redis_url, f"*{name}*") == before
    refused = post(action, WRITES[action], "agent", 403)
    assert refused["code"] == ("ACCESS_DENIED" if action == "erase" else "POLICY_DENIED")
    assert direct.user(name).get("p").version == 1


def test_the_controls_on_offer_follow_the_token(get):
    def offered(token, **fields):
        may = get("memory", token, **fields)["may"]
        assert ("constraint" in may["types"]) == may["pin"]
        return may["write"], may["erase"]

    assert offered("read") == offered("ann", scope="shared") == (False, False)
    assert offered("agent") == (True, False)
    assert offered("admin", scope="shared") == offered("ann", user="ann") == (True, True)


def test_an_edit_from_a_sessions_view_is_not_that_sessions_write(post, direct, name):
    direct.session(name, user=name).append([user("Hello")])
    post("save", {"version": None, "text": "Mine."}, session=name, user="another")
    assert direct.user(name).get("p").session is None


def test_an_object_comes_back_from_the_editor_as_it_was(post, get, memory):
    content = {"id": 2**63 + 1, "rate": 1.0, "10": "é", "2": {"odd": "\ud800"}}
    memory.create("p", content)
    current = get("memory/editable")["current"]
    assert current["is_object"]
    text = current["text"].replace("\ud800", "\\ud800")
    post("save", {"version": 1, "text": text, "is_object": True})
    assert repr(memory.get("p").content) == repr(content)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"a": 1,\n"b" 2}', "line 2, column 5"),
        ("[1]", "between braces"),
        ('{"a": 1, "a": 2}', "'a' is there twice"),
        ('{"a": NaN}', "not JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_object_is_explained(post, memory, text, says):
    body = {"version": None, "text": text, "is_object": True}
    assert says in post("save", body, status=422)["detail"]
    assert memory.get("p") is None


def test_a_long_version_is_read_in_pieces_and_edited_whole(get, memory):
    memory.create("p", text := "😀 word" * (MOST_CHARS // 4))
    first = get("versions")["items"][0]["content"]["text"]
    assert first + get("memory/text", version=1, offset=len(first))["text"] == text
    assert get("memory/editable")["current"]["text"] == text
    get("memory/text", status=404, version=2)


def test_rows_show_first_words_and_the_filter_matches_text(get, memory):
    memory.create("long", "It starts\nhere. " + "Filler. " * 40 + "The (needle) is late.")
    memory.create("old", {"note": "a (Needle)"})
    memory.archive("old", version=1)
    memory.create("gone", "(needle)")
    memory.erase("gone")

    def rows(**fields):
        return {row["page"]: row["preview"] for row in get("memory", **fields)["items"]}

    assert rows()["long"].startswith("It starts here. Filler.")
    found = rows(search="(NEEDLE")
    assert list(found) == ["old", "long"]
    assert found["long"].endswith("The (needle) is late.")
    assert rows(search="gon") == {"gone": ""}
    assert rows(state="archived") == {"old": '{"note": "a (Needle)"}'}


def test_two_versions_are_compared_by_lines_and_words(get, memory):
    lines = [f"Rule {number}." for number in range(3_000)]
    memory.create("p", "\n".join([*lines, "Never on Fridays."]))
    memory.replace("p", "\n".join([*lines, "Never on Mondays."]), version=1)
    memory.replace("p", "\n".join(lines[::-1]), version=2)
    *around, removed, added = get("memory/differences", old=1, new=2)["items"]
    assert around[3] == {"kind": "skipped", "lines": 2_994}
    assert removed["parts"] == [["Never on ", False], ["Fridays", True], [".", False]]
    assert (added["kind"], added["parts"][1]) == ("added", ["Mondays", True])
    assert get("memory/differences", old=2, new=3)["total"] == 6_001


def test_a_comparison_has_the_short_form_and_type_and_names_erased_versions(get, memory):
    def lines(old, new):
        items = get("memory/differences", old=old, new=new)["items"]
        return [each.get("words") or "".join(part for part, _ in each["parts"]) for each in items]

    memory.create("p", "Tip little.", structured="Max 50")
    memory.replace("p", "Tip little.", structured="Max 20", type="constraint", version=1)
    memory.archive("p", version=2)
    memory.revert("p", to=2)
    assert lines(1, 2)[:4] == ["The text is the same.", "Short form:", "Max 50", "Max 20"]
    assert lines(1, 2)[4:7] == ["Type:", "preference", "constraint"]
    assert lines(3, 4) == ["The text, short form and type are the same."]
    memory.erase("p")
    assert lines(1, 2) == [f"Version {n} was erased, so it cannot be compared." for n in (1, 2)]


def test_a_version_names_the_earlier_one_whose_text_it_repeats(get, memory):
    def repeated():
        return [each["same_as"] for each in get("versions")["items"]][::-1]

    memory.create("p", "One.")
    memory.replace("p", "Two.", version=1)
    memory.revert("p", to=1)
    memory.archive("p", version=3)
    memory.revert("p", to=2)
    assert repeated() == [None, None, 1, None, 2]
    memory.erase("p")
    assert repeated() == [None] * 5


def test_a_users_token_sees_its_own_rejected_shared_writes_and_no_others(
    service, get, direct, name
):
    for owner in ("ann", "bob"):
        session = direct.session(f"{name}-{owner}", user=owner)
        with session.stage("shared") as stage:
            stage.replace(f"{name}-{owner}-staged", "Text.", version=3)
        session.assemble([user("Hello")])
        arguments = {"page": f"{name}-{owner}-mcp", "content": "Text.", "scope": "shared"}
        call = {"method": "tools/call", "params": {"name": "memory_write", "arguments": arguments}}
        accept = {"Accept": "application/json, text/event-stream"}
        service(owner).post("/v1/mcp", json=LIST_TOOLS | call, headers=accept).raise_for_status()

    def rejected(token, **fields):
        rows = get("memory/rejections", token, scope="shared", **fields)["items"]
        assert "Text." not in str(rows)
        return [row["page"].removeprefix(f"{name}-") for row in rows if name in row["page"]]

    assert rejected("ann") == rejected("ann", session=f"{name}-ann") == ["ann-mcp", "ann-staged"]
    assert rejected("read", session=f"{name}-ann") == ["bob-staged", "ann-mcp", "ann-staged"]
