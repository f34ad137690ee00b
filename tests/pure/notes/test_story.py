"""The checks on a model's story, and its place in a note.

To rewrite the golden note, run `python -m tests.pure.notes.test_story`, and read the diff.
"""

from pathlib import Path

import pytest

from clawvm.core.layout import Footprint
from clawvm.notes.compose import Room, compose_notes
from clawvm.notes.faithfulness import is_fit_story
from clawvm.notes.story import Story, source_text
from tests.pure.notes.sessions import Session, count

GOLDEN = Path(__file__).parent / "golden" / "story_700.txt"
STORY = Story(
    range(1, 21),
    "The nightly export fails because export/batch.py holds all 48000 orders in memory (m4). "
    "Smaller batches of 9000 down to 2000 were each tried, and the job was still killed (m5, m19).",
)
TRY = (
    "With batches of {} the job gets a little further, but memory still climbs steadily from the "
    "first batch to the last, and the kernel kills it before the end. That does not look like the "
    "cost of a single batch, though it could be, so I will make them smaller and run it again."
)


def debugging():
    """The agent says much the same at each of many tries, and then finds the cause."""
    session = Session()
    session.say("user", "The nightly export dies. Find out why, and do not change the schema.")
    session.call("bash", "Killed", command="python -m export")
    session.say("assistant", "It is out of memory: export/batch.py holds all 48000 orders at once.")
    for size in range(9_000, 1_000, -1_000):
        command = f"python -m export --batch {size}"
        session.call("bash", "Killed", saying=TRY.format(size), command=command)
    session.say("user", "Stop guessing, and measure it.")
    session.call("bash", "seen_ids: 1.9 GB", command="python -m export --profile")
    session.say("assistant", "The batches were never the cause: seen_ids keeps every order alive.")
    return session


def note(tokens, story=STORY):
    session, room = debugging(), Footprint(tokens, 1_000_000)
    written = compose_notes(
        session.extracts,
        (),
        session.surroundings,
        Room(room, room),
        lambda _, paragraph: Footprint(count(paragraph.text) + 1, len(paragraph.text)),
        story,
    )
    return "".join(each.text for _, each in written)


def is_fit(story):
    source = "".join(source_text(*each) for each in debugging().extracts.items())
    return is_fit_story(story, source.replace("[m7 ", "[gone "), STORY.pages)


def test_a_note_with_a_story_reads_as_it_did_when_it_was_reviewed():
    assert note(700) == GOLDEN.read_text(encoding="utf-8")


def test_a_story_fits_any_room_and_takes_none_from_the_user():
    for tokens in range(1, 500, 19):
        told, plain = note(tokens), note(tokens, None)
        assert count(told) <= tokens
        assert told.count(" user] ") >= plain.count(" user] ")


def test_prose_that_fits_is_not_replaced():
    assert note(5_000) == note(5_000, None)


@pytest.mark.parametrize("story", [STORY.text, "It died (m3-m5).", "It died (m3 and m5; m9)."])
def test_a_faithful_story_with_citations_is_fit(story):
    assert is_fit(story)


@pytest.mark.parametrize(
    "story",
    [
        "",
        "It ran out of memory.",
        "It ran out of memory (m4, m24).",
        "It ran out of memory (m7).",
        "It ran out of memory (m4), as m99 shows.",
        "It is in export/stream.py (m4).",
        "It is in load_orders (m4).",
        "It holds 4800 orders (m4).",
    ],
    ids=["empty", "uncited", "later page", "unseen page", "no page", "path", "name", "number"],
)
def test_any_other_is_refused(story):
    assert not is_fit(story)


if __name__ == "__main__":
    GOLDEN.write_text(note(700), encoding="utf-8", newline="\n")
