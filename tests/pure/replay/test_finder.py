from hypothesis import given
from hypothesis import strategies as st

from clawvm.replay.finder import TextFinder


@given(st.text("ab\n", max_size=80), st.lists(st.text("ab\n", min_size=1)), st.data())
def test_it_finds_exactly_the_strings_that_are_in_the_text(text, others, data):
    parts = [text[part] for part in data.draw(st.lists(st.slices(len(text))))]
    strings = [*others, *parts, text, text[-24:], text[-5:], f"{text}a"]
    assert TextFinder(strings).found_in(text) == {string for string in strings if string in text}
