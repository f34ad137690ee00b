"""Bringing a scope's pages in line with a workspace, in one transaction."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from clawvm.admin.classing import Verdict
from clawvm.admin.workspace import SourcePage, Workspace
from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.pages import RULE_TYPES, Operation, PageType
from clawvm.engine.memory import MemoryOps, Visible
from clawvm.memory.contents import Contents
from clawvm.memory.writeback import Writeback
from clawvm.memory.writes import Write
from clawvm.store.effects import Op
from clawvm.turn.settings import DEFAULT_BUDGET

PIN_LIMIT = DEFAULT_BUDGET // 4
OVER_LIMIT = "a rule over the pin limit"
STAYS_ERASED = "erased; an import does not bring it back"

# Beside the pages' text, and not a page itself, so that no model sees it.
_LEDGER = "imported"
_LABEL_TOKENS = 8

Action = Literal["created", "updated", "overwritten", "unchanged", "archived", "kept", "conflict"]


class _Imported(NamedTuple):
    """The ledger's line for a page. It holds none of the page's text."""

    version: int
    file: str
    folder: str | None


@dataclass(frozen=True, slots=True)
class ImportedPage:
    page: str
    action: Action
    type: PageType
    pinned: bool
    tokens: int
    why: str


@dataclass
class Plan:
    pin_limit: int = 0
    pages: list[ImportedPage] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)


def import_workspace(
    memory: MemoryOps, workspace: Workspace, *, overwrite: bool = False
) -> Op[Plan]:
    """Import a workspace. Pages that someone has edited since stay, unless it is to `overwrite`."""
    context, count = memory.context, cache(memory.context.counter.__call__)
    validated: list[Write] = []
    read_at = -1

    def decision(draft: Draft, _: Visible) -> Plan:
        nonlocal read_at
        # Unlike other text, the ledger is overwritten: by another import, if one lands meanwhile.
        if read_at != (read_at := _imported_versions(draft, workspace)):
            draft.fetched.pop(_LEDGER, None)
        planner = _Planner(memory, draft, workspace, count, overwrite)
        plan = planner.plan()
        if plan.writes and plan.writes == validated:
            Writeback(draft, count, context.pin_quota).apply(plan.writes)
            draft.put(_LEDGER, {page: list(line) for page, line in planner.ledger.items()})
            draft.exclusive(_LEDGER)
            draft.reads.add(guards.PINNED)
        return plan

    # Validators cannot run inside a decision, so a plan commits when it comes up a second time.
    while (plan := (yield from memory.decide(decision)).value).writes not in ([], validated):
        if error := (yield from memory.validate(plan.writes)):
            raise error
        validated = plan.writes
    return plan


def _imported_versions(draft: Draft, workspace: Workspace) -> int:
    """Sum the versions that an import changes and a busy scope's other writes do not."""
    rows = draft.table.memory.rows.items()
    named = (row for page, row in rows if "." in page or "#" in page or page in workspace.files)
    return sum(row.version for row in named)


