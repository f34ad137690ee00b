"""Reading an OpenClaw workspace, or one file of instructions, as classed sections."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from clawvm.admin.classing import (
    Verdict,
    class_as,
    class_by_content,
    class_section,
    file_kind,
)
from clawvm.admin.files import open_text
from clawvm.admin.sections import Section, split_sections
from clawvm.core.errors import InvalidInputError
from clawvm.core.pages import PageType
from clawvm.engine import checks
from clawvm.harnesses import NOTE_FOLDERS, WORKSPACE_FILES

MAX_FILE_CHARS = 16_000_000


class SourcePage(NamedTuple):
    """A section of a file, as the page that it becomes."""

    page: str
    file: str
    text: str
    verdict: Verdict


@dataclass
class Workspace:
    folder: str | None
    """Its name; None for a single file."""
    files: dict[str, Path] = field(default_factory=dict)
    pieces: list[SourcePage] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Markdown files that were left out, each with the reason."""


def read_workspace(path: Path, type_: PageType | None = None) -> Workspace:
    """Read a workspace or a single file. `type_` is the type of all that file's sections."""
    if not path.is_dir():
        workspace = Workspace(None)
        judge = partial(class_as, type_) if type_ else class_by_content
        _add(workspace, path, _name(Path(path.name)), _read(path), judge)
        return workspace
    if type_:
        raise InvalidInputError(f"--type applies to one file, and {path} is a folder.")
    workspace, first_with = Workspace(path.resolve().name), dict[str, str]()
    for file in _markdown_files(path):
        name, shown = _name(file.relative_to(path)), file.relative_to(path).as_posix()
        if "/" not in name and file_kind(name) not in WORKSPACE_FILES:
            workspace.skipped[shown] = "not a workspace file; import it by its own path"
            continue
        text = _read(file)
        # CLAUDE.md is often a link to AGENTS.md, whose rules would then be pinned twice.
        if file_kind(name) in ("agents", "claude") and first_with.setdefault(text, shown) != shown:
            workspace.skipped[shown] = f"the same as {first_with[text]}"
        else:
            _add(workspace, file, name, text, class_section)
    if not workspace.files:
        raise InvalidInputError(
            f"{path} is not a workspace: it has no AGENTS.md, CLAUDE.md, SOUL.md or the like."
        )
    return workspace


def _add(
    workspace: Workspace, path: Path, name: str, text: str, judge: Callable[[str, Section], Verdict]
) -> None:
    if (other := workspace.files.setdefault(name, path)) != path:
        raise InvalidInputError(f"{other} and {path} differ only in letter case. Rename one.")
    for section in split_sections(text):
        page = checks.name("A page id", f"{name}#{section.anchor}" if section.anchor else name)
        workspace.pieces.append(SourcePage(page, name, section.text, judge(name, section)))


def _markdown_files(folder: Path) -> list[Path]:
    try:
        paths = list(folder.iterdir())
        for notes in [path for path in paths if path.name.casefold() in NOTE_FOLDERS]:
            paths += notes.rglob("*")
        # macOS leaves a binary `._NAME` beside each file that it copies to another file system.
        found = [p for p in paths if p.suffix.casefold() == ".md" and not p.name.startswith("._")]
        return sorted((path for path in found if not path.is_dir()), key=_name)
    except OSError as error:
        raise InvalidInputError(f"{folder} cannot be read: {error.strerror}.") from None


def _name(relative: Path) -> str:
    return unicodedata.normalize("NFC", relative.as_posix().casefold())


def _read(path: Path) -> str:
    with open_text(path) as file:
        text = file.read(MAX_FILE_CHARS + 1)
    if len(text) > MAX_FILE_CHARS:
        raise InvalidInputError(f"{path} is over {MAX_FILE_CHARS:,} characters.", code="TOO_LARGE")
    if "\0" in text:
        raise InvalidInputError(f"{path} is not a text file.")
    return text
