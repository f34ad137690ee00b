"""`clawvm import` and `clawvm export`."""

from __future__ import annotations

import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal, cast

import typer

from clawvm.admin.backup import Restored, dump_namespace, restore_namespace
from clawvm.admin.export_file import export_lines
from clawvm.admin.files import open_text
from clawvm.admin.importing import OVER_LIMIT, STAYS_ERASED, Plan, import_workspace
from clawvm.admin.markdown_export import markdown_blocks
from clawvm.admin.user_export import user_markdown, what_is_withheld
from clawvm.admin.workspace import Workspace, read_workspace
from clawvm.cli.connection import WHOLE_SCOPE_TIMEOUT, chosen_memory, connect
from clawvm.cli.import_session import import_session
from clawvm.cli.options import DEFAULT_NAMESPACE, AsJson, FileFormat, Namespace, Url, UserScope
from clawvm.cli.terminal import counted, print_json, print_line, print_table, without_controls
from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import PageType
from clawvm.engine import checks
from clawvm.engine.personal.export import Export, export_user

commands = typer.Typer()

_EXPORT_RECORD = re.compile(r'\{[^{]*"record"\s*:')
_TYPES = ("bootstrap", "constraint", "plan", "preference", "evidence")
_JSON = re.compile(r"(\[\s*)?\{")


_IMPORTING = """\
Each section of a Markdown or text file becomes a page named after its file and headings, such as
agents.md#changelog/rules. A repeated heading, or the next part of a section over 4,000 characters,
gets +2, +3 and so on. A file may be UTF-8 or UTF-16, and hold 16 million characters. All pages are
written in one transaction.

Of a folder, it reads the files named here, in any letter case, and the .md files under memory/,
notes/ and .learnings/, which become evidence. It skips other files, and a CLAUDE.md that repeats
AGENTS.md.

SOUL.md and IDENTITY.md become pinned bootstrap pages. AGENTS.md, CLAUDE.md, BOOTSTRAP.md and files
whose name or title speaks of rules become pinned constraints, except for descriptions under a
heading such as "Architecture". USER.md becomes preferences. MEMORY.md becomes evidence, or
preferences under "Preferences" or "Profile". TOOLS.md, HEARTBEAT.md and any other file that you
name on its own become evidence, except for sections that are headed or worded as rules. The
headings and wordings that it knows are English. In another language, give --type each time that you
import the file.

An import pins at most 8,000 tokens, a quarter of the default budget, and no more than the scope's
quota has left. Bootstrap pages and sections headed as rules come first. A rule that does not fit
becomes searchable evidence, and with --type the exit code is then 1.

A file is known by its name, so importing another AGENTS.md counts as an edit of the first. Changed
sections are updated, and removed ones are archived. A page that someone has edited, archived or
erased since is kept. If its section changed too, or someone else's page has its id, that is a
conflict: the page stays, the rest is imported, and the exit code is 1.

An export is checked whole before anything is written. It is refused if it is cut off, or if one of
its scopes already holds other data. An interrupted import can be run again.
"""

_EXPORTING = """\
An export works while others write. Each scope is read as of one commit, and must fit in this
command's memory. FILE is replaced only by a complete export, and only its owner can read it. A
later erasure does not reach it.

With --user, it holds that user's memory with every version, their sessions with hidden and
abandoned messages, their subagents' sessions, staged writes, what their sessions wrote to the
shared memory, and the audit's records about them. Archived sessions stay archived. The JSON form
also has each message's images and files. It cannot be imported.

It leaves out, and counts, what may be someone else's. That is each message whose name is neither
the user's id nor a --speaker, with the replies to it, that chat's subagents, and what the chat
wrote to memory unless that was in reply to the user. It is also an earlier caller's failed request
under the same proxy session name, and the remembering sessions of several people behind one user's
token. Of a page that others wrote too, it has what the user added, and no version that rewrote
their text. Standard error says what was left out. It cannot recognise other people in any other
way, so give each person a user id of their own.
"""


