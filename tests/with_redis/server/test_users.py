"""The routes that list and export users, and the one that reverts a page."""

from tests.support.histories import user


def test_a_user_is_listed_and_exported_in_both_forms(service, direct, name):
    direct.session(name, user=name).append([user("Exported \ud83d.")])
    listed = service("read").get("/v1/users", params={"limit": 1_000}).json()["items"]
    assert listed == direct.users()
    path, admin = f"/v1/users/{name}/export", service("admin")
    assert admin.get(path).json() == direct.export_user(name)
    readable = admin.get(path, params={"format": "markdown"})
    assert "Exported" in readable.text and "markdown" in readable.headers["content-type"]
    assert admin.get("/v1/users/nobody-at-all/export").status_code == 404


def test_a_revert_takes_a_version_and_a_key(service, direct, name):
    memory, path = direct.user(name), f"/v1/users/{name}/memory/p/revert"
    memory.create("p", "one")
    memory.archive("p", version=1)

    def revert(to=1, **headers):
        return service("agent").post(path, json={"to": to}, headers=headers)

    assert revert(**{"If-Match": '"1"'}).json()["code"] == "VERSION_CONFLICT"
    assert [revert(**{"Idempotency-Key": "k"}).headers["etag"] for _ in "12"] == ['"3"', '"3"']
    assert revert(to=9).status_code == 404
    assert [page.content for page in memory.history("p")] == ["one"] * 3


def test_erasing_what_is_not_there_answers_false(service, name):
    places = ["shared/memory/{}", "sessions/{}/memory/m1", "users/{}/memory/p"]
    for place in (*places, "sessions/{}", "users/{}"):
        assert service("admin").delete(f"/v1/{place.format(name)}").json() == {"erased": False}


def test_only_an_operator_can_say_which_speakers_are_the_user(service, direct, name):
    direct.session(name, user=name).append([user("Mine.") | {"name": "Ann"}])
    path, names = f"/v1/users/{name}/export", {"speaker": ["Ann", "Annie"]}
    assert "Mine." not in service("admin").get(path).text
    assert "Mine." in service("admin").get(path, params=names).text
    refused = service("ann").get("/v1/users/ann/export", params=names)
    assert refused.status_code == 403 and "which speakers" in refused.text
