"""Records a turn as an event, with the renderings that its request needs to be rebuilt."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from clawvm.core.events import TurnTaken
from clawvm.core.layout import CacheMark
from clawvm.turn.ingest.echoes import record_sent
from clawvm.turn.layout.choice import Layout
from clawvm.turn.pages import Pages
from clawvm.turn.record.cache_use import cache_use
from clawvm.turn.record.observer import observe
from clawvm.turn.render.blocks import Rendered, common_prefix, last_request
from clawvm.turn.render.renderings import to_store
from clawvm.turn.slots import Slots


def record(
    pages: Pages, slots: Slots, marks: Sequence[CacheMark], layout: Layout, rendered: Rendered
) -> TurnTaken:
    """Record the turn and return its event. One that repeats the last turn is that turn."""
    transcript, before = pages.transcript, last_request(pages)
    last, (messages, renderings) = transcript.turn, rendered
    if last and _repeats(pages, slots, last, layout, marks):
        return last

    calibration, budget = layout.calibration, layout.budget
    cached, cache_break = cache_use(pages, slots, layout, before.messages, messages)
    keep = 0 if layout.repack else common_prefix(transcript.blocks, layout.blocks)
    grew = keep == len(pages.stored.blocks) > 0 and not transcript.branched
    observed = observe(pages, before.messages, messages, grew)
    tokens = calibration.corrected(layout.counted)
    turn = TurnTaken(
        turn=last.turn + 1 if last else 1,
        budget=budget,
        tokens=tokens,
        correction=tokens - layout.counted,
        model=calibration.model,
        withheld=budget - calibration.allowance(budget),
        cached=calibration.scaled(cached),
        room=layout.room,
        keep=keep,
        blocks=layout.blocks[keep:],
        system=slots.version("system"),
        tools=slots.version("tools"),
        repack=layout.repack,
        cache_break=cache_break,
        marks=tuple(marks),
        faults=tuple(observed.faults),
        alerts=observed.alerts,
        hits=observed.hits,
        rejected=pages.draft.table.memory.unreported,
        seen=pages.seen,
        counter=pages.count.name,
        memory_tools=pages.settings.memory_tools,
        own_marks=pages.settings.own_marks,
        escaped=True,
        shaped=True,
        trailer=slots.trailer_sent,
        trailer_before=_after_the_trailer(pages, layout),
        summary_first=pages.format.summary_hides_earlier and bool(transcript.summarised_at),
    )
    if new := {ref: each for ref, each in renderings.items() if ref not in before.renderings}:
        for ref, stored in to_store(pages, turn.blocks, new).items():
            pages.draft.put(ref, stored)
    pages.changes.emit_exclusive(turn)

    def remember() -> None:
        before.replace(transcript.blocks, messages, renderings)
        if turn.repack:
            pages.caches.trim(transcript)

    pages.draft.when_settled.append(remember)
    record_sent(pages, layout.blocks, messages, keep)
    return turn


def _after_the_trailer(pages: Pages, layout: Layout) -> int:
    """Count the blocks of the proxy's rounds. The trailer stays where the model answered it."""
    if not (answered := pages.settings.answered_trailer):
        return 0
    *_, first = islice(reversed(pages.transcript.branch), answered[1])
    later = (at for at, b in enumerate(layout.blocks) if b.kind == "message" and b.first >= first)
    return len(layout.blocks) - next(later, len(layout.blocks))


def _repeats(
    pages: Pages, slots: Slots, last: TurnTaken, layout: Layout, marks: Sequence[CacheMark]
) -> bool:
    calibration = layout.calibration
    return (
        not pages.draft.events
        and not layout.repack
        and layout.blocks == pages.transcript.blocks
        and (last.tokens, last.model) == (calibration.corrected(layout.counted), calibration.model)
        and (last.system, last.tools) == (slots.version("system"), slots.version("tools"))
        and (last.budget, last.marks, last.seen) == (layout.budget, tuple(marks), pages.seen)
        and last.trailer == slots.trailer_sent
        and last.own_marks == pages.settings.own_marks
        and not pages.draft.table.memory.unreported
    )
