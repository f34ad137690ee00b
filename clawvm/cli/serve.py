"""`clawvm serve`."""

from __future__ import annotations

from typing import Annotated

import typer

from clawvm.cli.options import DEFAULT_NAMESPACE, Url, chosen_namespace
from clawvm.core.errors import InvalidInputError
from clawvm.core.extras import needs_extra

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs tokens or OIDC.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65_535, help="The port.")] = 8080,
    url: Url = None,
    namespace: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            callback=chosen_namespace,
            show_default=False,
            help="The tenant, when no tokens are set. Default: CLAWVM_NAMESPACE.",
        ),
    ] = DEFAULT_NAMESPACE,
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Proxy model calls to this base URL. Default: CLAWVM_UPSTREAM.",
        ),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Input tokens for each proxied call. Default: CLAWVM_BUDGET, or half the "
            "model's window.",
        ),
    ] = None,
    remember: Annotated[
        bool,
        typer.Option(
            "--remember",
            help="Let a user's proxied sessions find each other. Default: CLAWVM_REMEMBER.",
        ),
    ] = False,
    session: Annotated[
        str | None,
        typer.Option("--open", metavar="SESSION", help="Open a session in the inspector."),
    ] = None,
) -> None:
    """Serve the REST API, the inspector and, with --upstream, the model proxy."""
    with needs_extra("server", "clawvm serve", InvalidInputError):
        from clawvm.proxy.settings import ProxySettings
        from clawvm.server.config import Config
        from clawvm.server.running import run
    proxy = ProxySettings.from_environment(upstream, budget, remember)
    run(Config.from_environment(url, namespace, proxy), host, port, session)
