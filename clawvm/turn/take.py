"""Takes one turn, in four steps: ingest, lay out, render, record."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from clawvm.core.errors import BudgetError
from clawvm.formats.messages import History
from clawvm.turn.ingest.history import ingest
from clawvm.turn.layout.choice import Layout, choose_layout
from clawvm.turn.layout.memory_relevance import FindPages
from clawvm.turn.layout.page_in import Find
from clawvm.turn.pages import Pages
from clawvm.turn.record.event import record
from clawvm.turn.render.blocks import render
from clawvm.turn.render.prompt import Prompt, make_prompt
from clawvm.turn.slots import Slots, Tools

Phase = Literal["plan", "render"]


class NotAsGivenError(Exception):
    """The request would differ from the caller's, which `Settings.only_as_given` rules out."""


def take_turn(
    pages: Pages,
    history: History | None,
    tools: Tools,
    model: str,
    find: Find,
    find_pages: FindPages,
    on_phase: Callable[[Phase], None] = lambda _: None,
) -> Prompt | BudgetError:
    """Make the session's next request.

    A `BudgetError` is returned and not raised, so that the input is stored all the same.
    """
    if tools.crowd_ours_out:
        pages.settings = replace(pages.settings, memory_tools=False)
    slots = Slots(pages)
    marks = ingest(pages, slots, history, tools)

    on_phase("plan")
    try:
        layout = choose_layout(pages, slots, model, find, find_pages)
    except BudgetError as error:
        return error
    if pages.settings.only_as_given and not _is_as_given(pages, slots, history, layout):
        raise NotAsGivenError

    on_phase("render")
    rendered = render(pages, layout.blocks, layout.drafted)

    turn = record(pages, slots, marks, layout, rendered)
    return make_prompt(pages, slots, turn, layout.blocks, rendered.messages)


def _is_as_given(pages: Pages, slots: Slots, history: History | None, layout: Layout) -> bool:
    return (
        history is not None
        and len(slots.system()) + len(layout.blocks) + bool(slots.trailer_sent)
        == len(history.messages)
        and all(block.is_original and not block.edit for block in layout.blocks)
        and not pages.transcript.erased
    )
