"""The commands for a tenant's settings."""

from __future__ import annotations

import typer

commands = typer.Typer(no_args_is_help=True, help="Show and set a tenant's limits and retention.")
