"""What `recall` finds of a user's other sessions, and what it says about a hit."""

import datetime

import pytest
import redis

from clawvm import ClawVM, InvalidInputError
from clawvm.admin.verification import verify_namespace
from clawvm.core.spans import Span
from clawvm.engine.remembered import circle_of, read_remembered
from clawvm.store.archive.dumps import dump_scope
from clawvm.store.archive.restore import restore_scope
from clawvm.store.keys import Scope


def say(vm, session, *texts, user="ana", remember=True):
    opened = vm.session(session, user=user, remember=remember)
    roles = ("user", "assistant")
    opened.append([{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)])
    return opened


def found(vm, query, remember=True):
    hits = vm.session("new", user="ana", remember=remember).recall(query).hits
    return sorted((hit.session, hit.page_id) for hit in hits)


def test_a_hit_names_its_speaker_its_day_and_its_session(vm):
    before = datetime.datetime.now(datetime.UTC).date()
    monday = vm.session("monday", user="ana", remember=True)
    monday.append([{"role": "user", "name": "Ana", "content": "My cat is Tom."}])
    other, own = sorted(say(vm, "friday", "The cat.").recall("cat").hits, key=lambda h: h.speaker)
    assert (other.scope, other.session, other.speaker) == ("remembered", "monday", "Ana")
    assert (own.scope, own.session, own.speaker) == ("history", "friday", "user")
    assert other.text == "My cat is Tom."
    assert before <= other.date <= own.date <= datetime.datetime.now(datetime.UTC).date()


def test_only_the_same_user_group_and_namespace_are_found(vm, redis_url, namespace):
    say(vm, "usual", "kestrel")
    say(vm, "grouped", "kestrel", remember="work")
    say(vm, "private", "kestrel", remember=False)
    say(vm, "bob's", "kestrel", user="bob")
    with ClawVM(redis_url, f"{namespace}-other") as other:
        say(other, "tenant's", "kestrel")
    assert found(vm, "kestrel") == [("usual", "m1")]
    assert found(vm, "kestrel", "work") == [("grouped", "m1")]
    assert found(vm, "kestrel", False) == []


def test_a_span_that_no_index_should_have_proposed_reads_nothing(vm):
    say(vm, "grouped", "secret", remember="work")
    say(vm, "private", "secret", remember=False)
    say(vm, "bob's", "secret", user="bob")
    say(vm, "reset", "secret").reset()
    say(vm, "erased", "secret").memory.erase("m1")
    say(vm, "open", "hello")
    ops = vm.engine.session("new", user="ana", remember=True)
    names = ("grouped", "private", "bob's", "reset", "erased", "absent", "open")
    spans = [Span("remembered", page, "", 0, 99, name) for name in names for page in ("m1", "m9")]
    said = vm.engine.run(read_remembered(ops.context, vm.engine.run(ops.decide(circle_of)), spans))
    assert [each.text for each in said] == ["hello"]


def test_a_session_goes_on_remembering_however_it_is_opened(vm):
    say(vm, "old", "kestrel", remember=False)
    say(vm, "old", "heron")
    say(vm, "old", "osprey", remember=False)
    assert found(vm, "kestrel osprey") == [("old", "m1"), ("old", "m3")]
    with pytest.raises(InvalidInputError, match="remember=True"):
        say(vm, "old", "wren", remember="work")


@pytest.mark.parametrize(("user", "remember"), [(None, True), ("ana", ""), ("ana", 1)])
def test_remember_needs_a_user_and_a_usable_value(vm, user, remember):
    with pytest.raises(InvalidInputError, match="remember"):
        vm.session("s", user=user, remember=remember)


def test_a_warm_index_follows_what_another_process_does(vm, redis_url, namespace):
    with ClawVM(redis_url, namespace) as other:
        session = say(other, "s", "kestrel one")
        assert found(vm, "kestrel") == [("s", "m1")]
        session.reset()
        say(other, "s", "kestrel two")
        assert found(vm, "kestrel") == [("s", "m2")]
        other.erase_session("s")
        say(other, "s", "heron", "kestrel again", "heron")
        assert found(vm, "heron") == [("s", "m1"), ("s", "m3")]


def test_a_question_comes_with_its_answer_but_not_with_a_hidden_one(vm):
    session = say(vm, "s", "What is the door code?", "4711.", "Thanks.")
    for asking in (session, vm.session("new", user="ana", remember=True)):
        (hit,) = asking.recall("door code").hits
        assert hit.text == "user: What is the door code?\nassistant: 4711."
        assert (hit.page_id, hit.neighbours) == ("m1", ("m2",))
    session.memory.erase("m2")
    assert [hit.text for hit in asking.recall("door code").hits] == ["What is the door code?"]


def test_a_restored_session_is_found_again_and_a_lost_listing_is_reported(vm, redis_url, namespace):
    say(vm, "s", "kestrel")
    run, log, scope = vm.engine.run, vm.engine.log, Scope(namespace, "session", "s")
    dump = run(dump_scope(log, scope))
    vm.erase_session("s")
    assert found(vm, "kestrel") == []
    run(restore_scope(log, dump))
    assert found(vm, "kestrel") == [("s", "m1")]
    assert not verify_namespace(vm.engine).problems
    with redis.Redis.from_url(redis_url) as client:
        client.delete(run(log.keys(scope)).partition.remembered(namespace, "ana", ""))
    assert [each.code for each in verify_namespace(vm.engine).problems] == ["UNLISTED"]
