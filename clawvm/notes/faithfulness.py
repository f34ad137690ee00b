"""Checks what a model wrote against the text that it was given.

This catches invented names and numbers, and not wrong claims.
"""

from __future__ import annotations

import re

from clawvm.notes.extract.identifiers import identifiers
from clawvm.text.words import stems

_MOST_SUMMARY_CHARS = 1_500
_MOST_FACT_CHARS = 400
_WORD = re.compile(r"(\A|[.!?] )?(\w+)")
_SUBJECT = stems("user")
_CITATION = re.compile(r"\(m\d{1,12}(?:(?:[ ,;\u2013-]|and|to)+m\d{1,12})*\)")


def is_faithful(written: str, source: str) -> bool:
    """Tells whether every identifier, path and number in `written` is in `source`."""
    return all(_stands_in(name, source) for name in identifiers(written))


def is_fit_summary(summary: str, page: str) -> bool:
    """Tells whether a summary may stand for this page's text."""
    return 0 < len(summary) < min(len(page), _MOST_SUMMARY_CHARS) and is_faithful(summary, page)


def is_fit_story(story: str, source: str, pages: range) -> bool:
    """Tells whether a story is faithful, and cites pages: only those of `pages` in `source`."""
    cited = re.findall(r"m\d+", " ".join(_CITATION.findall(story)))
    return (
        bool(cited)
        and all(int(page[1:]) in pages and _stands_in(page, source) for page in cited)
        and is_faithful(_CITATION.sub(" ", story), source)
    )


def is_fit_fact(fact: str, messages: str) -> bool:
    """Tells whether a fact shares a word with its messages, and has no name that they lack."""
    said, folded = stems(messages), messages.casefold()
    if len(fact) > _MOST_FACT_CHARS or not (stems(fact) - _SUBJECT) & said:
        return False

    def is_said(word: re.Match[str]) -> bool:
        if word[1] is None:
            return _stands_in(word[2].casefold(), folded)
        return stems(word[2]) <= said | _SUBJECT  # A sentence's first word may be no name.

    capitalised = (word for word in _WORD.finditer(fact) if word[2][0].isupper())
    return all(map(is_said, capitalised)) and is_faithful(fact, messages)


def _stands_in(name: str, text: str) -> bool:
    """Tells whether the name is in the text whole, and not as part of a longer word or number."""
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))
