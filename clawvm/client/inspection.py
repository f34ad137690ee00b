"""An operator's view of sessions, as plain JSON data. It never shows page text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from clawvm.client import checks
from clawvm.client.sync import ClawVM
from clawvm.core.errors import InvalidInputError
from clawvm.core.events import dump_event
from clawvm.core.layout import Block, Part, Reason
from clawvm.core.memory import MemoryRow
from clawvm.core.pages import DEFAULT_PIN, TYPE_OF_ROLE, message_id
from clawvm.core.table import PageTable
from clawvm.core.transcript import Transcript
from clawvm.store.keys import Scope
from clawvm.store.transact import transact
from clawvm.turn.quotes import split_name

Report = dict[str, Any]

_WHY: dict[Reason | str, str] = {
    "pinned": "hard-pinned: in every request",
    "ask": "the user's latest message: in every request",
    "recent": "in the recent tail, which is sent word for word",
    "oversize": "too large for its share of the room",
    "utility": "the best resolution that its utility per token could buy",
    "evicted": "other pages were worth more per token",
    "reset": "hidden by a reset",
    "repair": "a call with no result",
    "page_in": "the model asked for it",
    "changed": "changed since the last repack",
    "abandoned": "on a branch that the history has left",
    "pending": "stored after the latest turn",
    "unsent": "memory that the latest request does not hold; a search finds it",
}


class Inspector:
    def __init__(self, vm: ClawVM) -> None:
        self._vm, self._log, self._run = vm, vm._log, vm._driver.run

    def sessions(self) -> list[Report]:
        """Most recently written first. `written` is in seconds since the epoch."""
        scopes = self._run(self._log.scopes(self._vm._namespace))
        reports = []
        for scope in sorted(scopes, key=lambda scope: (-scopes[scope], scope.id)):
            if scope.kind == "session" and (transcript := self._table(scope).transcript).opened:
                reports.append(
                    {
                        "session": scope.id,
                        "user": transcript.opened.user,
                        "pages": len(transcript.branch),
                        "turns": transcript.turn.turn if transcript.turn else 0,
                        "closed": transcript.closed,
                        "written": scopes[scope],
                    }
                )
        return reports

    def pages(self, session: str) -> list[Report]:
        """The page table, with each page's resolution in the latest request."""
        table = self._fold(session)
        shown = self._memory_rows(session, table.transcript)
        names = {row["page"] for row in shown}
        unsent = [
            _memory_row(f"session:{page}", row, row.version, None)
            for page, row in table.memory.rows.items()
            if row.live and f"session:{page}" not in names
        ]
        return [*_rows(table.transcript, table.transcript.blocks), *shown, *unsent]

    def log(self, session: str) -> Iterator[Report]:
        """Each event, with the position, time and writer of its commit."""
        keys = self._run(self._log.keys(self._scope(session)))
        cursor = 0, ""
        while commits := self._run(self._log.after(keys, cursor)):
            for commit in commits:
                about = {"seq": commit.seq, "at": commit.at, "writer": commit.writer}
                yield from (about | dump_event(event) for event in commit.events)
            cursor = commits[-1].seq, commits[-1].id

    def explain(self, session: str, turn: int | None = None) -> Report:
        """A turn, and why each page of the history had its resolution then."""
        latest = self._table(self._scope(session)).transcript.turn
        number = checks.whole_number("turn", turn) if turn is not None else None
        transcript = self._fold(session, until=number).transcript
        taken = transcript.turn
        if not latest or not taken or (number and number != taken.turn):
            turns = latest.turn if latest else 0
            raise InvalidInputError(
                f"Session {session!r} has {turns} turns, so no turn {turn or 1}."
            )
        rows = _rows(transcript, transcript.blocks) + self._memory_rows(session, transcript)
        return {
            "session": session,
            "turn": taken.turn,
            "turns": latest.turn,
            "budget": taken.budget,
            "tokens": taken.tokens,
            "cached_tokens": taken.cached,
            "counter": taken.counter,
            "repack": taken.repack,
            "cache_break": taken.cache_break,
            "faults": dump_event(taken).get("faults", []),
            "pages": [row for row in rows if row["reason"] not in ("abandoned", "pending")],
        }

    def _memory_rows(self, session: str, transcript: Transcript) -> list[Report]:
        """Each version of a memory page that the latest request holds, from any scope."""
        parts = [part for block in transcript.blocks for part in block.parts if part.revision]
        ids = {"session": session, "user": transcript.opened.user if transcript.opened else None}
        tables = {
            kind: self._table(self._vm._context.scope(kind, ids.get(kind))).memory
            for kind in {split_name(part.page)[0] for part in parts}
        }
        reports = []
        for part in parts:
            kind, page = split_name(part.page)
            row = tables[kind].rows.get(page) or MemoryRow()
            versions = (n for n, each in enumerate(row.revisions, 1) if each.ref == part.revision)
            reports.append(_memory_row(part.page, row, next(versions, 0), part))
        return reports

    def _scope(self, session: str) -> Scope:
        scope = Scope(self._vm._namespace, "session", checks.name("The session id", session))
        if not self._table(scope).seq:
            raise InvalidInputError(
                f"There is no session {session!r} in namespace {scope.namespace!r}.",
                code="NOT_FOUND",
            )
        return scope

    def _table(self, scope: Scope) -> PageTable:
        return self._run(transact(self._log, [scope], lambda drafts: drafts[0].table)).value

    def _fold(self, session: str, until: int | None = None) -> PageTable:
        keys, table = self._run(self._log.keys(self._scope(session))), PageTable()
        while commits := self._run(self._log.after(keys, (table.seq, table.commit_id))):
            for commit in commits:
                table.apply(commit)
                if table.transcript.turn and table.transcript.turn.turn == until:
                    return table
        return table


