"""`clawvm run`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from clawvm.cli.options import DEFAULT_NAMESPACE, Namespace, Url
from clawvm.core.errors import InvalidInputError
from clawvm.core.extras import needs_extra

commands = typer.Typer()


@commands.command(context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="COMMAND...",
            help="claude, codex, openclaw or any other program, and its own arguments.",
        ),
    ],
    budget: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Input tokens for each model call. Default: CLAWVM_BUDGET, or half the model's "
            "window and at most 128,000.",
        ),
    ] = None,
    remember: Annotated[
        bool,
        typer.Option(
            "--remember", help="Let the agent find its earlier --remember sessions in this folder."
        ),
    ] = False,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
) -> None:
    """Run Claude Code, Codex, OpenClaw or another program on ClawVM.

    Put ClawVM's options before the command. The exit code is the program's.
    """
    if sys.platform == "win32":
        raise InvalidInputError("clawvm run needs Linux or macOS. On Windows, use WSL.")
    with needs_extra("server", "clawvm run", InvalidInputError):
        from clawvm.cli.run.supervisor import supervise
    supervise(command, budget, url, namespace, remember)
