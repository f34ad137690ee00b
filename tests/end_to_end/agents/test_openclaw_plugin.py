"""The plugin in OpenClaw's real gateway, installed and set up as its page says."""

import json
import re
import shutil
import uuid
from contextlib import ExitStack

import pytest

from tests.support.agents.desk import KEY, Desk
from tests.support.agents.install import programs_of
from tests.support.agents.openclaw_gateway import Gateway
from tests.support.agents.reader import FILES, RULE, Reader, make_project, said_in
from tests.support.paths import ROOT
from tests.support.providers import Call, Endpoint, Reply, in_order
from tests.support.redis_server import free_port
from tests.support.service import Service, grant, token
from tests.support.waiting import wait_until

PLUGIN = ROOT / "plugins" / "openclaw"
BUDGET, REPLY_ROOM = 32_000, 4_000
# Together they pass the 200,000 tokens that OpenClaw assumes of a model that it does not know.
LARGE_FILES, LARGE_ROWS = range(100, 124), 400


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("gateway"))
    desk.variables["OPENCLAW_NO_AUTO_UPDATE"] = "1"
    make_project(desk, "AGENTS.md")
    remark = "which the treasurer approved after comparing everything with the original agreement"
    for number in LARGE_FILES:
        rows = (f"entry {number}-{n}: a payment {remark}\n" for n in range(LARGE_ROWS))
        desk.write(desk.project / f"ledger{number}.txt", "".join(rows))
    return desk


@pytest.fixture(scope="module")
def upstream():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def service(redis_url, upstream):
    flags = ("--upstream", f"{upstream.url}/v1", "--budget", BUDGET)
    with Service(redis_url, [grant("gateway", uuid.uuid4().hex, "agent")], flags) as service:
        yield service


@pytest.fixture(scope="module")
def gateway(office, upstream, service, redis_url):
    with ExitStack() as stack:
        foreign = stack.enter_context(Service(redis_url, [grant("other", "other", "agent")]))
        models = {
            "chat": {},
            "responses": {"api": "openai-responses"},
            "messages": {"api": "anthropic-messages", "baseUrl": service.url},
            "down": {"baseUrl": f"http://127.0.0.1:{free_port()}/v1"},
            "bypass": {"baseUrl": f"{upstream.url}/v1"},
            "foreign": {"baseUrl": f"{foreign.url}/v1"},
            "windowed": {"contextWindow": 128_000},
            "gemini": {"api": "google-generative-ai"},
        }
        providers = {
            "clawvm": provider_at(service.url, models),
            "direct": provider_at(upstream.url, {"chat": {}}),
        }
        entry = {"config": {"token": token("gateway")}, "hooks": {"allowConversationAccess": True}}
        agent = {"workspace": str(office.project), "model": {"primary": "clawvm/chat"}}
        settings = {
            "gateway": {"mode": "local"},
            "update": {"checkOnStart": False},
            "logging": {"file": str(office.temporary / "openclaw.log")},
            "agents": {"defaults": agent | {"skipBootstrap": True, "heartbeat": {"every": "0m"}}},
            # Its review of a long turn would reach the model during a later test.
            "skills": {"workshop": {"autonomous": {"mode": "off"}}},
            # So would its nightly consolidation of memory, in a run at three o'clock.
            "cron": {"enabled": False},
            "models": {"providers": providers},
            "plugins": {"entries": {"clawvm": entry}},
        }
        office.write(".openclaw/openclaw.json", settings)
        consent = ("--force", "--accept-capabilities")
        installed = office.run("openclaw", "plugins", "install", "--link", *consent, PLUGIN)
        assert installed.code == 0, installed
        yield stack.enter_context(Gateway(office))


