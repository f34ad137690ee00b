"""The `clawvm` command."""

from __future__ import annotations

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from clawvm.cli import (
    archive,
    audit,
    claim,
    erase,
    faults,
    health,
    inspection,
    mcp,
    memory,
    replay,
    run,
    serve,
    tenant,
    transfer,
)
from clawvm.cli.terminal import print_line
from clawvm.core.errors import ClawVMError, InvalidInputError
from clawvm.core.failures import describe

_ABOUT = """\
Progress and errors go to standard error. The exit code is 2 for bad input, such as an unknown
session, and 1 for any other error. The library's environment variables apply.

Exporting, checking, and reading sessions or memory work on a replica, on a full Redis, and for a
Redis user with only `+@read +@connection`, unless an archived session must come back.
"""

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, epilog=_ABOUT
)
app.add_typer(run.commands)
app.add_typer(replay.commands)
app.add_typer(inspection.commands)
app.add_typer(faults.commands)
app.add_typer(transfer.commands)
app.add_typer(archive.commands)
app.add_typer(claim.commands)
app.add_typer(audit.commands)
app.add_typer(health.commands)
app.add_typer(serve.commands)
app.add_typer(mcp.commands)
app.add_typer(memory.commands, name="memory")
app.add_typer(erase.commands, name="erase")
app.add_typer(tenant.commands, name="tenant")


def _print_version(requested: bool) -> None:
    if requested:
        print_line(f"clawvm {version('clawvm')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Virtual memory for LLM agents: every request fits its budget, and nothing is lost."""


def main() -> None:
    run_app(app, "clawvm")


def run_app(app: typer.Typer, name: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal shows what it can. What is saved or piped must lose no character to a locale.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    try:
        app(prog_name=name)
    except ClawVMError as error:
        print_line(f"Error: {error}", style="red", stderr=True)
        for note in getattr(error, "__notes__", ()):
            print_line(note, stderr=True)
        sys.exit(2 if isinstance(error, InvalidInputError) else 1)
    except Exception as error:
        print(describe(error), file=sys.stderr)
        sys.exit(1)