@commands.command("import", epilog=_IMPORTING)
def import_(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="PATH",
            help="An OpenClaw workspace folder, a file of rules or notes, an export, "
            "or a log or transcript such as replay reads.",
        ),
    ],
    user: UserScope = None,
    session: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The session for a log. Default: its own id or name."),
    ] = None,
    kind: FileFormat = None,
    type_: Annotated[
        str | None,
        typer.Option(
            "--type",
            metavar="TYPE",
            help=f"Give all of a file's pages one type: {', '.join(_TYPES)}. "
            "The first two are pinned.",
        ),
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace pages that were edited since the last import."),
    ] = False,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Read Markdown files into memory pages, store a log as a session, or restore an export."""
    content = "transcript" if kind else _content_of(path)
    if type_ is not None:
        checks.one_of("--type", type_, _TYPES)
        if content != "workspace":
            raise InvalidInputError("--type applies only to a file of rules or notes.")
    if overwrite and content != "workspace":
        raise InvalidInputError("--overwrite applies only to files of rules or notes.")
    if content == "transcript":
        import_session(path, kind, session, user, url, namespace, as_json)
        return
    if session is not None:
        raise InvalidInputError("--session applies only to a log or a transcript.")
    if content == "export":
        if user is not None:
            raise InvalidInputError("An export names its own users, so --user does not apply.")
        with connect(url, namespace, timeout=WHOLE_SCOPE_TIMEOUT) as engine:
            _print_restored(restore_namespace(engine, path), as_json)
        return
    workspace = read_workspace(path, cast(PageType | None, type_))
    with connect(url, namespace) as engine:
        memory = chosen_memory(engine, user, None)
        plan = engine.run(import_workspace(memory, workspace, overwrite=overwrite))
    _print_imported(plan, workspace, as_json)
    if user is None and not as_json:
        print_line("Every user's sessions see these pages. For one person's files, use --user.")
    if type_ is None and workspace.folder is None and not as_json:
        print_line("To pin all of the file, add --type constraint; for none, --type evidence.")
    if any(page.action == "conflict" or (type_ and page.why == OVER_LIMIT) for page in plan.pages):
        raise typer.Exit(1)


@commands.command(epilog=_EXPORTING)
def export(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Default: standard output.")
    ] = None,
    user: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="Write only this person's data, as Markdown or, to a FILE.json, as JSON.",
        ),
    ] = None,
    speaker: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name under which that person speaks. Repeatable."),
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Write for people to read. A FILE.md implies it.")
    ] = False,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Write the namespace, with its history, as JSON Lines that `import` restores."""
    markdown = markdown or (file is not None and file.suffix.casefold() == ".md")
    if as_json and markdown and file is None:
        raise InvalidInputError("--markdown and --json would share standard output. Give a FILE.")
    if speaker and user is None:
        raise InvalidInputError("--speaker applies only with --user.")
    with connect(url, namespace, timeout=WHOLE_SCOPE_TIMEOUT) as engine:
        lines: Iterable[str]
        if user is not None:
            personal = engine.run(export_user(engine.context, user, speaker or ()))
            _print_withheld(personal)
            is_json = file.suffix.casefold() in (".json", ".jsonl") if file else as_json
            if is_json and not markdown:
                lines = [json.dumps(personal.data, indent=2)]
            else:
                lines = map(without_controls, user_markdown(personal.data))
        elif markdown:
            lines = map(without_controls, markdown_blocks(engine))
        else:
            lines = export_lines(namespace, dump_namespace(engine))
        if file is None:
            for line in lines:
                print(line, flush=True)
            return
        size = _write_whole(file, lines)
    if as_json:
        print_json({"file": str(file), "bytes": size})
    else:
        what = f"namespace {namespace}" if user is None else f"user {user}"
        print_line(f"Wrote {what} to {file} ({counted(size, 'byte')}).")


def _print_withheld(export: Export) -> None:
    """Tell the operator what was left out, and how to settle whose it is."""
    if not (counts := what_is_withheld(export.data)):
        return
    speakers, sessions, writes = export.withheld
    in_part = [each["session"] for each in export.data["sessions"] if each["messages_withheld"]]
    print_line(f"Left out, as they may be someone else's: {counts}.", style="yellow", stderr=True)
    for advice, names in (
        ("If one of these speakers is this person, add --speaker NAME", speakers),
        ("Look through these sessions in the inspector", [*sessions, *in_part]),
        ("Look through these pages with clawvm memory history", list(writes)),
    ):
        if names:
            print_line(f"{advice}: {', '.join(map(repr, names))}.", stderr=True)


