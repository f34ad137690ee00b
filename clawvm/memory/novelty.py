"""What a model's append adds to a page. Models often repeat a page before adding to it."""

from __future__ import annotations

import re

_SENTENCE_END = ".!?\u3002\uff01\uff1f"
_BREAK = re.compile(r"(?<=\n)|(?<=[.!?] )|(?<=[\u3002\uff01\uff1f])")
_BULLET = re.compile(r"^[-*+] ")


def unseen_part(page: str, addition: str) -> str:
    """The addition without the facts that the page already states; empty if it states them all."""
    known = [fact for piece in _BREAK.split(page) if (fact := _fact(piece))]
    pieces = _BREAK.split(addition)
    facts = [_fact(piece) for piece in pieces]
    stated = "\n".join(["", *filter(None, facts), ""])
    if stated in "\n".join(["", *known, ""]) or not any(facts):
        return ""
    repeats_page = bool(known) and stated.startswith("\n".join(["", *known, ""]))
    copied, seen = len(known) if repeats_page else 0, set(known)
    kept: list[str] = []
    for piece, fact in zip(pieces, facts, strict=True):
        if fact and copied:
            copied -= 1
        elif fact not in seen or not _stands_alone(piece, leading=not "".join(kept).strip()):
            kept.append(piece)
        elif piece.endswith("\n") and kept and not kept[-1].endswith("\n"):
            kept.append("\n")
    return addition if len(kept) == len(pieces) else "".join(kept).strip()


def _fact(piece: str) -> str:
    return " ".join(_BULLET.sub("", piece.strip()).casefold().split()).rstrip(_SENTENCE_END)


def _stands_alone(piece: str, *, leading: bool) -> bool:
    """A heading, or a line such as "status: done" after a new one, depends on where it stands."""
    piece = piece.strip()
    if piece.endswith(":") or piece.startswith("#") or (piece.isascii() and " " not in piece):
        return False
    return leading or piece[-1] in _SENTENCE_END
