"""Search over memory and history, where a failure never looks like an empty result."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from clawvm import InvalidInputError
from tests.support.contract import assert_contract, shown
from tests.support.histories import (
    agent_history,
    assistant,
    call,
    opening,
    result,
    system,
    user,
    words,
)
from tests.support.memory import found, model_calls, model_searches, model_writes
from tests.support.redis_server import RedisServer
from tests.support.replicas import keys_of, replica


@pytest.fixture
def session(vm):
    return vm.session("s", user="u1", budget=2_000)


def test_it_covers_three_scopes_and_paged_out_history_and_nothing_else(vm, session):
    history = agent_history(12)
    history[3]["content"] = f"{words(150)}\nA kestrel nests here.\n{words(150, 1)}"
    assert "kestrel" not in shown(session.assemble(history).messages)
    others = [vm.user("u2"), vm.session("t", user="u1").memory]
    for memory in [vm.shared, vm.user("u1"), session.memory, *others]:
        memory.create("birds", "Saw a kestrel.")
    recall = session.recall("kestrels")
    assert recall.status == "ok"
    assert sorted((hit.scope, hit.page_id) for hit in recall.hits) == [
        ("history", "m3"),
        ("session", "birds"),
        ("shared", "birds"),
        ("user", "birds"),
    ]
    assert all("kestrel" in hit.text for hit in recall.hits)
    assert len(session.recall("kestrel", limit=2).hits) == 2

    history += model_calls(session, "memory_read", query="kestrel")
    prompt = session.assemble(history)
    assert_contract(prompt, history, 2_000)
    assert "A kestrel nests here." in shown(prompt.messages)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("It fails in parse_http_header again.", "parse_http_header"),
        ("See src/app/main.py:42 for it.", "src/app/main.py"),
        ("See src/app/main.py:42 for it.", "main.py"),
        ("Ticket ORD-2024-0017 is open.", "ord-2024-0017"),
        ("Meet at the café in Zürich.", "cafe zurich"),
        ("Meet at the cafe\u0301.", "CAFÉ"),
        ("Die Straße ist gesperrt.", "Straße"),
        ("客户要求退款已经处理完毕", "退款"),
        ("我的猫很可爱", "猫"),
        ("明日は東京でラーメンを食べます", "ラーメン"),
        ("ลูกค้าต้องการคืนเงินวันนี้", "คืนเงิน"),
        ("서울에서 만나요", "서울"),
        ("ग्राहक को किताब चाहिए", "किताब"),
        ("x " * 297 + "straddling" + " y" * 400, "straddling"),
    ],
    ids=range(14),
)
def test_identifiers_paths_accents_and_unspaced_scripts_are_found(vm, session, text, query):
    vm.user("u1").create("wanted", text)
    vm.user("u1").create("decoy", "Parse the app header. 天气很好")
    assert found(session, query) == ["wanted"]


def test_a_rare_word_in_an_old_page_beats_a_common_one_in_many_new_pages(vm, session):
    with vm.user("u1").transaction() as tx:
        for number in range(600):
            tx.create(f"p{number}", f"Refund for order {number}.")
    assert found(session, "refund for order 17")[0] == "p17"


def test_the_index_follows_other_replicas_writes(session, redis_url, namespace):
    with replica(redis_url, namespace) as other:
        memory = other.user("u1")
        assert session.recall("tea").status == "no_match"
        memory.create("notes", "Likes tea.")
        assert found(session, "tea") == ["notes"]
        memory.replace("notes", "Likes coffee.", version=1)
        assert (found(session, "tea"), found(session, "coffee")) == ([], ["notes"])
        memory.archive("notes", version=2)
        assert found(session, "coffee") == []


def test_what_a_reset_or_an_edit_hid_is_not_found(session):
    session.assemble([system(), user("About the kestrel.")])
    assert found(session, "kestrel") == ["m1"]
    session.assemble([system(), user("About the heron.")])
    assert (found(session, "kestrel"), found(session, "heron")) == ([], ["m2"])
    session.reset()
    assert found(session, "heron") == []


@pytest.mark.parametrize("query", ["", '"', 'a" OR "b', "NEAR(x y)", "body:*", "x\x00y", "\ud83d"])
def test_a_query_is_words_and_never_syntax(session, query):
    session.memory.create("notes", "Likes tea.")
    assert session.recall(query).status == "no_match"
    assert found(session, f"{query} tea") == ["notes"]


@pytest.mark.parametrize(("query", "limit"), [(None, 1), ("x" * 10_001, 1), ("x", 0)], ids=range(3))
def test_a_bad_query_or_limit_is_refused(session, query, limit):
    with pytest.raises(InvalidInputError):
        session.recall(query, limit=limit)


def test_with_redis_stopped_it_is_an_error_and_the_model_is_told():
    with RedisServer() as server, replica(server.url, "n", timeout=0.3) as vm:
        session = vm.session("s")
        session.assemble(opening())
        assert "no_match" in model_searches(session, "kestrel")
        server.kill()
        recall = session.recall("kestrel")
        assert recall.status == "error" and recall.reason
        assert model_searches(session, "kestrel").startswith("[ClawVM error")
        told = model_writes(session, page="notes", content="x")
        assert told.startswith("[ClawVM error") and "may or may not have been saved" in told


@pytest.mark.parametrize("damage", ["wrong type", "bad entry", "bad text", "lost text"])
def test_one_unreadable_scope_of_three_is_an_error(vm, session, redis_url, namespace, damage):
    for memory in (vm.shared, vm.user("u1"), session.memory):
        memory.create("notes", "Likes tea.")
    vm.user("u1").create("birds", "Saw a kestrel.")
    with redis.Redis.from_url(redis_url) as client:
        log, text = (keys_of(client, namespace, f":user:u1:{k}")[0] for k in ("log", "text"))
        if damage == "wrong type":
            client.set(log, "not a stream")
        elif damage == "bad entry":
            client.xadd(log, {"id": "x", "commit": "{"}, id="0-3")
        elif damage == "bad text":
            client.hset(text, mapping=dict.fromkeys(client.hkeys(text), "{"))
        else:
            client.delete(text)
    assert session.recall("kestrel").status == "error"
    assert model_searches(session, "kestrel").startswith("[ClawVM error")


def test_the_telling_term_at_the_end_of_a_long_query_is_found(vm):
    common = " ".join(f"word{number}" for number in range(40))
    for page in ("one", "two"):
        vm.shared.create(page, common)
    vm.shared.create("ledger", "It lives in quartz.db.")
    for start in (common, " ".join(f"absent{number}" for number in range(800))):
        hits = vm.session("s").recall(f"{start} quartz.db").hits
        assert "ledger" in [hit.page_id for hit in hits]


def test_the_only_page_of_a_scope_is_ranked_fairly_against_a_long_history(vm, session):
    passing = [user(f"{words(80, n)} {'kestrel' * (n % 10 == 0)}") for n in range(100)]
    session.append(passing)
    vm.user("u1").create("birds", "Saw a kestrel.")
    assert found(session, "kestrel")[0] == "birds"


def test_a_hit_after_a_call_of_our_own_is_quoted_from_its_place(session):
    calls = (
        call("a", "memory_read", query=f"heron {words(300)}"),
        call("b", "write", text="A kestrel nests here."),
    )
    session.append([user("Go."), assistant(None, *calls), result("a", "No."), result("b", "Ok.")])
    assert "A kestrel nests here." in model_searches(session, "kestrel")
    assert found(session, "heron") == []


def test_threads_that_search_while_a_large_index_is_built_all_find_each_page_once(vm):
    with vm.shared.transaction() as tx:
        for number in range(300):
            tx.create(f"p{number}", f"Shelf{number} {words(150, number)}")

    def write_and_search(number):
        vm.shared.create(f"new{number}", f"Moved from shelf{number}.")
        return sorted(found(vm.session(f"s{number}"), f"shelf{number}"))

    with ThreadPoolExecutor(6) as threads:
        hits = list(threads.map(write_and_search, range(12)))
    assert hits == [[f"new{number}", f"p{number}"] for number in range(12)]


def test_a_first_search_reads_a_long_history_at_once_in_the_client_that_served_it():
    with RedisServer() as server, replica(server.url, "n") as vm:
        session = vm.session("s", budget=2_000)
        session.assemble([system(), *(user(f"Item{number}.") for number in range(700))])
        with redis.Redis.from_url(server.url) as client:
            before = client.info()["total_commands_processed"]
            assert found(session, "item3") == ["m4"]
            assert client.info()["total_commands_processed"] - before < 30
