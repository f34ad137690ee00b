"""`clawvm archive`, `clawvm backup` and `clawvm restore`."""

from __future__ import annotations

from typing import Annotated

import typer

from clawvm.admin import store_backup
from clawvm.cli.connection import WHOLE_SCOPE_TIMEOUT, connect
from clawvm.cli.options import DEFAULT_NAMESPACE, AsJson, Namespace, Url, parse_duration
from clawvm.cli.terminal import counted, print_json, print_line
from clawvm.core.errors import InvalidInputError
from clawvm.engine.archiving import archive_idle
from clawvm.store.archive.objects import open_objects

commands = typer.Typer()

Place = Annotated[
    str,
    typer.Argument(
        metavar="PLACE", help="A folder as file:///path, or a bucket as s3://, gs:// or az://."
    ),
]


@commands.command()
def archive(
    idle: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Archive the sessions idle this long, such as 7d or 0s."),
    ] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", help="Work in every namespace.")
    ] = False,
    adopt: Annotated[
        bool,
        typer.Option(
            "--adopt", help="Make CLAWVM_ARCHIVE_URL the archive, if the old one is lost."
        ),
    ] = False,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Move idle sessions from Redis to the archive. Any use brings one back."""
    if idle is None and not adopt:
        raise InvalidInputError("Say which sessions to archive, as in --idle 7d.")
    seconds = None if idle is None else parse_duration("--idle", idle)
    with connect(url, namespace, timeout=WHOLE_SCOPE_TIMEOUT) as engine:
        if adopt:
            engine.run(engine.log.archive.adopt())
        place = engine.run(engine.log.archive.checked()).place
        moved = (
            {}
            if seconds is None
            else engine.run(
                archive_idle(engine.log, seconds, None if all_namespaces else namespace)
            )
        )
    archived, kept = ([s for s in moved if moved[s] is went] for went in (True, False))
    if as_json:
        report = {"archived": archived, "kept": kept}
        named = {
            key: [{"namespace": each.namespace, "session": each.id} for each in scopes]
            for key, scopes in report.items()
        }
        return print_json({"archive": place, **named})
    if idle is None:
        return print_line(f"The archive is now {place}.")
    print_line(f"Archived {counted(len(archived), 'session')} idle for {idle}, in {place}.")
    for scope in kept:
        print_line(f"Kept {scope.id}: it is in use, has staged writes, or is being archived.")
    return None


@commands.command()
def backup(
    place: Place,
    keep: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Then delete all but the N newest.")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Back up every namespace, archive included, to a file://, s3://, gs:// or az:// URL."""
    objects = open_objects(place, WHOLE_SCOPE_TIMEOUT)
    with connect(url, DEFAULT_NAMESPACE, timeout=WHOLE_SCOPE_TIMEOUT) as engine:
        made = store_backup.back_up(engine, objects)
    # A backup that lacks something must not push out one that has it.
    deleted = (
        store_backup.prune(objects, keep) if keep and made.scopes and not made.unreadable else []
    )
    if as_json:
        print_json({**made.model_dump(exclude={"parts"}), "deleted": deleted})
    elif not made.namespaces:
        print_line("The store is empty, so no backup was written.")
    else:
        print_line(f"Backed up {_size(made)} as {made.name} in {objects.place}.")
        for name in deleted:
            print_line(f"Deleted {name}.")
    _fail_if_lacking(made)


@commands.command()
def restore(
    place: Place,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Default: the newest whole backup.")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Restore what `clawvm backup` wrote. It never overwrites, and can be run again."""
    objects = open_objects(place, WHOLE_SCOPE_TIMEOUT)
    with connect(url, DEFAULT_NAMESPACE, timeout=WHOLE_SCOPE_TIMEOUT) as engine:
        restored, present = store_backup.restore(engine, objects, name)
    if as_json:
        print_json({**restored.model_dump(exclude={"parts"}), "already_stored": present})
    elif present:
        print_line(
            f"Restored {restored.scopes - present:,} of the {_size(restored)} in {restored.name}. "
            "The others were already stored, and keep every change made since the backup."
        )
    else:
        print_line(f"Restored {_size(restored)} from {restored.name}.")
    _fail_if_lacking(restored)


def _size(backup: store_backup.Backup) -> str:
    return f"{counted(backup.scopes, 'scope')} of {counted(len(backup.namespaces), 'namespace')}"


def _fail_if_lacking(backup: store_backup.Backup) -> None:
    for problem in backup.unreadable:
        print_line(f"The backup lacks {problem}", style="red", stderr=True)
    if backup.unreadable:
        raise typer.Exit(1)
