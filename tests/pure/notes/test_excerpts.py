"""What is made from a page is stored as references to it, and comes back exactly."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clawvm.core.texts import decode_text, encode_text
from clawvm.harnesses import call_facts
from clawvm.notes.extract.excerpts import refer, restore
from clawvm.notes.extract.page import message_extract, result_extract
from clawvm.notes.extract.stored import dump_extract, load_extract
from clawvm.text.tokens import get_counter

LINES = st.lists(
    st.tuples(
        st.sampled_from(["", "+", " ", "  9\t", " 10\t"]),
        st.sampled_from(["", "}", "\r", "return order_total(é)", "    return order_total(é)"]),
    ).map("".join)
).map("\n".join)


def source_file(number):
    lines = (f"total_{number}_{n} = add_line_item(order_{n}, price)" for n in range(60))
    return "\n".join(f"{n:>4}\t{line}" for n, line in enumerate(lines, 1))


@given(LINES, LINES)
def test_an_excerpt_restores_to_its_text_whatever_the_source(text, source):
    assert restore(refer(text, source), source) == text


def test_numbered_lines_become_one_reference():
    source = source_file(1)
    text = "\n".join(line.partition("\t")[2] for line in source.split("\n")[10:40])
    heading, run = refer(f"[heading]\n{text}", source)
    assert heading == "[heading]"
    assert restore([run], source) == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        source_file(1),
        json.dumps([{"order_id": f"R{n}_a", "total": n} for n in range(90)]),
        "--- a/x.py\n+++ b/x.py\n@@ -1,2 +1,2 @@\n-old_name = compute(1)\n+new_name = compute(2)\n",
        "ok test_one\n" * 200 + "FAILED test_two at commit 0a1b2c3d",
    ],
    ids=["empty", "source", "json", "diff", "log"],
)
def test_stored_notes_load_as_they_were_made(text):
    count = get_counter(None)
    edit = json.dumps({"path": "a.py", "old": "x_1 = 2", "new": text})
    for notes in (
        result_extract(text, None, None, count),
        message_extract("assistant", text, [(call_facts("edit", edit), edit)], count),
    ):
        for source in (text, ""):
            stored = decode_text(encode_text(dump_extract(notes, count.name, source)))
            loaded = load_extract(stored, count.name, source)
            assert json.dumps(loaded, default=dict) == json.dumps(notes, default=dict)
            assert load_extract(stored, count.name, source + "more") is None
