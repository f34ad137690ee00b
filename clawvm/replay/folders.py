"""Replaying every session in a folder, where one bad file does not stop the others."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from clawvm.core.errors import BudgetError, InvalidInputError
from clawvm.engine.engine import SyncEngine
from clawvm.engine.erasure import erasing
from clawvm.harnesses.transcripts import NOT_A_TRANSCRIPT, read_transcript
from clawvm.replay.comparison import Facts
from clawvm.replay.cost import CostTotals, combined_usage
from clawvm.replay.needs import Needs
from clawvm.replay.report import Report, replay_and_report

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_COMPRESSED = (".gz", ".zst")


@dataclass(frozen=True, kw_only=True)
class Total:
    sessions: int
    turns: int
    compactions: int
    dropped: int
    facts: dict[str, Facts]
    usage: dict[str, CostTotals]


@dataclass(kw_only=True)
class FolderReport:
    """The results of replaying a folder, by each file's path inside it."""

    folder: Path
    budget: int
    sessions: dict[str, Report] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """Files that hold no session, and why."""
    failed: dict[str, str] = field(default_factory=dict)
    """Files that are damaged or do not fit the budget, each with its error."""

    def candidates(self) -> Iterator[Path]:
        """List the files that may be sessions. Links to folders are not followed."""

        def unreadable(error: OSError) -> None:
            problem = f"{error.filename}: cannot be read: {error.strerror}"
            self.failed[self._name(Path(error.filename))] = problem

        for parent, folders, names in os.walk(self.folder, onerror=unreadable):
            folders.sort()
            for path in (Path(parent, name) for name in sorted(names)):
                # Any suffix counts: OpenClaw renames an old log to NAME.jsonl.reset.DATE.
                if _JSON_SUFFIXES.isdisjoint(map(str.casefold, path.suffixes)):
                    self.skipped[self._name(path)] = "not named .json or .jsonl"
                elif path.suffix in _COMPRESSED:
                    self.skipped[self._name(path)] = "compressed; unpack it to replay it"
                elif not path.is_file():
                    self.skipped[self._name(path)] = "not a regular file"
                else:
                    yield path

    def replay(self, engine: SyncEngine, path: Path, kind: str | None) -> None:
        """Replay one file and erase its session, since a folder may hold gigabytes."""
        name, session = self._name(path), f"replay-{uuid.uuid4().hex}"
        try:
            transcript = read_transcript(path, kind)
        except InvalidInputError as error:
            if error.code == NOT_A_TRANSCRIPT:
                self.skipped[name] = "holds no conversation"
            else:
                self.failed[name] = str(error)
            return
        try:
            report = replay_and_report(engine, transcript, session, self.budget)
            self.sessions[name] = replace(report, session=None, paged_out=())
        except (BudgetError, InvalidInputError) as error:
            self.failed[name] = f"{path}: {error}"
        finally:
            engine.run(erasing.erase_session(engine.context, session))

    def total(self) -> Total:
        return _total(list(self.sessions.values()))

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.folder))


def _total(reports: Sequence[Report]) -> Total:
    compactions = [each for report in reports for each in report.compactions]
    strategies = reports[0].usage if reports else ()
    return Total(
        sessions=len(reports),
        turns=sum(len(report.turns) for report in reports),
        compactions=len(compactions),
        dropped=sum(len(each.dropped) for each in compactions),
        facts={kind: sum((r.facts[kind] for r in reports), Facts()) for kind in Needs._fields},
        usage={name: combined_usage([r.usage[name] for r in reports]) for name in strategies},
    )