def provider_at(url, models):
    entries = [{"id": id, "name": id, "maxTokens": REPLY_ROOM} | own for id, own in models.items()]
    return {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": entries}


@pytest.fixture
def endpoint(upstream):
    upstream.reset()
    yield upstream
    upstream.raise_errors()
    assert not upstream.refusals


@pytest.fixture
def chat():
    return uuid.uuid4().hex


class Stored:
    """What the service has gained since the test began."""

    def __init__(self, service):
        self._client, self._before = service("gateway"), set()
        self._before = set(self.sessions())

    def sessions(self):
        return [item["id"] for item in self._items("") if item["id"] not in self._before]

    def history(self, session):
        return json.dumps(self._items(f"/{session}/history"))

    def turn(self, session, number):
        return self._get(f"/{session}/turns/{number}")

    def _items(self, path):
        return self._get(f"{path}?limit=1000")["items"]

    def _get(self, path):
        return self._client.get(f"/v1/sessions{path}").raise_for_status().json()


@pytest.fixture
def stored(service):
    return Stored(service)


def audit(gateway, chat, reader, name, files, recall=False):
    """Have the files read in one turn, and check every request of it."""
    prompt = reader.assign(name, files, recall)
    assert gateway.say(chat, prompt).endswith(f"The {name} audit is over."), gateway.log
    requests = reader.requests[name]
    assert len(requests) == len(files) + recall + 1
    for request in requests:
        assert request.tokens <= BUDGET
        assert RULE in said_in(request)
        assert prompt in said_in(request)
        assert [v for k, v in request.body.items() if re.match("max_.*tokens", k)] == [REPLY_ROOM]
        assert KEY in request.headers.get("x-api-key", request.headers.get("authorization"))
        assert "x-clawvm-token" not in request.headers
    return requests


def test_it_has_the_types_of_openclaws_sdk(desk):
    copy = shutil.copytree(PLUGIN, desk.project / "plugin")
    (desk.project / "node_modules").symlink_to(programs_of("openclaw").parent)
    checked = desk.run("tsc", "--project", copy)
    assert checked.code == 0, checked.stdout


def test_a_long_turn_fits_and_openclaw_cuts_nothing(gateway, office, endpoint, stored, chat):
    reader = endpoint.model = Reader(office.project)

    spring = audit(gateway, chat, reader, "spring", [0, *LARGE_FILES], recall=True)
    # With no usage to go by after /compact, OpenClaw measures its own transcript.
    assert "Compaction finished" in gateway.say(chat, "/compact")
    autumn = audit(gateway, chat, reader, "autumn", [1])

    assert "entry 0-5" not in said_in(spring[-2])
    assert "entry 0-5" in said_in(spring[-1])
    assert len(endpoint.requests) == len(spring) + len(autumn)
    (session,) = stored.sessions()
    history = stored.history(session)
    rows = set(re.findall(r"entry 1\d\d-\d+: a payment", history))
    assert len(rows) == len(LARGE_FILES) * LARGE_ROWS
    assert len(history) > 4 * 200_000
    assert 'context engine "clawvm" owns compaction' in gateway.log


@pytest.mark.parametrize(("model", "api"), [("responses", "responses"), ("messages", "anthropic")])
def test_the_other_apis_fit_too(gateway, office, endpoint, stored, chat, model, api):
    reader = endpoint.model = Reader(office.project)
    gateway.say(chat, f"/model clawvm/{model}")

    spring = audit(gateway, chat, reader, "spring", range(FILES))
    audit(gateway, chat, reader, "autumn", [])

    assert {request.format for request in endpoint.requests} == {api}
    assert "entry 1-169" not in said_in(spring[-1])
    (session,) = stored.sessions()
    assert session.startswith("openclaw-")


def test_two_conversations_stay_apart(gateway, endpoint, stored, chat):
    for text in ("Hello.", "The password is {}.", "What is it?"):
        for word in ("walnut", "almond"):
            gateway.say(f"{chat}-{word}", text.format(word.upper()))

    def words_in(text):
        return sorted(set(re.findall("WALNUT|ALMOND", text)))

    assert [words_in(said_in(each)) for each in endpoint.requests[-2:]] == [["WALNUT"], ["ALMOND"]]
    histories = map(stored.history, stored.sessions())
    assert sorted(map(words_in, histories)) == [["ALMOND"], ["WALNUT"]]


@pytest.mark.parametrize("command", ["/new", "/reset"])
def test_starting_over_begins_a_session_and_keeps_the_old(gateway, endpoint, stored, chat, command):
    gateway.say(chat, "The password is WALNUT.")
    (old,) = stored.sessions()

    gateway.say(chat, command)
    gateway.say(chat, "What is it?")

    assert "WALNUT" not in endpoint.requests[-1].raw.decode()
    (new,) = set(stored.sessions()) - {old}
    assert "WALNUT" in stored.history(old)
    assert "WALNUT" not in stored.history(new)


def test_compact_repacks_and_asks_no_model(gateway, endpoint, stored, chat):
    for text in ("One.", "Two.", "/compact", "Three."):
        gateway.say(chat, text)

    assert len(endpoint.requests) == 3
    (session,) = stored.sessions()
    assert [stored.turn(session, n)["repack"] for n in (2, 3)] == [None, "compact"]


def test_a_subagent_has_its_own_session(gateway, endpoint, stored, chat):
    task = {"task": "Count the ledgers.", "expectsCompletionMessage": False}
    spawn = Call("tool_call", {"id": "sessions_spawn", "args": task})
    endpoint.model = in_order(Reply(calls=[spawn]), "Done.")

    gateway.say(chat, "Delegate it.")
    wait_until(lambda: len(endpoint.requests) >= 3, "the subagent has asked the model")

    sessions = stored.sessions()
    assert all(session.startswith("openclaw-") for session in sessions)
    assert sorted("Delegate it." in stored.history(each) for each in sessions) == [False, True]


def test_a_side_question_leaves_the_session_alone(gateway, endpoint, stored, chat):
    gateway.say(chat, "Hello.")
    (session,) = stored.sessions()
    history = stored.history(session)

    gateway.say(chat, "/btw what is a ledger?")
    wait_until(lambda: len(endpoint.requests) == 2, "the question has reached the model")

    assert "what is a ledger?" in said_in(endpoint.requests[1])
    assert stored.history(session) == history


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("down", "Is clawvm serve running?"),
        ("bypass", "is not a ClawVM service"),
        ("foreign", "needs a valid token"),
        ("windowed", "Remove contextWindow from windowed"),
        ("gemini", "cannot fit google-generative-ai"),
    ],
)
def test_a_fault_stops_the_turn_and_is_named_in_the_chat(gateway, endpoint, chat, model, cause):
    gateway.say(chat, f"/model clawvm/{model}")

    assert cause in gateway.say(chat, "Hello.")

    assert not [r for r in endpoint.requests if r.body or "x-clawvm-token" in r.headers]
    gateway.say(chat, "/model clawvm/chat")
    assert gateway.say(chat, "Hello again.") == "Done."


def test_another_providers_model_works_as_before(gateway, office, endpoint, stored, chat):
    reader = endpoint.model = Reader(office.project)
    gateway.say(chat, "/model direct/chat")
    gateway.say(chat, reader.assign("spring", LARGE_FILES[:3]))
    asked = len(endpoint.requests)

    gateway.say(chat, "/compact")

    assert "summar" in said_in(endpoint.requests[asked])
    assert not stored.sessions()
    assert "ClawVM does not fit this turn: its provider is direct" in gateway.log
