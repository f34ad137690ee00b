"""This version beside a newer one, whose commits are made here by editing real ones."""

import json

import pytest
import redis

from clawvm import StoreUnavailableError
from clawvm.core import events
from tests.support.command import Command
from tests.support.contract import assert_contract
from tests.support.histories import agent_history, exchange, read_page, user
from tests.support.replicas import keys_of, replica

BUDGET = 2_000
NEWER = "written by a newer ClawVM"


class Stored:
    """A session that has repacked once."""

    def __init__(self, vm, client, url, namespace):
        self.client, self.url, self.namespace = client, url, namespace
        self.history = agent_history(12)
        self.prompt = vm.session("s", budget=BUDGET).assemble(self.history)
        assert self.prompt.repack
        (self.log,) = keys_of(client, namespace, ":session:s:log")
        self.text = self.log.replace(b":log", b":text")
        self.command = Command(url, namespace)

    def edit(self, change):
        ((_, fields),) = self.client.xrange(self.log)
        entry = json.loads(fields[b"commit"])
        change(entry["events"])
        self.client.delete(self.log)
        self.client.xadd(self.log, {"id": "edited", "commit": json.dumps(entry)}, id="0-*")
        return entry

    def cold(self):
        return replica(self.url, self.namespace)


@pytest.fixture
def stored(vm, redis_url, namespace):
    with redis.Redis.from_url(redis_url) as client:
        yield Stored(vm, client, redis_url, namespace)


def note(logged):
    return next(block for block in logged[-1]["blocks"] if block[0] == "digest")


def set_in_parts(index, value):
    def change(logged):
        for part in note(logged)[4][1:]:
            part[index] = value

    return change


EXTENSIONS = {
    "block kind": lambda logged: note(logged).__setitem__(0, "story"),
    "resolution": set_in_parts(1, "abridged"),
    "reason": set_in_parts(2, "demanded"),
    "fault kind": lambda logged: logged[-1].update(
        faults=[{"kind": "stale_fact", "page": "m3", "cause": "new"}]
    ),
    "field": lambda logged: logged[-1].update(actor="ann"),
    "position": lambda logged: note(logged)[4][0].extend(["another scope", 7]),
    "optional event": lambda logged: logged.append({"event": "indexed", "optional": True}),
}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_an_extended_session_goes_on_and_loses_nothing(stored, extension, tmp_path):
    entry = stored.edit(EXTENSIONS[extension])

    with stored.cold() as vm:
        session = vm.session("s", budget=BUDGET)
        assert session.prompt_at(1).request == stored.prompt.request
        stored.command("explain", "s")
        history = stored.history + exchange(1) + agent_history(20)[-16:]
        assert_contract(session.assemble(history), history, BUDGET)
        for number in range(110):
            session.append([user(f"Line {number}.")])

    assert not keys_of(stored.client, stored.namespace, ":snapshot")
    stored.command("export", tmp_path / "all.jsonl")
    copy = Command(stored.url, f"copy-{stored.namespace}")
    copy("import", tmp_path / "all.jsonl")
    assert json.loads(copy("export").stdout.splitlines()[2])["entry"] == entry
    assert not keys_of(stored.client, stored.namespace, ":snapshot")


@pytest.mark.parametrize(
    "change",
    [
        lambda logged: logged.append({"event": "forked"}),
        lambda logged: next(e for e in logged if "role" in e).update(role="critic"),
    ],
    ids=["event", "role"],
)
def test_what_has_no_fallback_is_put_down_to_a_newer_version(stored, change):
    stored.edit(change)

    with stored.cold() as vm, pytest.raises(StoreUnavailableError, match=NEWER) as caught:
        vm.session("s", budget=BUDGET).assemble(stored.history)

    assert caught.value.code == "STORE_FORMAT"
    said = " ".join(stored.command("export", code=1).stderr.split())
    assert NEWER in said and "damaged" not in said


def test_a_wrong_type_is_still_damage(stored):
    stored.edit(set_in_parts(2, 7))

    with stored.cold() as vm, pytest.raises(StoreUnavailableError, match="damaged"):
        vm.session("s").history()


@pytest.mark.parametrize("of", ["original", "rendering"])
def test_an_unknown_tag_is_put_down_to_a_newer_version(stored, of):
    ref = "m25" if of == "original" else note(stored.edit(len)["events"])[4][0][4]
    stored.client.hset(stored.text, ref, json.dumps([3, "compressed", "eJw="]))

    with stored.cold() as vm, pytest.raises(StoreUnavailableError, match=NEWER):
        vm.session("s").prompt_at(1)


def test_text_that_refers_to_other_text_is_tagged(stored, vm):
    session = vm.session("s", budget=BUDGET)
    session.memory.append("rule", "Never refund twice.")
    session.assemble([*stored.history, *read_page(session, "m3")])

    values = [json.loads(each) for each in stored.client.hvals(stored.text)]
    assert {"quoting", "template"} <= {v[1] for v in values if type(v) is list and v[:1] == [2]}


def test_only_events_that_can_be_passed_over_are_written_as_optional():
    commit = events.Commit(1, "id", 0, "writer", [events.SnapshotTaken(), events.Closed()])

    encoded = events.encode(commit)

    assert [each.get("optional") for each in json.loads(encoded)["events"]] == [True, None]
    assert events.decode(1, "id", encoded) == commit
