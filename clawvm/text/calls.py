"""Works out which files a tool call read, and what it wrote or removed.

Tools are told apart by their arguments, not by their names, which every harness picks anew.
"""

from __future__ import annotations

import posixpath
import re
import zlib
from itertools import chain, pairwise
from typing import Any, NamedTuple

from clawvm.core.texts import to_json
from clawvm.text.lines import parse_arguments
from clawvm.text.shell import (
    files_printed,
    prints_one_whole_file,
    split_change_of_folder,
    split_documents,
)
from clawvm.text.shell_effects import effect_of

HUNK_BREAK = "[...]"

_PATH_KEY = re.compile(r"(?i)(target_?|absolute_?|notebook_?)?(file_?)?(path|file|filename)")
_RANGE_KEY = re.compile(r"(?i)offset|limit|range|start|end|line")
_OLD_KEY = re.compile(r"(?i)old|search|before")
_PATCH_FILE = re.compile(r"(?:\*\*\* (Update|Add|Delete) File: |\+\+\+ (?:b/)?)(.+)")
_PATCH = re.compile(r"^(\*\*\* Begin Patch|@@ -\d)", re.M)
_PATCH_KEY = re.compile(r"(?i)patch|diff|^input$")
_APPLIES = re.compile(r"(apply_patch|patch|git apply)\b(?!.*--(check|dry-run|stat|reverse)|.* -R)")
_WHOLE_FILE = re.compile(r"""cat *(?:> *(\S+) *)?<< *(["'])\w+\2 *(?:> *(\S+) *)?""")
# A script or a subagent can do anything.
_DELEGATES = frozenset({"code", "prompt", "script", "task", "task_name"})
_TITLE_CHARS = 200
_SHORT_VALUE_CHARS = 100


class ArgumentNames(NamedTuple):
    """What tools call the arguments that show what a call does, in order of preference."""

    command: tuple[str, ...] = ()
    folder: tuple[str, ...] = ()
    search: tuple[str, ...] = ()

    @classmethod
    def union(cls, *several: ArgumentNames) -> ArgumentNames:
        return cls(*(tuple(dict.fromkeys(chain(*names))) for names in zip(*several, strict=True)))


class Change(NamedTuple):
    """An edit of one file."""

    path: str
    new: str
    old: str = ""
    whole: bool = False
    """`new` is all of the file."""


class CallFacts(NamedTuple):
    """What a call's arguments say that it does."""

    title: str
    """The tool and what it was aimed at, on one line."""
    reads: str | None = None
    """The file that its result shows; empty if it shows several."""
    reads_whole: bool = False
    searches: bool = False
    changes: tuple[Change, ...] = ()
    checksum: int = 0
    rewrites: tuple[str, ...] = ()
    """The files and folders that it changed in a way that its arguments do not show."""
    unknown_effect: bool = False
    """It runs something that may have changed any file."""


def read_call(name: str, arguments: str, names: ArgumentNames) -> CallFacts:
    checksum = zlib.crc32(f"{name} {arguments}".encode(errors="replace"))
    return _facts(name, arguments, names)._replace(checksum=checksum)


def _facts(name: str, arguments: str, names: ArgumentNames) -> CallFacts:
    values = parse_arguments(arguments)
    is_script = values is None and bool(arguments.strip())
    values = {"input": arguments} if values is None else values
    texts = {key: value for key, value in values.items() if isinstance(value, str)}
    folder = next((texts[key] for key in names.folder if key in texts), "")
    if command := _command(values, names):
        return _shell_facts(name, command, folder)
    path = next((text for key, text in texts.items() if _PATH_KEY.fullmatch(key)), "")
    # A file's new text, a prompt or a comment may hold a diff too.
    patches = (
        text for key, text in texts.items() if _PATCH_KEY.search(key) and _PATCH.search(text)
    )
    if patch := next(patches, None):
        return _patch_facts(name, patch, folder)
    searches = any(key in values for key in names.search)
    if not path or searches:
        unknown = is_script or ("url" not in values and not _DELEGATES.isdisjoint(values))
        title = _title(name, _short_values(values))
        return CallFacts(title, searches=searches, unknown_effect=unknown)
    if changes := _edits(_resolved(folder, path), values):
        return CallFacts(_title(name, path), changes=changes)
    part = {key: value for key, value in values.items() if value and _RANGE_KEY.search(key)}
    title = _title(name, f"{path} {_short_values(part)}")
    return CallFacts(title, _resolved(folder, path), reads_whole=not part)


