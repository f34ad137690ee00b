"""Prose is shortened to whole sentences."""

import re

from hypothesis import given
from hypothesis import strategies as st

from clawvm.text.prose import shortened

SENTENCES = ["It fails on v2.1 of the API.", "Why?", "The lock is held too long!", "原因は鍵です。"]
PARAGRAPHS = st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=8).map(" ".join)


@given(st.lists(PARAGRAPHS, min_size=1, max_size=6), st.integers(0, 400))
def test_no_sentence_is_cut(paragraphs, chars):
    kept = shortened("\n\n".join(paragraphs), chars)

    assert not re.sub("|".join(map(re.escape, [*SENTENCES, "[...]"])), "", kept).strip()
    assert len(kept) <= chars + 3 * len("\n[...]\n")


def test_a_line_that_introduces_a_list_does_not_stay_without_it():
    text = f"Found it. Here is the chain:\n\n1. {'The cache is stale and ' * 20}wrong.\n\nShall I?"

    assert shortened(text, 80) == "Found it.\n[...]\nShall I?"


def test_code_goes_before_the_words_around_it():
    code = "```\n" + "x = 1\n\n" * 10 + "```"

    assert shortened(f"One.\n\n{code}\n\nTwo.\n\nThree.", 90) == "One.\n[...]\nTwo.\nThree."


def test_a_wrapped_line_or_an_abbreviation_ends_no_sentence():
    text = "Wait. Ask Dr. Lee, e.g. today, to delete the backups of\nthe hosts, but only after May."

    assert shortened(text, 70) == "Wait.\n[...]"
