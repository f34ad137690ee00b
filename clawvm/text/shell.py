"""Splits a shell command into its parts, and finds the files that it prints."""

from __future__ import annotations

import re
import shlex
from contextlib import suppress

MOST_CHARS = 2_000
OPERATORS = "();<>|&\n"
_READERS = ("cat", "nl", "head", "tail", "bat")
# shlex is slow, and most commands have none of these words.
_MAY_READ = re.compile(rf"\b(?:sed|{'|'.join(_READERS)})\b")
_FILE = re.compile(r"[\w ~./@+-]*[\w@+-]\.[A-Za-z]\w*|[\w ~./-]*Makefile")
_CHANGE_FOLDER = re.compile(r"cd\s+([^&;|\n]{1,400}?)\s*&&\s*")


def split_change_of_folder(command: str) -> tuple[str, str]:
    """Returns the folder of a leading `cd folder &&`, or "", and the rest of the command."""
    if (moved := _CHANGE_FOLDER.match(command)) and len(words := words_of(moved[1])) == 1:
        return words[0], command[moved.end() :]
    return "", command


def files_printed(command: str) -> list[str]:
    """Returns the files that `cat`, `sed -n` and the like print, wherever in the command."""
    if "<<" in command or not _MAY_READ.search(command, 0, MOST_CHARS):
        return []
    files: list[str] = []
    words: list[str] = []
    for word in [*words_of(command[:MOST_CHARS]), ";"]:
        if word.strip(OPERATORS) or word == "<":
            words.append(word)
            continue
        substitutes = word == "(" and bool(words) and words[-1].endswith("$")
        if words and (words[0] in _READERS or words[:2] == ["sed", "-n"]):
            files += filter(_FILE.fullmatch, words[1:])
        # What follows `>` is written to, and what follows `$(` is not printed.
        words = [word] if substitutes or word.endswith(">") else []
    return files


def prints_one_whole_file(command: str) -> bool:
    """Tells whether the command is only `cat` or `nl` of one file."""
    if not command.lstrip().startswith(("cat ", "nl ")) or len(command) > MOST_CHARS:
        return False
    words = words_of(command.strip())
    return len(words) > 1 and all(word.startswith("-") for word in words[1:-1])


def words_of(command: str) -> list[str]:
    """Splits a command into words and operators, as far as its quotes are closed."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words = []
    with suppress(ValueError):
        for word in lexer:
            words.append(word)
    return words
