"""`clawvm claim`."""

from __future__ import annotations

from typing import Annotated

import typer

from clawvm.cli.connection import connect
from clawvm.cli.options import DEFAULT_NAMESPACE, AsJson, Namespace, SessionId, Url
from clawvm.cli.terminal import print_json, print_line
from clawvm.engine.claiming import claim_session

commands = typer.Typer()


@commands.command()
def claim(
    session: SessionId,
    user: Annotated[str, typer.Option("--user", metavar="ID", help="The new owner.")],
    guest: Annotated[
        str | None,
        typer.Option("--guest", metavar="ID", help="The present owner, if it has one."),
    ] = None,
    remember: Annotated[
        bool, typer.Option("--remember", help="Let the user's remembering sessions find it.")
    ] = False,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Pass a guest's session to a user. This can be done once."""
    with connect(url, namespace) as engine:
        claimed = engine.run(claim_session(engine.context, session, user, guest, remember))
    if as_json:
        print_json({"session": session, "user": user, "claimed": claimed})
    else:
        print_line(f"Session {session} {'is now' if claimed else 'was already'} user {user}'s.")
