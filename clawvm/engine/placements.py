"""Each page's resolution in a request, and the reason for it, as plain JSON data."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from clawvm.core.layout import Block, Part, Reason
from clawvm.core.memory import MemoryRow, MemoryTable
from clawvm.core.pages import DEFAULT_PIN, TYPE_OF_ROLE, ScopeKind, message_id
from clawvm.core.spans import split_name
from clawvm.core.transcript import Transcript

Report = dict[str, Any]
Memories = Mapping[ScopeKind, MemoryTable]

_LESS = ("pointer", "structured")
_WHY: dict[Reason | str, str] = {
    "pinned": "hard-pinned: in every request",
    "ask": "the user's latest message: in every request",
    "task": "the task that the user was carrying on at the last repack",
    "recent": "in the recent tail, which is sent word for word",
    "oversize": "too large for its share of the room",
    "utility": "as much of it as was worth its tokens",
    "evicted": "other pages were worth more per token",
    "reset": "hidden by a reset",
    "repair": "a call with no result",
    "page_in": "the model asked for it",
    "demand": "a search found that it bears on a request of the user's, or on a failure",
    "changed": "changed since the last repack",
    "unknown": "a newer ClawVM gave a reason that this one does not know",
    "abandoned": "on a branch that the history has left",
    "pending": "stored after the latest turn",
    "unsent": "memory that the request does not hold; a search finds it",
    "archived": "memory that has been archived, so no search finds it",
    "erased": "memory that has been erased",
    "withdrawn": "a notice further on in the request says that it no longer holds",
}


class Placements:
    """Reports where each page stands in a transcript's latest request."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.shown: dict[str, Part] = {}
        for block in transcript.blocks:
            for part in parts_of_pages(block) if block.shows_pages else ():
                self.shown[part.page] = joined(self.shown.get(part.page), part)
        sent_asks = (page for page in transcript.asks if page <= transcript.laid_out_through)
        self._ask = max(sent_asks, default=0)

    def slots(self) -> list[Report]:
        """Report on the tools and the system prompt."""
        reports = []
        for slot in filter(None, (self.transcript.tools, self.transcript.system)):
            part = Part(slot.slot, "full", "pinned", slot.load.tokens)
            about: Report = {"page": slot.slot, "type": "bootstrap", "role": "system", "tool": None}
            about |= {"version": slot.version, "pin": "hard", "floor": "full", "erased": False}
            reports.append(about | {"tokens": slot.load.tokens} | _placement(part, "pinned"))
        return reports

    def message(self, page: int) -> Report:
        """Report on one message."""
        transcript, row = self.transcript, self.transcript.row(page)
        type_, pinned = TYPE_OF_ROLE[row.role], row.pinned and page in transcript.pinned
        part = self.shown.get(message_id(page))
        if part and part.reason == "ask" and page != self._ask:
            # A layout keeps the reason that a page had when it was added.
            part = part._replace(reason="recent")
        return {
            "page": message_id(page),
            "type": type_,
            "role": row.role,
            "tool": row.tool or None,
            "version": 1,
            "pin": "hard" if pinned else DEFAULT_PIN[type_],
            "floor": "full" if pinned or page == transcript.ask else "pointer",
            "erased": page in transcript.erased,
            "tokens": row.load.tokens,
        } | _placement(part, absence(transcript, page))

    def memory(self, tables: Memories) -> list[Report]:
        """Report on each version of a memory page that the request holds, from any scope."""
        reports: list[Report] = []
        holding: dict[str, list[Report]] = {}
        for block in self.transcript.blocks:
            for part in block.parts:
                if part.revision:
                    report = memory_row(part.page, *version_shown(part, tables), part)
                    reports.append(report)
                    if block.kind == "memory":
                        holding.setdefault(part.page, []).append(report)
                elif is_notice(part):
                    for report in holding.pop(part.page, ()):
                        report["why"] = _WHY["withdrawn"]
        return reports


def joined(first: Part | None, part: Part) -> Part:
    """Add a piece of a message to those before it. In a note, the first is the fullest."""
    if not first:
        return part
    # Passages say more than a note's line, or than a pointer.
    is_fuller = part.reason == "demand" and first.resolution in _LESS
    return (part if is_fuller else first)._replace(tokens=first.tokens + part.tokens)


def parts_of_pages(block: Block) -> tuple[Part, ...]:
    """Return a block's parts, without the range pointer or the heading that opens a note."""
    return block.parts[block.kind in ("digest", "rules", "memory", "passages") :]


def is_notice(part: Part) -> bool:
    """Tell whether a part says that a memory page, as it was shown above, no longer holds."""
    return part.reason == "changed" and not part.revision


def version_at(row: MemoryRow, seq: int) -> int:
    """Return the version that a memory page had after a commit of its scope, or 0."""
    return bisect_right(row.revisions, seq, key=lambda each: each.seq)


def version_shown(part: Part, tables: Memories) -> tuple[MemoryRow, int]:
    """Find the memory page that a part shows, and which version of it."""
    kind, page = split_name(part.page)
    row = tables[kind].rows.get(page) or MemoryRow()
    newest_first = range(row.version, 0, -1)
    return row, next((n for n in newest_first if row.revisions[n - 1].ref == part.revision), 0)


def memory_row(name: str, row: MemoryRow, version: int, part: Part | None) -> Report:
    """Report on a version of a memory page. Version 0 is one that went with its whole scope."""
    revision = row.revisions[version - 1] if version else None
    floor, absent = "pointer", "unsent"
    if not row.live:
        absent = "erased" if version <= row.erased_through else "archived"
    if revision and revision.pin == "hard":
        floor = "structured" if revision.structured or revision.type == "plan" else "full"
    return {
        "page": name,
        "type": revision.type if revision else None,
        "role": "memory",
        "tool": None,
        "version": version or None,
        "pin": revision.pin if revision else None,
        "floor": floor,
        "erased": version <= row.erased_through,
        # The log counts only what was sent of a memory page.
        "tokens": part.tokens if part and part.resolution == "full" else None,
    } | _placement(part, absent)


def absence(transcript: Transcript, page: int) -> str:
    """Return the reason that a message has if the latest request does not hold it."""
    if page not in transcript.branch:
        return "abandoned"
    if page > transcript.laid_out_through:
        return "pending"
    return "reset" if page <= transcript.hidden_through else "evicted"


def _placement(part: Part | None, if_absent: str) -> Report:
    if part is None or if_absent == "abandoned":
        resolution = "pointer" if if_absent == "evicted" else None
        why = _WHY[if_absent]
        return {"resolution": resolution, "sent_tokens": 0, "reason": if_absent, "why": why}
    return {
        "resolution": part.resolution,
        "sent_tokens": part.tokens,
        "reason": part.reason,
        "why": _WHY[part.reason],
    }
