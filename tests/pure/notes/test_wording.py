"""A repack adds up the counts in a page's extract, and must get what counting its text would."""

from hypothesis import given
from hypothesis import strategies as st

from clawvm.notes.extract.page import message_extract
from clawvm.notes.selection import PageSelection
from clawvm.notes.write.paragraphs import paragraphs
from clawvm.text.tokens import get_counter

count = get_counter(None)
WORDS = ["src/app.py", "__init__", "#4471aa", "~/a_b", "1a2b3c", "ready!", "it's", "予算", "(x)"]
GAPS = [" ", "  ", "\n", "\n\n", ", ", ": ", "\t", "\r\n"]
TEXTS = st.lists(st.sampled_from(WORDS + GAPS), max_size=40).map("".join)


@given(TEXTS)
def test_a_gist_counts_as_its_text_does(text):
    extract = message_extract("assistant", f"{text} order_17 {text}", [], count)
    (gist,) = paragraphs(PageSelection(12, extract, 0, resident=False, gist=extract.gists[0]))

    assert gist.tokens + count(gist.uncounted) == count(gist.text)
