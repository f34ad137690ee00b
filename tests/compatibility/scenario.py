"""What a fixture holds: a shop's agents, using every feature that leaves something in Redis."""

import json
import os
from contextlib import suppress
from unittest import mock

from clawvm import BudgetError, ClawVM, ConflictError, ToolPolicy
from clawvm.core.events import Withdrawn
from clawvm.store.transact import transact
from clawvm.tools.scope_search import LARGE_PAGES
from tests.support.dialects import DIALECTS
from tests.support.embeddings import Embeddings
from tests.support.histories import assistant, call, image, result, system, text, tool, user, words
from tests.support.providers import Call, Endpoint, Reply, in_order
from tests.support.providers.blocks import marked
from tests.support.service import Service, grant, token
from tests.support.workers import Worker, catch_up

NAMESPACE = "shop: north"
GRANTS = [grant("agent", NAMESPACE, "agent")]
POLICIES = {"load_skill": ToolPolicy(pinned=True), "price_list": ToolPolicy(reusable=True)}
ERASED_WORD = "quince_8812"
BEFORE_RESET = "Where is parcel 4471?"
ANN = "ann/ü"

_TOOLS = [tool("read_file"), tool("load_skill", "Load a skill."), tool("price_list", "Prices.")]
_SOURCE = "\n".join(f"def refund_{n}(order):\n    return order.total - {n}\n" for n in range(30))
_PROSE = "\n".join(f"On day {n} the parcel waited at the depot by the river." for n in range(60))


def write_store(server):
    """Returns what there is to read back, and the requests that a test can repeat or continue."""
    with ClawVM(server.url, NAMESPACE, tool_policies=POLICIES) as vm:
        contents = _memory(vm)
        chats = [_Chat(vm, name, format=name, user=ANN, budget=1_500) for name in DIALECTS]
        for chat in chats:
            _long_conversation(chat)
        chats.append(_edited(vm))
        chats.append(_worked_on(vm, server))
        contents["users"]["facts"] = _facts(vm, server)
        chats += [_told(vm, server), _coding_agent(vm)]
        chats.append(_appended(vm))
        chats.append(_borrowing(vm))
        _embed(server, chats[-2])
        chats.append(_claimed(vm))
        _erase(vm)
        # Last, so that no worker or turn commits it.
        with chats[0].session.stage("user") as stage:
            stage.append("pending", "Wants a call on Monday.")
    contents["sessions"] = {chat.name: chat.listing() for chat in chats}
    contents["unlisted_scopes"] = 4  # Those that only feed an index, a fact or a passage.
    _through_the_service(server, contents)
    return contents


def repeatable_transaction(vm):
    with vm.shared.transaction(key="request-17") as transaction:
        transaction.append("hours", "Closed on Sundays.")
        transaction.merge("depots", {"north": {"open": True}})
    return transaction.receipt


def repeatable_append(session):
    session.append([system(), user("Hello. \ud83d \x00 退款")], key="first")


def repeatable_request(service):
    body, headers = {"content": "Bring a trolley."}, {"Idempotency-Key": "request-18"}
    response = service("agent").post("/v1/users/bo/memory/tips/append", json=body, headers=headers)
    return response.raise_for_status().json()


def proxy(server, endpoint):
    return Service(server.url, GRANTS, ("--upstream", f"{endpoint.url}/v1"), no_proxy="127.0.0.1")


def ask_proxy(service, chat, messages):
    body = {"model": "small", "max_tokens": 100, "messages": messages}
    headers = {"X-ClawVM-Token": token("agent"), **chat["headers"]}
    return service().post(chat["path"], json=body, headers=headers).raise_for_status()


