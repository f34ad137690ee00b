"""Which facts each recorded reply took from its history, and so which a request should hold.

This shares no rule with the choice of what to keep, which would otherwise mark its own work.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from clawvm.formats.base import View
from clawvm.formats.values import leaves
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.finder import TextFinder
from clawvm.replay.runner import request_ends

_SHORTEST_IDENTIFIER = 5
_SHORTEST_LINE = 24
_FEWEST_WORDS = 3
_LONGEST_MESSAGE = 500

_TOKEN = re.compile(r"\w+(?:[./-]+\w+)*", re.ASCII)
_UNLIKE_A_WORD = re.compile(r"[\d_./]|[a-z][A-Z]")


class Needs(NamedTuple):
    """The facts that one reply needed. A request holds a fact if it has that very text."""

    identifiers: frozenset[str]
    """Paths, symbols and ids in the reply's calls that the history has too."""
    lines: frozenset[str]
    """The same for whole lines, such as the old text of an edit."""
    messages: frozenset[str]
    """The user's short messages before the latest. No call shows when one is being obeyed."""


def needs_of(transcript: RecordedSession) -> dict[int, Needs]:
    """Find the facts that each reply needed, by the length of the history before it."""
    views = [piece.view for piece in transcript.pieces]
    ends = {transcript.pieces_before(end): end for end in request_ends(transcript)}
    arguments = {at: _argument_text(views[at]) for at in ends}
    used = {at: (set(_identifiers(text)), set(_lines(text))) for at, text in arguments.items()}
    finder = TextFinder(fact for kinds in used.values() for facts in kinds for fact in facts)
    needs = {}
    seen: set[str] = set()
    latest_ask, earlier_asks = "", frozenset[str]()
    for at, view in enumerate(views):
        if at in ends:
            identifiers, lines = (frozenset(facts & seen) for facts in used[at])
            needs[ends[at]] = Needs(identifiers, lines, earlier_asks)
        seen |= finder.found_in(readable_text(view))
        if view.role == "user":
            if 0 < len(latest_ask) <= _LONGEST_MESSAGE:
                earlier_asks |= {latest_ask}
            latest_ask = view.text.strip()
    return needs


def readable_text(view: View) -> str:
    """Return a message's text and call values, unescaped so that a quoted line matches its file."""
    return f"{view.text}\n{_argument_text(view)}" if view.calls else view.text


def _argument_text(view: View) -> str:
    return "\n".join(value for call in view.calls for value in _values(call.arguments))


def _values(arguments: str) -> Iterator[str]:
    try:
        return leaves(json.loads(arguments))
    except (ValueError, RecursionError):
        return leaves(arguments)


def _identifiers(text: str) -> Iterator[str]:
    words = _TOKEN.findall(text)
    return (w for w in words if len(w) >= _SHORTEST_IDENTIFIER and _UNLIKE_A_WORD.search(w))


def _lines(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        # A patch's sign is no part of the line that it quotes.
        line = (line[1:] if line.startswith(("+", "-")) else line).strip()
        if len(line) >= _SHORTEST_LINE and len(line.split()) >= _FEWEST_WORDS:
            yield line
