"""A workload made of a transcript, in which a later use of a result is a demand on its page."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile

from clawvm.core.pages import TYPE_OF_ROLE, Resolution, message_id, range_id
from clawvm.formats import get_format
from clawvm.formats.base import MESSAGE_TOKENS, Call, Count, View
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.needs import needs_of, readable_text
from clawvm.replay.policies.workload import RANK, Workload, WorkloadPage, WorkloadTurn
from clawvm.text.kinds import classify
from clawvm.text.shrink import Shrinker
from clawvm.text.tokens import get_counter
from clawvm.turn.markers import Markers

_CHARS: dict[Resolution, int] = {"structured": 240, "compressed": 1_200}

Renderings = dict[Resolution, str]


def workload_of(transcript: RecordedSession, name: str) -> Workload:
    format, count = get_format(transcript.format), get_counter(None)
    views = [piece.view for piece in transcript.pieces]
    pages, renderings = [], []
    for index, view in enumerate(views):
        page, texts = _page(index, view, count)
        pages.append(page)
        renderings.append(texts)
    results, repeats = _Results(views, renderings), _repeats(views)
    turns, start = [], 0
    for messages, needs in needs_of(transcript).items():
        end = transcript.pieces_before(messages)
        new = [page.page for page in pages[start:end]]
        demand = results.demand(needs.identifiers | needs.lines, end)
        turns.append(WorkloadTurn(new=new, demand=demand, repeat=repeats.get(end, [])))
        start = end
    # Paged-out messages share one range pointer. It is paid for here, and their own are free.
    pointer = Markers(memory_tools=True).paged_out(range_id(1, len(views)), explain=True)
    fixed = format.count_tools(transcript.tools, count) + MESSAGE_TOKENS + count(pointer)
    tools = WorkloadPage(page="tools", type="bootstrap", tokens={"full": fixed})
    return Workload(name, [tools, *pages[:start]], turns)


def _page(index: int, view: View, count: Count) -> tuple[WorkloadPage, Renderings]:
    text = readable_text(view)
    shrinker = Shrinker(text, classify(text, None) if view.role == "tool" else "prose")
    tokens: dict[Resolution, int] = {"pointer": 0, "full": view.tokens(count)}
    renderings: Renderings = {}
    smaller = 0
    for resolution, chars in _CHARS.items():
        rendering = shrinker.shrink(chars)
        size = MESSAGE_TOKENS + count(rendering)
        if rendering and smaller < size < tokens["full"]:
            renderings[resolution], tokens[resolution], smaller = rendering, size, size
    renderings["full"] = text
    kind = {"tool": shrinker.kind, "assistant": "reply"}.get(view.role, "user")
    page = WorkloadPage(
        page=message_id(index + 1), type=TYPE_OF_ROLE[view.role], tokens=tokens, kind=kind
    )
    return page, renderings


class _Results:
    def __init__(self, views: Sequence[View], renderings: Sequence[Renderings]) -> None:
        texts = [f"{view.text}\0" if view.role == "tool" else "" for view in views]
        self._text, self._starts = "".join(texts), list(accumulate(map(len, texts), initial=0))
        leading = takewhile(lambda view: view.role == "system", views)
        self._system = "\n".join(view.text for view in leading)
        self._renderings = renderings

    def demand(self, facts: Iterable[str], end: int) -> dict[str, Resolution]:
        """Demand the newest result that has each fact, at the least resolution that serves."""
        taken: dict[int, list[str]] = {}
        for fact in facts:
            found = self._text.rfind(fact, 0, self._starts[end])
            if found >= 0 and fact not in self._system:
                taken.setdefault(bisect_right(self._starts, found) - 1, []).append(fact)
        return {message_id(i + 1): self._least(i, taken[i]) for i in sorted(taken)}

    def _least(self, index: int, facts: Sequence[str]) -> Resolution:
        renderings = self._renderings[index]
        enough = (each for each, text in renderings.items() if all(fact in text for fact in facts))
        return min(enough, key=RANK.__getitem__, default="full")


def _repeats(views: Sequence[View]) -> dict[int, list[str]]:
    """Find, for each reply, the earlier results that its calls got again word for word."""
    calls: dict[str | None, tuple[int, Call]] = {}
    latest: dict[tuple[str, str, str], int] = {}
    repeats: dict[int, list[str]] = {}
    for index, view in enumerate(views):
        calls.update((call.id, (index, call)) for call in view.calls)
        if view.role == "tool" and view.answers in calls:
            reply, call = calls[view.answers]
            key = (call.name, _canonical(call.arguments), view.text)
            if (earlier := latest.get(key, index)) < reply:
                repeats.setdefault(reply, []).append(message_id(earlier + 1))
            latest[key] = index
    return repeats


def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments
