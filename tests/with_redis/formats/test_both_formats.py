"""What the Anthropic and Responses formats must each do, judged by their validators."""

import base64
import json
import uuid

import pytest

from tests.support.contract import answered_calls, images_of, shown, text_of
from tests.support.dialects import DIALECTS
from tests.support.histories import assistant, call, image, result, step, text, user, words
from tests.support.memory import keys_holding
from tests.support.providers import signatures
from tests.support.redis_server import RedisServer
from tests.support.replicas import replica
from tests.support.sdk_agents import ASK, RULE

BUDGET = 8_000


class Conversation:
    """Takes and shows chat messages, while the session holds the format's own."""

    def __init__(self, vm, dialect):
        self.dialect, self.history, self.prompt = dialect, [], None
        self.session = vm.session("s", user="ann", budget=BUDGET, format=dialect.format)

    def add(self, *messages, thought=None):
        written = self.dialect.write(messages)
        if thought:
            self.dialect.think(written, self.prompt.request, thought)
        return self.add_native(*written)

    def add_native(self, *messages):
        self.history += messages
        self.session.append(messages)
        self.prompt = self.session.assemble(system=RULE)
        self.dialect.assert_sendable(self.prompt, BUDGET)
        if self.dialect.format == "anthropic":
            signatures.verify(self.prompt.request)
        return self.dialect.read(self.prompt.messages, self.prompt.system)

    def read(self, page):
        reply = self.dialect.write([assistant(None, call("read", "memory_read", page=page))])
        return self.add_native(*reply, *self.session.handle_tool_calls(reply[-1]))

    def answer_in(self, sent):
        return [text_of(message) for message in sent if message["role"] == "tool"][-1]

    def page_out(self):
        for number in range(8):
            sent = self.add(*step(number, 1_500))
        return sent


@pytest.fixture(params=["anthropic", "responses"])
def dialect(request):
    return DIALECTS[request.param]


@pytest.fixture
def talk(vm, dialect):
    return Conversation(vm, dialect)


def test_each_parallel_result_is_a_page_and_a_reply_is_one(talk):
    talk.add(user(ASK))
    files = {name: f"file {name}\n{words(400, name)}" for name in "abc"}
    reply = assistant("Reading three.", *(call(name, path=name) for name in files))
    sent = talk.add(reply, *(result(name, files[name]) for name in "bca"), thought="Three.")
    assert {made["id"]: text_of(answer) for made, answer in answered_calls(sent)} == files
    assert files["c"] not in shown(talk.page_out())
    for page, expected in {"m2": "Reading three.", "m3": files["b"], "m5": files["a"]}.items():
        assert expected in talk.answer_in(talk.read(page))
    assert talk.session.history() == talk.history


def test_a_missing_result_and_an_orphan_are_repaired_in_the_request_only(talk):
    reply = assistant(None, call("a"), call("b"))
    sent = talk.add(user(ASK), reply, result("b", "Second."), result("x", "Nobody asked."))
    results = {made["id"]: text_of(answer) for made, answer in answered_calls(sent)}
    assert results["b"] == "Second." and "outcome unknown" in results["a"]
    assert "Nobody asked." in shown(m for m in sent if m["role"] == "user")

    sent = talk.add(result("a", "Late."))
    assert "outcome unknown" not in shown(sent) and "Late." in shown(sent)
    assert talk.session.history() == talk.history


def test_images_in_asks_and_results_go_out_and_can_be_paged_back_in(talk):
    asked, returned = user([text(ASK), image(1)]), result("a", [text("A chart:"), image(2)])
    sent = talk.add(asked, assistant(None, call("a")), returned)
    assert images_of(sent) == images_of([asked, returned])
    assert images_of(talk.page_out()) == images_of([asked])
    assert images_of(talk.read("m3")) == images_of([asked, returned])


