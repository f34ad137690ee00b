"""What a repack keeps of paged-out history reads as evidence: exact, labelled and current."""

import json
import re

import pytest

from tests.support.histories import assistant, read_text, user, words
from tests.support.outputs import note_after, numbered, ranges_in, source, under, used

OLD = "    weight = parcel.grams_for_rate * 4"
NEW = "    weight = parcel.kilos_for_rate * 9"
PATCH = f"*** Begin Patch\n*** Update File: rates.py\n@@\n-{OLD}\n+{NEW}\n*** End Patch"


@pytest.fixture
def session(vm):
    return vm.session("s", budget=8_000)


def read(text, path="rates.py"):
    return used("read_file", numbered(text), path=path)


@pytest.mark.parametrize("gutter", ["{:6}\t", "{:5}\u2192", "{}| "])
def test_lines_are_exact_under_their_file_and_its_line_numbers(session, gutter):
    lines = source(300).split("\n")
    shown = numbered("\n".join(lines[100:]), 101, gutter)
    note = under(note_after(session, used("read_file", shown, path="rates.py", offset=101)), "m3")

    assert note.startswith("[m3 read_file rates.py offset=101]\n@")
    for page, first, last, kept in ranges_in(note):
        assert (page, kept) == (None, lines[first - 1 : last])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lines_without_a_gutter_are_numbered_as_memory_read_numbers_them(session, newline):
    text = f"{source(3)}BLOB = '{'z' * 1_300}'\n{source(3, 'duty')}LAST = zone.lookup('the end')\n"
    note = note_after(session, used("shell", text.replace("\n", newline), command="cat rates.py"))

    assert "def duty_2" in note
    ranges = list(ranges_in(note))
    assert len(ranges) >= 2
    for page, first, last, kept in ranges:
        label, *lines = read_text(session, page, start=first, end=last).split("\n")
        assert f"lines {first}-{last} of" in label
        assert kept == lines[:-1]


def test_no_line_of_a_very_long_file_is_cut(vm):
    lines = [f"row_{n} = '{'ab' * 200}'" for n in range(400)]
    session = vm.session("s", budget=150_000)
    note = note_after(session, read("\n".join(lines)), budget=150_000)

    ranges = list(ranges_in(note))
    assert ranges[-1][2] > 250
    for _, first, last, kept in ranges:
        assert kept == lines[first - 1 : last]


@pytest.mark.parametrize(
    "again",
    [
        read(source(4, "duty")),
        used("shell", source(4, "duty"), command="cat ./rates.py"),
        used("write", "Saved.", path="rates.py", content=source(4, "duty")),
    ],
    ids=["read", "read by another tool", "written"],
)
def test_a_newer_copy_of_a_file_replaces_the_older(session, again):
    note = note_after(session, read(source(4)), read(source(2, "toll"), "tolls.py"), again)
    assert source(4, "duty").strip() in note
    assert source(2, "toll").strip() in note
    assert OLD not in note


def test_overlapping_reads_show_each_line_once(session):
    part = used("read_file", numbered(source(3)), path="rates.py", limit=15)
    note = note_after(session, read(source(6)), part)
    assert [note.count(f"def rate_{n}(parcel, zone):") for n in range(6)] == [1] * 6


@pytest.mark.parametrize(
    "arguments",
    [
        {"path": "rates.py", "old_string": OLD, "new_string": NEW},
        {"file_path": "rates.py", "edits": [{"oldText": OLD, "newText": NEW}]},
        {"input": PATCH},
        {"diff": f"--- a/rates.py\n+++ b/rates.py\t2020-01-01\n@@ -12 +12 @@\n-{OLD}\n+{NEW}\n"},
    ],
    ids=["replacement", "several", "patch", "unified diff"],
)
def test_a_line_that_a_later_edit_changed_is_marked(session, arguments):
    note = note_after(session, read(source(5)), used("edit", "Done.", **arguments))

    assert OLD not in note
    assert "file changed in m4]" in under(note, "m3")
    assert "def rate_2(parcel, zone):\n[maybe changed since]\n    surcharge" in under(note, "m3")
    assert f"rates.py]\n{NEW}\n" in under(note, "m4")


def test_an_edit_of_another_file_marks_nothing(session):
    edit = used("edit", "Done.", path="other.py", old_string=OLD, new_string=NEW)
    assert source(5).strip() in under(note_after(session, read(source(5)), edit), "m3")


def test_only_a_diffs_hunks_pass_for_lines_of_its_files(session):
    log = "".join(
        f"commit {n}f3a\nAuthor: Ada\n\n    Reword the greeting for visitors, take {n}\n\n"
        f"diff --git a/f{n}.py b/f{n}.py\nnew file mode 100644\n--- a/f{n}.py\n+++ b/f{n}.py\n"
        f"@@ -1 +1 @@\n-print('the old greeting {n}')\n+print('the new greeting {n}')\n"
        for n in range(2)
    )
    note = under(note_after(session, used("shell", log, command="git log -p")), "m3")
    assert re.findall(r"\[m3 after the diff, (.*)\]\n(.*)\n(?=\[|Also|\Z)", note) == [
        (f"f{n}.py", f"print('the new greeting {n}')") for n in range(2)
    ]


def test_a_json_value_stays_with_its_key(session):
    record = {f"remark_{letter}": words(60, letter) for letter in "abcdefghijklmnopqrstuvwxyz"}
    record |= {f"flag_{letter}": True for letter in "abcdefghij"}
    record |= {"payment": {"id": "card_4471"}, "courier_id": "K88213"}
    note = under(note_after(session, used("get_order", json.dumps(record))), "m3")
    assert re.search(r"payment\W+(id\W+)?card_4471", note)
    assert re.search(r"courier_id\W+K88213", note)


def test_a_bare_number_keeps_its_own_words(session):
    log = f"{words(900)}\ninvoice 9482137\nticket 48213\n{words(900, 1)}"
    note = under(note_after(session, used("shell", log, command="./report")), "m3")
    assert "invoice 9482137" in note
    assert "ticket 48213" in note


def test_every_piece_stands_under_the_page_that_it_came_from(session):
    note = note_after(
        session,
        read(source(2)),
        used("shell", f"{words(600)}\nKeyError: zone_north\n{words(600, 1)}", command="make"),
        [assistant("The cause is in tariff_table."), user("Leave the public API alone.")],
        used("get_order", '{"order_id": "R7001"}'),
    )
    facts = {
        "m1": "Find out why order 17 was refunded twice.",
        "m3": "def rate_1(parcel, zone):",
        "m5": "KeyError: zone_north",
        "m6": "tariff_table",
        "m7": "Leave the public API alone.",
        "m9": "R7001",
    }
    assert {page: fact for page, fact in facts.items() if fact not in under(note, page)} == {}
    assert note.split("\n")[1].startswith("[m1 user]")
