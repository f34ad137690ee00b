"""Workload files: JSON Lines of a header, then pages and turns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, ValidationError

from clawvm.core.errors import InvalidInputError
from clawvm.harnesses.json_files import JsonValues, read_json_values
from clawvm.harnesses.transcripts import check_kind, harness_of, transcript_of
from clawvm.replay.policies.recorded import workload_of
from clawvm.replay.policies.workload import (
    Name,
    Workload,
    WorkloadPage,
    WorkloadRecord,
    WorkloadTurn,
)

R = TypeVar("R", bound=WorkloadRecord)


class _WorkloadHeader(WorkloadRecord):
    workload: Name
    budget: Annotated[int, Field(ge=1)] | None = None


def read_workload(
    path: Path, kind: str | None = None, warn: Callable[[Sequence[str]], None] | None = None
) -> Workload:
    """Read a workload file, or make a workload of a transcript. The content tells which."""
    check_kind(kind)

    def parse(values: JsonValues) -> Workload:
        first = next(iter(values.by_line.values()), None)
        if first and isinstance(first, list) and _is_header(first[0]):
            problem = "a workload is JSON Lines, not a list; put each object on a line of its own"
            raise InvalidInputError(problem, line=min(values.by_line))
        other = isinstance(first, dict) and not first.keys() & {"role", "messages", "input"}
        if other and not kind and not harness_of(values):
            return _workload(values.whole())
        transcript = transcript_of(values, kind)
        if warn:
            warn(transcript.warnings)
        return workload_of(transcript, path.name)

    return read_json_values(path, parse)


def workload_text(workload: Workload) -> str:
    header = _WorkloadHeader(workload=workload.name, budget=workload.budget)
    records = (header, *workload.pages, *workload.turns)
    return "".join(f"{record.model_dump_json(exclude_defaults=True)}\n" for record in records)


def _workload(values: dict[int, Any]) -> Workload:
    (first_line, first), *rest = values.items()
    if not _is_header(first):
        problem = 'missing. A workload starts with {"workload": NAME}; a transcript has "messages"'
        raise _invalid(first_line, "workload", problem)
    header = _record(_WorkloadHeader, first, first_line)
    pages: dict[str, WorkloadPage] = {}
    turns: dict[int, WorkloadTurn] = {}
    for line, value in rest:
        if not isinstance(value, dict):
            raise InvalidInputError("expected an object: a page or a turn", line=line)
        if value.keys() & {"page", "type", "tokens"}:
            page = _record(WorkloadPage, value, line)
            if pages.setdefault(page.page, page) is not page:
                raise _invalid(line, "page", f'"{page.page}" is declared twice')
        else:
            turns[line] = _record(WorkloadTurn, value, line)
    if not turns:
        raise InvalidInputError("the workload has no turns", line=max(values))
    _check_references(pages, turns)
    return Workload(header.workload, list(pages.values()), list(turns.values()), header.budget)


def _is_header(value: Any) -> bool:
    return isinstance(value, dict) and "workload" in value


def _record(model: type[R], value: dict[str, Any], line: int) -> R:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in first["loc"] if part != "[key]")
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            problem = f"unknown field; expected {', '.join(model.model_fields)}"
        raise _invalid(line, field, problem) from None


def _check_references(pages: dict[str, WorkloadPage], turns: dict[int, WorkloadTurn]) -> None:
    to_come = {page for turn in turns.values() for page in turn.new}
    for line, turn in turns.items():
        for field in ("new", "demand", "repeat", "write"):
            for page in getattr(turn, field):
                if page not in pages:
                    raise _invalid(line, field, f'no page "{page}" is declared')
                if (owner := pages[page].session) not in (None, turn.session):
                    raise _invalid(line, field, f'"{page}" belongs to session "{owner}"')
                if field == "new" and page not in to_come:
                    raise _invalid(line, field, f'"{page}" has already arrived')
                if field != "new" and page in to_come:
                    raise _invalid(line, field, f'"{page}" is used before it arrives')
                to_come.discard(page)


def _invalid(line: int, field: str, problem: str) -> InvalidInputError:
    return InvalidInputError(f"{field}: {problem}", line=line)
