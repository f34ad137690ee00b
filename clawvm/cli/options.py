"""Arguments and options that several commands share."""

from __future__ import annotations

from typing import Annotated

import typer

DEFAULT_NAMESPACE = "default"

Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="Redis or Valkey to use. Default: CLAWVM_URL, else a private server on this machine.",
    ),
]
Namespace = Annotated[
    str,
    typer.Option(
        "--namespace", metavar="NAME", envvar="CLAWVM_NAMESPACE", help="The tenant to work in."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
SessionId = Annotated[
    str, typer.Argument(metavar="SESSION", help="A session id, as `clawvm sessions` lists it.")
]
UserScope = Annotated[
    str | None,
    typer.Option("--user", metavar="ID", help="This user's memory. Default: the shared memory."),
]
SessionScope = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="This session's own memory.")
]
PageId = Annotated[str, typer.Argument(metavar="PAGE", help="A page id.")]
