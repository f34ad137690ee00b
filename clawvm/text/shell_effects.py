"""Works out which files a shell command may have changed.

Only the programs that are known to change nothing are trusted. Any other may have changed any file.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from clawvm.text.shell import MOST_CHARS, OPERATORS, split_documents, words_of

_HARMLESS = frozenset(
    """[ awk basename bat cat cd cmp column cut date df diff dirname du echo egrep export false fd
    file find grep head id jq ls lsof md5sum mkdir mypy nl od pgrep printf ps pwd pytest readlink
    realpath rg sed set sha256sum shasum sleep sort stat tail test touch tr tree true type uname
    uniq wc which whoami xxd""".split()  # noqa: SIM905
)
_HARMLESS_WITH = {
    "git": frozenset(
        """--version add blame branch cat-file commit config count-objects describe diff fetch fsck
        grep log ls-files ls-remote ls-tree merge-base push reflog remote rev-list rev-parse
        shortlog show show-ref status tag""".split()  # noqa: SIM905
    ),
    "go": frozenset({"build", "doc", "env", "list", "test", "version", "vet"}),
    "cargo": frozenset({"build", "check", "test"}),
    "npm": frozenset({"ls", "test", "view"}),
}
_MAKES_IT_WRITE = re.compile(r"-(-?update|-fix|-write|-snapshot-update|delete|exec|ok|[a-z]?o$|x$)")
_IN_PLACE = re.compile(r"-[A-Za-z]{0,3}i|--in-place")
_SHELL_WORDS = frozenset("do done else env fi if then time while ! { }".split())  # noqa: SIM905
_ASSIGNMENT = re.compile(r"\w+=")
_PLAIN_PATH = re.compile(r"[\w ~./@+-]*\w")
_COMMENT = re.compile(r"""(?:^|(?<=\s))#[^\n"]*$""", re.M)
_QUOTED_OPERATOR = re.compile(r"""(?<=\s)(["'])[<>|&;()]+\1""")


class Effect(NamedTuple):
    """What a command did to files."""

    rewrites: tuple[str, ...] = ()
    """The files that it rewrote, moved or removed, as it names them."""
    unknown: bool = False
    """It may have changed others."""


def effect_of(command: str) -> Effect:
    command = split_documents(command)[0]
    rewrites: list[str] = []
    folder, unknown = "", len(command) > MOST_CHARS or "`" in command
    for words, redirected in _parts(_COMMENT.sub("", command[:MOST_CHARS])):
        if words[:1] == ["cd"]:
            folder = posixpath.join(folder, words[1] if len(words) > 1 else "$HOME")
        targets = _targets(words)
        named = [
            posixpath.normpath(posixpath.join(folder, p)) for p in (*redirected, *(targets or ()))
        ]
        rewrites += filter(_PLAIN_PATH.fullmatch, named)
        unknown = unknown or targets is None or not all(map(_PLAIN_PATH.fullmatch, named))
        unknown = unknown or any("$(" in word for word in words)
    # Which file a path above the folder is depends on where the command started.
    unknown = unknown or any(path.startswith("..") for path in rewrites)
    return Effect(tuple(path for path in rewrites if not path.startswith("/dev/")), unknown)


def _parts(command: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the words of each simple command, and the files that its output replaces."""
    words: list[str] = []
    redirected: list[str] = []
    # A quoted operator is an ordinary word, which the lexer does not tell.
    rest = iter([*words_of(_QUOTED_OPERATOR.sub("_", command)), ";"])
    for word in rest:
        if word.strip(OPERATORS) or not word:
            if words or not (word in _SHELL_WORDS or _ASSIGNMENT.match(word)):
                words.append(word)
        elif word[-1] in "<>" or word.endswith(">&"):
            target = next(rest, "")
            if word.endswith(">") and not word.endswith(">>"):
                redirected.append(target)
            elif word.endswith(">>"):
                redirected.append("*")  # Its old lines hold, but no longer are all of it.
            if words and words[-1] in ("1", "2"):
                words.pop()
        else:
            yield words, redirected
            words, redirected = [], []


def _targets(words: list[str]) -> list[str] | None:
    """List the files that one simple command rewrites. None if that cannot be known."""
    if not words or words[0] == "for":
        return []
    program, options = words[0].rpartition("/")[2], [w for w in words[1:] if w.startswith("-")]
    operands = [word for word in words[1:] if word and not word.startswith("-")]
    if program in ("sed", "perl", "awk") and any(map(_IN_PLACE.match, options)):
        return operands[1:]
    if program == "uniq":
        return operands[1:]
    if program in ("rm", "mv", "tee", "truncate", "cp"):
        return operands[-1:] if program == "cp" else operands
    if program == "git":
        arguments = words[3:] if words[1:2] == ["-C"] else words[1:]
        action = next(iter(arguments), "")
        return [] if action in _HARMLESS_WITH["git"] else None
    writes = program not in ("grep", "rg", "ls", "ps") and any(map(_MAKES_IT_WRITE.match, options))
    harmless = program in _HARMLESS or next(iter(operands), "") in _HARMLESS_WITH.get(program, ())
    return [] if harmless and not writes else None
