"""A repack adds up the counts in a page's notes, and must get what counting its text would."""

from hypothesis import given
from hypothesis import strategies as st

from clawvm.notes.extract.page import message_extract
from clawvm.notes.selection import PageSelection
from clawvm.notes.write.paragraphs import paragraphs
from clawvm.text.tokens import get_counter

count = get_counter(None)
WORDS = [
    "src/app.py",
    "__init__",
    "#4471aa",
    "~/a_b",
    "1a2b3c4d5e",
    "ready!",
    "it's",
    "予算",
    "(x)",
]
GAPS = [" ", "  ", "\n", "\n\n", ", ", ": ", "\t", "\r\n"]
TEXTS = st.lists(st.sampled_from(WORDS + GAPS), max_size=40).map("".join)


@given(TEXTS)
def test_a_gist_and_its_names_count_as_their_text_does(text):
    notes = message_extract("assistant", f"{text} order_17 {text}", [], count)
    kept = PageSelection(12, notes, 0, resident=False, gist=notes.gists[0], names=list(notes.names))

    gist, names = paragraphs(kept)

    assert gist.tokens + count(gist.uncounted) == count(gist.text)
    assert names.tokens + count(names.uncounted) == count(names.text)
