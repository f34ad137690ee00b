"""Rebuilding the past from the log: the history, and the request of any turn."""

from __future__ import annotations

from collections.abc import Iterable

from clawvm.core.events import Commit, TurnTaken
from clawvm.core.layout import Block
from clawvm.formats.base import Json
from clawvm.formats.plain import plain
from clawvm.turn.pages import Pages
from clawvm.turn.render.blocks import render
from clawvm.turn.render.prompt import Prompt, make_prompt
from clawvm.turn.slots import Slots


def history(pages: Pages) -> list[Json]:
    system = [message.original for message in Slots(pages).system_messages()]
    pages.prefetch(pages.transcript.branch)
    pieces = (*system, *map(pages.original, pages.transcript.branch))
    return pages.format.join([plain(piece) for piece in pieces])


class LayoutReplay:
    """Folds commits, from one that holds a whole layout on, until it has a given turn's."""

    def __init__(self, wanted: int) -> None:
        self.wanted = wanted
        self.blocks: tuple[Block, ...] = ()
        self.turn: TurnTaken | None = None

    def read(self, commits: Iterable[Commit]) -> None:
        for event in (event for commit in commits for event in commit.events):
            if isinstance(event, TurnTaken) and event.turn <= self.wanted:
                self.blocks = self.blocks[: event.keep] + event.blocks
                self.turn = event if event.turn == self.wanted else None


def prompt_of(pages: Pages, turn: TurnTaken, blocks: tuple[Block, ...]) -> Prompt:
    body, _ = render(pages, blocks)
    return make_prompt(pages, Slots(pages), turn, blocks, body)
