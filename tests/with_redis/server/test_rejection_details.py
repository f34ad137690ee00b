"""What a rejection records about the write, besides its code."""

import pytest

from clawvm import ConflictError
from tests.support.histories import user


def rejected(service, name):
    found = service("read").get(
        "/inspector/memory/rejections", params={"scope": "user", "user": name}
    )
    return found.json()["items"]


def test_a_rejection_names_its_session_and_both_versions(service, direct, name):
    direct.user(name).create("p", "One.")
    session = direct.session(name, user=name)
    with session.stage("user") as stage:
        stage.replace("p", "Two.", version=7)
    (told,) = session.assemble([user("Hello")]).rejected
    (row,) = rejected(service, name)
    assert (row["session"], row["expected_version"], row["found_version"]) == (name, 7, 1)
    assert (told.session, told.expected_version, told.found_version) == (name, 7, 1)


def test_a_version_too_large_for_the_log_is_still_a_conflict(service, direct, name):
    direct.user(name).create("p", "One.")
    with pytest.raises(ConflictError):
        direct.user(name).replace("p", "Two.", version=10**30)
    assert rejected(service, name)[0]["expected_version"] is None
