"""What is left of each kind of result, and of a call's arguments, when it must shrink."""

import json
import re

import pytest

from clawvm import ClawVM, ToolPolicy
from tests.support.contract import assert_contract, calls_of
from tests.support.histories import opening, read_text, words
from tests.support.outputs import excerpt_of, note_after, numbered, source, strict_json, under, used


def orders(count):
    rows = [
        {"order_id": f"R{7000 + n}", "state": "sent", "cents": 900 + n % 50, "memo": words(30, n)}
        for n in range(count)
    ]
    rows[61] |= {"state": "failed: card expired"}
    rows[83] |= {"cents": 9_400_000}
    return {"orders": rows, "next_cursor": "c_81f2", "error": "shard eu-2 timed out"}


def test_json_stays_valid_with_its_keys_ids_counts_errors_and_outliers(vm):
    value = strict_json(excerpt_of(vm, json.dumps(orders(120), indent=2), budget=4_000))

    assert (value["next_cursor"], value["error"]) == ("c_81f2", "shard eu-2 timed out")
    table = value["orders"]
    assert (table["_count"], table["_columns"]) == (120, ["order_id", "state", "cents", "memo"])
    rows = {row[0]: row[1:3] for row in table["_rows"]}
    assert rows["R7061"] == ["failed: card expired", 911]
    assert rows["R7083"] == ["sent", 9_400_000]
    assert {*rows, *table["_other_rows"]["order_id"]} == {f"R{7000 + n}" for n in range(120)}


def test_a_long_list_of_values_says_how_many_it_had(vm):
    value = strict_json(excerpt_of(vm, json.dumps(list(range(5_000)))))
    kept = value[:-2]
    assert kept == list(range(len(kept)))
    assert value[-2] == f"[... {5_000 - len(kept):,} more of 5,000]"


def test_a_number_too_large_for_a_float_leaves_the_json_valid(vm):
    output = f'{{"ratio": 1e999, "body": {json.dumps(words(5_000))}}}'
    assert strict_json(excerpt_of(vm, output))["ratio"] == "1e999"


def test_source_keeps_its_declarations(vm):
    body = "".join(f"    total += step({n}, carry=True)\n" for n in range(60))
    text = "".join(f"def stage_{n}(total):\n{body}\n" for n in range(10))
    excerpt = excerpt_of(vm, numbered(text), "read_file", path="stages.py")
    for n in range(10):
        assert f"{1 + 62 * n:6}\tdef stage_{n}(total):\n" in excerpt


def test_a_diff_keeps_its_files_and_changes_before_its_context(vm):
    context = "".join(f" unchanged line {n} of the module\n" for n in range(80))
    changes = [(f"+++ b/mod{n}.py\n", f"-limit = {n}\n+limit = {n}00\n") for n in range(6)]
    diff = "".join(f"--- a\n{file}@@ -1,81 +1,81 @@\n{context}{edit}" for file, edit in changes)
    excerpt = excerpt_of(vm, diff, command="git diff")
    assert [text for pair in changes for text in pair if text not in excerpt] == []


def test_test_output_keeps_its_failures_and_last_lines(vm):
    lines = [f"tests/test_cart.py::test_case_{n} PASSED" for n in range(900)]
    lines[400:400] = ["FAILED tests/test_tax.py::test_rounding", "  assert 19.99 == 20.0"]
    lines += ["slowest: test_case_17", "900 passed in 3s"]
    excerpt = excerpt_of(vm, "\n".join(lines), command="pytest")
    assert "FAILED tests/test_tax.py::test_rounding\n  assert 19.99 == 20.0\n" in excerpt
    assert "slowest: test_case_17\n900 passed in 3s\n" in excerpt


def test_a_flood_of_one_error_does_not_hide_another(vm):
    lines = [f"ERROR retry {n} timed out" for n in range(2_000)]
    lines[1_200] = "FATAL the disk is full"
    assert "FATAL the disk is full" in excerpt_of(vm, "\n".join(lines), command="./serve")


def test_search_results_keep_a_hit_in_every_file(vm):
    hits = [f"src/part{f}.py:{n}:    refund(order)" for f in range(15) for n in range(1, 60)]
    excerpt = excerpt_of(vm, "\n".join(hits), "grep", pattern="refund")
    assert [f for f in range(15) if f"src/part{f}.py:1:    refund(order)\n" not in excerpt] == []


