"""`clawvm mcp`."""

from __future__ import annotations

from typing import Annotated

import typer

from clawvm.cli.options import DEFAULT_NAMESPACE, Namespace, Url
from clawvm.core.errors import InvalidInputError

commands = typer.Typer()


@commands.command()
def mcp(
    user: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="Whose memory it is. With no --session, the default is 'default'."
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
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
) -> None:
    """Serve memory to an MCP client, on standard input and output."""
    try:
        from clawvm.server.mcp import run
    except ImportError as error:  # Not only a missing SDK: an old one lacks names.
        raise InvalidInputError(
            f"clawvm mcp needs the MCP SDK ({error}). Install the extra: "
            "pip install 'clawvm[mcp]', or in a clone, pip install '.[mcp]'"
        ) from None
    run(url, namespace, user=user, session=session, shared_writes=shared_writes)
