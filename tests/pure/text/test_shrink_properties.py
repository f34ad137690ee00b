"""Shrinking never raises, keeps to its size, and leaves lines exact and JSON valid."""

import json
import re
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

from clawvm.harnesses import call_facts
from clawvm.notes.extract.page import message_extract, result_extract
from clawvm.text.arguments import without_long_values
from clawvm.text.kinds import Kind
from clawvm.text.lines import Lines
from clawvm.text.shrink import Shrinker
from tests.support.histories import ODD_TEXTS
from tests.support.outputs import strict_json

FRAGMENTS = (
    *ODD_TEXTS,
    *("\n", "\r\n", "\n\n", "ERROR 7\n", "def f():\n", "  12\tx = 1\n", "a/b.py:3:hit\n", "# H\n"),
    *("+++ b/f\n", "@@ -1 +1 @@\n", "-old\n", "<div>", "<![", "<a href='/x'>", "</a>", "y" * 499),
)
texts = st.lists(st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from([1, 1, 3, 40])), max_size=25)
texts = texts.map(lambda pieces: "".join(text * times for text, times in pieces))
shares = st.integers(0, 99)

SCALARS = (
    "null",
    "true",
    "0",
    "-1e999",
    "1e308",
    "9" * 400,
    '"\\ud83d"',
    '"\\\\ud83d"',
    "{}",
    "[]",
)
KEYS = st.sampled_from(["id", "error", "", "a.b", "_count", "\udc80", "k" * 300]).map(json.dumps)


def containers(inner):
    lists = st.tuples(st.lists(inner, max_size=4), st.sampled_from([1, 1, 9]))
    fields = st.dictionaries(KEYS, inner, max_size=4)
    return lists.map(lambda pair: f"[{', '.join(pair[0] * pair[1])}]") | fields.map(
        lambda fields: "{" + ",\r\n".join(f"{k}: {v}" for k, v in fields.items()) + "}"
    )


scalars = st.sampled_from([*SCALARS, *(json.dumps(text * 9) for text in ODD_TEXTS)])
documents = containers(st.recursive(scalars, containers, max_leaves=10))


@settings(max_examples=200)
@given(texts, st.sampled_from(get_args(Kind)), shares)
def test_any_text_as_any_kind_keeps_to_its_size(text, kind, share):
    chars = len(text) * share // 100
    assert len(Shrinker(text, kind).shrink(chars)) <= chars


@settings(max_examples=150)
@given(texts, st.sampled_from(["source", "diff", "search", "log", "prose"]), shares)
def test_an_excerpt_is_its_text_with_the_named_lines_left_out(text, kind, share):
    excerpt, lines = Shrinker(text, kind).shrink(len(text) * share // 100), Lines(text)
    expected, done = [], 0
    for gap in re.finditer(r"\[\.\.\. lines (\d+)-(\d+)\]", excerpt):
        expected += [lines.slice(done + 1, int(gap[1]) - 1), gap[0]]
        done = int(gap[2])
    expected.append(lines.slice(done + 1, len(lines)))
    assert excerpt.replace("not a label: ", "") in (
        "",
        "\n".join(piece.removesuffix("\n") for piece in expected if piece),
    )


@settings(max_examples=150)
@given(documents, shares)
def test_json_stays_valid_and_keeps_to_its_size(document, share):
    chars, note = len(document) * share // 100, "[shortened]"
    smaller = Shrinker(document, "json").shrink(chars, note)
    strict_json(smaller.encode())
    assert note in smaller
    assert len(smaller) <= max(chars, len('{"_note":""}')) + len(note)


@given(documents, shares)
def test_arguments_stay_valid_with_each_value_whole_or_absent(document, share):
    arguments = f'{{"path": "a.py", "body": "{"b" * 200}", "data": {document}}}'
    chars = len(arguments) * share // 100
    smaller = without_long_values(arguments, chars, lambda size: "absent")
    values = strict_json(smaller.encode())
    assert values["path"] == "a.py"
    assert values["body"] in ("absent", "b" * 200)
    assert len(smaller) <= max(chars, 200)


@given(texts | documents, st.sampled_from(["path", "command", "pattern", "content"]))
def test_notes_of_any_text_keep_to_their_sizes(text, key):
    arguments = json.dumps({"path": "a.py", key: text})
    facts = call_facts("tool", arguments)
    assert all(len(gist.text) < 1_300 for gist in result_extract(text, facts, None, len).gists)
    notes = message_extract("assistant", text, [(facts, arguments)], len)
    assert all(passage.text[:-1] in text for passage in notes.passages if key == "content")
