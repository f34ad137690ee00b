"""The indexes that workers share: they change no result, and every erasure deletes them."""

import pytest
import redis

from clawvm import ClawVM
from clawvm.engine.erasure.erasing import erase_page
from clawvm.engine.tasks.index import IndexTask
from clawvm.search.by_words import WordIndex
from clawvm.store import checkpoints
from clawvm.tools.scope_search import LARGE_PAGES
from tests.support.interruptions import watched

QUERIES = ("parcel", "letter 7 parcel", "kestrel")


def talk(count):
    return [
        {"role": ("user", "assistant")[n % 2], "content": f"{('Parcel', 'Letter')[n % 3 > 0]} {n}."}
        for n in range(count)
    ]


@pytest.fixture
def filled(vm):
    """A user with a large history, large memory and other sessions."""
    vm.session("long", user="ana", remember=True).append(talk(LARGE_PAGES + 20))
    vm.session("short", user="ana", remember=True).append(talk(5))
    with vm.user("ana").transaction() as tx:
        for number in range(LARGE_PAGES):
            tx.create(f"note-{number}", f"Letter {number} is filed.")
    return vm


@pytest.fixture
def stored(redis_url, namespace):
    """Maps the kind of each scope that has indexes, and the key's suffix, to the key."""
    with redis.Redis.from_url(redis_url, decode_responses=True) as client:
        yield lambda: {
            f"{key.split(':')[3]} {key.split(':')[5]}": key
            for key in client.keys(f"clawvm:*:{namespace}:*indexes")
            if any(field.startswith("index/") for field in client.hkeys(key))
        }


def work(vm):
    vm.engine.run(IndexTask().run(vm.engine.session("long", user="ana")))


def results(redis_url, namespace):
    with ClawVM(redis_url, namespace) as new:
        sessions = [new.session(name, user="ana", remember=True) for name in ("long", "new")]
        return [session.recall(query) for session in sessions for query in QUERIES]


def test_a_new_process_indexes_only_the_rest_and_finds_the_same(
    filled, stored, redis_url, namespace, monkeypatch
):
    work(filled)
    assert stored().keys() == {"session indexes", "user indexes", "user remembered-indexes"}
    edited = [*talk(LARGE_PAGES), {"role": "user", "content": "A kestrel."}]
    filled.session("long", user="ana").assemble(edited)
    filled.user("ana").replace("note-7", "A kestrel.", version=1)
    given, update = [], WordIndex.update
    monkeypatch.setattr(
        WordIndex, "update", lambda index, d: (given.extend(d := list(d)), update(index, d))
    )

    shared = results(redis_url, namespace)
    assert sum(each.text is not None for each in given) < 20
    with redis.Redis.from_url(redis_url) as client:
        for key in stored().values():
            for field in client.hscan_iter(key, "index/*"):
                client.hset(key, field[0], field[1][:100])  # Damaged ones are passed over.
    assert results(redis_url, namespace) == shared
    assert len(given) > 3 * LARGE_PAGES and all(each.hits for each in shared)


@pytest.mark.parametrize(
    ("erase", "gone"),
    [
        (lambda vm: vm.session("long", user="ana").memory.erase("m3"), "session remembered"),
        (lambda vm: vm.erase_session("long"), "session remembered"),
        (lambda vm: vm.user("ana").erase("note-3"), "memory"),
        (lambda vm: vm.erase_user("ana"), "session remembered memory"),
    ],
)
def test_an_erasure_deletes_indexes_even_those_being_built(
    filled, stored, erase, gone, monkeypatch
):
    names = {
        "session": "session indexes",
        "memory": "user indexes",
        "remembered": "user remembered-indexes",
    }
    publish, built = checkpoints.publish, []
    monkeypatch.setattr(checkpoints, "publish", lambda *a: built.append(a) or publish(*a))
    work(filled)
    erase(filled)
    for arguments in built:
        filled.engine.run(publish(*arguments))
    assert len(built) == 3
    assert not {names[each] for each in gone.split()} & stored().keys()


def test_an_index_built_amid_an_erasure_is_dropped_and_built_again(
    filled, stored, redis_url, namespace
):
    filled.session("told", user="ana", remember=True).append(
        [{"role": "user", "content": "The kestrel nests on the water tower."}]
    )
    asking = filled.session("asking", user="ana", remember=True, budget=4_000)
    prompt = asking.assemble([{"role": "user", "content": "Where does the kestrel nest?"}])
    assert "water tower" in str(prompt.messages)
    erasure = erase_page(filled.engine.session("told", user="ana").memory("session"), "m1")
    with ClawVM(redis_url, namespace) as worker:
        filled.engine.run(watched(erasure, lambda _: work(worker)))
    asking.append([{"role": "assistant", "content": "I no longer know."}])
    assert "user remembered-indexes" in stored()

    assert "water tower" not in str(results(redis_url, namespace))
    assert "user remembered-indexes" not in stored()
    work(filled)
    assert "user remembered-indexes" in stored()
