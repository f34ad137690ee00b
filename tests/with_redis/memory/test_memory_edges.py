import re

import pytest

from clawvm import ClawVM, InvalidInputError, WriteRejectedError
from tests.support.histories import assistant, user


def test_a_validator_that_returns_a_match_rejects(redis_url, namespace):
    validators = [lambda write: re.search("secret", write.content)]
    with ClawVM(redis_url, namespace, validators=validators) as vm:
        vm.shared.append("notes", "harmless")
        with pytest.raises(WriteRejectedError):
            vm.shared.append("notes", "a secret")
        assert vm.shared.get("notes").content == "harmless"


def test_an_async_validator_is_refused(redis_url):
    async def validator(write):
        return "no"

    with pytest.raises(InvalidInputError, match="async"):
        ClawVM(redis_url, validators=[validator])


def test_close_returns_the_stage_that_it_could_not_commit(vm):
    session = vm.session("s")
    session.memory.merge("profile", {"city": "Oslo"})
    with session.stage() as tx:
        tx.merge("profile", {"city": "Rome"})

    assert [(each.code, each.page) for each in session.close()] == [("DESTRUCTIVE_OP", "profile")]


def test_a_word_after_a_line_break_in_an_object_is_found(vm):
    vm.shared.merge("fruit", {"note": "first\nkumquat"})
    assert [hit.page_id for hit in vm.session("s").recall("kumquat").hits] == ["fruit"]


def test_a_page_that_matches_throughout_hides_no_other(vm):
    session, start = vm.session("s"), [user("a walrus"), assistant("ok")]
    session.assemble([*start, user("go"), assistant("the walrus again\n" * 9_000), user("on")])
    assert {hit.page_id for hit in session.recall("walrus").hits} == {"m1", "m4"}

    session.assemble([*start, user("something else")])
    assert [hit.page_id for hit in session.recall("walrus").hits] == ["m1"]
