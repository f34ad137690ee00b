"""`clawvm audit`."""

from __future__ import annotations

import time
from datetime import datetime
from typing import Annotated, Any

import typer

from clawvm.cli.connection import connect
from clawvm.cli.options import DEFAULT_NAMESPACE, AsJson, Namespace, Url, parse_duration
from clawvm.cli.terminal import local_time, print_json, print_line, print_table
from clawvm.core.audit import MOST_RECORDS, Record, pseudonym
from clawvm.core.errors import InvalidInputError
from clawvm.store.audit import Query, find, with_time

commands = typer.Typer()

_WHEN = "A date or an age, such as 2026-03-01 or 7d."


def _filter(metavar: str, about: str) -> Any:
    return typer.Option(metavar=metavar, help=about, show_default=False)


@commands.command()
def audit(
    action: Annotated[
        list[str] | None,
        _filter("NAME", f"One or, if repeated, more of {', '.join(MOST_RECORDS)}."),
    ] = None,
    actor: Annotated[str | None, _filter("NAME", "Only what this actor did.")] = None,
    user: Annotated[
        str | None, _filter("ID", "Only this user's records, even after an erasure.")
    ] = None,
    session: Annotated[str | None, _filter("ID", "Only this session's records.")] = None,
    page: Annotated[str | None, _filter("ID", "Only this page's or message's records.")] = None,
    since: Annotated[str | None, _filter("WHEN", _WHEN)] = None,
    until: Annotated[str | None, _filter("WHEN", _WHEN)] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many to show.")] = 100,
    cursor: Annotated[str | None, _filter("CURSOR", "Go on from an earlier listing.")] = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Show who wrote and erased what, newest first."""
    query = Query(
        actions=action or (),
        actor=actor,
        user=user,
        session=session,
        page=page,
        since=_moment("--since", since),
        until=_moment("--until", until),
    )
    with connect(url, namespace) as engine:
        found = engine.run(find(engine.log, namespace, query, limit, cursor))
    records = list(map(with_time, found.records))
    if as_json:
        print_json({"items": records, "next_cursor": found.next_cursor})
        return
    if not records:
        print_line("No records match.")
        return
    given = {"user": user, "session": session, "page": page}
    names = {pseudonym(namespace, kind, name): name for kind, name in given.items() if name}
    print_table(
        ("time", "actor", "action", "detail"),
        ((local_time(r["at"]), r["actor"], r["action"], _detail(r, names)) for r in records),
    )
    if found.next_cursor:
        print_line(f"For older records, add --cursor {found.next_cursor}", style="dim")


def _moment(option: str, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return time.time() - parse_duration(option, text)
    except InvalidInputError:
        pass
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise InvalidInputError(f"{option} must be like 2026-03-01, 7d or 12h.") from None


def _detail(record: Record, names: dict[str, str]) -> str:
    """Describe a record, with the ids that the admin gave in place of their pseudonyms."""
    parts = ["shared"] if record.get("scope") == "shared" else []
    for kind in ("user", "guest", "session"):
        if kind in record:
            parts.append(f"{kind} {names.get(record[kind], record[kind])}")
    parts += (f"{p['op']} {names.get(p['page'], p['page'])}" for p in record.get("pages", ()))
    if "settings" in record:
        parts += [f"{name} {value}" for name, value in record["settings"].items()] or ["none"]
    if "backup" in record:
        parts.append(f"backup {record['backup']}")
    return ", ".join(parts)
