"""One turn: store what is new, lay the request out, and record it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from clawvm.core.errors import BudgetError, InvalidInputError
from clawvm.core.events import TurnTaken
from clawvm.core.layout import Block, CacheMark, Footprint, load_of, total
from clawvm.core.pages import PageRanges
from clawvm.formats.messages import History, Message
from clawvm.turn import refs
from clawvm.turn.ingest.history import cache_marks, ingest_history
from clawvm.turn.layout.calibration import Calibration
from clawvm.turn.layout.forms import BlockMaker
from clawvm.turn.layout.packing import Layout, Packer
from clawvm.turn.pages import Pages
from clawvm.turn.record.observer import observe
from clawvm.turn.render.cache_marks import without_echoes
from clawvm.turn.render.prompt import Prompt, common_prefix, make_prompt, render
from clawvm.turn.render.renderings import to_store
from clawvm.turn.slots import Slots, Tools

Phase = Literal["plan", "render"]

_MARKED_PAGES = 600


def take_turn(
    pages: Pages,
    history: History | None,
    tools: Tools,
    model: str,
    on_phase: Callable[[Phase], None] | None = None,
) -> Prompt | BudgetError:
    """The error is returned, not raised, so that the input is stored all the same.

    With no messages in `history`, the stored ones are used.
    """
    pages.require_format()
    slots, transcript = Slots(pages), pages.transcript
    if history and history.originals:
        marks = without_echoes(pages, slots, [*tools.marks, *ingest_history(pages, slots, history)])
    else:
        marks = [*tools.marks, *_held_marks(pages, slots, history)]
    if not transcript.branch.runs and not slots.system():
        raise InvalidInputError("There are no messages. Pass some, or append() them first.")
    slots.set_tools(tools)

    if on_phase:
        on_phase("plan")
    last = transcript.turn
    before = remembered_body(pages)
    forms = BlockMaker(pages, last.turn + 1 if last else 1)
    limit, calibration = pages.settings.limits(transcript), Calibration(pages, model)
    fixed = slots.loads() | {"framing": pages.format.framing}
    try:
        layout = _calibrated_layout(forms, slots, calibration, limit, fixed)
    except BudgetError as error:
        return error

    if on_phase:
        on_phase("render")
    counted = total(fixed.values()).tokens + layout.load.tokens
    tokens = calibration.corrected(counted)
    same_size = last and (last.tokens, last.model) == (tokens, model)
    if last and same_size and _repeats(pages, slots, last, layout, limit.tokens, marks):
        return make_prompt(pages, slots, last, layout.blocks, before)

    body, renderings = render(pages, layout.blocks, forms.drafted)
    cached, cache_break = _cache_use(pages, slots, layout, before, body)
    keep = 0 if layout.repack else common_prefix(transcript.blocks, layout.blocks)
    observed = observe(
        pages,
        before,
        body,
        grew=keep == len(pages.stored.blocks) > 0 and not pages.transcript.branched,
    )
    turn = TurnTaken(
        turn=last.turn + 1 if last else 1,
        budget=limit.tokens,
        tokens=tokens,
        correction=tokens - counted,
        model=model,
        withheld=limit.tokens - calibration.allowance(limit.tokens),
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
        escaped=True,
    )
    if new := {ref: each for ref, each in renderings.items() if ref not in pages.cache.renderings}:
        for ref, stored in to_store(pages, turn.blocks, new).items():
            pages.draft.put(ref, stored)
    sent = _record_sent(pages, turn.blocks, body[keep:])
    pages.change(turn)
    pages.draft.when_settled.append(lambda: _remember_turn(pages, body, renderings, sent))
    return make_prompt(pages, slots, turn, layout.blocks, body)


def _calibrated_layout(
    forms: BlockMaker,
    slots: Slots,
    calibration: Calibration,
    limit: Footprint,
    fixed: dict[str, Footprint],
) -> Layout:
    """Only the caller's own limits refuse a turn, never what was learned from a provider."""
    while True:
        allowed = limit._replace(tokens=calibration.allowance(limit.tokens))
        try:
            return Packer(forms, slots, allowed, fixed).layout()
        except BudgetError as error:
            if allowed == limit:
                raise
            calibration.give_way(limit.tokens, allowed.tokens + error.shortfall)


