"""What a release stored opens, whole, in this version.

If one of these fails, mend the code. Users hold stores like these, so a fixture never changes.
"""

import json
import shutil

import pytest

from clawvm import ClawVM, WriteRejectedError
from tests.compatibility import raw_keys, record_store, scenario
from tests.compatibility.fixtures import events_missing_from, stored_fixtures
from tests.compatibility.readings import open_session, read_store
from tests.support.command import Command
from tests.support.dialects import DIALECTS
from tests.support.histories import assistant, user
from tests.support.providers import Endpoint
from tests.support.redis_server import RedisServer

FIXTURES = stored_fixtures()
FAR_FUTURE = 2**40
each_source = pytest.mark.parametrize("source", ["keys", "keys without snapshots", "export"])


class Store:
    def __init__(self, fixture, server, client, vm):
        self.server, self.client, self.vm = server, client, vm
        self.contents = json.loads(fixture.contents.read_text())
        self.expected = json.loads(fixture.expected.read_text())
        self.command = Command(server.url, scenario.NAMESPACE)

    def session(self, name):
        return open_session(self.vm, name, self.contents)

    def assert_reads_as_recorded(self, only=""):
        readings = read_store(self.vm, self.contents)
        assert readings.keys() == self.expected.keys()
        for title in (title for title in readings if only in title):
            assert readings[title] == self.expected[title], title
            # The order of keys counts too, as providers cache by bytes.
            assert json.dumps(readings[title]) == json.dumps(self.expected[title]), title

    def assert_verifies(self):
        verified = self.command.json("verify")
        assert verified["problems"] == []
        listed = len(self.contents["sessions"] | self.contents["users"]) + 1
        assert verified["scopes"] == listed + self.contents.get("unlisted_scopes", 0)

    def branches(self):
        logs = map(self.client.xrange, self.client.scan_iter("*:log", count=1_000))
        return str(list(logs)).count('"branched"')


@pytest.fixture(scope="module")
def server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def source():
    return "keys"


@pytest.fixture(params=FIXTURES, ids=lambda fixture: fixture.folder.name)
def store(request, server, source):
    fixture = request.param
    with (
        server.client(**raw_keys.CLIENT_OPTIONS) as client,
        ClawVM(server.url, scenario.NAMESPACE, tool_policies=scenario.POLICIES) as vm,
    ):
        client.flushall()
        store = Store(fixture, server, client, vm)
        if source == "export":
            store.command("import", fixture.export)
        else:
            raw_keys.load(client, json.loads(fixture.keys.read_text()))
        if source == "keys without snapshots":
            assert client.delete(*client.keys("*:snapshot")) >= 2
        # Receipts last a week, and the fixture is older.
        for key in client.keys("*:receipt-expiry"):
            client.zadd(key, dict.fromkeys(client.zrange(key, 0, -1), FAR_FUTURE))
        yield store


def test_the_fixtures_hold_every_kind_of_event():
    """For a new kind, add it to the scenario and record a fixture for the new release."""
    assert events_missing_from(fixture.export.read_text() for fixture in FIXTURES) == set()


def test_the_first_write_and_no_read_shuts_older_releases_out(store):
    before = store.client.get("clawvm:manifest")
    store.assert_reads_as_recorded()
    assert store.client.get("clawvm:manifest") == before

    store.vm.shared.append("hours", "Closed at Easter.")

    assert json.loads(store.client.get("clawvm:manifest")) == json.loads(before) | {"format": 2}


@each_source
def test_it_opens_whole_and_verifies(store):
    store.assert_reads_as_recorded()
    store.assert_verifies()
    assert scenario.ERASED_WORD not in store.command("export").stdout


@each_source
def test_every_session_goes_on_from_its_resent_history(store):
    branches = store.branches()
    for name, listed in store.contents["sessions"].items():
        session = store.session(name)
        dialect = DIALECTS[listed["options"].get("format", "openai")]
        history = store.expected[f"session {name}: history"]
        history = history + dialect.write([assistant("Anything else?"), user("One more thing.")])
        prompt = session.assemble(history)
        assert prompt.turn == listed["turns"] + 1 and not prompt.faults
        dialect.rules.validate(prompt.request)
        sent = str(prompt.request)
        assert "One more thing." in sent and "Never refund twice." in sent
        assert scenario.BEFORE_RESET not in sent
        assert session.history() == history
    assert store.branches() == branches, "a stored message was not recognised"
    store.assert_reads_as_recorded(only=": turn ")
    store.assert_verifies()


@pytest.mark.parametrize("source", ["keys", "export"])
def test_memory_goes_on_with_its_versions_stages_and_receipts(store):
    vm, ann = store.vm, store.vm.user(scenario.ANN)
    receipt = scenario.repeatable_transaction(vm)
    assert {"seq": receipt.seq, "versions": receipt.versions} == store.contents["receipt"]
    scenario.repeatable_append(store.session("appended"))
    with pytest.raises(WriteRejectedError) as refused, vm.shared.transaction("request-17") as other:
        other.append("hours", "Something else.")
    assert refused.value.code == "KEY_REUSED"
    store.assert_reads_as_recorded()

    assert ann.get("pending") is None
    assert store.session("openai").close() == ()
    assert ann.get("pending").content == "Wants a call on Monday."
    assert ann.replace("notes", "Prefers water.", version=2).versions == {"notes": 3}
    assert store.session("openai").recall("Sundays").hits[0].page_id.endswith("hours")
    store.assert_verifies()


@pytest.mark.parametrize("source", ["keys", "export"])
def test_erasing_a_user_finds_their_sessions_and_text(store):
    assert store.vm.erase_user(scenario.ANN)
    left = json.dumps(raw_keys.dump(store.client, "*"))
    assert "refund_3" not in left and "Prefers coffee" not in left
    assert store.command.json("verify")["problems"] == []


def test_the_service_goes_on_with_its_hidden_rounds_and_idempotency_keys(store):
    with Endpoint() as model, scenario.proxy(store.server, model) as service:
        assert scenario.repeatable_request(service) == store.contents["http_receipt"]
        for chat in store.contents["proxied"]:
            response = scenario.ask_proxy(service, chat, [*chat["messages"], user("Thanks.")])
            assert response.headers["X-ClawVM-Session"] == chat["session"]
            assert "hidden_read" in str(model.requests[-1].body["messages"])
    assert store.vm.user("bo").get("tips").version == 1


def test_the_recorder_leaves_a_fixture_alone_unless_told(tmp_path, monkeypatch, capsys):
    shutil.copytree(FIXTURES[0].folder, tmp_path / "1.0")
    monkeypatch.setattr(record_store, "FOLDER", tmp_path)
    with pytest.raises(SystemExit):
        record_store.main(["--release", "1.0"])
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "1.0" / "keys.json").read_bytes() == FIXTURES[0].keys.read_bytes()
