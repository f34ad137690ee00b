"""The wording around one gist, value or line.

An extract holds their counts with this wording, so a change here needs a new `stored.VERSION`.
"""

from __future__ import annotations

from clawvm.core.pages import message_id
from clawvm.notes.selection import Later
from clawvm.text.labels import NEWLINE, Safe, escape, join, label

SINGLE_LINES = label("[scattered lines]\n")
SOURCE_FOLLOWS = label("[ClawVM: lines of files from those messages follow]\n")
SOURCE_EXPLAINED = label(
    "[ClawVM: lines of files from those messages follow. Scattered lines are not adjacent, and "
    '"maybe changed" only says that a later command could have.]\n'
)
CHANGED_LINE = label("[maybe changed since]")


def after_label(gist: Safe) -> Safe:
    """Words a gist as it follows its page's label."""
    return join([label(" "), gist] if gist.endswith("\n") else [label(" "), gist, NEWLINE])


def as_summary(summary: str) -> Safe:
    """Words a model's summary so that it does not pass for the page's own text."""
    return join([label("(summary by a model) "), escape(summary)])


def what_changed(later: Later | None) -> str:
    """Words the remark on a label above lines of a file that may no longer be so."""
    if not later:
        return ""
    return f"{'file' if later.is_sure else 'maybe'} changed in {message_id(later.page)}"


def listed_value(value: str) -> str:
    """Words a JSON value as it stands after its key."""
    return f" {value}"