class _Planner:
    def __init__(
        self,
        memory: MemoryOps,
        draft: Draft,
        workspace: Workspace,
        count: Callable[[str], int],
        overwrite: bool,
    ) -> None:
        self._overwrite = overwrite
        self._memory, self._workspace, self._count = memory, workspace, count
        self._table, self._contents = draft.table.memory, Contents(draft)
        self._plan, self._pieces = Plan(), {piece.page: piece for piece in workspace.pieces}
        self.ledger = {page: _Imported(*line) for page, line in (draft.text(_LEDGER) or {}).items()}

    def plan(self) -> Plan:
        pieces = self._pieces
        self._contents.prefetch(pieces)
        gone = [page for page in self.ledger if page not in pieces and self._was_here(page)]
        ours = {page: piece for page, piece in pieces.items() if self._may_change(page)}
        verdicts = self._within_pin_limit(ours, {*ours, *filter(self._may_change, gone)})
        for page, piece in pieces.items():
            if page in ours:
                self._store(piece, verdicts[page])
            else:
                self._leave(piece)
        for page in gone:
            self._retire(page)
        return self._plan

    def _was_here(self, page: str) -> bool:
        line, folder = self.ledger[page], self._workspace.folder
        return line.file in self._workspace.files or (folder is not None and line.folder == folder)

    def _may_change(self, page: str) -> bool:
        if self._loses_no_edit(page):
            return True
        row = self._table.rows[page]
        return self._overwrite and row.erased_through < row.version

    def _loses_no_edit(self, page: str) -> bool:
        """Tell whether a page is as imported, or was edited to match a change in the file."""
        if self._is_as_imported(page):
            return True
        if page not in self._pieces or not self._table.live(page):
            return False
        stored, text = self._contents.get(page), self._pieces[page].text
        return isinstance(stored, str) and stored.rstrip() == text != self._last_imported(page)

    def _is_as_imported(self, page: str) -> bool:
        """Tell whether nobody has changed a page since its import, or every change was undone."""
        row, line = self._table.rows.get(page), self.ledger.get(page)
        if not row:
            return True
        if not line or line.version <= row.erased_through:
            return False
        if line.version == row.version:
            return True
        then, now = (
            (each.op == "archive", each.type, each.pin, each.structured)
            for each in (row.revisions[line.version - 1], row.head)
        )
        return then == now and self._contents.get(page) == self._last_imported(page)

    def _last_imported(self, page: str) -> object:
        return self._contents.get(page, self.ledger[page].version) if page in self.ledger else None

    def _within_pin_limit(
        self, ours: Mapping[str, SourcePage], freed: set[str]
    ) -> dict[str, Verdict]:
        others = {page: size for page, size in self._table.pinned.items() if page not in freed}
        edited = sum(others.get(piece.page, 0) for piece in self._workspace.pieces)
        free_quota = self._memory.context.pin_quota - sum(others.values())
        room = self._plan.pin_limit = max(0, min(PIN_LIMIT - edited, free_quota))
        verdicts = {page: piece.verdict for page, piece in ours.items()}
        for piece in sorted(ours.values(), key=lambda piece: piece.verdict.urgency):
            if piece.verdict.type in RULE_TYPES:
                if (tokens := self._tokens(piece)) <= room:
                    room -= tokens
                else:
                    verdicts[piece.page] = Verdict("evidence", OVER_LIMIT)
        return verdicts

    def _tokens(self, piece: SourcePage) -> int:
        return self._count(piece.text) + self._count(piece.page) + _LABEL_TOKENS

    def _store(self, piece: SourcePage, verdict: Verdict) -> None:
        page, row = piece.page, self._table.live(piece.page)
        action: Action = "updated" if row else "created"
        if not self._loses_no_edit(page):
            action = "overwritten"
        same = row and (row.head.type, self._contents.get(page)) == (verdict.type, piece.text)
        if same and self._is_as_imported(page):
            action = "unchanged"
        else:
            version = self._write("replace" if row else "create", page, piece.text, verdict.type)
            self.ledger[page] = _Imported(version, piece.file, self._workspace.folder)
        pinned, tokens = verdict.type in RULE_TYPES, self._tokens(piece)
        self._plan.pages.append(
            ImportedPage(page, action, verdict.type, pinned, tokens, verdict.why)
        )

    def _leave(self, piece: SourcePage) -> None:
        row = self._table.rows[piece.page]
        if row.erased_through == row.version:
            self._report(piece.page, "kept", STAYS_ERASED)
        elif piece.page not in self.ledger:
            self._report(piece.page, "conflict", "someone else wrote a page with this id")
        elif self._last_imported(piece.page) == piece.text:
            done = "changed" if row.live else "archived"
            self._report(piece.page, "kept", f"{done} by someone else since the import")
        else:
            self._report(piece.page, "conflict", "changed both in the file and by someone else")

    def _retire(self, page: str) -> None:
        if not self._table.live(page):
            return
        if self._may_change(page):
            self.ledger[page] = self.ledger[page]._replace(version=self._write("archive", page))
            self._report(page, "archived", "no longer in the file")
        else:
            self._report(page, "kept", "no longer in the file, but changed by someone else")

    def _report(self, page: str, action: Action, why: str) -> None:
        row = self._table.rows[page]
        tokens = 0 if action == "archived" else self._table.pinned.get(page, 0)
        type_ = row.head.type if row.revisions else "evidence"
        self._plan.pages.append(ImportedPage(page, action, type_, bool(tokens), tokens, why))

    def _write(
        self, op: Operation, page: str, text: str | None = None, type_: PageType | None = None
    ) -> int:
        """Plan a write, and return the version that the page will have."""
        row = self._table.rows.get(page)
        version = row.version if row else 0
        self._plan.writes.append(
            Write(
                op=op,
                page=page,
                content=text,
                type=type_,
                version=None if op == "create" else version,
                scope=self._memory.scope.kind,
                user=self._memory.user,
            )
        )
        return version + 1
