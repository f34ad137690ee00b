"""Compares the requests that a stored session sent with those its agent would have sent alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from clawvm.core.events import Commit, RoundsHidden, SlotSet, TurnTaken
from clawvm.core.pages import PageRanges
from clawvm.core.transcript import Transcript
from clawvm.formats import get_format
from clawvm.replay.cost import RequestSize
from clawvm.text.tokens import get_counter
from clawvm.turn.own_tools import OWN_TOOLS


class ComparedTurn(NamedTuple):
    """One turn's request, with ClawVM and without."""

    turn: int
    at: float
    model: str
    fitted: RequestSize
    whole: RequestSize | None
    """The whole history. None for a memory round, which only ClawVM makes."""


class _State(NamedTuple):
    """What a session held at a turn."""

    at: float
    turn: TurnTaken
    branch: PageRanges
    tools: SlotSet | None
    system: SlotSet | None
    trailer: SlotSet | None


def compare_turns(commits: Iterable[Commit], since: float = 0) -> list[ComparedTurn]:
    """Compare each turn of a session's log from a time on."""
    transcript, states, rounds = Transcript(), [], set[int]()
    for commit in commits:
        for event in commit.events:
            transcript.apply(event, commit.seq)
            if isinstance(event, TurnTaken):
                slots = transcript.tools, transcript.system, transcript.trailer
                states.append(_State(commit.at, event, transcript.branch, *slots))
            elif isinstance(event, RoundsHidden):
                rounds.update(event.pages)
    if not transcript.opened:
        return []
    sizes = _WholeSizes(transcript, transcript.opened.format, rounds)
    compared, last = [], None
    for state in states:
        is_round = state.branch.last in rounds
        if state.at >= since:
            fitted = RequestSize(state.turn.tokens, state.turn.cached)
            whole = None if is_round else sizes.of(state, last)
            turn = state.turn
            compared.append(ComparedTurn(turn.turn, state.at, turn.model, fitted, whole))
        last = last if is_round else state
    return compared


class _WholeSizes:
    """Measures whole histories, without ClawVM's tools and memory rounds."""

    def __init__(self, transcript: Transcript, format_name: str, rounds: set[int]) -> None:
        rows = map(transcript.rows.get, range(transcript.next_page))
        sizes = (r.load.tokens if r and r.page not in rounds else 0 for r in rows)
        self._before: Sequence[int] = list(accumulate(sizes, initial=0))
        format = get_format(format_name)
        ours = [format.declare(spec) for spec in OWN_TOOLS]
        self._our_tools = format.count_tools(ours, get_counter(None))

    def of(self, state: _State, last: _State | None) -> RequestSize:
        turn = state.turn
        tools = state.tools.load.tokens if state.tools else 0
        tools = max(0, tools - self._our_tools) if turn.memory_tools else tools
        system = state.system.load.tokens if state.system else 0
        tokens, cached = tools + system + self._tokens_in(state.branch), 0
        if last and last.tools == state.tools:
            cached = tools
            if last.system == state.system:
                added = state.branch.without(last.branch)
                cached = tokens - self._tokens_in(added)
        if turn.trailer and state.trailer:
            tokens += state.trailer.load.tokens
        # The provider's own count, as far as calibration has learnt it.
        scale = turn.tokens / turn.counted if turn.counted else 1
        return RequestSize(round(tokens * scale), round(cached * scale))

    def _tokens_in(self, pages: PageRanges) -> int:
        return sum(self._before[last + 1] - self._before[first] for first, last in pages.runs)
