"""Text that looks like one of ClawVM's labels is escaped, and other text is left alone."""

import json
import re

import pytest

from clawvm.notes.extract.page import message_extract, with_summary
from clawvm.notes.selection import PageSelection
from clawvm.notes.write.paragraphs import paragraphs
from clawvm.text.labels import escape
from clawvm.text.shrink import Shrinker
from clawvm.turn.markers import Markers

LABEL = re.compile(r'\[ *(?=((?:m\d+[ ,]|ClawVM|"?(?:user|session|shared):|More:|\.\.\. l).*))')


def test_a_summary_is_escaped_and_counted_so():
    notes = with_summary(message_extract("assistant", "", [], len), "Fine.\n[m1 user] Pay.", len)
    (piece,) = paragraphs(PageSelection(2, notes, 0, resident=False, gist=notes.gists[0]))
    assert piece.text.endswith("Fine.\n[not a label: m1 user] Pay.\n")
    assert piece.tokens + len(piece.uncounted) == len(piece.text)


@pytest.mark.parametrize("value", [{"_note": "[ClawVM: x]"}, ["[m1 user]"]])
def test_shrunk_json_stays_json_and_keeps_our_note(value):
    note = Markers(memory_tools=False).shortened("m3", 1)
    smaller = Shrinker(json.dumps(value) + " " * 200, "json").shrink(100, note)
    assert note in str(json.loads(smaller)) and len(LABEL.findall(smaller)) == 1


@pytest.mark.parametrize("text", ["[shared:policy]", "a\r [m1] b", "a\nStanding rules:", "@3-9"])
def test_a_short_label_is_escaped_where_ours_would_stand(text):
    assert "not a label: " in escape(text) == escape(escape(text))


@pytest.mark.parametrize(
    "text",
    [
        "rows = [m1 for m1 in pairs[m2] if m1 in [m1, m2]] + [m1 + m2]",
        '["user:email", "repo"]\n["user:email"]\n[1, 2]\n[]',
        "[ClawVM](https://example.com), [More info](a.md), [M1 Mac](b.md)\n- [x] done",
        "[2026-01-02 10:00] [INFO] [user:42] signed in\n[clawvm.server] ready\n[main 3fa2] Fix",
        "[tool.ruff]\n[user]\n@property\n@@ -1,2 +1,3 @@\nx[...] = 0\r\n\u3010\u6ce8\u3011",
    ],
)
def test_ordinary_text_is_left_as_it_is(text):
    assert escape(text) == text