def _content_of(path: Path) -> Literal["workspace", "export", "transcript"]:
    if path.suffix.casefold() == ".md" or path.is_dir():
        return "workspace"
    with open_text(path) as file:
        opening = file.read(1_000).lstrip()
    if not opening or _EXPORT_RECORD.match(opening):
        return "export"
    is_json = _JSON.match(opening) or path.suffix.casefold() in (".json", ".jsonl")
    return "transcript" if is_json else "workspace"


def _write_whole(path: Path, lines: Iterable[str]) -> int:
    """Write a file that only its owner can read. A failure leaves an earlier one in place."""
    try:
        if path.exists() and not path.is_file():
            raise InvalidInputError(f"{path} is not a regular file.")
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".clawvm-") as folder:
            partial = Path(folder, "export")
            partial.touch(0o600)
            with partial.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(f"{line}\n" for line in lines)
            return partial.replace(target).stat().st_size
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be written: {error.strerror}.") from None


def _print_restored(restored: list[Restored], as_json: bool) -> None:
    if as_json:
        scopes = [
            {"scope": scope.kind, "id": scope.id, "commits": commits, "created": created}
            for scope, commits, created, _ in restored
        ]
        print_json({"scopes": scopes})
        return
    commits = [each.commits for each in restored if each.created]
    print_line(f"Restored {counted(len(commits), 'scope')}, {counted(sum(commits), 'commit')}.")
    if present := len(restored) - len(commits):
        print_line(f"Already there, and left alone: {counted(present, 'scope')}.")


def _print_imported(plan: Plan, workspace: Workspace, as_json: bool) -> None:
    pages = plan.pages
    pinned = [page.tokens for page in pages if page.pinned]
    if as_json:
        totals = {"pinned_tokens": sum(pinned), "pin_limit": plan.pin_limit}
        print_json({"pages": list(map(asdict, pages)), **totals, "skipped": workspace.skipped})
        return
    if pages:
        print_table(
            ("page", "type", "pinned", "tokens", "action", "why"),
            (
                (p.page, p.type, "yes" if p.pinned else "no", p.tokens or None, p.action, p.why)
                for p in pages
            ),
        )
        print_line()
    actions = Counter(page.action for page in pages)
    summary = ", ".join(f"{number:,} {action}" for action, number in actions.items())
    print_line(f"{counted(len(pages), 'page')}: {summary or 'there is no text'}.", style="bold")
    if pinned:
        size = f"{counted(len(pinned), 'page')}, {counted(sum(pinned), 'token')}"
        print_line(f"Pinned, so in every request: {size}.")
    else:
        print_line("Nothing is pinned, so none of this is in every request.", style="yellow")
    if loose := [page for page in pages if not page.pinned and page.tokens]:
        print_line(f"Not pinned, so only sent when relevant: {counted(len(loose), 'page')}.")
    if over := [page for page in pages if page.why == OVER_LIMIT]:
        print_line(
            f"Of those, {counted(len(over), 'rule')} went over the limit of {plan.pin_limit:,} "
            "tokens and became searchable evidence. To pin one, shorten the others.",
            style="yellow",
        )
    for name, why in workspace.skipped.items():
        print_line(f"Skipped {name}: {why}.")
    if edited := [p.page for p in pages if p.action == "kept" and p.why != STAYS_ERASED]:
        print_line(
            f"Kept {counted(len(edited), 'page')} that someone edited after the last import, so "
            f"the file does not apply there: {', '.join(edited)}. To undo that, add --overwrite.",
            style="yellow",
        )
    if actions["overwritten"]:
        print_line("To get an overwritten edit back, use clawvm memory history and revert.")
    if actions["conflict"]:
        print_line(
            "Each page in conflict was left as it is. Add --overwrite, or make the file and the "
            "page agree (clawvm memory read, clawvm memory write) and import again.",
            style="red",
        )
