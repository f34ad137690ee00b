"""The share of needed facts that requests hold, and what they cost, across budgets.

`clawvm.replay.needs` defines the facts. `kept` pools all of them, and each kind has its own share
too. A recorded agent cannot react, so a miss is a page that a live one would have to read again.
"""

from __future__ import annotations

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from benchmarks.peers import Messages, Peers
from clawvm import BudgetError, ClawVM
from clawvm.formats import get_format
from clawvm.formats.base import View
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.cost import RequestSize, total_usage
from clawvm.replay.needs import Needs, needs_of, readable_text
from clawvm.replay.runner import request_ends
from clawvm.text.tokens import get_counter

BUDGETS = (16_000, 32_000, 48_000, 64_000, 96_000)

Request = tuple[Messages, list[dict[str, Any]]]


class Scorer:
    """Measures every strategy in one way, from its requests alone."""

    def __init__(self, transcript: RecordedSession) -> None:
        self._format, self._count = get_format(transcript.format), cache(get_counter(None))
        self._needs, self._text = needs_of(transcript), cache(readable_text)
        # The transcript outlives this, and most of the peers' messages are its own objects.
        self._known = {id(piece.view): self._read(piece.view) for piece in transcript.pieces}

    def score(self, requests: Iterable[Request | None], budget: int) -> Counter[str]:
        """A refused request holds no fact and costs nothing."""
        tally: Counter[str] = Counter()
        sizes: list[RequestSize] = []
        previous: Request = ([], [])
        read: list[tuple[int, str]] = []
        for request, needs in zip(requests, self._needs.values(), strict=True):
            if request:
                messages, tools = request
                same = _shared(previous[0], messages) if tools == previous[1] else 0
                read[same:] = (self._known.get(id(m)) or self._read(m) for m in messages[same:])
                schemas = self._format.count_tools(tools, self._count)
                tokens = [size for size, _ in read]
                cached = schemas + sum(tokens[:same]) if same else 0
                sizes.append(RequestSize(schemas + sum(tokens), cached))
                previous = request
            shown = "\n".join(text for _, text in read) if request else ""
            tally["refused"] += not request
            for kind, facts in needs._asdict().items():
                tally[f"needed {kind}"] += len(facts)
                tally[kind] += sum(fact in shown for fact in facts)
        usage = total_usage(sizes, budget)
        tally.update(cost=usage.cost, over_budget=usage.over_budget)
        return tally

    def _read(self, view: View) -> tuple[int, str]:
        return view.tokens(self._count), self._text(view)


def _shared(before: Messages, now: Messages) -> int:
    differing = (i for i, (a, b) in enumerate(zip(before, now, strict=False)) if a != b)
    return next(differing, min(len(before), len(now)))


def clawvm_requests(
    vm: ClawVM, transcript: RecordedSession, budget: int
) -> Iterator[Request | None]:
    name = uuid.uuid4().hex
    session = vm.session(name, budget=budget, format=transcript.format)
    for end in request_ends(transcript):
        try:
            prompt = session.assemble(**transcript.request(end))
        except BudgetError:
            yield None
        else:
            sent = RecordedSession(
                messages=prompt.messages, system=prompt.system, format=transcript.format
            )
            yield [piece.view for piece in sent.pieces], prompt.tools
    vm.erase_session(name)


def figures(tally: Counter[str]) -> dict[str, float | None]:
    """Shares are percentages, or None where nothing was needed."""

    def share(*kinds: str) -> float | None:
        needed = sum(tally[f"needed {kind}"] for kind in kinds)
        return round(100 * sum(tally[kind] for kind in kinds) / needed, 1) if needed else None

    return {
        "kept": share(*Needs._fields),
        **{kind: share(kind) for kind in Needs._fields},
        **{key: tally[key] for key in ("cost", "over_budget", "refused")},
    }


def run(url: str, transcripts: Sequence[RecordedSession]) -> dict[str, Any]:
    tallies: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    with ClawVM(url, namespace="retention") as vm:
        for transcript in transcripts:
            scorer, peers = Scorer(transcript), Peers(transcript)
            for budget in BUDGETS:
                ours = clawvm_requests(vm, transcript, budget)
                tallies["clawvm", budget].update(scorer.score(ours, budget))
                for peer in (peers.trim, peers.clear, peers.window):
                    theirs = ((messages, transcript.tools) for messages in peer(budget))
                    tallies[peer.__name__, budget].update(scorer.score(theirs, budget))
    any_tally = tallies["clawvm", BUDGETS[0]]
    return {
        "requests": sum(len(request_ends(transcript)) for transcript in transcripts),
        "needed": {kind: any_tally[f"needed {kind}"] for kind in Needs._fields},
        "rows": [
            {"strategy": strategy, "budget": budget, **figures(tally)}
            for (strategy, budget), tally in tallies.items()
        ],
    }
