"""Estimates the tokens that `paragraphs` puts around what is selected.

Counting the wording of every candidate would take longer than the rest of a repack.
"""

from __future__ import annotations

from clawvm.notes.extract.page import Extract
from clawvm.notes.selection import PageSelection

LEAST_LABEL = 5
"""A label without its title: `[m12 ]`, and the join after it."""
JSON_KEY = 4
"""What opens the values of one key: `; order_id:`."""

_RANGE = 4  # @10-24
_FILE_HEADING = 15  # The path, and what changed it since.
_ALSO = 4  # Also mentions
_MENTIONS = 1
_LONG_LIST_OPENING = 20
_LONG_SEPARATOR = 2


def gist_label(extract: Extract) -> int:
    """Estimates the label before a page's gist."""
    return LEAST_LABEL + extract.title_tokens


def passage_headings(extract: Extract, passages: int) -> int:
    """Estimates one passage's line range, and its share of the heading above all of them."""
    return _RANGE + (gist_label(extract) + _FILE_HEADING) // passages


def list_opening(page: PageSelection) -> int:
    """Estimates what opens a page's list of names."""
    return _ALSO if page.has_text else LEAST_LABEL + page.extract.brief_tokens + _MENTIONS


def most_for_lists(lists: int, names: int) -> int:
    """Estimates, generously, the wording of this many lists with this many names in all."""
    return _LONG_LIST_OPENING * lists + _LONG_SEPARATOR * names
