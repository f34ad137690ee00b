"""The facts that later replies needed, in the harness's requests and in ClawVM's."""

from __future__ import annotations

from dataclasses import dataclass, field

from clawvm.formats import get_format
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.cost import RequestSize
from clawvm.replay.finder import TextFinder
from clawvm.replay.harness import Cut, HarnessContext, Request
from clawvm.replay.needs import Needs, needs_of, readable_text
from clawvm.turn.render.prompt import Prompt


@dataclass(kw_only=True)
class Dropped:
    """A fact that a compaction took out of the context, and that a later reply needed."""

    kind: str
    """A field of `Needs`."""
    text: str
    turn: int
    """The first that needed it."""
    came_back: bool
    """Whether it was in the harness's context again by then, as when a file is read anew."""
    in_clawvm: bool = False
    """Whether ClawVM's request held it at the turn that followed the compaction."""


@dataclass(kw_only=True)
class CompactionLoss:
    line: int
    turn: int
    """The turn that followed it, or would have."""
    tokens_before: int
    tokens_after: int
    summary_readable: bool
    dropped: list[Dropped] = field(default_factory=list)


@dataclass(kw_only=True)
class Facts:
    """Summed over the requests: how many facts their replies needed, and how many each held."""

    needed: int = 0
    harness: int = 0
    clawvm: int = 0

    def __add__(self, other: Facts) -> Facts:
        return Facts(
            needed=self.needed + other.needed,
            harness=self.harness + other.harness,
            clawvm=self.clawvm + other.clawvm,
        )


class Comparison:
    """Compares each of ClawVM's requests, in turn, with the harness's own."""

    def __init__(self, transcript: RecordedSession) -> None:
        self.requests: list[RequestSize] = []
        """The harness's."""
        self.compactions: list[CompactionLoss] = []
        self.facts = {kind: Facts() for kind in Needs._fields}
        """By kind. Pooled, the user's messages would swamp the rest, as every turn needs them."""
        self._format, self._needs = get_format(transcript.format), needs_of(transcript)
        self._after_cuts: dict[int, list[CompactionLoss]] = {}
        self._dropped_by: dict[str, CompactionLoss] = {}
        self._turn = 0
        finder = TextFinder(
            fact for needs in self._needs.values() for facts in needs for fact in facts
        )
        for step in HarnessContext(transcript, finder).steps(list(self._needs)):
            if isinstance(step, Cut):
                self._compact(step)
            else:
                self._request(step)

    def observe(self, end: int, prompt: Prompt) -> None:
        sent = RecordedSession(
            messages=prompt.messages, system=prompt.system, format=self._format.name
        )
        shown = "\n".join(readable_text(piece.view) for piece in sent.pieces)
        for kind, facts in self._needs[end]._asdict().items():
            self.facts[kind].clawvm += sum(fact in shown for fact in facts)
        self._turn += 1
        for compacted in self._after_cuts.get(self._turn, ()):
            for dropped in compacted.dropped:
                dropped.in_clawvm = dropped.text in shown

    def _compact(self, cut: Cut) -> None:
        compacted = CompactionLoss(
            line=cut.compaction.line,
            turn=len(self.requests) + 1,
            tokens_before=cut.tokens_before,
            tokens_after=cut.tokens_after,
            summary_readable=cut.compaction.readable,
        )
        self._dropped_by.update(dict.fromkeys(cut.dropped, compacted))
        self.compactions.append(compacted)
        self._after_cuts.setdefault(compacted.turn, []).append(compacted)

    def _request(self, request: Request) -> None:
        self.requests.append(request.size)
        for kind, facts in self._needs[request.end]._asdict().items():
            for fact in sorted(facts):
                held = fact in request.facts
                self.facts[kind].needed += 1
                self.facts[kind].harness += held
                if compacted := self._dropped_by.pop(fact, None):
                    turn = len(self.requests)
                    compacted.dropped.append(
                        Dropped(kind=kind, text=fact, turn=turn, came_back=held)
                    )
