"""Whole notes as files, so that a change to what the model reads shows up in review.

To rewrite them, run `python -m tests.pure.notes.test_golden_notes`, and read the diff.
"""

from pathlib import Path

import pytest

from tests.pure.notes.sessions import coding, count, migration, research, support

GOLDEN = Path(__file__).parent / "golden"
CASES = [(coding, 250), (coding, 900), (support, 200), (support, 700), (research, 250)]
CASES += [(migration, 330), (migration, 900)]


def golden_file(session, tokens):
    return GOLDEN / f"{session.__name__}_{tokens}.txt"


@pytest.mark.parametrize(("session", "tokens"), CASES)
def test_the_notes_read_as_they_did_when_they_were_reviewed(session, tokens):
    assert session().notes(tokens) == golden_file(session, tokens).read_text(encoding="utf-8")


@pytest.mark.parametrize("make", [coding, migration, support, research])
def test_notes_fit_any_room(make):
    session = make()
    for tokens in range(1, 400, 7):
        assert count(session.notes(tokens)) <= tokens


if __name__ == "__main__":
    for session, tokens in CASES:
        notes = session().notes(tokens)
        golden_file(session, tokens).write_text(notes, encoding="utf-8", newline="\n")
