"""Estimates the tokens that `paragraphs` puts around what is selected.

Counting the wording of every candidate would take longer than the rest of a repack.
"""

from __future__ import annotations

from clawvm.notes.selection import PageSelection

JSON_KEY = 4
"""What opens the values of one key: `; order_id:`."""
RANGE = 3
"""A passage's share of `@10-24`, which it often has with its neighbours."""

_BRACKETS = 5  # [m12 ], and the join after it.
_OUTCOME = 4
_LATER = 7  # ; file changed in m40
_WROTE_TO = 3


def label(page: PageSelection) -> int:
    """Estimates the label of a message, or of a call."""
    remarks = _OUTCOME * page.extract.is_result + _LATER * bool(page.changed or page.run_again_in)
    return _BRACKETS + page.extract.title_tokens + remarks


def file_heading(page: PageSelection, path: str, *, scattered: bool) -> int:
    """Estimates the label above a page's passages of one file, or above its scattered lines."""
    extract, what = page.extract, _WROTE_TO + len(path) // 4
    if extract.kind == "source":
        what = min(what, extract.title_tokens) if scattered and path else extract.title_tokens
    return _BRACKETS + what + _LATER * (path in page.changed)
