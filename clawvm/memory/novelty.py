"""Finds what a model's append adds to a page. Models often repeat a page before adding to it.

Only a repeat of the page's end is left out. An earlier line that comes again may be a fact that has
changed back, which no comparison of words can tell, so it is stored.
"""

from __future__ import annotations

import re

_BREAK = re.compile(r"(?<=\n)|(?<=[.!?] )|(?<=[\u3002\uff01\uff1f])")
_BULLET = re.compile(r"^[-*+] ")


def unseen_part(page: str, addition: str) -> str:
    """Return what the page needs in order to end with the addition; empty if it does already."""
    known = [fact for piece in _BREAK.split(page) if (fact := _fact(piece))]
    pieces = _BREAK.split(addition)
    facts = {index: fact for index, piece in enumerate(pieces) if (fact := _fact(piece))}
    repeated = _overlap(known, list(facts.values()))
    if not repeated:
        return addition if addition.strip() else ""
    return "".join(pieces[list(facts)[repeated] :]) if repeated < len(facts) else ""


def sentences(text: str) -> list[tuple[str, str]]:
    """Split a text into its lines and sentences, each with the form in which it is compared."""
    return [(piece, _fact(piece)) for piece in _BREAK.split(text)]


def _fact(piece: str) -> str:
    return " ".join(_BULLET.sub("", piece.strip()).split()).rstrip(".\u3002")


def _overlap(known: list[str], added: list[str]) -> int:
    """Count the most facts that both end `known` and open `added`."""
    for count in range(min(len(known), len(added)), 0, -1):
        ends_match = known[-count] == added[0] and known[-1] == added[count - 1]
        if ends_match and known[-count:] == added[:count]:
            return count
    return 0