def test_a_document_goes_out_unchanged_and_can_be_paged_back_in(talk):
    data = base64.b64encode(b"%PDF-1.4\n" + words(1_500).encode()).decode()
    source = {"type": "base64", "media_type": "application/pdf", "data": data}
    document = {
        "anthropic": {"type": "document", "source": source, "title": "Terms"},
        "responses": {"type": "input_file", "filename": "terms.pdf", "file_data": data},
    }[talk.dialect.format]

    def is_sent():
        return json.dumps(document)[:-1] in json.dumps(talk.prompt.messages)

    talk.add_native(user([document]))
    assert is_sent()
    talk.add(assistant("Read."), user(words(60)))
    talk.page_out()
    assert not is_sent()
    talk.read("m1")
    assert is_sent()


def test_a_text_document_counts_as_its_text(vm):
    talk = Conversation(vm, DIALECTS["anthropic"])
    source = {"type": "text", "media_type": "text/plain", "data": words(5_000)}
    talk.add_native(user([{"type": "document", "source": source}, text(ASK)]))
    assert talk.prompt.tokens > 5_000


def test_an_erased_message_is_in_no_request_and_no_key(dialect):
    in_result, in_thought = (f"secret{uuid.uuid4().hex[:10]}" for _ in range(2))
    with RedisServer() as server, replica(server.url, "erasing") as vm:
        talk = Conversation(vm, dialect)
        talk.add(user(ASK))
        reply = assistant("Both.", call("a"), call("b"))
        talk.add(reply, result("a", in_result), result("b", "Harmless."), thought=in_thought)
        talk.add(*step(1), thought="This is signed against what will be erased.")
        assert in_result in talk.answer_in(talk.read("m3"))
        assert keys_holding(server.url, in_result) and keys_holding(server.url, in_thought)

        for page, secret in (("m3", in_result), ("m2", in_thought)):
            assert talk.session.memory.erase(page)
            assert "Harmless." in shown(talk.add(assistant("Go on?"), user("Yes.")))
            prompts = [talk.session.prompt_at(n + 1).request for n in range(talk.prompt.turn)]
            assert secret not in repr([prompts, talk.session.history()])
            assert not keys_holding(server.url, secret)


def test_rules_follow_the_system_text_and_other_memory_is_data(talk, vm):
    vm.shared.create("refunds", "Refund at most once.", type="constraint")
    vm.user("ann").create("notes", "Prefers tea.")

    def by_role(sent):
        rules = shown(m for m in sent if m["role"] in ("system", "developer"))
        return rules, shown(m for m in sent if m["role"] == "user")

    rules, data = by_role(talk.add(user(ASK)))
    assert rules.index(RULE) < rules.index("Refund at most once.")
    assert "Prefers tea." in data and "Prefers tea." not in rules
    if talk.dialect.format == "anthropic":
        assert "Refund at most once." in json.dumps(talk.prompt.system)
        assert {message["role"] for message in talk.prompt.messages} == {"user"}

    vm.user("ann").append("notes", "Moved house.")
    rules, data = by_role(talk.add(*step(1), thought="First."))
    assert "Moved house." in data and not talk.prompt.cache_break

    vm.shared.replace("refunds", "Never refund.", version=1)
    for sent in (talk.add(*step(2), thought="Second."), talk.page_out()):
        rules, _ = by_role(sent)
        assert rules.count("Never refund.") == 1 and "at most once" not in rules


def test_a_kept_prompt_does_not_keep_a_rule_that_was_removed(vm, dialect):
    vm.shared.create("refunds", "Refund at most once.", type="constraint")
    session = vm.session("s", budget=BUDGET, format=dialect.format)
    prompt = session.assemble([user(ASK)], system=RULE)
    for number, copies in enumerate([1, 1, 0, 0]):
        if number == 2:
            vm.shared.archive("refunds", version=1)
        messages = prompt.messages + dialect.write(step(number))
        prompt = session.assemble(messages, system=prompt.system, tools=prompt.tools)
        dialect.assert_sendable(prompt, BUDGET)
        sent = json.dumps(prompt.request)
        assert (sent.count("Refund at most once."), sent.count(RULE)) == (copies, 1)
