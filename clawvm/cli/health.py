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

_CODES = """\
It changes nothing, and exits with 1 on any of these.

LOG_GAP: a commit, the end of the log or all of it is missing.

LOG_UNREADABLE: a commit is damaged, or comes from a newer ClawVM.

SNAPSHOT_MISMATCH: the snapshot disagrees with the log. Delete the snapshot.

TEXT_MISSING, TEXT_UNREADABLE: text that was never erased is gone, or is not JSON.

TEXT_NOT_ERASED: an erased memory page's text is still stored.

ARCHIVE_MISSING, ARCHIVE_DAMAGED: an archived session's object is gone, or fails its checksum.

UNLISTED: a listing lacks the scope, so an export or an erasure would miss it.

SNAPSHOT_UNUSABLE is only a note, because such a snapshot is passed over.
"""

_CHECKS = """\
It exits with 1 if a check fails. A check that the server will not answer is unknown, and on a
cluster each reports its worst shard. No password is printed.

connection: fails if Redis is unreachable or refuses the login.

version: fails before Redis 7.

persistence: warns if the append-only file is off or never synced, and fails if it or the last dump
cannot be written.

eviction: warns of an allkeys policy, which can delete logs, and fails if maxmemory is set too.

memory: warns at 80% of maxmemory, and fails at maxmemory.

replicas: warns if Sentinel or Cluster has more replicas than writes wait for, and fails if there
are fewer.

jobs: warns if a session's background work is parked.

archive: fails if an archive is in use and cannot be reached.
"""


@commands.command(epilog=_CODES)
def verify(
    url: Url = None, namespace: Namespace = DEFAULT_NAMESPACE, as_json: AsJson = False
) -> None:
    """Rebuild every scope from its log, and report any damage."""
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


@commands.command(epilog=_CHECKS)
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