class _Chat:
    """A harness that holds its history. It is given chat messages, whatever its format."""

    def __init__(self, vm, name, **options):
        self.name, self.options, self.session = name, options, vm.session(name, **options)
        self.dialect = DIALECTS[options.get("format", "openai")]
        self.history, self.prompt, self.system, self.pages = [], None, None, []

    def send(self, *messages, thought=None):
        written = self.dialect.write(messages)
        if thought:
            self.dialect.think(written, self.prompt.request, thought)
        self.history += written
        tools = [self.dialect.tool(each) for each in _TOOLS]
        self.prompt = self.session.assemble(self.history, tools=tools, system=self.system)

    def run(self, call_id, name, output, **arguments):
        reply = assistant(None, call(call_id, name, **arguments))
        self.send(reply, result(call_id, output), thought=f"I should try {name}.")

    def ask_clawvm(self, call_id, name, **arguments):
        reply = self.dialect.write([assistant(None, call(call_id, name, **arguments))])
        answers = self.session.handle_tool_calls(reply[0])
        assert answers
        self.history += reply + answers
        self.send()

    def listing(self):
        return {"options": self.options, "turns": self.prompt.turn, "pages": self.pages}


def _embed(server, chat):
    """Stores vectors for a session's messages, and for the memory that it sees."""
    with Embeddings() as endpoint:
        variables = endpoint.variables() | {"CLAWVM_EMBEDDING_IN_SEARCH": "on"}
        with mock.patch.dict(os.environ, variables), ClawVM(server.url, NAMESPACE) as vm:
            assert vm.session(chat.name, **chat.options).recall("refund").meaning == "used"


def _memory(vm):
    shared, ann = vm.shared, vm.user(ANN)
    shared.create("rule", "Never refund twice.", type="constraint", structured="One refund.")
    shared.create("hours", "Open from nine.")
    receipt = repeatable_transaction(vm)
    shared.merge("depots", {"north": {"open": False}, "ids": [], "big": 2**70}, version=1)
    shared.create("sale", "Count the stock, then mark it down.", type="plan")
    shared.archive("sale", version=1)
    ann.append("notes", "Prefers tea.")
    ann.replace("notes", "Prefers coffee.", version=1)
    ann.create("address", f"Lives at {ERASED_WORD} Road.")
    with suppress(ConflictError):
        ann.replace("notes", "Prefers cocoa.", version=1)
    # Enough commits for a snapshot of a scope that is not a session.
    for version in range(102):
        vm.user("bo").merge("visits", {"count": version}, version=version or None)
    return {
        "namespace": NAMESPACE,
        "shared": ["rule", "hours", "depots", "sale"],
        "users": {ANN: ["notes", "address", "profile", "pending"], "bo": ["visits", "tips"]},
        "receipt": {"seq": receipt.seq, "versions": dict(receipt.versions)},
    }


def _long_conversation(chat):
    rules = "You are the shop's agent."
    opening = [user([text("Why was order 17 refunded twice?")])]
    if chat.name == "openai":
        opening.insert(0, system(rules))
    else:
        chat.system = [marked(rules)] if chat.name == "anthropic" else rules
    chat.send(*opening)
    chat.run("a", "load_skill", "Check the ledger before any refund.")
    chat.run("b", "read_file", _SOURCE, path="refunds.py")
    chat.session.report_usage(chat.prompt.tokens + 40)
    both = assistant("Two more.", call("b", path="ledger.txt"), call("lost", path="gone.txt"))
    chat.send(both, result("b", words(250)), user("Go on."))
    chat.run("c", "read_file", words(250, 1), path="orders.txt")
    chat.session.compact()
    chat.ask_clawvm("d", "memory_read", page="m5", start=1, end=4)
    chat.ask_clawvm("e", "memory_write", page="cause", content="A retry.", scope="session")
    chat.session.memory.create("proof", "See refund_3.", type="evidence", sources=["m5"])
    with chat.session.stage("user") as stage:
        stage.merge("profile", {chat.name: True})
    chat.run("f", "read_file", _SOURCE, path="refunds.py")
    chat.send(assistant("A retry ran it again."), user("Thank you."))
    chat.pages = ["cause", "proof"]


