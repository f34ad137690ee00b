"""`clawvm verify` and `clawvm doctor`."""

from __future__ import annotations

from dataclasses import asdict

import typer

from clawvm.admin.health import check_health
from clawvm.admin.verification import verify_namespace
from clawvm.cli.connection import WHOLE_SCOPE_TIMEOUT, connect
from clawvm.cli.options import DEFAULT_NAMESPACE, AsJson, Namespace, Url
from clawvm.cli.terminal import counted, print_json, print_line, print_table

commands = typer.Typer()


@commands.command()
def verify(
    url: Url = None, namespace: Namespace = DEFAULT_NAMESPACE, as_json: AsJson = False
) -> None:
    """Rebuild every page table from its log, and compare it with what is stored."""
    with connect(url, namespace, timeout=WHOLE_SCOPE_TIMEOUT) as engine:
        result = verify_namespace(engine)
    if as_json:
        print_json({"ok": not result.problems} | asdict(result))
    else:
        if findings := [*result.problems, *result.notes]:
            rows = ((each.scope, each.id or None, each.code, each.detail) for each in findings)
            print_table(("scope", "id", "code", "detail"), rows)
        checked = f"{counted(result.scopes, 'scope')} and {counted(result.commits, 'commit')}"
        found = counted(len(result.problems), "problem") if result.problems else "no problems"
        print_line(f"Checked {checked}: {found}.")
    if result.problems:
        raise typer.Exit(1)


@commands.command()
def doctor(
    url: Url = None, namespace: Namespace = DEFAULT_NAMESPACE, as_json: AsJson = False
) -> None:
    """Check that Redis is reachable and set up to keep what it is given."""
    with connect(url, namespace) as engine:
        results = check_health(engine)
    healthy = all(result.status != "fail" for result in results)
    if as_json:
        print_json({"ok": healthy, "checks": [result._asdict() for result in results]})
    else:
        print_table(("check", "status", "detail"), results)
    if not healthy:
        raise typer.Exit(1)
