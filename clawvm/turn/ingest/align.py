"""Lines up the history that a harness sends with the one that is stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from clawvm.formats.messages import Message
from clawvm.turn.ingest.echoes import edited_page, stands_for, with_summary_in_place
from clawvm.turn.ingest.erased_copies import was_erased
from clawvm.turn.ingest.sliding import is_convincing, possible_slides
from clawvm.turn.pages import Pages
from clawvm.turn.render.blocks import render


class Alignment(NamedTuple):
    """How a history that was sent matches the stored one."""

    kept: list[int]
    """The stored pages that the input begins with."""
    messages: Sequence[Message | int]
    """The whole input, with each message of ours replaced by the pages that it stood for."""
    echoes: Sequence[tuple[int, Message]] = ()
    """Of those, each that was an edited copy of a page."""
    resumes_after: int = 0
    """The last of the pages that a sliding window left out, if it left any out."""


def align(
    pages: Pages, system: Sequence[Message], body: Sequence[Message], may_slide: bool = True
) -> Alignment:
    """Match a history against the stored branch, allowing for echoes and sliding windows."""
    body = with_summary_in_place(pages, body)
    branch = list(pages.transcript.branch)
    stored = pages.fingerprints(branch)
    given = [message.fingerprint for message in body]
    may_echo = pages.transcript.echo_after == pages.transcript.branch.last
    if given[: len(stored)] == stored and not (may_echo and len(given) > len(stored)):
        return Alignment(branch, body)
    best = _Aligner(pages, branch, stored).run([], body, may_echo)
    common = len(best.kept)
    if may_slide and common < min(len(branch), len(best.messages)):
        matched = common
        for head, resumes, at in possible_slides(pages, body, branch, common):
            start: list[Message | int] = [*body[:head], *branch[head:at]]
            slid = _Aligner(pages, branch, stored).run(start, body[resumes:], may_echo)
            overlap, grows = slid.kept[at:], len(slid.kept) < len(slid.messages)
            if head + len(overlap) > matched and is_convincing(pages, system, overlap, grows=grows):
                best, matched = slid._replace(resumes_after=branch[at - 1]), head + len(overlap)
                if len(slid.kept) == len(branch):
                    break
    return best


class _Aligner:
    def __init__(self, pages: Pages, branch: list[int], stored: list[str | None]) -> None:
        self.pages, self.branch, self.stored = pages, branch, stored
        self.echoes: list[tuple[int, Message]] = []

    def run(self, start: list[Message | int], body: Sequence[Message], may_echo: bool) -> Alignment:
        messages = self._expand(start, body, may_echo)
        common, limit = 0, min(len(messages), len(self.branch))
        while common < limit:
            if self._same(messages[common], common):
                common += 1
            elif length := self._reordered_unit(messages, common):
                common += length
            else:
                break
        return Alignment(self.branch[:common], messages, self.echoes)

    def _expand(
        self, expanded: list[Message | int], body: Sequence[Message], may_echo: bool
    ) -> list[Message | int]:
        in_step = not may_echo
        for index, message in enumerate(body):
            at = len(expanded)
            past_end = at >= len(self.branch)
            if in_step if past_end else self.stored[at] == message.fingerprint:
                expanded.append(message)
            elif not past_end and (page := edited_page(self.pages, message, self.branch[at])):
                expanded.append(page)
                self.echoes.append((page, message))
            elif (behind := stands_for(self.pages, body, index)) is None:
                expanded.append(self._continued(message) if at == len(self.branch) - 1 else message)
                in_step = False
            else:
                expanded += behind
                in_step = in_step and expanded[at:] == self.branch[at : len(expanded)]
        return expanded

    def _continued(self, message: Message) -> Message:
        """Put the original back in a shrunk reply that the harness kept and added to."""
        pages, last = self.pages, self.branch[-1]
        for block in pages.stored.blocks:
            if block.kind == "message" and block.first == last and not block.is_original:
                (sent,), _ = render(pages, [block])
                added = pages.format.added_to(sent.outgoing, message.original)
                if added and (whole := pages.format.merged(pages.original(last), added)):
                    return Message(pages.format, whole)
        return message

    def _same(self, given: Message | int, at: int) -> bool:
        if isinstance(given, int):
            return given == self.branch[at]
        return given.fingerprint == self.stored[at] or was_erased(
            self.pages, self.branch[at], given
        )

    def _reordered_unit(self, messages: Sequence[Message | int], at: int) -> int:
        """Count the messages from `at` on that are the rest of a unit, in the order we sent it."""
        page = self.branch[at]
        rest = [row for row in self.pages.transcript.unit_of(page) if row.page >= page]
        if not any(row.displaced for row in rest):
            return 0
        given = [
            self.pages.fingerprints([each])[0] if isinstance(each, int) else each.fingerprint
            for each in messages[at : at + len(rest)]
        ]
        same = sorted(given, key=str) == sorted(self.stored[at : at + len(rest)], key=str)
        return len(rest) if same else 0