def _edited(vm):
    chat = _Chat(vm, "edited {1}", budget=4_000)
    chat.send(system(), user([text(BEFORE_RESET), image(size=10)]))
    chat.send(assistant("It is lost."), user("Look again."))
    del chat.history[-2:]
    chat.send(assistant("It is at the depot."), user("Good."))
    chat.session.reset()
    chat.history[0] = system("You are brief.")
    chat.send(assistant("Anything else?"), user("What does tea cost?"))
    chat.run("a", "price_list", "Tea: 3. Coffee: 4.")
    chat.ask_clawvm("b", "price_list")
    chat.session.memory.create("draft", "First.")
    with chat.session.stage() as stage:
        stage.replace("draft", "Too late.", version=1)
    chat.session.memory.append("draft", "Second.")
    with chat.session.stage() as stage:
        stage.append("code", ERASED_WORD)
    chat.session.memory.erase("code")
    chat.session.report_error("prompt is too long: 4100 tokens > 3800 maximum")
    chat.send(assistant("Three."), user("Goodbye."))
    chat.session.close()
    chat.pages = ["draft"]
    return chat


def _worked_on(vm, server):
    chat = _Chat(vm, "worked on", budget=2_400)
    # Enough for the worker to store an index of its history, and one of its user's sessions.
    counting = [(user, assistant)[number % 2](str(number)) for number in range(LARGE_PAGES)]
    vm.session("indexed", user="di", remember=True).append(counting)
    for number in range(50):  # A worker takes a snapshot after this many commits.
        chat.session.memory.merge("step", {"at": number}, version=number or None)
    chat.send(system(), user("What held the parcel up?"))
    for mode in ("on", "off", "on"):
        chat.send(assistant("Yes."), user("Go on."), system(f"Plan mode is {mode}."))
    chat.run("a", "track", _PROSE, parcel="4471")
    chat.run("b", "read_file", words(200), path="route.txt")
    with Endpoint(lambda _: "The parcel waited at the depot by the river.") as model:
        options = "--summary-url", f"{model.url}/v1", "--summary-model", "small"
        with Worker(server.url, *options, "--facts-after", "off"), server.client() as client:
            catch_up(client)
    for number in range(2):
        chat.run(f"c{number}", "read_file", words(550, number), path=f"stop_{number}.txt")
    chat.pages = ["step"]
    return chat


def _told(vm, server):
    """A story by a model, in the note of a later request."""
    chat = _Chat(vm, "told", budget=4_000)
    talk = [each for n in range(24) for each in (assistant(words(150, n)), user("Go on."))]
    chat.send(system(), user("Why was the parcel late?"), *talk)
    with Endpoint(lambda _: "The agent looked at each depot in turn (m2).") as model:
        options = "--summary-url", f"{model.url}/v1", "--summary-model", "small"
        with Worker(server.url, *options, "--facts-after", "off"), server.client() as client:
            catch_up(client, ("outbox", "story"))
    chat.session.compact()
    chat.send(assistant("The north depot held it."), user("Thank you."))
    assert "a summary by a model" in json.dumps(chat.prompt.messages)
    return chat


def _coding_agent(vm):
    """A harness's rules and skill, a provider's summary, and a request that ends in a trailer."""
    chat = _Chat(vm, "coding agent", format="anthropic", budget=3_000)
    rules = "<system-reminder>\nContents of CLAUDE.md:\nNever refund twice.\n</system-reminder>"
    chat.send(user([text(rules), text("Audit the refunds.")]))
    chat.run("a", "read_file", words(100), path="refunds.py")
    chat.send(user("Base directory for this skill: /skills/audit\n\nCheck the ledger."))
    chat.history.append(assistant([{"type": "compaction", "content": "Read refunds.py."}]))
    chat.send(user("Go on."), assistant("Done."), user("[SUGGESTION MODE: What comes next?]"))
    chat.history.pop()
    chat.send(user("Thank you."))
    return chat