def test_html_keeps_its_text_and_links_without_markup(vm):
    page = (
        f"<!doctype html><html><head><script>{'track();' * 3_000}</script></head><body>"
        "<nav>Home</nav><h1>Returns</h1><p>Within <b>30</b> days &amp; unused: "
        '<a href="/form">the form</a></a></p><table><tr><td>Fee</td><td>4 EUR</td></tr></table>'
    )
    assert excerpt_of(vm, page, url="/returns").split("\n")[:-1] == [
        "# Returns",
        "Within 30 days & unused: the form (/form)",
        "| Fee | 4 EUR",
    ]


def test_prose_keeps_its_headings_opening_and_end(vm):
    sections = [f"## Part {n}\n" + words(200, n).replace("\n", " ")[:400] for n in range(40)]
    excerpt = excerpt_of(
        vm, "\n".join(["In brief: renew.", *sections, "Signed, Ada."]), budget=4_000
    )
    assert excerpt.startswith("In brief: renew.\n")
    assert re.findall(r"## Part (\d+)", excerpt) == list(map(str, range(40)))
    assert "Signed, Ada." in excerpt


def test_a_gap_names_the_lines_that_memory_read_has_for_it(vm):
    lines = [f"step {n} done" for n in range(1_500)]
    lines[300], lines[700] = "x" * 1_700, "ERROR no such table"
    session = vm.session("s", budget=2_000)
    excerpt = session.assemble([*opening(), *used("run", "\n".join(lines))]).messages[-1]["content"]

    gaps = re.findall(r"\[\.\.\. lines \d+-(\d+)\]\n(.*)", excerpt)
    assert len(gaps) >= 2
    for last, following in gaps:
        line = int(last) + 1
        assert read_text(session, "m3", start=line, end=line).split("\n")[1] == following


def test_a_long_argument_is_replaced_whole_and_can_be_read_back(vm):
    history = [*opening(), *used("write", "Saved.", path="rates.py", content=source(200), mode=6)]
    session = vm.session("s", budget=2_000)
    prompt = session.assemble(history)

    assert_contract(prompt, history, 2_000)
    (call,) = (call for message in prompt.messages for call in calls_of(message))
    arguments = strict_json(call["function"]["arguments"])
    assert re.fullmatch(r'\[ClawVM: [\d,]+ characters omitted.*"m2"\)\]', arguments.pop("content"))
    assert arguments == {"path": "rates.py", "mode": 6}
    assert source(1) in read_text(session, "m2")


LEDGER = "\n".join(f"entry {n} settled" for n in range(2_000)) + "\nbalance 52 EUR"


@pytest.fixture
def resolving(redis_url, namespace):
    def client(resolver):
        return ClawVM(redis_url, namespace, tool_policies={"ledger": ToolPolicy(resolver=resolver)})

    return client


def test_a_resolver_shrinks_its_own_tool_in_excerpts_and_notes(resolving):
    asked = []

    def resolver(text, chars):
        asked.append((text, chars))
        return "All entries are settled."

    with resolving(resolver) as vm:
        assert "All entries" not in excerpt_of(vm, LEDGER, "other")
        assert not asked
        assert excerpt_of(vm, LEDGER, "ledger").startswith("All entries are settled.\n")
        note = note_after(vm.session("s", budget=8_000), used("ledger", LEDGER))
    assert "All entries are settled." in under(note, "m3")
    assert all(text == LEDGER and 0 < chars < len(LEDGER) for text, chars in asked)


@pytest.mark.parametrize("resolver", [lambda text, chars: 1 / 0, lambda text, chars: None])
def test_a_broken_resolver_gives_way_to_the_built_in_one(resolving, resolver):
    with resolving(resolver) as vm:
        assert "balance 52 EUR" in excerpt_of(vm, LEDGER, "ledger")


def test_a_resolver_that_raises_is_logged(resolving, caplog):
    with resolving(lambda text, chars: 1 / 0) as vm:
        excerpt_of(vm, LEDGER, "ledger")
    assert "'ledger'" in caplog.text
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    "resolver",
    [lambda text, chars: text[: 5 * chars], lambda text, _: text * 2, lambda *_: "half \ud83d"],
    ids=["overshoots", "grows", "invalid unicode"],
)
def test_no_resolver_can_break_the_contract(resolving, resolver):
    with resolving(resolver) as vm:  # Both of these check it.
        excerpt_of(vm, LEDGER, "ledger")
        note_after(vm.session("s", budget=8_000), used("ledger", LEDGER))
