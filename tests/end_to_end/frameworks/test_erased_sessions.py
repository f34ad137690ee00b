"""A framework's checkpoint after its session was erased: by hand, by retention or when archived."""

import json

import pytest

from clawvm import ClawVM
from clawvm.engine.retention.idle import erase_idle_sessions
from tests.support.archives import own_server, store  # noqa: F401
from tests.support.command import Command
from tests.support.fixtures.providers import endpoint  # noqa: F401
from tests.support.frameworks.conversations import FRAMEWORKS, ID, LangChain
from tests.support.frameworks.script import reads
from tests.support.redis_server import RedisServer


def by_hand(store):  # noqa: F811
    assert store.vm.erase_session(ID)


def by_retention(store):  # noqa: F811
    assert store.engine.run(erase_idle_sessions(store.engine.context, 0)).erased == [ID]


def when_archived(store):  # noqa: F811
    store.archive()
    assert store.archived() == {ID}
    by_hand(store)


def with_its_object_missing(store):  # noqa: F811
    store.archive()
    store.objects()[0].unlink()
    by_hand(store)


def assert_starts_anew(chat, vm):
    chat.say("I like pears.", *reads(5, 6), "Good.")
    chat.say("What do I like?")
    for text in (chat.shown, json.dumps(vm.session(ID).history())):
        assert "ymosis" not in text and "log 0" not in text
        assert "I like pears." in text and "log 5" in text


@pytest.mark.parametrize("Framework", FRAMEWORKS)
@pytest.mark.parametrize("erase", [by_hand, by_retention, when_archived, with_its_object_missing])
def test_the_next_run_starts_a_new_conversation(Framework, erase, store, endpoint):  # noqa: F811
    chat = Framework(store.vm, endpoint)
    chat.say("My diagnosis is zymosis.", *reads(0, 2), "Zymosis is noted.")
    erase(store)
    assert_starts_anew(chat, store.vm)


def test_a_restored_backup_knows_what_was_erased(endpoint, tmp_path):  # noqa: F811
    with RedisServer() as server, ClawVM(server.url) as vm:
        chat, clawvm = LangChain(vm, endpoint), Command(server.url, namespace=None)
        chat.say("My diagnosis is zymosis.", *reads(0, 2), "Zymosis is noted.")
        vm.erase_session(ID)
        for _ in range(2):  # The second is of a store that has nothing but the marker.
            clawvm("backup", tmp_path.as_uri())
            with server.client() as redis:
                redis.flushall()
            clawvm("restore", tmp_path.as_uri())
        assert_starts_anew(chat, vm)
