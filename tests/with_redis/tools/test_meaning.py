"""Search by meaning in a process that embeds for itself, against a scripted endpoint."""

import asyncio

import pytest

from clawvm import AsyncClawVM, ClawVM, InvalidInputError
from tests.support.contract import shown
from tests.support.embeddings import Embeddings
from tests.support.fixtures.own_redis import *  # noqa: F403
from tests.support.histories import assistant, call, exchange, result, user, words
from tests.support.memory import everything_in, first_request, found, model_searches

BEAGLE, SAAB = "We adopted a beagle in March.", "I drive an old Saab."
QUESTION = "Which pet is mine?"


@pytest.fixture
def endpoint():
    with Embeddings() as endpoint:
        yield endpoint


@pytest.fixture
def connect(endpoint, redis_url, namespace, monkeypatch):
    """Makes a client as a new process would, with these variables changed."""
    clients = []

    def connect(model="small", kind=ClawVM, **changed):
        variables = endpoint.variables(model) | {"CLAWVM_EMBEDDING_IN_SEARCH": "on"}
        variables |= {f"CLAWVM_EMBEDDING_{name.upper()}": to for name, to in changed.items()}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        clients.append(kind(redis_url, namespace))
        return clients[-1]

    yield connect
    for client in clients:
        if isinstance(client, ClawVM):
            client.close()


def talk(vm, id="s", **options):
    session = vm.session(id, user="ann", **options)
    session.append([user(BEAGLE), assistant("Lovely."), user(SAAB), assistant("Noted.")])
    return session


def vectors_in(redis_url, namespace):
    hashes = everything_in(redis_url, f"*:{namespace}:*:text").values()
    return sorted(ref.decode() for refs in hashes for ref in refs if b"vectors" in ref)


def test_recall_finds_what_shares_no_word_with_the_query(vm, connect, endpoint):
    words_only = talk(vm).recall("pet")
    assert (words_only.status, words_only.meaning, endpoint.texts) == ("no_match", "off", [])

    session = connect(key="test-key").session("s", user="ann")
    recall = session.recall("pet")
    assert (recall.meaning, recall.reason) == ("used", None)
    assert BEAGLE in recall.hits[0].text
    assert BEAGLE in model_searches(session, "pet")
    assert session.recall("instrument").status == "no_match"
    assert endpoint.keys == {"Bearer test-key"}


def test_a_word_is_still_found_beside_a_match_by_meaning(connect):
    assert set(found(talk(connect()), "pet noted")) >= {"m1", "m4"}


def test_an_earlier_question_does_not_outrank_its_answer(connect):
    session = talk(connect())
    session.append([user("Any dog?"), assistant("Yes."), user("Hm.")])
    session.append([assistant("Yes."), user("A dog and a car, then.")])
    assert found(session, "pet") == ["m1", "m9", "m5"]


def test_async_callers_get_the_same(connect):
    talk(connect())

    async def recall():
        async with connect(kind=AsyncClawVM) as vm:
            return await vm.session("s", user="ann").recall("vehicle")

    assert SAAB in asyncio.run(recall()).hits[0].text


def test_memory_pages_are_found_as_they_now_are(connect, endpoint):
    vm = connect()
    session, memory = vm.session("s", user="ann"), vm.user("ann")
    vm.user("bob").create("home", BEAGLE)
    vm.shared.create("menu", "No peanuts.")
    memory.create("home", f"{BEAGLE}\n{'Nothing else happened. ' * 25}\nThe end.")
    assert (found(session, "pet"), found(session, "allergy")) == (["home"], ["menu"])

    memory.append("home", "I play the cello.")
    assert found(session, "instrument") == ["home"]
    assert sum(BEAGLE in text for text in endpoint.texts) == 1

    memory.replace("home", SAAB, version=2)
    assert (found(session, "pet"), found(session, "vehicle")) == ([], ["home"])
    memory.archive("home", version=3)
    assert found(session, "vehicle") == []


def test_only_the_users_own_remembering_sessions_are_found(connect):
    vm = connect()
    talk(vm, "private")
    talk(vm, "other-group", remember="work")
    vm.session("bobs", user="bob", remember=True).append([user(BEAGLE)])
    today = vm.session("today", user="ann", remember=True)
    assert found(today, "pet") == []

    for day in range(10):  # More than are read through the cache.
        vm.session(f"day-{day}", user="ann", remember=True).append([user(f"Day {day} was dull.")])
    monday = talk(vm, "monday", remember=True)
    monday.memory.create("own", "A beagle, for this session alone.")
    assert [(hit.session, hit.page_id) for hit in today.recall("pet").hits] == [("monday", "m1")]
    assert BEAGLE in first_request(today, QUESTION)

    monday.reset()
    assert found(vm.session("later", user="ann", remember=True), "vehicle") == []


