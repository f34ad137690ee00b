"""Splits a shell command into its parts, and finds the files that it prints."""

from __future__ import annotations

import re
import shlex
from functools import partial
from itertools import takewhile

MOST_CHARS = 2_000
OPERATORS = "();<>|&\n"
UNREAD = "?"
_READERS = ("cat", "nl", "head", "tail", "bat")
# shlex is slow, and most commands have none of these words.
_MAY_READ = re.compile(rf"\b(?:sed|{'|'.join(_READERS)})\b")
_FILE = re.compile(r"[\w ~./@+-]*[\w@+-]\.[A-Za-z]\w*|[\w ~./-]*Makefile")
_OPENS_DOCUMENT = re.compile(r"""(?<!<)<<-? *["']?([A-Za-z_]\w{0,63})\b""")
_CHANGE_FOLDER = re.compile(r"cd\s+([^&;|\n]{1,400}?)\s*&&\s*")


def split_change_of_folder(command: str) -> tuple[str, str]:
    """Returns the folder of a leading `cd folder &&`, or "", and the rest of the command."""
    if (moved := _CHANGE_FOLDER.match(command)) and len(words := words_of(moved[1])) == 1:
        return words[0], command[moved.end() :]
    return "", command


def split_documents(command: str) -> tuple[str, list[str]]:
    """Returns a command without the text of its here-documents, and the text of each."""
    if "<<" not in command:
        return command, []
    kept: list[str] = []
    documents: list[str] = []
    lines = iter(command.split("\n"))
    for line in lines:
        kept.append(line)
        for end in _OPENS_DOCUMENT.findall(line[:MOST_CHARS]):
            documents.append("\n".join(takewhile(partial(_is_not, end), lines)))
    return "\n".join(kept), documents


def _is_not(end: str, line: str) -> bool:
    return line.lstrip("\t") != end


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
    """Splits a command into words and operators. `UNREAD` stands for all after an open quote."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words = []
    try:
        for word in lexer:
            words.append(word)
    except ValueError:
        words += [";", UNREAD]
    return words