def remembered_body(pages: Pages) -> Sequence[Message]:
    """The last request's messages after the system text."""
    cache, blocks = pages.cache, pages.stored.blocks
    if cache.blocks is not blocks and cache.blocks != blocks:
        cache.rendered, renderings = render(pages, blocks)
        cache.blocks = blocks
        cache.renderings |= renderings
    return cache.rendered


def _held_marks(pages: Pages, slots: Slots, given: History | None) -> list[CacheMark]:
    """With the history held here, a request carries the marks of what was appended for it."""
    transcript = pages.transcript
    leading = [*given.system, *slots.system_messages()] if given else slots.system()
    slots.set_system(leading)
    system = cache_marks([(-1 - index, message) for index, message in enumerate(leading)])
    pending = list(transcript.visible.after(transcript.laid_out_through))[-_MARKED_PAGES:]
    if transcript.turn and not pending:
        return [*system, *(mark for mark in transcript.turn.marks if mark.page > 0)]
    pages.prefetch(pending)
    return [*system, *cache_marks([(page, pages.message(page)) for page in pending])]


def _repeats(
    pages: Pages, slots: Slots, last: TurnTaken, layout: Layout, budget: int, marks: list[CacheMark]
) -> bool:
    transcript = pages.transcript
    return (
        not layout.repack
        and not pages.draft.events
        and layout.blocks == transcript.blocks
        and (last.system, last.tools) == (slots.version("system"), slots.version("tools"))
        and (last.budget, last.marks, last.seen) == (budget, tuple(marks), pages.seen)
        and not pages.draft.table.memory.unreported
    )


def _cache_use(
    pages: Pages, slots: Slots, layout: Layout, before: Sequence[Message], body: Sequence[Message]
) -> tuple[int, str | None]:
    """The tokens that open this request as they opened the last, and why that is not all of it."""
    last, loads = pages.stored.turn, slots.loads()
    if not last:
        return 0, None
    if last.tools != slots.version("tools"):
        return 0, "tools"
    cached = loads.get("tools", Footprint()).tokens
    if last.system != slots.version("system"):
        return cached, "system"
    same = common_prefix(before, body)
    while same < min(len(before), len(body)) and before[same].outgoing == body[same].outgoing:
        same += 1
    same = pages.format.same_in_request(before, body, same)
    cached += loads.get("system", Footprint()).tokens
    cached += layout.load.tokens - load_of(layout.blocks[same:]).tokens
    # What was erased is gone from `before` too, so the two can look alike.
    if same == len(before) and layout.repack != "erasure":
        return cached, None
    if layout.repack:
        return cached, layout.repack
    if not same and any(
        blocks[0].kind == "rules" for blocks in (pages.stored.blocks, layout.blocks) if blocks
    ):
        return cached, "rule"
    return cached, "branch" if pages.transcript.branched else "repair"


def _record_sent(
    pages: Pages, blocks: Sequence[Block], body: Sequence[Message]
) -> dict[str, PageRanges]:
    """Note what each message of our own making stands for, in case the harness sends it back."""
    transcript, sent = pages.transcript, {}
    for block, message in zip(blocks, body, strict=True):
        if not block.is_original or transcript.row(block.first).quotes:
            behind = transcript.branch.between(block.first, block.last)
            sent[message.fingerprint] = behind if block.stands_for_pages else PageRanges()
            if pages.cache.sent.get(message.fingerprint) != sent[message.fingerprint]:
                pages.draft.put(refs.sent(message.fingerprint), sent[message.fingerprint].runs)
    return sent


def _remember_turn(
    pages: Pages,
    body: Sequence[Message],
    renderings: dict[str, object],
    sent: dict[str, PageRanges],
) -> None:
    cache, transcript = pages.cache, pages.transcript
    cache.blocks, cache.rendered = transcript.blocks, body
    cache.renderings |= renderings
    cache.sent |= sent
    if transcript.turn and transcript.turn.repack:
        # Let go of what has left the window, so that memory does not grow with the session.
        used = {part.ref for block in transcript.blocks for part in block.parts}
        cache.renderings = {ref: text for ref, text in cache.renderings.items() if ref in used}
        working = transcript.working_set()
        cache.messages = {page: m for page, m in cache.messages.items() if page in working}
        cache.notes = {page: notes for page, notes in cache.notes.items() if page in working}
        cache.summaries_read &= working
        cache.sent, cache.edited = sent, set()
