"""`clawvm mcp`."""

from __future__ import annotations

from typing import Annotated

import typer

from clawvm.cli.options import DEFAULT_NAMESPACE, Namespace, Url
from clawvm.core.errors import InvalidInputError
from clawvm.core.extras import needs_extra

commands = typer.Typer()


@commands.command()
def mcp(
    user: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="The memory's owner, which is 'default' on the private server."
        ),
    ] = None,
    session: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="Add this session's history and memory. Give its --user, if any."
        ),
    ] = None,
    shared_writes: Annotated[
        bool, typer.Option("--shared-writes", help="Let the model write the shared memory.")
    ] = False,
    remember: Annotated[
        bool, typer.Option("--remember", help="Search the user's remembering sessions too.")
    ] = False,
    group: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="As --remember, for the sessions of this group."),
    ] = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
) -> None:
    """Serve memory to an MCP client, on standard input and output."""
    with needs_extra("mcp", "clawvm mcp", InvalidInputError):
        from clawvm.mcp.memory import default_user
        from clawvm.mcp.stdio import run
    if user is None and session is None:
        user = default_user(url, "--user")
    among = remember if group is None else group
    run(url, namespace, user=user, session=session, shared_writes=shared_writes, remember=among)
