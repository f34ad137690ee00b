"""Works out how much of a request the provider's cache can serve."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.layout import Footprint, footprint_of
from clawvm.formats.messages import Message
from clawvm.turn.layout.choice import Layout
from clawvm.turn.pages import Pages
from clawvm.turn.render.blocks import common_prefix
from clawvm.turn.render.shape import unchanged_blocks
from clawvm.turn.slots import Slots


def cache_use(
    pages: Pages, slots: Slots, layout: Layout, before: Sequence[Message], body: Sequence[Message]
) -> tuple[int, str | None]:
    """Return the tokens that open this request as they did the last, and why no more do."""
    last, footprints = pages.stored.turn, slots.footprints()
    if not last:
        return 0, None
    if last.tools != slots.version("tools"):
        return 0, "tools"
    cached = footprints.get("tools", Footprint()).tokens
    if last.system != slots.version("system"):
        return cached, "system"
    if layout.repack == "summary":
        return cached + footprints.get("system", Footprint()).tokens, layout.repack
    same = common_prefix(before, body)
    while same < min(len(before), len(body)) and before[same].outgoing == body[same].outgoing:
        same += 1
    same = pages.format.same_in_request(before, body, same)
    requests = (pages.stored.blocks, before), (layout.blocks, body)
    alike, same = same, unchanged_blocks(pages.format, same, *requests) if same else 0
    cached += footprints.get("system", Footprint()).tokens
    cached += layout.footprint.tokens - footprint_of(layout.blocks[same:]).tokens
    # What was erased is gone from `before` too, so the two can look alike.
    if same == len(before) and layout.repack != "erasure":
        return cached, None
    if layout.repack:
        return cached, layout.repack
    if not same and any(
        blocks[0].kind == "rules" for blocks in (pages.stored.blocks, layout.blocks) if blocks
    ):
        return cached, "rule"
    if same < alike and not pages.transcript.branched:
        return cached, "shape"
    return cached, "branch" if pages.transcript.branched else "repair"
