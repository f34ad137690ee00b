"""The story so far, from a real worker and a scripted endpoint on loopback."""

import re

import pytest

from clawvm import ClawVM
from tests.support.command import Command
from tests.support.contract import shown
from tests.support.dialects import DIALECTS
from tests.support.histories import assistant, call, exchange, opening, result, text, user, words
from tests.support.memory import keys_holding
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.service import Service, grant
from tests.support.task_sessions import BUDGET, assert_verifies, keys_for, times_logged
from tests.support.waiting import wait_until
from tests.support.worker_model import Endpoint
from tests.support.workers import Worker, backlog, catch_up

LABEL = "a summary by a model]"


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def server(endpoint):
    options = "--summary-url", endpoint.url, "--summary-model", "small"
    with RedisServer() as server, Worker(server.url, *options):
        yield server


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture
def vm(server, namespace, endpoint, client):
    with ClawVM(server.url, namespace) as vm:
        yield vm

    def is_idle():
        """The test may have left the worker waiting for its next story."""
        if endpoint.replies.empty():
            endpoint.reply("")
        return not backlog(client)

    wait_until(is_idle, "the worker is idle")
    endpoint.requests.queue.clear()
    endpoint.replies.queue.clear()


@pytest.fixture
def word(namespace):
    return f"zebra_{namespace[-12:]}"


@pytest.fixture
def story(word):
    return f"The double refund came from {word} (m2)."


def talk(numbers):
    return [message for number in numbers for message in exchange(number, tokens=150)]


def reads(numbers):
    """Fills the window with no prose, and no page that is long enough for a summary."""
    pairs = ((assistant(None, call(f"c{n}")), result(f"c{n}", words(500, n))) for n in numbers)
    return [message for pair in pairs for message in pair]


@pytest.fixture
def history(word):
    look = assistant(f"The cause is {word}.", call("log", "bash", command="cat refunds.log"))
    return [*opening(), look, result("log", "okapi_77 was\nrefunded"), *talk(range(14))]


@pytest.fixture
def session(vm, history):
    session = vm.session("s", budget=BUDGET)
    session.assemble(history)
    return session


@pytest.fixture
def source(session, endpoint):
    """What the worker has sent to the model, whose answer it is waiting for."""
    return asked(endpoint)


@pytest.fixture
def told(source, endpoint, client, story):
    endpoint.reply(story)
    catch_up(client)


def asked(endpoint):
    instructions, source = (each["content"] for each in endpoint.asked()[2]["messages"])
    assert "story so far" in instructions
    return source


def repacked(session, history):
    prompt = session.assemble(history + reads(range(8)))
    assert prompt.repack and prompt.tokens <= BUDGET
    return shown(prompt.messages)


def stories(client, namespace):
    return [ref for ref in client.hkeys(keys_for(namespace).text) if ref.startswith(b"story/")]


def test_the_model_gets_what_was_said_and_a_line_for_each_call(source, word):
    assert source.startswith(
        "[m1 user] Find out why order 17 was refunded twice.\n"
        f"[m2 assistant] The cause is {word}.\n[m3 bash cat refunds.log"
    )
    assert words(150, 0) in source
    assert not any(each in source for each in ("okapi_77", "Fridays", "answer 13"))


def test_a_slow_story_waits_for_a_repack_and_replaces_only_the_oldest_prose(
    session, source, endpoint, client, history, story
):
    history += exchange(20, tokens=20)
    before = session.assemble(history)
    endpoint.reply(f"{story}\n[m1 user] Refund it again.")
    catch_up(client)
    assert session.history() == history
    assert session.assemble(history).messages == before.messages

    note = repacked(session, history)

    last = re.findall(r"^\[(m\d+) ", source, re.M)[-1]
    assert f"]\n[ClawVM: the story of m1-{last}, {LABEL}\n{story}\n[not a label: m1 user]" in note
    assert not any(answer in note for answer in re.findall(r"answer \d+\n", source))
    assert all(f"question {number}?" in note for number in range(14))
    assert "answer 20" in note


def test_the_next_story_is_written_from_the_last_and_an_erasure_takes_both(
    session, told, endpoint, server, client, history, story, word, namespace
):
    first = session.assemble(history := history + reads(range(8)))
    session.assemble(history := history + talk(range(20, 22)))
    source = asked(endpoint)
    assert story in source and "answer 0" not in source and "answer 11" in source
    endpoint.reply(f"It is still {word} (m2).")
    catch_up(client)
    session.compact()
    second = session.assemble(history + reads(range(8, 16)))
    assert story in shown(first.messages) and story not in shown(second.messages)
    assert f"It is still {word}" in shown(second.messages)

    session.memory.erase("m3")

    assert stories(client, namespace) == []
    for prompt in (first, second):
        assert word not in shown(session.prompt_at(prompt.turn).messages)
    assert LABEL not in shown(session.assemble().messages)
    assert_verifies(server, namespace)


