"""Names the text beside a session's log. The name of all that comes of page P starts with P."""

from __future__ import annotations

from clawvm.core.events import StoryWritten
from clawvm.core.pages import message_id, range_id
from clawvm.core.spans import session_tag, split_remembered


def original(page: int) -> str:
    """Name a page's message. A `memory_read` result is stored without text, with a template."""
    return message_id(page)


def fingerprint(page: int) -> str:
    return f"{message_id(page)}/fingerprint"


def slot(name: str, version: int) -> str:
    return f"{name}/{version}"


def rendering(page: str, turn: int, serial: int) -> str:
    if elsewhere := split_remembered(page):
        return f"{copied_from(elsewhere[1], elsewhere[0])}{turn}.{serial}"
    return f"{page}/~{turn}.{serial}"


def copied_from(session: str, page: int = 0) -> str:
    """Return the prefix of the names of all that is copied from another session, or its page."""
    return f"from/{session_tag(session)}/{made_from(page) if page else ''}"


def made_from(page: int) -> str:
    """Return the prefix of the names of all that is made from a page."""
    return f"{message_id(page)}/~"


def notes(page: int) -> str:
    return f"{made_from(page)}notes"


def run(page: int) -> str:
    """Name the fingerprints of a result and of its call, and the time that it was stored."""
    return f"{made_from(page)}run"


def summary(page: int) -> str:
    return f"{made_from(page)}summary"


def shown(page: int) -> str:
    """Name the fingerprint of the reply that a proxy's client got for the rounds from this page."""
    return f"{made_from(page)}shown"


def made_for(page: int) -> str:
    """Name the fingerprints of the caller and the system text for which those rounds were held."""
    return f"{made_from(page)}for"


def story_page(written: StoryWritten) -> str:
    """Name a story as a part of a layout."""
    return f"story/{range_id(written.first, written.last)}"


def made_from_story(written: StoryWritten) -> str:
    """Return the prefix of the names of a story's text and of its renderings."""
    return f"{story_page(written)}/~"


def story(written: StoryWritten) -> str:
    return f"{made_from_story(written)}text"


def stage(stage_id: str) -> str:
    return f"stage/{stage_id}"


def sent(message_fingerprint: str) -> str:
    """Name the pages that a message of ours stands for, should the harness send it back."""
    return f"sent/{message_fingerprint}"


def answered(text_fingerprint: str) -> str:
    """Name the template behind a result of one of our tools."""
    return f"answered/{text_fingerprint}"
