"""The names of the text beside a session's log. All that comes of page P starts with P."""

from __future__ import annotations

from clawvm.core.pages import message_id


def original(page: int) -> str:
    """The message, or a `tagged.QuotingMessage` for a result of one of our tools."""
    return message_id(page)


def fingerprint(page: int) -> str:
    return f"{message_id(page)}/fingerprint"


def slot(name: str, version: int) -> str:
    return f"{name}/{version}"


def rendering(page: str, turn: int, serial: int) -> str:
    return f"{page}/~{turn}.{serial}"


def made_from(page: int) -> str:
    """What the names of a page's smaller forms start with."""
    return f"{message_id(page)}/~"


def notes(page: int) -> str:
    return f"{made_from(page)}notes"


def run(page: int) -> str:
    """Fingerprints of a result and of its call, and when it was stored."""
    return f"{made_from(page)}run"


def summary(page: int) -> str:
    return f"{made_from(page)}summary"


def shown(page: int) -> str:
    """A fingerprint of the reply that a proxy's client got for the rounds from this page on."""
    return f"{made_from(page)}shown"


def made_for(page: int) -> str:
    """Fingerprints of the caller and the system text for which those rounds were held."""
    return f"{made_from(page)}for"


def stage(stage_id: str) -> str:
    return f"stage/{stage_id}"


def sent(message_fingerprint: str) -> str:
    """The pages that a message of ours stands for, should the harness send it back."""
    return f"sent/{message_fingerprint}"


def answered(text_fingerprint: str) -> str:
    """The template behind a result of one of our tools."""
    return f"answered/{text_fingerprint}"
