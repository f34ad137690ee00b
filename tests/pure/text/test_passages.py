"""Where a passage starts and stops."""

import json

import pytest

from clawvm.text.passages import whole_lines

PROSE = " ".join(f"This is sentence number {n} of many." for n in range(80))
VALUES = json.dumps([{"id": f"order_{n}", "paid": True} for n in range(80)])


def around(text, words):
    start = text.index(words)
    ends = whole_lines(text, start, start + len(words))
    return ends and text[slice(*ends)]


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("one\n\n    two words\nthree\n", "wor", "    two words"),
        ("one\ntwo\nthree", "two\n", "two"),
        ("only line", "y l", "only line"),
        (PROSE, "number 40", "This is sentence number 40 of many."),
        (VALUES, "order_40", '{"id": "order_40",'),
        (f"{'x' * 900}needle{'x' * 900}", "needle", None),
        ("one\n  \ntwo", "  ", None),
    ],
)
def test_a_stretch_is_widened_to_lines_or_sentences_or_values(text, words, expected):
    assert around(text, words) == expected
