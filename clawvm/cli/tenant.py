"""The commands for a tenant's settings."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated, Any

import typer

from clawvm.cli.connection import WHOLE_SCOPE_TIMEOUT, connect
from clawvm.cli.options import DEFAULT_NAMESPACE, AsJson, DryRun, Namespace, Url
from clawvm.cli.terminal import counted, print_json, print_line, print_table
from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import PageRanges, message_number, range_id
from clawvm.core.quantities import spell_duration, spell_size
from clawvm.engine import tenant
from clawvm.engine.retention.sweep import Expired, Report, Retention, apply_retention

commands = typer.Typer(no_args_is_help=True, help="Show and set a tenant's limits and retention.")

Rate = Annotated[
    str | None,
    typer.Option(metavar="N", help="The most requests that the service answers, or off."),
]
Size = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="The most that it may store, such as 10GB, or off."),
]
Sessions = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="Erase sessions idle this long, such as 30d. `forever` keeps them, and `off` leaves "
        "it to the workers.",
    ),
]
Messages = Annotated[
    str | None, typer.Option(metavar="TIME", help="Erase messages this old, or off.")
]
Pages = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Erase unpinned pages and replaced versions this old, or off."
    ),
]


@commands.command()
def show(
    url: Url = None, namespace: Namespace = DEFAULT_NAMESPACE, as_json: AsJson = False
) -> None:
    """Show a tenant's settings, and the bytes that it stores."""
    with connect(url, namespace) as engine:
        _print_tenant(engine.run(tenant.describe_tenant(engine.context)), as_json)


@commands.command("set")
def set_(
    requests_per_minute: Rate = None,
    stored_bytes: Size = None,
    session_retention: Sessions = None,
    message_retention: Messages = None,
    page_retention: Pages = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Change the settings that you name. Running processes follow them with no restart."""
    changes = _changes(
        requests_per_minute=requests_per_minute,
        stored_bytes=stored_bytes,
        session_retention=session_retention,
        message_retention=message_retention,
        page_retention=page_retention,
    )
    if not changes:
        raise InvalidInputError("Name a setting to change, such as --message-retention 90d.")
    with connect(url, namespace) as engine:
        engine.run(tenant.change_settings(engine.context, changes, may_lift_limits=True))
        _print_tenant(engine.run(tenant.describe_tenant(engine.context)), as_json)


@commands.command()
def retention(
    dry_run: DryRun = False,
    session_retention: Sessions = None,
    message_retention: Messages = None,
    page_retention: Pages = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Erase now what has expired. A dry run can try settings that are not saved."""
    changes = _changes(
        session_retention=session_retention,
        message_retention=message_retention,
        page_retention=page_retention,
    )
    if changes and not dry_run:
        raise InvalidInputError(
            "Add --dry-run to try these settings, or save them with clawvm tenant set."
        )
    with connect(url, namespace, WHOLE_SCOPE_TIMEOUT) as engine:
        saved = engine.run(engine.log.tenants.read(engine.namespace))
        kept = Retention.of(tenant.with_changes(saved, changes))
        report = engine.run(apply_retention(engine.context, kept, dry_run=dry_run))
    if as_json:
        print_json(asdict(report) | {"counts": report.counts()})
    elif any(kept):
        _print_report(report)
    else:
        print_line(
            f"Tenant {namespace} has no retention of its own. Set one with clawvm tenant set."
        )
    if report.failed:
        raise typer.Exit(1)


def _changes(**options: str | None) -> tenant.Changes:
    given = {name: text for name, text in options.items() if text is not None}
    return tenant.parse_changes(given, _option)


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _print_tenant(described: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(described)
    rows = [(name.replace("_", "-"), _spelled(name, value)) for name, value in described.items()]
    return print_table(("Setting", "Value"), rows)


def _spelled(name: str, value: int | str | None) -> str:
    if value is None:
        return "off (the workers' --retention applies)" if name == "session_retention" else "off"
    if isinstance(value, str):
        return value
    if name.endswith("retention"):
        return spell_duration(value)
    return spell_size(value) if "bytes" in name else f"{value:,}"


def _print_report(report: Report) -> None:
    counts = report.counts()
    sessions, messages, pages = (
        counted(counts[f"{n}s"], n) for n in ("session", "message", "page")
    )
    print_line(
        f"{'Would erase' if report.dry_run else 'Erased'} {sessions}, {messages} and {pages}."
    )
    for name in report.sessions:
        print_line(f"  session {name}: all of it")
    for each in report.messages:
        _print_expired(each, _ranges(each.whole), "the user's words in")
    for each in report.pages:
        _print_expired(each, each.whole, "old versions of")
    for failed in report.failed:
        print_line(f"Put off {failed.scope} {failed.id}: {failed.detail}", style="red")


def _print_expired(expired: Expired, whole: list[str], part: str) -> None:
    names = [*whole, *(f"{part} {name}" for name in expired.in_part)]
    print_line(f"  {f'{expired.scope} {expired.id}'.rstrip()}: {', '.join(names)}")


def _ranges(ids: list[str]) -> list[str]:
    singles = PageRanges(tuple((n, n) for n in map(message_number, ids) if n))
    return [range_id(*run) for run in singles.union(PageRanges()).runs]
