"""Makes the blocks that a page can go out as, and the renderings behind them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from clawvm.core.events import MessageAdded
from clawvm.core.layout import Block, BlockKind, Edit, Footprint, Part, Reason
from clawvm.core.pages import Resolution, message_id
from clawvm.core.texts import encode_text, to_json
from clawvm.formats.base import MESSAGE_TOKENS, Json, View
from clawvm.formats.messages import Message
from clawvm.formats.plain import valid_text
from clawvm.harnesses import remarks_in
from clawvm.text.arguments import without_long_values
from clawvm.text.kinds import classify
from clawvm.text.labels import NEWLINE, Safe, escape, join
from clawvm.text.lines import Lines
from clawvm.text.shrink import Shrinker
from clawvm.turn import refs
from clawvm.turn.extracts import answered_call, resolver_for
from clawvm.turn.instructions import instructions_with, users_words
from clawvm.turn.layout.forgeries import answer_is_forged
from clawvm.turn.markers import CLOSING, UNKNOWN_OUTCOME, Markers
from clawvm.turn.pages import Pages
from clawvm.turn.quotes import Template
from clawvm.turn.render.last_request import LastRequest
from clawvm.turn.render.shape import SHAPING

NOTHING = Footprint()
NOTE_FOOTPRINT = Footprint(MESSAGE_TOKENS, 32).plus(SHAPING)
_MOST_CHARS_PER_TOKEN = 6
_SHORTER_THAN_A_MARKER = 80
# What shares its message with the rules, or with a provider's summary, stays whole up to this size.
_BESIDE_A_FLOOR = Footprint(1_000, 8_000)


class BlockMaker:
    """A factory for one turn's blocks, which keeps the renderings that it drafts."""

    def __init__(self, pages: Pages, turn: int) -> None:
        self.pages, self._turn = pages, turn
        self.markers = Markers(pages.settings.memory_tools)
        self.unsigned_through = pages.transcript.repacked_through
        self.holds: Callable[[int], bool] = lambda page: False
        """Tells whether the layout in the making sends the unit that this page opens."""
        self._sizes: dict[str, int] = {}
        self._refs: dict[tuple[str, str], str] = {}
        self.drafted: dict[str, Any] = {}
        """Renderings by reference. Only those that the final layout uses are stored."""

    def whole(self, row: MessageAdded, reason: Reason) -> Block:
        """Make the block that sends a page word for word, as far as that is valid and safe."""
        if row.role == "tool" and row.answers is None and not self._has_late_call(row):
            return self.without_call(row, reason)
        if row.quotes and answer_is_forged(self.pages, row):
            # The model can read it again, and then gets it escaped.
            message = self.pages.message(row.page)
            _, pointer = self._shrink(row, message, self._shortener(row, message.view.text), 0, 0)
            return self._message("message", row.page, pointer, "pointer", reason)
        edit = Edit(unsigned=True) if row.unsigned and row.page <= self.unsigned_through else None
        footprint = self.pages.footprint(row, edit)
        part = Part(message_id(row.page), "full", reason, footprint.tokens)
        return Block("message", row.page, row.page, footprint, (part,), edit)

    def is_pinned(self, row: MessageAdded) -> bool:
        return row.pinned and row.page in self.pages.transcript.pinned

    def floor(self, row: MessageAdded) -> Block:
        """Make the least of a floor that a request may hold."""
        if not self._may_be_cut(row):
            return self.whole(row, "pinned" if self.is_pinned(row) else "ask")
        if row.page <= self.pages.transcript.hidden_through:
            return self._rules(row, NOTHING)
        return self.shrunk(row, self.floor_footprint(row), "pinned")

    def floor_footprint(self, row: MessageAdded) -> Footprint:
        """Return about what `floor` takes, without reading the page."""
        whole = self.pages.footprint(row)
        if not (row.least and self._may_be_cut(row)):
            return whole
        return Footprint(*map(min, whole, row.least.plus(_BESIDE_A_FLOOR)))

    def _may_be_cut(self, row: MessageAdded) -> bool:
        """Tell whether only a part of this page is a floor."""
        return bool(row.rules or row.summary) and row.page != self.pages.transcript.ask

    def without_call(self, row: MessageAdded, reason: Reason) -> Block:
        """Make the labelled note that shows a result whose call is not sent."""
        view = self.pages.message(row.page).view
        text = [escape(view.text)]
        if view.media:
            text.append(self.markers.media_omitted(message_id(row.page), media_kinds(view)))
        if view.unknown_blocks:
            text.append(self.markers.blocks_omitted(message_id(row.page)))
        return self._orphan(row, join(text, "\n"), "full", reason)

    def shrunk(self, row: MessageAdded, limit: Footprint, reason: Reason) -> Block:
        """Make a block with the most of a page that fits the limit, or else its smallest."""
        whole = self.whole(row, reason)
        if whole.load.within(limit) or (self.is_pinned(row) and not (row.rules or row.summary)):
            return whole
        if row.rules:
            return self._rules(row, limit)
        message = self.pages.edited(row.page, whole.edit)
        shorten = self._shortener(row, message.view.text)
        spoken = len(message.view.text) + sum(len(call.arguments) for call in message.view.calls)
        chars = min(spoken, max(0, limit.tokens) * _MOST_CHARS_PER_TOKEN, max(0, limit.size))
        # A copy of what `memory_read` returned would escape the erasure of its source.
        chars = 0 if row.quotes else chars
        while True:
            text, smaller = self._shrink(row, message, shorten, chars, spoken)
            resolution: Resolution = "compressed" if chars else "pointer"
            if whole.kind == "note":
                block = self._orphan(row, text, resolution, "oversize")
            else:
                block = self._message("message", row.page, smaller, resolution, "oversize")
            if chars == 0 or block.load.within(limit):
                return whole if whole.load.within(block.load) else block
            share = min(limit.tokens / block.load.tokens, limit.size / block.load.size, 1)
            chars = max(0, int(chars * share * 0.97))

    def repair(self, head: MessageAdded, call: int) -> Block:
        """Make a stand-in result for a call that has none."""
        result = self.pages.format.result(
            self.pages.message(head.page).view.calls[call], UNKNOWN_OUTCOME, failed=True
        )
        return self._message("repair", head.page, self._parsed(result), "pointer", "repair")

    def closing(self, page: int) -> Block:
        """Make the user message that ends an open tool turn after a repack."""
        message = self._parsed(self.pages.format.bare(View("user", CLOSING)))
        block = self._message("closing", page, message, "pointer", "repair")
        return block._replace(load=block.load.plus(SHAPING))

    def attachment(self, row: MessageAdded) -> Block:
        """Make the block that shows the media of a page that `memory_read` brought in."""
        footprint = attachment_message(self.pages, row.attaches).footprint(self.pages.count)
        part = Part(message_id(row.attaches), "full", "page_in", footprint.tokens)
        return Block("attachment", row.page, row.page, footprint.plus(SHAPING), (part,))

    def part(
        self,
        page: str,
        resolution: Resolution,
        reason: Reason,
        text: Safe,
        tokens: int | None = None,
        template: Template | None = None,
    ) -> Part:
        """Make a piece of a note. Given a template, that is what is stored in place of the text."""
        stored = (template, to_json(template)) if template else (text, text)
        ref = self._rendering(page, *stored)
        self._sizes[ref] = self.piece_size(text)
        tokens = self.piece_tokens(text) if tokens is None else tokens
        return Part(page, resolution, reason, tokens, ref)

    def known_tokens(self, page: str, text: str) -> int | None:
        """Return the token count of a piece that the last request held too, or None."""
        return self._counted.get(self._rendering(page, text, text))

    def piece_size(self, text: str) -> int:
        return len(encode_text(text))

    def piece_tokens(self, text: str) -> int:
        return self.pages.count(text) + 1  # Joining two texts can add a token.

    def note(self, kind: BlockKind, first: int, last: int, parts: Sequence[Part]) -> Block:
        """Make a block of ClawVM's own text from these parts."""
        return Block(
            kind, first, last, NOTE_FOOTPRINT.plus(self.footprint_of_parts(parts)), tuple(parts)
        )

    def footprint_of_parts(self, parts: Sequence[Part]) -> Footprint:
        return Footprint(
            sum(part.tokens for part in parts), sum(self._sizes[part.ref] for part in parts)
        )

    def _rules(self, row: MessageAdded, limit: Footprint) -> Block:
        """Make a block with a harness's instructions whole, and the user's words cut to fit."""
        pages, message = self.pages, self.pages.message(row.page)
        if all(remarks := remarks_in(pages.format, message)) or not any(remarks):
            return self.whole(row, "pinned")
        words = ""
        if row.least and row.page > pages.transcript.hidden_through:
            shorten = self._shortener(row, users_words(pages.format, message))
            chars = (limit.tokens - row.least.tokens) * _MOST_CHARS_PER_TOKEN
            while chars and pages.count(shorten(chars)) > limit.tokens - row.least.tokens:
                chars = max(0, chars * 3 // 4)
            words = shorten(chars)
            if message.view.media:
                kinds = media_kinds(message.view)
                words = _with_marker(words, self.markers.media_omitted(message_id(row.page), kinds))
        smaller = instructions_with(pages.format, message, words)
        return self._message("message", row.page, smaller, "compressed", "pinned")

    def _has_late_call(self, row: MessageAdded) -> bool:
        return bool(row.late) and all(map(self.holds, row.needs))

    def _shortener(self, row: MessageAdded, text: str) -> Callable[[int], Safe]:
        is_result = row.role == "tool" and not row.quotes
        shrinker = Shrinker(
            text, classify(text, answered_call(self.pages, row)) if is_result else "prose"
        )
        note = self.markers.shortened(
            message_id(row.page),
            len(Lines(text)) if shrinker.kind == "html" else len(shrinker.lines),
        )
        resolver = resolver_for(self.pages, row)

        def shorten(chars: int) -> Safe:
            if resolver and _SHORTER_THAN_A_MARKER < chars < len(text):
                return join([escape(resolver(text, chars)), NEWLINE, note])
            return Safe(valid_text(shrinker.shrink(chars, note)))

        return shorten

    def _shrink(
        self,
        row: MessageAdded,
        message: Message,
        shorten: Callable[[int], Safe],
        chars: int,
        spoken: int,
    ) -> tuple[Safe, Message]:
        """Return the smaller text, and the message that holds it.

        Only text, arguments and media give way. A provider may need anything else back.
        """
        view, page = message.view, message_id(row.page)
        arguments = [
            valid_text(
                without_long_values(
                    call.arguments,
                    chars * len(call.arguments) // max(1, spoken),
                    partial(self.markers.value_omitted, page),
                )
            )
            for call in view.calls
        ]
        left = max(chars - sum(map(len, arguments)), 0 if row.quotes else _SHORTER_THAN_A_MARKER)
        text = shorten(left) if view.text else Safe("")
        if view.media:
            text = _with_marker(text, self.markers.media_omitted(page, media_kinds(view)))
        rewritten = partial(self.pages.format.rewritten, message.outgoing, arguments=arguments)
        smaller = self._parsed(rewritten(text))
        if smaller.view.unknown_blocks != view.unknown_blocks:  # A document of plain text went.
            text = _with_marker(text, self.markers.blocks_omitted(page))
            smaller = self._parsed(rewritten(text))
        return text, smaller

    def _orphan(
        self, row: MessageAdded, text: Safe, resolution: Resolution, reason: Reason
    ) -> Block:
        page = message_id(row.page)
        text = join([self.markers.orphan(page), text])
        return self.note("note", row.page, row.page, [self.part(page, resolution, reason, text)])

    def _message(
        self, kind: BlockKind, page: int, message: Message, resolution: Resolution, reason: Reason
    ) -> Block:
        footprint, name = self.pages.measure(message), message_id(page)
        ref = self._rendering(name, message.original, to_json(message.original))
        return Block(
            kind, page, page, footprint, (Part(name, resolution, reason, footprint.tokens, ref),)
        )

    def _parsed(self, message: Json) -> Message:
        return Message(self.pages.format, message)

    def _rendering(self, page: str, value: Any, spelled: str) -> str:
        """Draft a rendering and return its reference.

        One that is already stored keeps its reference, and is not stored again.
        """
        for ref in self._stored_refs.pop(page, ()):
            if (stored := self.pages.caches.of(LastRequest).renderings.get(ref)) is not None:
                self._refs[page, stored if isinstance(stored, str) else to_json(stored)] = ref
        if (page, spelled) not in self._refs:
            self._refs[page, spelled] = refs.rendering(page, self._turn, len(self._refs))
        ref = self._refs[page, spelled]
        self.drafted[ref] = value
        return ref

    @cached_property
    def _stored_refs(self) -> dict[str, list[str]]:
        """The references of the last layout's renderings, by page.

        With them, a turn spells out only the renderings of pages that it places.
        """
        found: dict[str, list[str]] = {}
        for block in self.pages.stored.blocks:
            for part in block.parts:
                if part.ref:
                    found.setdefault(part.page, []).append(part.ref)
        return found

    @cached_property
    def _counted(self) -> dict[str, int]:
        stored = self.pages.stored
        if not stored.turn or stored.turn.counter != self.pages.count.name:
            return {}
        return {
            part.ref: part.tokens for block in stored.blocks for part in block.parts if part.ref
        }


def _with_marker(text: Safe, marker: Safe) -> Safe:
    return Safe(f"{text}\n{marker}".lstrip("\n"))


def media_kinds(view: View) -> str:
    """Describe a message's media, as in "2 images, file"."""
    kinds = Counter(item.kind for item in view.media)
    return ", ".join(kind if n == 1 else f"{n} {kind}s" for kind, n in kinds.items())


def attachment_message(pages: Pages, page: int) -> Message:
    """Make a user message that shows a page's media."""
    label = Markers.attachment(message_id(page))
    return Message(pages.format, pages.format.attachment(label, pages.message(page).outgoing))