def _facts(vm, server):
    """A drawn fact whose first version was erased with its session."""
    answers = [
        json.dumps([{"fact": f"The user's depot is {name}.", "cites": ["m1"], "replaces": old}])
        for name, old in ((ERASED_WORD, None), ("north", "f1"))
    ]
    memory = vm.user("facts")
    with Endpoint(in_order(*answers)) as model:
        options = "--summary-url", f"{model.url}/v1", "--summary-model", "small"
        with Worker(server.url, *options), server.client() as client:
            for number, name in enumerate((ERASED_WORD, "north")):
                session = vm.session(f"depot {number}", user="facts", remember="depots")
                session.append([user(f"My depot is {name}.")])
                session.close()
                catch_up(client, ("outbox", "facts"))
    vm.erase_session("depot 0")
    (page,) = memory.list()
    assert page.version == 2
    return [page.id]


def _appended(vm):
    chat = _Chat(vm, "appended", budget=1_000, memory_tools=False, oversize="page")
    repeatable_append(chat.session)
    chat.session.assemble()
    chat.session.append([assistant(f"Your code is {ERASED_WORD}."), user(words(1_200))])
    with suppress(BudgetError):
        vm.session(chat.name, **chat.options | {"oversize": "error"}).assemble()
    chat.prompt = chat.session.assemble()
    chat.session.memory.erase("m2")
    return chat


def _borrowing(vm):
    options = {"user": ANN, "remember": "hotels"}
    vm.session("lender", **options).append([user("I booked a hotel."), assistant("Casa Amarela?")])
    vm.session("erased lender", **options).append([user(f"I booked the hotel {ERASED_WORD}.")])
    chat = _Chat(vm, "borrower", budget=4_000, **options)
    chat.send(system(), user("Which hotel did I book?"))
    chat.ask_clawvm("a", "memory_read", page="m2@lender")
    vm.erase_session("erased lender")
    # What an erasure leaves that was cut off after its first step.
    vm.session("half erased", **options).append([user("Hello.")])
    half_erased = [vm.engine.context.scope("session", "half erased")]
    vm.engine.run(transact(vm.engine.log, half_erased, lambda d: d[0].events.append(Withdrawn())))
    chat.send(assistant("Casa Amarela."), user("Thank you."))
    return chat


def _claimed(vm):
    chat = _Chat(vm, "claimed", budget=2_000)
    chat.send(system(), user("Do you deliver on Sundays?"))
    vm.claim_session("claimed", user=ANN)
    chat.options["user"] = ANN
    chat.session = vm.session("claimed", **chat.options)
    chat.send(assistant("We do."), user("I have logged in."))
    return chat


def _erase(vm):
    vm.user(ANN).erase("address")
    vm.session("gone").append([user(ERASED_WORD)])
    vm.erase_session("gone")
    vm.session("theirs", user="cy").append([user(ERASED_WORD)])
    vm.user("cy").append("notes", ERASED_WORD)
    vm.erase_user("cy")


def _through_the_service(server, contents):
    chats = {
        "openai": {"path": "/v1/chat/completions", "headers": {"X-ClawVM-Session": "proxied"}},
        "anthropic": {"path": "/v1/messages", "headers": {"anthropic-version": "2023-06-01"}},
    }
    with Endpoint() as model, proxy(server, model) as service:
        contents["http_receipt"] = repeatable_request(service)
        for format, chat in chats.items():
            model.reset()
            read = Call("memory_read", {"page": "shared:hours"}, id="hidden_read")
            model.model = in_order(Reply("Looking.", [read]), Reply("From nine."))
            asked = [user("When are you open?")]
            response = ask_proxy(service, chat, asked)
            answer = response.json()
            reply = assistant(answer["content"]) if "content" in answer else None
            chat["messages"] = [*asked, reply or answer["choices"][0]["message"]]
            chat["session"] = response.headers["X-ClawVM-Session"]
            listing = {"options": {"format": format}, "turns": 2, "pages": []}
            contents["sessions"][chat["session"]] = listing
    contents["proxied"] = list(chats.values())
