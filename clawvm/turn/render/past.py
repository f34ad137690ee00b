"""Rebuilds the past from the log: the history, and the request of any turn."""

from __future__ import annotations

from clawvm.core.events import TurnTaken
from clawvm.core.layout import Block
from clawvm.formats.base import Json
from clawvm.formats.plain import plain
from clawvm.turn.pages import Pages
from clawvm.turn.render.blocks import render
from clawvm.turn.render.prompt import Prompt, make_prompt
from clawvm.turn.slots import Slots


def history(pages: Pages) -> list[Json]:
    """Return the session's current branch as the messages that the caller gave."""
    system = [message.original for message in Slots(pages).system_messages()]
    pages.prefetch(pages.transcript.branch)
    pieces = (*system, *map(pages.original, pages.transcript.branch))
    return pages.format.join([plain(piece) for piece in pieces])


def prompt_of(pages: Pages, turn: TurnTaken, blocks: tuple[Block, ...]) -> Prompt:
    """Rebuild the request of a past turn from its event and its blocks."""
    body, _ = render(pages, blocks)
    return make_prompt(pages, Slots(pages), turn, blocks, body)
