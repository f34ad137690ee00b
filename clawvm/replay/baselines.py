"""The requests that a harness without ClawVM would send for the same transcript."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, takewhile

from clawvm.formats import get_format
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.cost import RequestSize
from clawvm.text.tokens import get_counter


class Baselines:
    """Sizes of the requests for each of `ends`, the number of messages in a turn's history."""

    def __init__(self, transcript: RecordedSession, ends: Sequence[int]) -> None:
        format, counter = get_format(transcript.format), get_counter(None)
        sizes = (format.count(piece.message, counter) for piece in transcript.pieces)
        tools = format.count_tools(transcript.tools, counter)
        self._tokens_before = list(accumulate(sizes, initial=tools))
        self._roles = [piece.view.role for piece in transcript.pieces]
        self._ends = [transcript.pieces_before(end) for end in ends]

    def send_everything(self) -> list[RequestSize]:
        totals = [self._tokens_before[end] for end in self._ends]
        return list(map(RequestSize, totals, [0, *totals]))

    def truncate(self, budget: int) -> list[RequestSize]:
        """Keep the tools, the leading system messages and the newest messages that fit."""
        before = self._tokens_before
        start = len(list(takewhile(lambda role: role == "system", self._roles)))
        head = before[start]
        requests: list[RequestSize] = []
        for end in self._ends:
            previous_start = start
            # A tool result cannot be sent without its call.
            while start < end and (
                head + before[end] - before[start] > budget or self._roles[start] == "tool"
            ):
                start += 1
            cached = 0
            if requests:
                cached = requests[-1].tokens if start == previous_start else head
            requests.append(RequestSize(head + before[end] - before[start], cached))
        return requests
