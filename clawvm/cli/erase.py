"""`clawvm erase`."""

from __future__ import annotations

from typing import Annotated

import typer

from clawvm.admin.backup import scope_name
from clawvm.cli.connection import chosen_memory, connect
from clawvm.cli.options import (
    DEFAULT_NAMESPACE,
    AsJson,
    DryRun,
    Namespace,
    PageId,
    SessionId,
    SessionScope,
    Url,
    UserScope,
    parse_duration,
)
from clawvm.cli.terminal import counted, print_json, print_line
from clawvm.client.sync import Memory
from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import message_number
from clawvm.engine.erasure import erasing
from clawvm.engine.retention.idle import erase_idle_sessions

commands = typer.Typer(help="Delete text for good, without asking.", no_args_is_help=True)


@commands.command()
def page(
    page: PageId,
    user: UserScope = None,
    session: SessionScope = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Erase every version of a page, or a session's message such as m3.

    No erasure asks first, and erasing what is not there exits with 0.
    """
    with connect(url, namespace) as engine:
        try:
            memory = chosen_memory(engine, user, session)
        except InvalidInputError as error:
            if error.code != "NOT_FOUND" or session is None:
                raise
            kind, name = ("page", page) if as_json else ("session", session)
            _report(kind, name, False, namespace, as_json)
            return
        erased = Memory(engine, memory).erase(page)
    if erased or as_json:
        _report("page", page, erased, namespace, as_json)
        return
    what = "message" if session is not None and message_number(page) else "page"
    print_line(f"Nothing was erased: {scope_name(memory.scope)} has no {what} {page!r}.")
    if memory.scope.kind == "shared":
        print_line("For a user's page add --user, and for a message add --session.")


@commands.command()
def session(
    session: SessionId,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Erase a session with its memory and staged writes."""
    with connect(url, namespace) as engine:
        erased = engine.run(erasing.erase_session(engine.context, session))
    _report("session", session, erased, namespace, as_json)


@commands.command()
def user(
    user: Annotated[str, typer.Argument(metavar="USER", help="A user id.")],
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Erase a user's memory and all their sessions."""
    with connect(url, namespace) as engine:
        erased = engine.run(erasing.erase_user(engine.context, user))
    _report("user", user, erased, namespace, as_json)


@commands.command()
def idle(
    time: Annotated[str, typer.Argument(metavar="TIME", help="Such as 30d, 12h, 90m or 45s.")],
    dry_run: DryRun = False,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Erase the sessions that have been idle that long, such as 30d, 12h, 90m or 45s.

    Their staged writes are committed first. If Redis is too full for that, the session stays and
    the exit code is 1.
    """
    seconds = parse_duration("TIME", time)
    with connect(url, namespace) as engine:
        swept = engine.run(erase_idle_sessions(engine.context, seconds, dry_run=dry_run))
    if as_json:
        print_json(
            {"erased": swept.erased, "kept": swept.kept} | ({"dry_run": True} if dry_run else {})
        )
    else:
        verb = "Would erase" if dry_run else "Erased"
        print_line(f"{verb} {counted(len(swept.erased), 'session')} idle for {time}.")
        for name in swept.erased:
            print_line(f"  {name}")
        for name in swept.kept:
            print_line(f"Kept {name}: Redis is too full to take its staged writes.", style="red")
    for name, error in swept.failed.items():
        print_line(f"Kept {name}: {error}", style="red", stderr=True)
    if swept.kept or swept.failed:
        raise typer.Exit(1)


def _report(kind: str, name: str, erased: bool, namespace: str, as_json: bool) -> None:
    if as_json:
        print_json({kind: name, "erased": erased})
    elif erased:
        print_line(f"Erased {kind} {name}.")
    else:
        print_line(f"Nothing was erased: namespace {namespace!r} has no {kind} {name!r}.")
