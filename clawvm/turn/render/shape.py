"""Fits ClawVM's own text into the shape of the caller's request.

Chat templates and gateways refuse a second system message, two user messages in a row, or a user
message after a tool's. So rules join the system message, and notes and memory join the user message
beside them. Where there is none to join and the roles would clash, a short reply stands between.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from clawvm.core.layout import Block, Footprint
from clawvm.formats.base import SPACER, Format, Json, View
from clawvm.formats.messages import Message

# It is not stored with a layout, so its wording cannot change.
END = "[ClawVM: end]"
"""Closes our text where the user's own words follow it."""

SHAPING = Footprint(22, 200)
"""The most that shaping adds for one block: two spacers, or one and the end marker."""

# Every other kind of block is a user message of ours.
_OTHER_KINDS = ("message", "repair", "rules")
_ADDED = ("memory", "passages")


class Seam(NamedTuple):
    """The blocks from `start` up to `end` go out as one user message."""

    start: int
    end: int
    host: int
    """The one whose other fields it takes: the caller's message, if there is one among them."""
    spacer_before: bool
    spacer_after: bool


def find_seams(format: Format, blocks: Sequence[Block], messages: Sequence[Message]) -> list[Seam]:
    """Work out how each run of our own user messages goes out."""
    ours = [at for at, block in enumerate(blocks) if block.kind not in _OTHER_KINDS]
    seams: list[Seam] = []
    for start in ours:
        if start - 1 in ours:
            continue
        end = start + 1
        while end in ours:
            end += 1
        seam = _seam(format, blocks, messages, start, end)
        if seams and seams[-1].end > seam.start:  # Both join the same message of the caller's.
            seam = seams.pop()._replace(end=seam.end, spacer_after=seam.spacer_after)
        seams.append(seam)
    return seams


def _seam(
    format: Format,
    blocks: Sequence[Block],
    messages: Sequence[Message],
    start: int,
    end: int,
) -> Seam:
    """Find the seam of one run of our blocks. Two of the caller's messages are never joined."""
    before, next_to_before = _speaker(messages, range(start - 1, -1, -1))
    after, next_to_after = _speaker(messages, range(end, len(messages)))
    # A format that has its own spacers puts them around system messages.
    clashes = before == "user" and (next_to_before or not format.has_spacers)
    follows_results = before == "tool" and not format.results_are_users
    if after == "user" and next_to_after:
        # If only what we added comes between two user messages, the caller sent them in a row.
        in_a_row = next_to_before and all(block.kind in _ADDED for block in blocks[start:end])
        follows_results |= before == "tool" and _stays_apart(messages[end])
        return Seam(start, end + 1, end, (clashes or follows_results) and not in_a_row, False)
    spacer_after = after == "user" and not format.has_spacers
    spacer_after = spacer_after and blocks[_skip_system(messages, end)].kind == "message"
    if before == "user" and next_to_before:
        return Seam(start - 1, end, start - 1, False, spacer_after)
    return Seam(start, end, start, clashes or follows_results, spacer_after)


def _speaker(messages: Sequence[Message], places: range) -> tuple[str, bool]:
    """Return the first role there that is not the system's, and whether it comes at once."""
    for at in places:
        if not _is_system(messages[at]):
            return messages[at].view.role, at == places[0]
    return "", False


def _skip_system(messages: Sequence[Message], start: int) -> int:
    return next(at for at in range(start, len(messages)) if not _is_system(messages[at]))


def _is_system(message: Message) -> bool:
    return message.view.role == "system" or message.outgoing.get("role") == "system"


def joined(format: Format, seam: Seam, pieces: Sequence[Json]) -> Json:
    """Make a seam's one message, given a piece for each block of the layout."""
    contents: list[Any] = [piece["content"] for piece in pieces[seam.start : seam.end]]
    if len(contents) == 1:
        return pieces[seam.host]
    host = seam.host - seam.start
    for at in range(len(contents) - 1):
        if isinstance(contents[at], str) and at != host:
            contents[at] = contents[at].removesuffix("\n")
    if host:
        contents.insert(host, END)
    return format.with_contents(pieces[seam.host], contents)


def spacer(format: Format) -> Json:
    return format.outgoing(format.bare(View("assistant", SPACER)))[0]


def shaped(
    format: Format, blocks: Sequence[Block], messages: Sequence[Message], pieces: list[Json]
) -> list[Json]:
    """Shape a request's pieces: those of the system text, and then one for each block."""
    system, body = pieces[: len(pieces) - len(blocks)], pieces[len(pieces) - len(blocks) :]
    for seam in reversed(find_seams(format, blocks, messages)):
        piece = joined(format, seam, body)
        if _after_tool(seam, messages):
            piece = format.after_results(piece)
        body[seam.start : seam.end] = [
            *([spacer(format)] if seam.spacer_before else ()),
            piece,
            *([spacer(format)] if seam.spacer_after else ()),
        ]
    if blocks and blocks[0].kind == "rules" and not format.system_is_blocks:
        texts = [at for at, piece in enumerate(system) if piece.get("content") is not None]
        if texts:
            host = system[texts[-1]]
            system[texts[-1]] = format.with_contents(
                host, [host["content"], body.pop(0)["content"]]
            )
    return [*system, *body]


def needs_shaping(format: Format, blocks: Sequence[Block], messages: Sequence[Message]) -> bool:
    """Tell whether shaping may change this request."""
    if blocks and blocks[0].kind == "rules" and not format.system_is_blocks:
        return True
    return any(
        seam.end - seam.start > 1
        or seam.spacer_before
        or seam.spacer_after
        or _after_tool(seam, messages)
        for seam in find_seams(format, blocks, messages)
    )


def _after_tool(seam: Seam, messages: Sequence[Message]) -> bool:
    follows = seam.start > 0 and messages[seam.start - 1].view.role == "tool"
    return follows and not _stays_apart(messages[seam.host])


def _stays_apart(message: Message) -> bool:
    """Tell whether it has fields that it would lose as part of the results' message."""
    return bool(message.view.unknown_fields)


def has_seam_from(start: int, blocks: Sequence[Block], messages: Sequence[Message]) -> bool:
    """Tell whether the blocks from `start` on hold text of ours, or bear on how some goes out."""
    before = start - 1
    while before > 0 and _is_system(messages[before]):
        before -= 1
    return any(block.kind not in _OTHER_KINDS for block in blocks[max(0, before) :])


def unchanged_blocks(
    format: Format,
    same: int,
    *requests: tuple[Sequence[Block], Sequence[Message]],
) -> int:
    """Count how many of the `same` blocks that open two requests are sent alike in both."""
    if not any(has_seam_from(same, *request) for request in requests):
        return same
    one, other = (set(find_seams(format, *request)) for request in requests)
    return min([same, *(seam.start for seam in one ^ other)])
