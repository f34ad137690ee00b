"""Arguments and options that several commands share."""

from __future__ import annotations

from typing import Annotated

import typer

from clawvm.core import environment
from clawvm.core.quantities import parse_duration as parse_duration
from clawvm.harnesses.transcripts import KINDS

DEFAULT_NAMESPACE = environment.DEFAULT_NAMESPACE


def chosen_namespace(context: typer.Context, value: str) -> str:
    """Return the option if it was given, even as `default`, and otherwise the environment's."""
    source = context.get_parameter_source("namespace")
    given = source is not None and source.name == "COMMANDLINE"
    return value if given else environment.Environment.read().namespace


Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="The Redis or Valkey server. Default: CLAWVM_URL, or a private server.",
    ),
]
Namespace = Annotated[
    str,
    typer.Option(
        "--namespace",
        metavar="NAME",
        callback=chosen_namespace,
        show_default=False,
        help="The tenant. Default: CLAWVM_NAMESPACE, or 'default'.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
FileFormat = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help=f"What the file is, if its content does not tell: {', '.join(KINDS)}.",
    ),
]
SessionId = Annotated[
    str, typer.Argument(metavar="SESSION", help="A session id, as `clawvm sessions` lists it.")
]
UserScope = Annotated[
    str | None,
    typer.Option("--user", metavar="ID", help="Use this user's memory instead of the shared one."),
]
SessionScope = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="Use this session's own memory.")
]
PageId = Annotated[str, typer.Argument(metavar="PAGE", help="A page id.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="List what would go, and change nothing.")]
