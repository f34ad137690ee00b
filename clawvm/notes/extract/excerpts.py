"""Stores text that was made from a page as offsets into its lines, so that they are stored once.

This is part of the stored format. `restore` cannot change; how `refer` finds the lines can.
"""

from __future__ import annotations

from collections.abc import Sequence

Excerpt = Sequence[str | Sequence[int]]
"""Lines to join: each is literal, or `[start, end, margin]`, the lines of `source[start:end]`
without their first `margin` characters, such as a line number or a diff's sign."""

# A shorter line is cheaper than a reference, and is found in the wrong place.
_LEAST_CHARS = 12


def refer(text: str, source: str) -> Excerpt:
    """Spells `text` with offsets in place of the lines that it takes from `source`."""
    pieces: list[str | list[int]] = []
    source += "\n"
    run: list[int] | None = None
    end = 0
    for line in text.split("\n"):
        if run:
            at = end + 1 + run[2]
            if source.find("\n", end + 1) == at + len(line) and source.startswith(line, at):
                end = run[1] = at + len(line)
                continue
        if len(line) >= _LEAST_CHARS and (at := _find(f"{line}\n", source, end)) >= 0:
            start, end = source.rfind("\n", 0, at) + 1, at + len(line)
            pieces.append(run := [start, end, at - start])
        elif pieces and isinstance(pieces[-1], str):
            pieces[-1] += f"\n{line}"
        else:
            pieces.append(line)
            run = None
    return pieces


def restore(excerpt: Excerpt, source: str) -> str:
    """Returns the text that `refer` was given."""
    lines: list[str] = []
    for piece in excerpt:
        if isinstance(piece, str):
            lines.append(piece)
        else:
            start, end, margin = piece
            run = source[start:end]
            lines += [line[margin:] for line in run.split("\n")] if margin else [run]
    return "\n".join(lines)


def _find(line: str, source: str, after: int) -> int:
    """Finds a line, looking ahead first, since an excerpt mostly follows the page's order."""
    at = source.find(line, after)
    return at if at >= 0 else source.find(line, 0, after + len(line))
