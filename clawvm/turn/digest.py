"""The notes that stand for paged-out history: a range pointer, then what is worth keeping."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

from clawvm.core.events import MessageAdded
from clawvm.core.layout import Block, Load, Part, total
from clawvm.core.pages import Resolution, Runs, message_id, range_id
from clawvm.core.planner import Candidate, Option, plan
from clawvm.core.transcript import RECENT_PAGES
from clawvm.resolutions.excerpt import head_and_tail
from clawvm.resolutions.lines import Lines
from clawvm.turn.forms import NOTHING, Forms
from clawvm.turn.pages import readable

_RECENCY_DECAY = 0.97
_FORMS: tuple[tuple[Resolution, int, float], ...] = (
    ("structured", 160, 1.0),
    ("compressed", 1_200, 2.5),
    ("full", 6_000, 4.0),
)
_WEIGHT = {"user": 4.0, "assistant": 1.0, "tool": 1.0, "system": 1.0}


class Digest:
    def __init__(self, forms: Forms, *, wide: bool) -> None:
        self.forms, self.pages, self.transcript = forms, forms.pages, forms.pages.transcript
        self._wide = wide
        self._pointers: dict[tuple[int, int, bool], Block] = {}

    def pointers(self, groups: Mapping[int, list[Block]]) -> Load:
        """What the range pointers around these blocks take."""
        return total(block.load for block in self._gaps(groups))

    def around(self, groups: Mapping[int, list[Block]], spare: Load = NOTHING) -> tuple[Block, ...]:
        """The whole layout: these blocks, and between them notes that spend `spare`."""
        gaps = self._gaps(groups)
        kept = self._choose(gaps, spare) if spare.tokens > 0 else {}
        ordered = dict(groups)
        for gap in gaps:
            parts = [kept[page] for page in sorted(kept) if gap.first <= page <= gap.last]
            ordered[gap.first] = [
                self.forms.note("digest", gap.first, gap.last, [*gap.parts, *parts])
            ]
        return tuple(block for page in sorted(ordered) for block in ordered[page])

    def _gaps(self, groups: Mapping[int, list[Block]]) -> list[Block]:
        branch, hidden = self.transcript.branch, self.transcript.hidden_through
        gaps: list[Block] = []
        explained, covered = False, 0
        for first in [*sorted(groups), branch.last + 1]:
            gap = branch.between(covered + 1, first - 1)
            if (reset := gap.between(1, hidden)).runs:
                gaps.append(self._pointer(reset, explain=not gaps))
            if (evicted := gap.after(hidden)).runs:
                gaps.append(self._pointer(evicted, explain=not explained))
                explained = True
            covered = max((block.last for block in groups.get(first, ())), default=covered)
        return gaps

    def _pointer(self, pages: Runs, *, explain: bool) -> Block:
        key = pages.first, pages.last, explain
        if key not in self._pointers:
            name, markers = range_id(pages.first, pages.last), self.forms.markers
            if pages.last <= self.transcript.hidden_through:
                part = self.forms.part(
                    name, "pointer", "reset", markers.reset(name, explain=explain)
                )
            else:
                text = markers.paged_out(name, explain=explain)
                part = self.forms.part(name, "pointer", "evicted", text)
            self._pointers[key] = self.forms.note("digest", pages.first, pages.last, [part])
        return self._pointers[key]

    def _choose(self, gaps: list[Block], spare: Load) -> dict[int, Part]:
        transcript = self.transcript
        evicted = Runs(
            tuple((g.first, g.last) for g in gaps if g.first > transcript.hidden_through)
        )
        pages = sorted(page for page in transcript.working_set() if page in evicted)
        rows = [row for row in map(transcript.row, reversed(pages)) if not row.quotes]
        rows = list(islice(rows, 2 * RECENT_PAGES))
        self.pages.prefetch(row.page for row in rows)
        offers = [self._offer(row, age) for age, row in enumerate(rows)]
        # A note's bytes are at most about eight for each of its tokens.
        levels = plan([candidate for candidate, _ in offers], min(spare.tokens, spare.size // 8))
        kept = {}
        for row, (candidate, texts), level in zip(rows, offers, levels, strict=True):
            if level:
                resolution, tokens, _ = candidate.options[level]
                kept[row.page] = self.forms.part(
                    candidate.page, resolution, "utility", texts[level], tokens
                )
        return kept

    def _offer(self, row: MessageAdded, age: int) -> tuple[Candidate, list[str]]:
        name, text = message_id(row.page), readable(self.pages.message(row.page).view)
        label = f"[{name} {row.tool or row.role}] "
        lines = Lines(text[:20_000])
        options, texts = [Option("pointer", 0, 0.0)], [""]
        for resolution, chars, worth in _FORMS:
            whole = len(text) <= chars
            if whole or resolution != "full":
                body = text if whole else head_and_tail(lines, chars, lambda *_: "[...]")
                texts.append(f"{label}{body}\n")
                utility = worth * _WEIGHT[row.role] * _RECENCY_DECAY**age
                tokens = self.forms.piece_tokens(texts[-1])
                options.append(Option("full" if whole else resolution, tokens, utility))
            if whole:
                break
        return Candidate(name, options), texts
