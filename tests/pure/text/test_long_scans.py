"""A long text is searched in stretches, with the same result as in one search."""

import re

import pytest

from clawvm.text.lines import Lines


@pytest.mark.parametrize("pattern", [r"(?m)^error: \w+$", r"\bx{300}\b"])
def test_matches_across_stretches_are_found_once(pattern):
    text = "".join(f"error: e{n}\nno error: e{n}\n{'x' * 300}\n" for n in range(3_000))
    lines, compiled = Lines(text), re.compile(pattern)
    assert lines.matching(compiled) == [lines.at(m.start()) for m in compiled.finditer(text)]