def _rows(transcript: Transcript, blocks: Sequence[Block]) -> list[Report]:
    reports = []
    for slot in filter(None, (transcript.tools, transcript.system)):
        part = Part(slot.slot, "full", "pinned", slot.load.tokens)
        about: Report = {"page": slot.slot, "type": "bootstrap", "role": "system", "tool": None}
        about |= {"version": slot.version, "pin": "hard", "floor": "full", "erased": False}
        reports.append(about | {"tokens": slot.load.tokens} | _placement(part, "pinned"))
    shown: dict[str, Part] = {}
    for block in blocks:
        for part in block.parts[block.kind == "digest" :] if block.stands_for_pages else ():
            # A note may hold several pieces of a page, the fullest first.
            first = shown.get(part.page)
            shown[part.page] = first._replace(tokens=first.tokens + part.tokens) if first else part
    for page, row in transcript.rows.items():
        type_ = TYPE_OF_ROLE[row.role]
        reports.append(
            {
                "page": message_id(page),
                "type": type_,
                "role": row.role,
                "tool": row.tool or None,
                "version": 1,
                "pin": "hard" if row.pinned else DEFAULT_PIN[type_],
                "floor": "full" if row.pinned or page == transcript.ask else "pointer",
                "erased": page in transcript.erased,
                "tokens": row.load.tokens,
            }
            | _placement(shown.get(message_id(page)), _absence(transcript, page))
        )
    return reports


def _memory_row(name: str, row: MemoryRow, version: int, part: Part | None) -> Report:
    """Version 0 is one that went with its whole scope."""
    revision = row.revisions[version - 1] if version else None
    floor = "pointer"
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
    } | _placement(part, "unsent")


def _absence(transcript: Transcript, page: int) -> str:
    if page not in transcript.branch:
        return "abandoned"
    if page > transcript.laid_out_through:
        return "pending"
    return "reset" if page <= transcript.hidden_through else "evicted"


def _placement(part: Part | None, absence: str) -> Report:
    if part is None or absence == "abandoned":
        resolution = "pointer" if absence == "evicted" else None
        return {"resolution": resolution, "sent_tokens": 0, "reason": absence, "why": _WHY[absence]}
    return {
        "resolution": part.resolution,
        "sent_tokens": part.tokens,
        "reason": part.reason,
        "why": _WHY[part.reason],
    }