def patch_changes(patch: str, folder: str = "") -> tuple[Change, ...]:
    """Reads a patch as each file's new text, hunks apart, and the lines that it removed."""
    files: list[tuple[str, bool, list[str], list[str]]] = []
    in_hunk = False
    for line, following in pairwise([*patch.removesuffix("\n").split("\n"), ""]):
        if header := _PATCH_FILE.fullmatch(line):
            path = header[2].partition("\t")[0].strip()
            files.append((path, header[1] in ("Add", "Delete"), [], []))
            in_hunk = True
        elif files and not line.startswith(("*** ", "\\")):
            _, _, new, old = files[-1]
            if line.startswith("@@"):
                new += [HUNK_BREAK] if new else []
                in_hunk = True
            elif line[:1] not in " +-\r" or (line[:4], following[:4]) == ("--- ", "+++ "):
                in_hunk = False  # The next file's header, a commit's message or other output.
            elif in_hunk:
                (old if line.startswith("-") else new).append(line[1:])
    return tuple(
        Change(_resolved(folder, path), "\n".join(new), "\n".join(old), whole)
        for path, whole, new, old in files
    )


def _command(values: dict[str, Any], names: ArgumentNames) -> str:
    command = next((values[key] for key in names.command if key in values), "")
    if isinstance(command, list):
        return str(
            command[-1] if "-lc" in command or "-c" in command else " ".join(map(str, command))
        )
    # An editor tool's `command` is one word, such as "view", beside a path.
    has_path = any(_PATH_KEY.fullmatch(key) for key in values)
    return command if isinstance(command, str) and not (has_path and " " not in command) else ""


def _patch_facts(name: str, patch: str, folder: str) -> CallFacts:
    changes = patch_changes(patch, folder)
    return CallFacts(_title(name, " ".join(change.path for change in changes)), changes=changes)


def _shell_facts(name: str, whole: str, folder: str) -> CallFacts:
    moved_to, command = split_change_of_folder(whole)
    folder = _resolved(folder, moved_to) if moved_to else folder
    bare, documents = split_documents(command)
    where = f"cd {posixpath.basename(moved_to.rstrip('/')) or moved_to} && " if moved_to else ""
    title = _title(name, f"{where}{bare}{' [...]' if documents else ''}")
    if not documents and bare.startswith("apply_patch ") and "*** Begin Patch" in bare:
        return _patch_facts(name, bare[bare.index("*** Begin Patch") :], folder)
    if len(documents) == 1 and not re.search(r"[\n;&|]", bare := bare.strip()):
        if _APPLIES.match(bare) and _PATCH.search(documents[0]):
            return _patch_facts(name, documents[0], folder)
        if (written := _WHOLE_FILE.fullmatch(bare)) and (to := written[1] or written[3]):
            change = Change(_resolved(folder, to.strip("\"'")), documents[0], whole=True)
            return CallFacts(title, changes=(change,))
    effect = effect_of(command)
    rewrites = tuple(_resolved(folder, path) for path in effect.rewrites)
    facts = CallFacts(title, rewrites=rewrites, unknown_effect=effect.unknown)
    if not (files := files_printed(command)):
        if re.match(r"(cat|nl|sed -n) ", command) and not (rewrites or "<<" in command):
            return facts._replace(reads="")  # The shell works out the file's name.
        return facts._replace(searches=bool(re.match(r"(git )?(rg|grep|find|ls)\b", command)))
    path = _resolved(folder, files[0]) if len(set(files)) == 1 else ""
    return facts._replace(reads=path, reads_whole=bool(path) and prints_one_whole_file(command))


def _edits(path: str, values: dict[str, Any]) -> tuple[Change, ...]:
    several = next((v for v in values.values() if isinstance(v, list) and v), None)
    if several and all(isinstance(each, dict) for each in several):
        return tuple(change for each in several for change in _edits(path, each))
    texts = {key: value for key, value in values.items() if isinstance(value, str)}
    old = "\n".join(text for key, text in texts.items() if _OLD_KEY.match(key))
    new = [t for key, t in texts.items() if re.match(r"(?i)new|replace|content|(file_)?text", key)]
    return (Change(path, "\n".join(new), old, whole=not old and "content" in texts),) if new else ()


def _resolved(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _short_values(values: dict[str, Any]) -> str:
    spelled = ((key, v if isinstance(v, str) else to_json(v)) for key, v in values.items())
    return " ".join(f"{key}={text}" for key, text in spelled if len(text) <= _SHORT_VALUE_CHARS)


def _title(name: str, subject: str) -> str:
    subject = " ".join(subject[: 2 * _TITLE_CHARS].split())
    if len(subject) > _TITLE_CHARS:
        kept = subject[:_TITLE_CHARS]
        # At the end of one of several commands, or else of a word.
        end = max(kept.rfind("; "), kept.rfind(" && "), kept.rfind(" | "))
        subject = kept[: end if end > _TITLE_CHARS // 3 else max(0, kept.rfind(" "))] + " [...]"
    return f"{name} {subject}".strip()
