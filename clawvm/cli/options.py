"""Arguments and options that several commands share."""

from __future__ import annotations

import re
from typing import Annotated

import typer

from clawvm.core import environment
from clawvm.core.errors import InvalidInputError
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
        help="Redis or Valkey to use. Default: CLAWVM_URL, else a private server on this machine.",
    ),
]
Namespace = Annotated[
    str,
    typer.Option(
        "--namespace",
        metavar="NAME",
        callback=chosen_namespace,
        show_default=False,
        help="The tenant to work in. Default: CLAWVM_NAMESPACE, else 'default'.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
FileFormat = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help=f"What the file is: {', '.join(KINDS)}. Default: its content tells.",
    ),
]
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


def parse_duration(what: str, text: str, least: int = 0) -> int:
    """Read a duration as seconds. Units are lower case, since 6M could be meant as months."""
    match = re.fullmatch(r"([0-9]{1,12})([smhd])", text.strip())
    if not match or int(match[1]) < least:
        raise InvalidInputError(f"{what} must be like 30d, 12h, 90m or 45s.")
    return int(match[1]) * {"s": 1, "m": 60, "h": 3_600, "d": 86_400}[match[2]]
