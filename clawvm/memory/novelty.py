"""What a model's append adds to a page. Models often repeat a page before adding to it.

When in doubt a repeat is kept: "Refund approved." after a new order's number is a new fact.
"""

from __future__ import annotations

import re

_BREAK = re.compile(r"(?<=\n)|(?<=[.!?] )|(?<=[\u3002\uff01\uff1f])")
_BULLET = re.compile(r"^[-*+] ")


def unseen_part(page: str, addition: str) -> str:
    """Empty if the page says all of it; otherwise, without the page's lines that it opens with."""
    known = [fact for piece in _BREAK.split(page) if (fact := _fact(piece))]
    pieces = _BREAK.split(addition)
    facts = [(index, fact) for index, piece in enumerate(pieces) if (fact := _fact(piece))]
    if _joined([fact for _, fact in facts]) in _joined(known) or not facts:
        return ""
    repeated = 0
    if [fact for _, fact in facts[: len(known)]] == known:
        repeated = len(known)
    lines = {_fact(line) for line in page.split("\n")}
    while repeated < len(facts) and _stands_alone(facts[repeated][1], lines):
        repeated += 1
    if repeated == len(facts):
        return ""
    return "".join(pieces[facts[repeated][0] :]) if repeated else addition


def _fact(piece: str) -> str:
    return " ".join(_BULLET.sub("", piece.strip()).split()).rstrip(".\u3002")


def _joined(facts: list[str]) -> str:
    return "\n".join(["", *facts, ""])


def _stands_alone(fact: str, lines: set[str]) -> bool:
    """A whole line of the page, and not a heading or a name that what follows depends on."""
    heading = fact.endswith(":") or fact.startswith("#") or (fact.isascii() and " " not in fact)
    return fact in lines and not heading
