"""`clawvm serve`."""

from __future__ import annotations

from typing import Annotated

import typer

from clawvm.cli.options import DEFAULT_NAMESPACE, Url
from clawvm.core.errors import InvalidInputError

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs CLAWVM_TOKENS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on.")] = 8080,
    url: Url = None,
    namespace: Annotated[
        str,
        typer.Option(
            metavar="NAME", envvar="CLAWVM_NAMESPACE", help="The tenant, when no tokens are set."
        ),
    ] = DEFAULT_NAMESPACE,
    session: Annotated[
        str | None,
        typer.Option("--open", metavar="SESSION", help="Open a session in the inspector."),
    ] = None,
) -> None:
    """Serve the REST API, for agents in any language."""
    try:
        from clawvm.server.running import run
    except ModuleNotFoundError as error:
        raise InvalidInputError(
            f"clawvm serve needs {error.name}. Install the extra: pip install 'clawvm[server]', "
            "or in a clone, pip install '.[server]'"
        ) from None
    run(host, port, url, namespace, session)