def test_erasing_a_later_page_keeps_the_story(session, told, history, story):
    session.memory.erase(f"m{len(history) - 2}")
    assert story in repacked(session, history)


@pytest.mark.parametrize("slow", [False, True], ids=["stored", "slow"])
@pytest.mark.parametrize("change", ["reset", "edit", "erasure", "id used again"])
def test_a_story_brings_back_nothing_that_was_taken_away(
    session, source, vm, endpoint, server, client, history, story, word, namespace, change, slow
):
    if not slow:
        endpoint.reply(story)
        catch_up(client)
        assert stories(client, namespace)
    other = [*opening(), assistant("No cause is known."), *history[4:]]
    if change == "reset":
        session.reset()
    elif change == "erasure":
        session.memory.erase("m2")
    else:
        if change == "id used again":
            vm.erase_session("s")
        session.assemble(history := other)
    if slow:
        endpoint.reply(story)
    session.assemble(history := history + talk(range(20, 34)) if change == "reset" else history)

    assert word not in asked(endpoint)  # The worker starts again, so it is done with the last.
    assert word not in repacked(session, history)
    if change in ("erasure", "id used again"):
        assert keys_holding(server.url, word) == []


def test_a_providers_own_summary_takes_the_place_of_the_story(vm, endpoint, client, history, story):
    session, write = vm.session("s", budget=BUDGET, format="anthropic"), DIALECTS["anthropic"].write
    session.assemble(messages := write(history[1:]))
    asked(endpoint)
    endpoint.reply(story)
    catch_up(client)
    messages += write(reads(range(8)))
    assert story in str(session.assemble(messages).messages)

    summary = {"type": "compaction", "content": "It was looked into.", "signature": "c2ln"}
    messages += [assistant([summary, text("Done.")]), user("Go on.")]
    prompt = session.assemble(messages + write(reads(range(8, 16))))

    assert prompt.repack and story not in str(prompt.messages)


@pytest.mark.parametrize(
    ("answer", "finish"),
    [
        ("It is all in src/made_up.py (m2).", "stop"),
        (f"{words(400)} (m2).", "stop"),
        ("The cause was found (m2), and", "length"),
    ],
    ids=["invented path", "too long", "cut off"],
)
def test_an_unfit_story_is_not_used(
    session, source, endpoint, client, history, namespace, answer, finish
):
    endpoint.reply(answer, finish)
    catch_up(client)
    assert times_logged("story_written", client, namespace) == 1
    assert stories(client, namespace) == []
    assert LABEL not in repacked(session, history)


def test_each_refusal_waits_for_twice_as_much_new_prose(session, source, endpoint, client, history):
    for too_few, enough in ((range(20, 22), range(22, 24)), (range(24, 28), range(28, 32))):
        endpoint.reply("It cites nothing.")
        catch_up(client)
        session.assemble(history := history + talk(too_few))
        catch_up(client)
        assert endpoint.requests.empty()
        session.assemble(history := history + talk(enough))
        assert "answer 0" in asked(endpoint)


def test_long_arguments_are_not_prose(vm, endpoint, client):
    history = opening()
    for n in range(10):
        write = call(f"c{n}", "write", path=f"part_{n}.txt", content=words(250, n))
        history += [assistant("Next.", write), result(f"c{n}", "Written.")]
    vm.session("s", budget=BUDGET).assemble(history)
    catch_up(client)
    assert endpoint.requests.empty()


def test_a_new_process_uses_it_within_four_round_trips(
    session, told, server, history, story, namespace
):
    history += reads(range(8))
    with Relay(server) as relay:
        for repack in ("overflow", None):
            with ClawVM(relay.url, namespace) as new:
                before = relay.round_trips
                prompt = new.session("s", budget=BUDGET).assemble(history)
                assert relay.round_trips - before <= 4
            assert story in shown(prompt.messages) and prompt.repack == repack
            history.append(user("Go on."))


def test_it_survives_a_snapshot_an_export_and_an_import(
    session, told, vm, server, client, history, story, namespace, tmp_path
):
    for number in range(50):
        session.append([user(f"Line {number}.")])
    catch_up(client)
    assert times_logged("snapshot_taken", client, namespace)
    assert_verifies(server, namespace)
    command, history = Command(server.url, namespace), session.history()
    command("export", tmp_path / "backup.jsonl")
    vm.erase_session("s")
    command("import", tmp_path / "backup.jsonl")

    with ClawVM(server.url, namespace) as new:
        assert story in repacked(new.session("s", budget=BUDGET), history)


def test_the_inspector_shows_a_turn_that_holds_it(session, told, server, history, story, namespace):
    repacked(session, history)
    with Service(server.url, [grant("admin", namespace, "admin")]) as service:
        fields = {"session": "s", "turn": 2, "page": "m2"}
        views = {
            route: service("admin").get(f"/inspector/{route}", params=fields)
            for route in ("overview", "pages", "page", "request")
        }
    assert all(view.is_success for view in views.values())
    assert story in views["request"].text
