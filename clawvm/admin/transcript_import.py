"""Storing a transcript as a session, once however often it is imported."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clawvm.client.sync import Session
from clawvm.core.errors import BudgetError, ConflictError
from clawvm.formats.base import Json
from clawvm.formats.plain import valid_text
from clawvm.harnesses.transcripts import RecordedSession

Action = Literal["created", "extended", "unchanged"]


@dataclass(frozen=True, kw_only=True)
class Imported:
    action: Action
    messages: int
    """How many the session holds now."""
    added: int


def default_session(transcript: RecordedSession, path: Path) -> str:
    """Name the session by the log's own id, so that a moved or renamed copy is the same one."""
    return valid_text(f"{transcript.harness}-{transcript.id}" if transcript.id else path.stem)


def import_transcript(session: Session, transcript: RecordedSession) -> Imported:
    stored, given = session.history(), transcript.messages
    pairs = enumerate(zip(stored, given, strict=False))
    differing = [(index, old, new) for index, (old, new) in pairs if old != new]
    if len(given) <= len(stored) and all(_has_grown(new, old) for _, old, new in differing):
        return Imported(action="unchanged", messages=len(stored), added=0)
    if len(given) < len(stored) or not all(_has_grown(old, new) for _, old, new in differing):
        raise ConflictError(
            f"The session differs from the file at message {differing[0][0]}, so it is left as it "
            "is. Import under another id with --session, or erase the session first."
        )
    # A turn is what stores the tools and the system text. It stores them even if they do not fit.
    with suppress(BudgetError):
        session.assemble(**transcript.request(len(given)))
    action: Action = "extended" if stored else "created"
    return Imported(action=action, messages=len(given), added=len(given) - len(stored))


def _has_grown(old: Json, new: Json) -> bool:
    """Tell whether a message is a stored one with more content at its end.

    A log that is still being written may end in a part of a reply, or of its results.
    """
    before, after = old.get("content"), new.get("content")
    if not isinstance(before, list) or not isinstance(after, list):
        return False
    return after[: len(before)] == before and old | {"content": after} == new
