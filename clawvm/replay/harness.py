"""What the recording harness's model had before it, rebuilt from the compactions in its log."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from clawvm.formats import get_format
from clawvm.formats.base import View
from clawvm.harnesses.logs import Compaction
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.cost import RequestSize
from clawvm.replay.finder import TextFinder
from clawvm.replay.needs import readable_text
from clawvm.text.tokens import get_counter


class Held(NamedTuple):
    """A piece of the harness's context."""

    at: int
    tokens: int
    facts: frozenset[str]
    answers: str | None


class Cut(NamedTuple):
    compaction: Compaction
    dropped: set[str]
    """The facts that were in the context before it, and not after."""
    tokens_before: int
    tokens_after: int


class Request(NamedTuple):
    end: int
    size: RequestSize
    facts: set[str]
    """Those in the context. The next step changes it."""


class HarnessContext:
    """The harness's context, which grows until a compaction replaces it with a summary."""

    def __init__(self, transcript: RecordedSession, finder: TextFinder) -> None:
        self._format, self._count = get_format(transcript.format), get_counter(None)
        self._transcript, self._finder = transcript, finder
        self._tools = self._format.count_tools(transcript.tools, self._count)
        self._context: list[Held] = []
        self._facts: set[str] = set()
        self._tokens, self._cached = self._tools, 0

    def steps(self, ends: Sequence[int]) -> Iterator[Cut | Request]:
        """Yield each compaction and each request, in order."""
        pieces = deque(self._transcript.pieces)
        cuts: list[tuple[int, Compaction | None]] = [
            (c.at, c) for c in self._transcript.compactions
        ]
        for end, compaction in sorted([*cuts, *((end, None) for end in ends)], key=lambda s: s[0]):
            while pieces and pieces[0].at < end:
                piece = pieces.popleft()
                self._context.append(self._held(piece.at, piece.view))
                self._tokens += self._context[-1].tokens
                self._facts |= self._context[-1].facts
            if compaction:
                yield self._cut(compaction)
            else:
                yield Request(end, RequestSize(self._tokens, self._cached), self._facts)
                self._cached = self._tokens

    def _cut(self, compaction: Compaction) -> Cut:
        def spared(held: Held) -> bool:
            kept = held.at in compaction.kept and held.answers not in compaction.cleared
            return kept or held.at < 0

        before, tokens_before = self._context, self._tokens
        # It goes by the position of the last message that it covers, as a later one may spare it.
        at = max(0, (compaction.kept.start if compaction.kept else compaction.at) - 1)
        views = (self._format.view(piece) for _, piece in self._format.split(compaction.added))
        after = [*filter(spared, before), *(self._held(at, view) for view in views)]
        after.sort(key=lambda held: held.at)
        same = takewhile(lambda pair: pair[0] is pair[1], zip(before, after, strict=False))
        self._cached = min(self._cached, self._tools + sum(held.tokens for held, _ in same))
        self._context, self._tokens = after, self._tools + sum(h.tokens for h in after)
        facts_before, self._facts = self._facts, {fact for held in after for fact in held.facts}
        return Cut(compaction, facts_before - self._facts, tokens_before, self._tokens)

    def _held(self, at: int, view: View) -> Held:
        facts = self._finder.found_in(readable_text(view))
        return Held(at, view.tokens(self._count), facts, view.answers)