def test_a_question_pages_in_by_meaning_and_embeds_only_itself(vm, connect, endpoint):
    history = [message for number in range(40) for message in exchange(number, 200)]
    history[5] = assistant(f"{words(150)}\nbeagle\n{words(150, 1)}")
    asking = [*history, user(QUESTION)]
    for id in ("words", "s"):
        vm.session(id, budget=2_000).assemble(history[:-1])
    assert "beagle" not in shown(vm.session("words").assemble(asking).messages)

    connect().session("s").recall("anything")
    endpoint.texts.clear()
    prompt = connect(in_search="off").session("s").assemble(asking)
    assert "beagle" in shown(prompt.messages)
    assert (prompt.meaning, endpoint.texts) == ("used", [QUESTION])


def test_with_no_worker_words_answer_and_the_result_says_so(connect, endpoint):
    recall = talk(connect(in_search="off")).recall("beagle")
    assert (recall.status, recall.meaning, endpoint.texts) == ("ok", "partial", ["beagle"])
    assert "worker" in recall.reason


def test_a_failing_endpoint_leaves_words_and_is_left_alone(connect, endpoint):
    talk(connect(), remember=True)
    endpoint.status = 401
    session = connect().session("t", user="ann", remember=True)
    recall = session.recall("beagle")
    assert (recall.status, recall.meaning) == ("ok", "failed")
    assert "HTTP 401" in recall.reason
    assert endpoint.texts == ["beagle"]
    prompt = session.assemble([user("When was the beagle adopted?")])
    assert prompt.meaning == "failed" and BEAGLE in shown(prompt.messages)
    for query in ("beagle", "vehicle"):
        assert "search by meaning failed" in model_searches(session, query)


def test_a_hung_endpoint_costs_one_search_its_deadline(connect, endpoint):
    session = talk(connect(in_search="off", deadline="0.2"))
    endpoint.open.clear()
    first, second = session.recall("beagle"), session.recall("Saab")
    assert (first.status, first.meaning, second.status, second.meaning) == ("ok", "failed") * 2
    assert "within 0.2 s" in first.reason and "earlier query" in second.reason


def test_a_refused_text_holds_up_no_other(connect, endpoint):
    endpoint.refused = "beagle"
    session = talk(connect())
    assert (found(session, "vehicle"), found(session, "pet")) == (["m3"], [])


def test_vectors_of_another_model_or_prefix_are_never_compared(connect, endpoint):
    assert found(talk(connect()), "pet") == ["m1"]
    stale = connect("large", in_search="off").session("s", user="ann").recall("pet")
    assert (stale.status, stale.meaning) == ("no_match", "partial")
    assert found(connect("large").session("s", user="ann"), "pet") == ["m1"]

    prefixed = connect("large", passage_prefix="passage:", query_prefix="query:")
    assert found(prefixed.session("s", user="ann"), "pet") == ["m1"]
    assert {f"passage: {BEAGLE}", "query: pet"} <= set(endpoint.texts)


def test_erasure_removes_vectors_from_redis_and_from_other_processes(
    vm, connect, redis_url, namespace
):
    searcher = connect()
    talk(searcher, remember=True)
    searcher.user("ann").create("food", "No peanuts.")
    today = searcher.session("today", user="ann", remember=True)
    assert set(found(today, "pet vehicle allergy")) == {"m1", "m3", "food"}

    vm.session("s", user="ann").memory.erase("m1")
    vm.user("ann").erase("food")
    assert vectors_in(redis_url, namespace) == ["m2/~vectors", "m3/~vectors", "m4/~vectors"]
    assert found(today, "pet vehicle allergy") == ["m3"]
    assert vectors_in(redis_url, namespace) == ["m2/~vectors", "m3/~vectors", "m4/~vectors"]

    vm.erase_session("s")
    assert (vectors_in(redis_url, namespace), found(today, "vehicle")) == ([], [])


def test_erasing_a_call_embeds_its_result_again_without_it(connect, redis_url, endpoint):
    session = connect().session("s")
    reading = assistant(None, call("c", "bash", command="cat zebra_8812"))
    session.append([user("Look."), reading, result("c", BEAGLE)])
    assert found(session, "pet") == ["m3"]
    session.memory.erase("m2")
    assert found(session, "pet") == ["m3"]
    assert "zebra_8812" not in repr(everything_in(redis_url))
    assert endpoint.texts.count("Look.") == 1


@pytest.mark.parametrize(
    ("changed", "named"),
    [({"model": ""}, "MODEL"), ({"url": "localhost"}, "URL"), ({"deadline": "0"}, "DEADLINE")],
)
def test_a_wrong_setting_is_named(connect, changed, named):
    with pytest.raises(InvalidInputError, match=f"CLAWVM_EMBEDDING_{named}"):
        connect(**changed)
