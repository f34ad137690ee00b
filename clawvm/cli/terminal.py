"""Terminal output in which ids, file names and other people's text stay plain text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# What a terminal would obey, what reorders text, and what UTF-8 cannot hold.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(value: object) -> str:
    """Make a value one line, with control characters spelled out instead of obeyed."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def print_line(text: str = "", *, style: str = "", stderr: bool = False) -> None:
    """Print without inserting line breaks, so that paths and commands can be copied."""
    console(stderr=stderr).print(Text(printable(text), style=style), soft_wrap=True)


def print_text(text: str) -> None:
    """Print someone's text, keeping its lines and tabs."""
    print(without_controls(text), flush=True)


def without_controls(text: str) -> str:
    return _CONTROLS.sub(lambda control: printable(control[0]), text)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a line for each row, never wrapped or cut. Columns of numbers align right."""
    # Rich's own tables take minutes over the page table of a long session.
    values = [headers, *rows]
    columns = [_aligned(column) for column in zip(*values, strict=True)]
    header, *lines = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    print_line(header, style="bold")
    print(*lines, sep="\n", flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M:%S}"


def _aligned(column: Sequence[object]) -> list[str]:
    cells = [
        f"{value:,}" if isinstance(value, int) else printable("-" if value is None else value)
        for value in column
    ]
    width = max(map(cell_len, cells))
    if any(isinstance(value, int) for value in column):
        return [cell.rjust(width) for cell in cells]
    return [cell + " " * (width - cell_len(cell)) for cell in cells]
