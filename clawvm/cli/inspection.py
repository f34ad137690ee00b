"""`clawvm users`, `sessions`, `pages`, `log` and `explain`: looking into what is stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated

import typer

from clawvm.cli.connection import connect
from clawvm.cli.event_text import describe_event
from clawvm.cli.options import DEFAULT_NAMESPACE, AsJson, Namespace, SessionId, Url
from clawvm.cli.terminal import local_time, print_json, print_line, print_table
from clawvm.engine.inspection import Inspector
from clawvm.engine.listing import list_sessions, list_users
from clawvm.engine.placements import Report

commands = typer.Typer()


@commands.command()
def users(
    url: Url = None, namespace: Namespace = DEFAULT_NAMESPACE, as_json: AsJson = False
) -> None:
    """List the users who have sessions or memory."""
    with connect(url, namespace) as engine:
        rows = engine.run(list_users(engine.log, namespace))
    if as_json:
        print_json(rows)
    elif not rows:
        print_line(f"There are no users in namespace {namespace!r}.")
    else:
        print_table(
            ("user", "sessions", "memory", "last session"),
            (
                (
                    *(row["user"], row["sessions"], "yes" if row["memory"] else "no"),
                    row["written"] and local_time(row["written"]),
                )
                for row in rows
            ),
        )


@commands.command()
def sessions(
    user: Annotated[str | None, typer.Option(metavar="ID", help="List only this user's.")] = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """List the sessions, most recently written first."""
    with connect(url, namespace) as engine:
        rows = engine.run(list_sessions(engine.log, namespace, user))
    if as_json:
        print_json(rows)
    elif not rows:
        whose = "" if user is None else f" of user {user!r}"
        print_line(f"There are no sessions{whose} in namespace {namespace!r}.")
    else:
        keys = ("session", "user", "pages", "turns")
        print_table(
            (*keys, "state", "written"),
            (
                (
                    *map(row.get, keys),
                    "archived" if row["archived"] else "closed" if row["closed"] else "open",
                    local_time(row["written"]),
                )
                for row in rows
            ),
        )


@commands.command()
def pages(
    session: SessionId,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Show a session's pages, with each one's whole size and what the latest request sent."""
    with connect(url, namespace) as engine:
        rows = Inspector(engine).pages(session)
    if as_json:
        print_json(rows)
        return
    print_table(
        ("page", "type", "from", "pin", "floor", "tokens", "sent", "resolution"),
        (
            (
                *(row["page"], row["type"], _source(row), row["pin"], row["floor"]),
                *(row["tokens"], row["sent_tokens"], row["resolution"] or f"({row['reason']})"),
            )
            for row in rows
        ),
    )


@commands.command()
def log(
    session: SessionId,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Show a session's events, oldest first."""
    with connect(url, namespace) as engine:
        events = list(Inspector(engine).log(session))
    if as_json:
        print_json(events)
        return
    print_table(
        ("seq", "time", "actor", "event", "detail"),
        (
            (e["seq"], local_time(e["at"]), e["actor"], e["event"], describe_event(e))
            for e in events
        ),
    )


@commands.command()
def explain(
    session: SessionId,
    turn: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Default: the latest turn.")
    ] = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Show why each page was sent whole, shortened or left out at a turn."""
    with connect(url, namespace) as engine:
        report = Inspector(engine).explain(session, turn)
    if as_json:
        print_json(report)
        return
    heading = "Turn {turn:,} of {turns:,}: {tokens:,} of {budget:,} tokens ({counter})"
    print_line(f"{heading}, {{cached_tokens:,}} cached".format_map(report), style="bold")
    print_line(f"Repack: {report['repack'] or 'no'}. Cache break: {report['cache_break'] or 'no'}.")
    for fault in report["faults"]:
        print_line("Fault: {kind} on {page}: {cause}".format_map(fault), style="red")
    print_line()
    print_table(
        ("page", "from", "tokens", "sent", "resolution", "reason"), _explained(report["pages"])
    )
    print_line()
    for reason, why in {page["reason"]: page["why"] for page in report["pages"]}.items():
        print_line(f"{reason:<9} {why}", style="dim")


def _source(page: Report) -> str:
    return f"{page['tool'] or page['role']}{' (erased)' if page['erased'] else ''}"


def _explained(pages: Sequence[Report]) -> Iterator[Sequence[object]]:
    """Make the table's rows, with one for each run of pages left out for the same reason."""
    for _, group in groupby(pages, lambda p: p["page"] if p["sent_tokens"] else p["reason"]):
        first, *rest = run = list(group)
        yield (
            f"{first['page']}-{rest[-1]['page']}" if rest else first["page"],
            f"{len(run):,} pages" if rest else _source(first),
            sum(page["tokens"] for page in run) if rest else first["tokens"],
            *(first["sent_tokens"], first["resolution"], first["reason"]),
        )
