"""`clawvm memory`: reading and changing memory pages."""

from __future__ import annotations

import json
import sys
import textwrap
from typing import Annotated, Any

import typer

from clawvm.cli.connection import chosen_memory, connect
from clawvm.cli.options import (
    DEFAULT_NAMESPACE,
    AsJson,
    Namespace,
    PageId,
    SessionScope,
    Url,
    UserScope,
)
from clawvm.cli.terminal import local_time, print_json, print_line, print_table, print_text
from clawvm.client.sync import Memory
from clawvm.core.errors import ConflictError, InvalidInputError
from clawvm.core.pages import PageType
from clawvm.engine.memory import MemoryOps
from clawvm.memory.page import Page, Receipt
from clawvm.store.effects import Op

commands = typer.Typer(help="Read and change memory pages.", no_args_is_help=True)

_SHOWN = ("version", "type", "pin", "by")

Expected = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Refuse unless this is the latest version.")
]


@commands.command("list")
def list_pages(
    user: UserScope = None,
    session: SessionScope = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """List a scope's pages."""
    with connect(url, namespace) as engine:
        rows = [
            _about(page) for page in Memory(engine, chosen_memory(engine, user, session)).list()
        ]
    if as_json:
        print_json(rows)
    elif not rows:
        print_line("There are no pages.")
    else:
        print_table(
            ("page", *_SHOWN, "written"),
            ((row["page"], *map(row.get, _SHOWN), local_time(row["written"])) for row in rows),
        )


@commands.command()
def read(
    page: PageId,
    user: UserScope = None,
    session: SessionScope = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Print a page, with control characters escaped, and its version on standard error."""
    with connect(url, namespace) as engine:
        found = Memory(engine, chosen_memory(engine, user, session)).get(page)
    if not found:
        raise _no_page(page)
    if as_json:
        print_json(_about(found) | {"content": found.content})
        return
    print_line(f"{page}: {found.type}, version {found.version}", style="dim", stderr=True)
    print_text(_as_text(found.content))


@commands.command()
def write(
    page: PageId,
    text: Annotated[
        str, typer.Argument(metavar="TEXT", help="The content, or - for standard input.")
    ],
    type: Annotated[
        PageType | None,
        typer.Option("--type", metavar="TYPE", help="Default: the page's own type, or preference."),
    ] = None,
    version: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The current version, which overwriting needs."),
    ] = None,
    user: UserScope = None,
    session: SessionScope = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Create or overwrite a page. A TEXT of - reads standard input.

    A page that holds an object takes JSON.
    """
    text = _standard_input() if text == "-" else text
    with connect(url, namespace) as engine:
        memory = Memory(engine, chosen_memory(engine, user, session))
        try:
            if version is None:
                receipt = memory.create(page, text, type=type)
            else:
                content = _shaped_like(memory.get(page), text)
                receipt = memory.replace(page, content, version=version, type=type)
        except ConflictError as error:
            if error.version:
                error.add_note(f"Read it, then write it with --version {error.version}.")
            raise
    _report(page, receipt, f"Wrote {page}, version {receipt.versions[page]}.", as_json)


@commands.command()
def history(
    page: PageId,
    user: UserScope = None,
    session: SessionScope = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Print every version of a page, oldest first."""
    with connect(url, namespace) as engine:
        memory = chosen_memory(engine, user, session)
        versions = Memory(engine, memory).history(page)
        actors = engine.run(_actors(memory, page))
    if not versions:
        raise _no_page(page)
    if as_json:
        more = ("op", "session", "structured", "content")
        rows = (_about(each) | {key: getattr(each, key) for key in more} for each in versions)
        print_json([row | {"actor": actors.get(row["version"])} for row in rows])
        return
    for each in versions:
        where = f" in session {each.session}" if each.session else ""
        actor = None if each.by == "model" else actors.get(each.version)
        what = f"{each.op} by {actor or f'the {each.by}'}{where}, {each.type}"
        print_line(f"Version {each.version}, {local_time(each.at)}: {what}", style="bold")
        if each.op != "archive":
            # Indented, so that no line of a page can pass for the heading of a version.
            print_text(textwrap.indent(_as_text(each.content), "    "))


@commands.command()
def revert(
    page: PageId,
    to: Annotated[int, typer.Option(metavar="VERSION", min=1, help="The version to bring back.")],
    version: Expected = None,
    user: UserScope = None,
    session: SessionScope = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Write an earlier version again as a new one. An archived page comes back."""
    with connect(url, namespace) as engine:
        receipt = engine.run(chosen_memory(engine, user, session).revert(page, to, version))
    done = f"Reverted {page} to version {to}, as version {receipt.versions[page]}."
    _report(page, receipt, done, as_json)


@commands.command()
def archive(
    page: PageId,
    version: Expected = None,
    user: UserScope = None,
    session: SessionScope = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Take a page out of use, and keep its history."""
    with connect(url, namespace) as engine:
        memory = Memory(engine, chosen_memory(engine, user, session))
        if not (current := memory.get(page)):
            if (versions := memory.history(page)) and versions[-1].op == "archive":
                raise InvalidInputError(f"Page {page!r} is already archived.", code="NOT_FOUND")
            raise _no_page(page)
        receipt = memory.archive(page, version=version or current.version)
    done = f"Archived {page}. To bring it back, revert it with --to {current.version}."
    _report(page, receipt, done, as_json)


def _actors(memory: MemoryOps, page: str) -> Op[dict[int, str | None]]:
    """Find on whose authority each version was written, where that was recorded."""
    row = (yield from memory.decide(lambda draft, _: draft.table.memory.rows.get(page))).value
    actors = {}
    for version, revision in enumerate(row.revisions if row else (), 1):
        if commit := (yield from memory.commit_of(revision)):
            actors[version] = commit.actor or None
    return actors


def _report(page: str, receipt: Receipt, done: str, as_json: bool) -> None:
    if as_json:
        print_json({"page": page, "version": receipt.versions[page]})
    else:
        print_line(done)


def _no_page(page: str) -> InvalidInputError:
    return InvalidInputError(f"There is no page {page!r} in that scope.", code="NOT_FOUND")


def _as_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return json.dumps(content, indent=2, ensure_ascii=False)


def _about(page: Page) -> dict[str, Any]:
    return {"page": page.id, **{name: getattr(page, name) for name in _SHOWN}, "written": page.at}


def _standard_input() -> str:
    """Read standard input, without the line end that `read` and `echo` add."""
    data = sys.stdin.buffer.read()
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").removesuffix("\n")
    except UnicodeError:
        raise InvalidInputError("Standard input is not valid Unicode. Send UTF-8.") from None


def _shaped_like(current: Page | None, text: str) -> Any:
    """Keep an object page an object, or the application's next merge would be rejected."""
    if not current or isinstance(current.content, str):
        return text
    try:
        if isinstance(content := json.loads(text), dict):
            return content
    except (ValueError, RecursionError):
        pass
    raise InvalidInputError(f"Page {current.id!r} holds an object, so TEXT must be a JSON object.")
