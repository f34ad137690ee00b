"""What has expired can no longer be found by meaning, and the rest still can."""

from tests.support.histories import user
from tests.support.memory import found
from tests.support.retention import days_ago, sweep
from tests.with_redis.tools.test_meaning import BEAGLE, SAAB, connect, endpoint, vectors_in  # noqa: F401


def test_only_the_vectors_of_what_has_expired_go(connect, redis_url, namespace):  # noqa: F811
    vm = connect()
    session = vm.session("s", user="ann")
    with days_ago(31):
        session.append([user(BEAGLE)])
        vm.user("ann").create("food", "No peanuts.")
    session.append([user(SAAB), user("Bye.")])
    assert set(found(session, "pet vehicle allergy")) == {"m1", "m2", "food"}
    sweep(vm, messages=30, pages=30)
    assert vectors_in(redis_url, namespace) == ["m2/~vectors", "m3/~vectors"]
    assert found(session, "pet vehicle allergy") == ["m2"]
